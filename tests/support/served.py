"""Starts `caravan serve`, and talks to it with the standard library.

    with Served(caravan, log_file, "-m", model) as server:
        server.post("/v1/completions", prompt="Hi", max_tokens=3)["choices"][0]["text"]

Every reply of the OpenAI API is checked against its description, where `ApiDescription` finds it.
"""

import http.client
import json
import os
import re
import socket
import subprocess
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from caravan_program import Caravan
from lab import shared_data
from workers import PATIENCE_S, wait_for

CHAT, COMPLETIONS, RESPONSES = "/v1/chat/completions", "/v1/completions", "/v1/responses"
REPLY_SCHEMAS = {
    CHAT: "CreateChatCompletionResponse",
    COMPLETIONS: "CreateCompletionResponse",
    RESPONSES: "Response",
    "/v1/embeddings": "CreateEmbeddingResponse",
    "/v1/models": "ListModelsResponse",
}
EVENT_SCHEMAS = {
    CHAT: "CreateChatCompletionStreamResponse",
    COMPLETIONS: "CreateCompletionResponse",
}
# A completion that only a disconnect or a failure ends.
ENDLESS: dict[str, Any] = {
    "prompt": "On",
    "max_tokens": -1,
    "ignore_eos": True,
    "context_shift": True,
}


def _with_nulls(schema: Any) -> Any:
    """OpenAPI's `nullable` in JSON Schema's words."""
    if isinstance(schema, list):
        return [_with_nulls(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {key: _with_nulls(value) for key, value in schema.items()}
    return {"anyOf": [plain, {"type": "null"}]} if schema.get("nullable") is True else plain


class ApiDescription:
    def __init__(self, path: Path) -> None:
        schemas = json.loads(path.read_text())["components"]["schemas"]
        # The description lacks what OpenAI's own replies have: no reason before a stream's end, no
        # score for an echoed prompt's first token, and embeddings in base64.
        choice = schemas["CreateCompletionResponse"]["properties"]["choices"]["items"]["properties"]
        choice["finish_reason"]["nullable"] = True
        for name in ("token_logprobs", "top_logprobs"):
            choice["logprobs"]["anyOf"][0]["properties"][name]["items"]["nullable"] = True
        schemas["Embedding"]["properties"]["embedding"]["type"] = ["array", "string"]
        self._components = {"schemas": _with_nulls(schemas)}
        self._event_schemas = {
            schemas[name]["properties"]["type"]["enum"][0]: name
            for one in schemas["ResponseStreamEvent"]["anyOf"]
            for name in [one["$ref"].split("/")[-1]]
        }

    def check(self, name: str, value: Any) -> None:
        import jsonschema  # type: ignore[import,unused-ignore]

        schema = {"$ref": f"#/components/schemas/{name}", "components": self._components}
        jsonschema.Draft202012Validator(schema).validate(value)

    def check_event(self, path: str, event: Any) -> None:
        name = "ErrorResponse" if "error" in event else EVENT_SCHEMAS.get(path)
        self.check(name or self._event_schemas[event["type"]], event)


@cache
def api_description() -> ApiDescription | None:
    path = shared_data() / "openai" / "openapi.json"
    return ApiDescription(path) if path.is_file() else None


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body.decode("utf-8"))


def read_reply(response: http.client.HTTPResponse) -> Reply:
    with response:
        return Reply(response.status, response.headers, response.read())


class Client:
    """Of any OpenAI server on this machine."""

    def __init__(self, port: int, checked: bool = True) -> None:
        self.port = port
        self.description = api_description() if checked else None

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE_S)

    def send(
        self,
        path: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        method: str = "",
    ) -> http.client.HTTPConnection:
        """Leaves the reply to be read, or the connection to be closed."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5 * PATIENCE_S)
        data = json.dumps(body).encode() if isinstance(body, (dict, list)) else body
        sent = {"Content-Type": "application/json", **(headers or {})}
        connection.request(method or ("GET" if body is None else "POST"), path, data, sent)
        return connection

    def request(
        self,
        path: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        method: str = "",
    ) -> Reply:
        connection = self.send(path, body, headers, method)
        reply = read_reply(connection.getresponse())
        connection.close()
        failed = reply.status >= 400 and path != "/health"
        schema = "ErrorResponse" if failed else REPLY_SCHEMAS.get(path)
        if self.description and schema and reply.body:
            self.description.check(schema, reply.json)
        return reply

    def get(self, path: str) -> Any:
        reply = self.request(path)
        assert reply.status == 200, reply.body
        return reply.json

    def post(self, path: str, **body: Any) -> Any:
        reply = self.request(path, body)
        assert reply.status == 200, reply.body
        return reply.json

    def refusal(self, path: str, **body: Any) -> Any:
        reply = self.request(path, body)
        assert reply.status == 400, reply.body
        return reply.json["error"]

    def events(self, path: str, **body: Any) -> Generator[Any, None, None]:
        """Each event's JSON as it comes, "[DONE]", and ":" for a comment."""
        connection = self.send(path, {**body, "stream": True})
        try:
            with connection.getresponse() as response:
                assert response.status == 200, response.read()
                assert response.headers.get_content_type() == "text/event-stream"
                for line in response:
                    if line.startswith(b":"):
                        yield ":"
                    elif line.startswith(b"data: "):
                        yield self._event(path, line[6:].decode("utf-8").strip())
        finally:
            connection.close()

    def stream(self, path: str, **body: Any) -> list[Any]:
        return [event for event in self.events(path, **body) if event != ":"]

    def _event(self, path: str, data: str) -> Any:
        if data == "[DONE]":
            return data
        event = json.loads(data)
        if self.description:
            self.description.check_event(path, event)
        return event


class Served(Client):
    """Returns once the server is ready, or without `ready` once it listens."""

    def __init__(
        self,
        caravan: Caravan,
        log: Path,
        *options: object,
        ready: bool = True,
        checked: bool = True,
        env: Mapping[str, str] | None = None,
        opening: tuple[object, ...] = ("serve", "--port", 0, "-t", 1),
    ) -> None:
        self._log = log
        no_keys = {name: "" for name in ("CARAVAN_API_KEY", "LLAMA_API_KEY", "VLLM_API_KEY")}
        settings = {**os.environ, **no_keys, "CARAVAN_CACHE": f"{log}.cache", **(env or {})}
        with log.open("wb") as file:
            line = caravan.line(*opening, *options)
            self.process = subprocess.Popen(line, stdout=file, stderr=file, env=settings)
        try:
            wait_for(lambda: "listening on" in self._log_while_running(), self.log)
            super().__init__(int(re.findall(r"listening on \S+:(\d+)", self.log())[0]), checked)
            if ready:
                self.await_health(200)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> "Served":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def await_health(self, status: int) -> None:
        wait_for(
            lambda: self._log_while_running() and self.request("/health").status == status, self.log
        )

    def await_load(self, running: int, waiting: int = 0) -> None:
        def load() -> list[int]:
            status = self.get("/cluster")
            return [status["running"], status["waiting"]]

        wait_for(lambda: load() == [running, waiting], lambda: f"the load stays at {load()}")

    def _log_while_running(self) -> str:
        assert self.process.poll() is None, f"the server exited: {self.log()}"
        return self.log()


def user(text: Any) -> list[dict[str, Any]]:
    return [{"role": "user", "content": text}]


def streamed_choices(events: list[Any], index: int = 0) -> list[Any]:
    chunks = [event for event in events if isinstance(event, dict)]
    return [one for chunk in chunks for one in chunk.get("choices", []) if one["index"] == index]


def streamed_text(events: list[Any], index: int = 0, key: str = "content") -> str:
    return "".join(
        (one["delta"].get(key) or "") if "delta" in one else one["text"]
        for one in streamed_choices(events, index)
    )
