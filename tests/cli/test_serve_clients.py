"""Real clients and a real model on two nodes. They need `openai` and `langchain-openai`."""

import json
import os
from collections.abc import Iterator
from typing import Any

import pytest
from caravan_program import Caravan
from served import EVENT_SCHEMAS, REPLY_SCHEMAS, RESPONSES, Served, user

pytestmark = pytest.mark.slow

MODEL = os.environ.get("CARAVAN_SERVED_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")
QUESTION = "What is the capital of France? Answer in one word."
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 12}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER: dict[str, Any] = {
    "name": "weather",
    "description": "Gets a city's weather.",
    "parameters": CITY,
}
SHORT: dict[str, Any] = {"model": "smol", "temperature": 0}


@pytest.fixture(scope="module")
def server(caravan: Caravan, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Served]:
    pytest.importorskip("openai")
    model = MODEL if os.path.exists(MODEL) else caravan.json("pull", MODEL)["path"]
    options = ["-m", model, "-c", 1024, "--local", 2, "--split", "tensor", "--api-key", "key"]
    with Served(caravan, tmp_path_factory.mktemp("real") / "log", *options, "-a", "smol") as served:
        yield served


@pytest.fixture(scope="module")
def http_client(server: Served) -> Any:
    """Checks whatever a client library receives against the API description."""

    def check(response: Any) -> None:
        path, body = response.url.path, response.read().decode()
        assert server.description, "the API description is missing"
        if response.is_error:
            server.description.check("ErrorResponse", json.loads(body))
        elif not response.headers["content-type"].startswith("text/event-stream"):
            server.description.check(REPLY_SCHEMAS.get(path, "Model"), json.loads(body))
        else:
            assert path in (*EVENT_SCHEMAS, RESPONSES)
            for line in body.split("\n"):
                if line.startswith("data: {"):
                    server.description.check_event(path, json.loads(line[6:]))

    return pytest.importorskip("openai").DefaultHttpxClient(
        event_hooks={"response": [check]}, trust_env=False
    )


@pytest.fixture(scope="module")
def address(server: Served, http_client: Any) -> dict[str, Any]:
    url = f"http://127.0.0.1:{server.port}/v1"
    return {"base_url": url, "api_key": "key", "http_client": http_client, "max_retries": 0}


@pytest.fixture(scope="module")
def client(address: dict[str, Any]) -> Any:
    return pytest.importorskip("openai").OpenAI(**address)


def test_models_and_errors(client: Any) -> None:
    openai = pytest.importorskip("openai")
    assert [model.id for model in client.models.list()] == [client.models.retrieve("smol").id]
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.BadRequestError, match="maximum context length is 1024"):
        client.completions.create(prompt="word " * 2000, **SHORT)


def test_chat(client: Any) -> None:
    request = {"messages": user(QUESTION), "max_completion_tokens": 10, **SHORT}
    first, second = client.chat.completions.create(
        **request, n=2, logprobs=True, top_logprobs=2
    ).choices
    assert "Paris" in first.message.content and first.message == second.message
    assert "".join(token.token for token in first.logprobs.content) == first.message.content
    with client.chat.completions.stream(
        **request, stream_options={"include_usage": True}
    ) as stream:
        assert (
            "".join(e.delta for e in stream if e.type == "content.delta") == first.message.content
        )


def test_completions(client: Any) -> None:
    request = {"prompt": "1, 2, 3,", "max_tokens": 12, "stop": " 6", **SHORT}
    choice = client.completions.create(**request, echo=True, logprobs=1).choices[0]
    assert (choice.text, choice.finish_reason) == ("1, 2, 3, 4, 5,", "stop")
    chunks = client.completions.create(**request, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == " 4, 5,"


def test_structured_output(client: Any) -> None:
    answer = pytest.importorskip("pydantic").create_model("Answer", capital=(str, ...))
    chat = client.chat.completions.parse(
        messages=user(QUESTION), response_format=answer, max_tokens=24, **SHORT
    )
    assert "Paris" in chat.choices[0].message.parsed.capital
    response = client.responses.parse(
        input=QUESTION, text_format=answer, max_output_tokens=24, **SHORT
    )
    assert "Paris" in response.output_parsed.capital


def test_a_tool_call_and_its_result(client: Any) -> None:
    messages = user("What is the weather in Paris?")
    request = {"tools": [{"type": "function", "function": {**WEATHER, "strict": True}}], **SHORT}
    forced = {"tool_choice": "required", "parallel_tool_calls": False, "max_tokens": 48}
    with client.chat.completions.stream(messages=messages, **request, **forced) as stream:
        message = stream.get_final_completion().choices[0].message
    assert message.tool_calls[0].function.parsed_arguments == {"city": "Paris"}
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"}
    reply = client.chat.completions.create(
        messages=[*messages, message, result], max_tokens=4, **request
    )
    assert reply.usage.prompt_tokens_details.cached_tokens > 64


def test_responses(client: Any) -> None:
    with client.responses.stream(input=QUESTION, max_output_tokens=16, **SHORT) as stream:
        text = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
        assert "Paris" in text and stream.get_final_response().output_text == text
    tools = {
        "tools": [{"type": "function", **WEATHER}],
        "tool_choice": {"type": "function", "name": "weather"},
    }
    with client.responses.stream(input="What is the weather in Paris?", **tools, **SHORT) as stream:
        assert json.loads(stream.get_final_response().output[0].arguments) == {"city": "Paris"}


def test_embeddings(client: Any) -> None:
    texts = ["The cat sleeps on the sofa.", "A kitten naps on the couch.", "def f(x): return 2*x"]
    cat, *others = [
        one.embedding for one in client.embeddings.create(model="smol", input=texts).data
    ]
    kitten, code = [sum(a * b for a, b in zip(cat, other)) for other in others]
    assert kitten > code


def test_langchain(address: dict[str, Any]) -> None:
    langchain = pytest.importorskip("langchain_openai")
    chat = langchain.ChatOpenAI(**address, **SHORT, max_tokens=48)
    assert "Paris" in chat.invoke(QUESTION).content
    assert "Paris" in "".join(chunk.content for chunk in chat.stream(QUESTION))
    called = chat.bind_tools([WEATHER], tool_choice="weather").invoke(
        "What is the weather in Paris?"
    )
    assert called.tool_calls[0]["args"] == {"city": "Paris"}
    embeddings = langchain.OpenAIEmbeddings(
        **address, model="smol", check_embedding_ctx_length=False
    )
    assert len(embeddings.embed_query("Hello")) == 960
