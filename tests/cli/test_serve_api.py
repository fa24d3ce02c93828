"""The OpenAI routes of `caravan serve`, on a tiny model over two nodes."""

import base64
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from caravan_program import Caravan
from served import CHAT, COMPLETIONS, ENDLESS, RESPONSES, Served, api_description
from served import streamed_choices, streamed_text, user
from tiny_models import write_model

GREEDY = {"temperature": 0, "ignore_eos": True}
CONTEXT = 128


def byte_token(byte: int) -> int:
    return byte + 3


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("served") / "tiny", tokenizer=True, vocab_size=267)


@pytest.fixture(scope="module")
def server(caravan: Caravan, model: Path) -> Iterator[Served]:
    options = ["-c", CONTEXT, "--local", 2, "--split", "tensor", "--seed", 1]
    with Served(caravan, model.parent / "log", "-m", model, *options) as served:
        yield served


def run_alone(caravan: Caravan, model: Path, count: int, *options: object) -> Any:
    return caravan.json("run", "-m", model, "-t", 1, "-n", count, "--ignore-eos", *options)


def test_replies_are_checked_against_the_api_description(server: Served) -> None:
    description = api_description()
    if not description:
        pytest.skip("the API description is missing, so no test checks replies against it")
    reply = server.post(CHAT, messages=user("Hi"), max_tokens=1)
    del reply["choices"][0]["finish_reason"]
    with pytest.raises(Exception, match="finish_reason"):
        description.check("CreateChatCompletionResponse", reply)


def test_models(server: Served) -> None:
    assert [one["id"] for one in server.get("/v1/models")["data"]] == ["tiny"]
    assert server.get("/v1/models/tiny")["max_model_len"] == CONTEXT
    assert server.get("/v1/models/t%69%6ey")["id"] == "tiny"
    assert server.request("/v1/models/other%f").status == 404


def test_f32_a_conversation_is_the_terminals(caravan: Caravan, model: Path, server: Served) -> None:
    messages = [{"role": "system", "content": "Be <|im_end|> brief."}, *user("Why?")]
    (model.parent / "chat.json").write_text(json.dumps(messages))
    alone = run_alone(caravan, model, 12, "--messages", model.parent / "chat.json", "--seed", 5)
    assert server.post("/tokenize", messages=messages)["tokens"] == alone["prompt_tokens"]

    request = {"messages": messages, "seed": 5, "max_tokens": 12, "ignore_eos": True}
    choice = server.post(CHAT, **request, logits_hash=True)["choices"][0]
    assert choice["logits_hash"] == alone["logits_hash"]
    assert choice["message"]["content"] == alone["text"]
    assert streamed_text(server.stream(CHAT, **request)) == alone["text"]


def test_f35_too_long_a_prompt_is_shortened_only_on_request(server: Served) -> None:
    prompt = [byte_token(97 + i % 7) for i in range(200)]
    error = server.refusal(COMPLETIONS, prompt=prompt, stream=True)
    assert error["code"] == "context_length_exceeded"
    assert "200" in error["message"] and str(CONTEXT) in error["message"]
    cut = server.post(COMPLETIONS, prompt=prompt, truncate_prompt_tokens=9, **GREEDY)
    assert cut["choices"] == server.post(COMPLETIONS, prompt=prompt[-9:], **GREEDY)["choices"]
    echo = {"prompt": "abcdef", "truncate_prompt_tokens": 2, "echo": True, "max_tokens": 0}
    assert server.post(COMPLETIONS, **echo)["choices"][0]["text"] == "ef"


def test_f38_earlier_prompts_change_nothing(caravan: Caravan, model: Path, server: Served) -> None:
    # No other test's prompt starts with its first letter.
    a, b = "Qasr lies beyond a desert, " * 3, "but dogs bark"
    fresh = {p: run_alone(caravan, model, 8, "-p", p, "--temp", 0) for p in (a, a[:50], b)}
    cached = []
    for prompt in (a, a, a[:50], b, a):
        reply = server.post(COMPLETIONS, prompt=prompt, max_tokens=8, logits_hash=True, **GREEDY)
        assert reply["choices"][0]["logits_hash"] == fresh[prompt]["logits_hash"]
        assert reply["choices"][0]["text"] == fresh[prompt]["text"]
        cached.append(reply["usage"]["prompt_tokens_details"]["cached_tokens"])
    assert cached[0] == 0 and cached[1] >= 64


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
def test_f39_f40_f41_lengths_and_usage(server: Served, field: str) -> None:
    request = {"messages": user("Go"), field: 3, **GREEDY}
    reply = server.post(CHAT, **request)
    assert reply["choices"][0]["finish_reason"] == "length"
    assert reply["usage"]["completion_tokens"] == 3

    *chunks, last, done = server.stream(CHAT, **request, stream_options={"include_usage": True})
    assert (last["choices"], last["usage"]["completion_tokens"], done) == ([], 3, "[DONE]")
    assert all(one["usage"] is None for one in chunks)
    reasons = [choice["finish_reason"] for choice in streamed_choices(chunks)]
    assert reasons[-1] == "length" and not any(reasons[:-1])
    *chunks, done = server.stream(CHAT, **request)
    assert done == "[DONE]" and all(one["choices"] and "usage" not in one for one in chunks)


@pytest.mark.parametrize("stream", [False, True])
def test_f42_a_disconnect_ends_the_work(server: Served, stream: bool) -> None:
    connection = server.send(COMPLETIONS, {**ENDLESS, "n": 2, "stream": stream})
    server.await_load(running=2)
    connection.close()
    server.await_load(running=0)
    assert server.get("/cluster")["pages_in_use"] == 0
    assert server.post(COMPLETIONS, prompt="Hi", **GREEDY)["usage"]["completion_tokens"] == 16


@pytest.mark.parametrize("byte", [0xFF, 0xE2])
def test_f43_bad_bytes_are_replaced(server: Served, byte: int) -> None:
    request = {"messages": user("x"), "max_tokens": 1, "logit_bias": {byte_token(byte): 100}}
    choice = server.post(CHAT, **request, logprobs=True)["choices"][0]
    assert choice["message"]["content"] == "\ufffd"
    assert choice["logprobs"]["content"][0]["bytes"] == [byte]
    assert streamed_text(server.stream(CHAT, **request)) == "\ufffd"


def test_f44_text_parts_are_joined_and_images_refused(server: Served) -> None:
    parts = [{"type": "text", "text": "one "}, {"type": "text", "text": "two"}]
    tokens = server.post("/tokenize", messages=user(parts))["tokens"]
    assert "user\none two<|im_end|>" in server.post("/detokenize", tokens=tokens)["content"]
    assert server.post(CHAT, messages=user(parts), max_tokens=1)["usage"]["prompt_tokens"] == len(
        tokens
    )
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    assert "image_url" in server.refusal(CHAT, messages=user([*parts, image]))["message"]


def test_a_developer_speaks_as_the_system(server: Served) -> None:
    messages = [{"role": "developer", "content": "Rule"}, *user("Hi")]
    tokens = server.post("/tokenize", messages=messages)["tokens"]
    assert server.post("/detokenize", tokens=tokens)["content"].startswith(
        "<|im_start|>system\nRule"
    )


def test_each_choice_of_each_prompt_is_a_request_of_its_own(server: Served) -> None:
    request = {"max_tokens": 5, "ignore_eos": True}
    many = {"prompt": ["ab", [70, 71, 72]], "n": 6, "seed": 40, **request}
    reply, events = server.post(COMPLETIONS, **many), server.stream(COMPLETIONS, **many)
    assert (reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]) == (5, 60)
    assert len({choice["text"] for choice in reply["choices"]}) > 6
    for index, prompt, seed in ((0, "ab", 40), (5, "ab", 45), (10, [70, 71, 72], 44)):
        text = server.post(COMPLETIONS, prompt=prompt, seed=seed, **request)["choices"][0]["text"]
        assert reply["choices"][index]["text"] == streamed_text(events, index) == text


def test_log_probabilities_are_the_logits(caravan: Caravan, model: Path, server: Served) -> None:
    dump = model.parent / "logits.npy"
    alone = run_alone(caravan, model, 4, "-p", "abc", "--temp", 0, "--dump-logits", dump)
    rows = np.load(dump).astype(np.float64)
    rows -= np.log(np.exp(rows).sum(axis=1, keepdims=True))
    chosen = pytest.approx(rows[range(4), alone["tokens"]].tolist(), abs=1e-4)

    reply = server.post(COMPLETIONS, prompt="abc", max_tokens=4, logprobs=3, **GREEDY)
    scores = reply["choices"][0]["logprobs"]
    assert scores["token_logprobs"] == chosen
    best = sorted(scores["top_logprobs"][0].values())[-3:]
    assert best == pytest.approx(np.sort(rows[0])[-3:].tolist(), abs=1e-4)

    whole = alone["prompt_tokens"] + alone["tokens"]
    echoed = server.post(COMPLETIONS, prompt=whole, max_tokens=0, logprobs=0, echo=True)["choices"][
        0
    ]
    assert echoed["text"] == "abc" + alone["text"]
    assert echoed["logprobs"]["token_logprobs"][0] is None
    assert echoed["logprobs"]["token_logprobs"][3:] == chosen
    assert echoed["logprobs"]["text_offset"][:4] == [0, 1, 2, 3]


def test_stops_and_grammars(server: Served) -> None:
    request = {"prompt": "x", "guided_choice": ["one, two, three"], "max_tokens": 40}
    choice = server.post(COMPLETIONS, **request, stop=["o, t"])["choices"][0]
    assert (choice["text"], choice["finish_reason"]) == ("one, tw", "stop")
    assert streamed_text(server.stream(COMPLETIONS, **request, stop="o, t")) == "one, tw"

    schema: dict[str, Any] = {
        "properties": {"n": {"enum": [1, 2]}},
        "required": ["n"],
        "type": "object",
    }
    wanted = {"name": "number", "schema": {**schema, "additionalProperties": False}}
    reply = server.post(
        CHAT, messages=user("x"), response_format={"type": "json_schema", "json_schema": wanted}
    )
    assert json.loads(reply["choices"][0]["message"]["content"]) in ({"n": 1}, {"n": 2})
    reply = server.post(RESPONSES, input="x", text={"format": {"type": "json_schema", **wanted}})
    assert json.loads(reply["output"][0]["content"][0]["text"]) in ({"n": 1}, {"n": 2})


def test_a_response_is_a_chat(server: Served) -> None:
    messages = [{"role": "system", "content": "Rule"}, *user("Hi")]
    text = server.post(CHAT, messages=messages, max_tokens=4, **GREEDY)["choices"][0]["message"][
        "content"
    ]
    request = {"instructions": "Rule", "max_output_tokens": 4, **GREEDY}
    reply = server.post(RESPONSES, input="Hi", **request)
    assert (reply["status"], reply["output"][0]["content"][0]["text"]) == ("incomplete", text)

    events = server.stream(RESPONSES, input=user([{"type": "input_text", "text": "Hi"}]), **request)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert "".join(event.get("delta", "") for event in events) == text
    assert (
        list(dict.fromkeys(event["type"].removeprefix("response.") for event in events))
        == (
            "created in_progress output_item.added content_part.added output_text.delta "
            "output_text.done content_part.done output_item.done incomplete"
        ).split()
    )


def test_embeddings(server: Served) -> None:
    def embed(given: Any, **more: Any) -> Any:
        return [
            one["embedding"] for one in server.post("/v1/embeddings", input=given, **more)["data"]
        ]

    texts = [f"text {i}" for i in range(10)]
    vectors = np.array(embed(texts), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert base64.b64decode(embed(texts[9], encoding_format="base64")[0]) == vectors[9].tobytes()
    short = vectors[0, :8] / np.linalg.norm(vectors[0, :8])
    assert embed(texts[0], dimensions=8)[0] == pytest.approx(short.tolist(), abs=1e-6)
    lasts = embed([[70], [70, 71], [70, 71, 72]], pooling="last", normalize=False)
    mean = embed([70, 71, 72], normalize=False)[0]
    assert mean == pytest.approx(np.mean(lasts, axis=0).tolist(), abs=1e-5)


@pytest.mark.parametrize(
    "path, body, named",
    [
        (CHAT, {}, "messages"),
        (CHAT, {"messages": user("x"), "n": 0}, "`n`"),
        (CHAT, {"messages": user("x"), "max_tokens": 1.5}, "max_tokens"),
        (CHAT, {"messages": user("x"), "top_p": "high"}, "top_p"),
        (CHAT, {"messages": user("x"), "stop": [1]}, "stop[0]"),
        (CHAT, {"messages": user("x"), "logit_bias": {"9999": 1}, "stream": True}, "9999"),
        (CHAT, {"messages": user("x"), "use_beam_search": True}, "use_beam_search"),
        (CHAT, {"messages": user("x"), "tools": [{"type": "custom"}]}, "tools[0].type"),
        (CHAT, {"messages": user("x"), "tool_choice": "required"}, "tool_choice"),
        (CHAT, {"messages": user("x"), "response_format": {"type": "yaml"}}, "response_format"),
        (COMPLETIONS, {"prompt": "x", "guided_json": {"uniqueItems": True}}, "uniqueItems"),
        (COMPLETIONS, {"prompt": "x", "suffix": "y"}, "suffix"),
        (COMPLETIONS, {"prompt": "x", "best_of": 2}, "best_of"),
        (COMPLETIONS, {"prompt": [1, 267]}, "prompt[1]"),
        (COMPLETIONS, {"prompt": []}, "prompt"),
        (RESPONSES, {"input": "x", "previous_response_id": "resp_1"}, "previous_response_id"),
        (RESPONSES, {"input": user([{"type": "input_image"}])}, "input_image"),
        ("/v1/embeddings", {"input": "x", "dimensions": 9999}, "dimensions"),
    ],
)
def test_a_bad_field_is_named(server: Served, path: str, body: Any, named: str) -> None:
    assert named in server.refusal(path, **body)["message"]


def test_neutral_and_unknown_fields_pass(server: Served) -> None:
    extras = {"use_beam_search": False, "length_penalty": 1.0, "stop": None, "colour": "red"}
    reply = server.request(COMPLETIONS, {"prompt": "x", "model": "any", "user": "me", **extras})
    assert (reply.status, reply.headers["X-Unknown-Fields"]) == (200, "colour")
    assert server.post(RESPONSES, input="x", truncation="auto", max_output_tokens=1)["output"]


def test_metrics_and_cluster_count_the_work(server: Served) -> None:
    def generated() -> int:
        lines = server.request("/metrics").body.decode().splitlines()
        samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return int(samples["caravan_generated_tokens_total"])

    before = generated()
    server.post(COMPLETIONS, prompt="x", max_tokens=7, **GREEDY)
    assert generated() == before + 7
    nodes = server.get("/cluster")["nodes"]
    assert len(nodes) == 2 and sum(node["share"] for node in nodes) == pytest.approx(1)


@pytest.mark.parametrize("swap", [[], ["--swap-space", "8M"]])
def test_an_answer_is_the_same_among_32_others_and_preempted(
    caravan: Caravan, model: Path, tmp_path: Path, swap: list[str]
) -> None:
    small = ["-c", CONTEXT, "--cache-positions", 256, *swap]
    with Served(caravan, tmp_path / "log", "-m", model, *small, checked=False) as crowded:

        def ask(seed: int) -> Any:
            request = {"max_tokens": 60, "seed": seed, "ignore_eos": True, "logits_hash": True}
            return crowded.post(COMPLETIONS, prompt=f"{seed % 5} and so on " * 2, **request)[
                "choices"
            ]

        blocker = crowded.send(COMPLETIONS, {**ENDLESS, "n": 8})
        crowded.await_load(running=8)
        with ThreadPoolExecutor(33) as pool:
            # Once all are queued, they start together and outgrow the cache.
            with closing(blocker):
                answers = pool.map(ask, range(33))
                crowded.await_load(running=8, waiting=33)
            together = list(answers)
        assert crowded.get("/cluster")["preemptions"] > 0
        assert together[::4] == [ask(seed) for seed in range(0, 33, 4)]
