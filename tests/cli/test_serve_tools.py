"""Tool calls and reasoning through real templates. Grammars make the tiny model write sense."""

import json
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from served import CHAT, RESPONSES, Served, streamed_choices, streamed_text, user
from tiny_models import write_model

PARAMETERS = {
    "type": "object",
    "properties": {"unit": {"type": "string", "enum": ["1", "é"]}, "wet": {"type": "boolean"}},
    "required": ["unit", "wet"],
    "additionalProperties": False,
}
FUNCTIONS = [
    {"name": name, "description": "Tells.", "parameters": PARAMETERS} for name in ("sky", "sea")
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
# Where a call and reasoning start alike, these letters take the call; 2 ends the answer.
STEERED = {"logit_bias": {2: 60, **{ord(letter) + 3: 30 for letter in "coO"}}, "max_tokens": 300}


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("tools") / "tiny"
    return write_model(folder, tokenizer=True, vocab_size=267, num_hidden_layers=1)


def serve(caravan: Caravan, model: Path, log: Path, template: Path | None = None) -> Served:
    options = ["--chat-template", template] if template else []
    return Served(caravan, log, "-m", model, "-c", 3072, "--seed", 1, *options)


def assert_fits_parameters(arguments: str) -> None:
    assert json.loads(arguments) in [{"unit": u, "wet": w} for u in "1é" for w in (True, False)]


def check_forced_call(server: Served) -> None:
    choice = {"type": "function", "function": {"name": "sea"}}
    request = {"messages": user("Go"), "tools": TOOLS, "tool_choice": choice, "seed": 1, **STEERED}
    answer = server.post(CHAT, **request)["choices"][0]
    assert (answer["finish_reason"], answer["message"]["content"]) == ("tool_calls", None), answer
    (call,) = answer["message"]["tool_calls"]
    assert call["function"]["name"] == "sea"
    assert_fits_parameters(call["function"]["arguments"])

    deltas = [one["delta"] for one in streamed_choices(server.stream(CHAT, **request))]
    parts = [part["function"] for delta in deltas for part in delta.get("tool_calls", [])]
    assert len(parts) > 2 and [part["name"] for part in parts if "name" in part] == ["sea"]
    assert "".join(part["arguments"] for part in parts) == call["function"]["arguments"]

    result = {"role": "tool", "tool_call_id": call["id"], "content": "Calm"}
    tokens = server.post(
        "/tokenize", messages=[*user("Go"), answer["message"], result], tools=TOOLS
    )
    prompt = server.post("/detokenize", tokens=tokens["tokens"])["content"]
    assert (
        "Tells." in prompt and prompt.index("Go") < prompt.rindex("sea") < prompt.index("Calm") + 1
    )


@pytest.mark.parametrize(
    "template",
    [
        "Qwen-Qwen3-0.6B",
        "Qwen3-Coder",
        "meta-llama-Llama-3.2-3B-Instruct",
        "mistralai-Ministral-3-14B-Reasoning-2512",
        "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
        "openai-gpt-oss-120b",
    ],
)
def test_a_named_tool_is_called(
    caravan: Caravan, model: Path, tmp_path: Path, shared: Path, template: str
) -> None:
    with serve(
        caravan, model, tmp_path / "log", shared / "templates" / f"{template}.jinja"
    ) as server:
        check_forced_call(server)


def test_a_template_without_tools_gets_them(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    with serve(caravan, model, tmp_path / "log") as server:
        check_forced_call(server)
        request: dict[str, Any] = {"input": "Go", "tool_choice": "required", **STEERED}
        request["tools"] = [{"type": "function", **function} for function in FUNCTIONS]
        events = server.stream(RESPONSES, **request)
        (call,) = events[-1]["response"]["output"]
        assert events[-1]["type"] == "response.completed" and call["name"] in ("sky", "sea")
        assert "".join(event.get("delta", "") for event in events) == call["arguments"]
        assert_fits_parameters(call["arguments"])

        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Calm"}
        request |= {"input": [*user("Go"), call, result], "tool_choice": "none"}
        assert [item["type"] for item in server.post(RESPONSES, **request)["output"]] == ["message"]


def test_reasoning_has_its_own_field_and_f33(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    template = tmp_path / "thinking.jinja"
    template.write_text(
        "{% if messages|length > 1 %}{{ raise_exception('Roles must alternate') }}{% endif %}"
        "{{ messages[0].content }}<think>\n"
    )
    # Z stands for any thought; the grammar lets the answer follow only the closing mark.
    thought: dict[str, Any] = {
        "allowed_token_ids": [2, *(ord(letter) + 3 for letter in "</think>Z")]
    }
    steered: dict[str, Any] = {
        "guided_choice": ["think"],
        "max_tokens": 5,
        "temperature": 0,
        **thought,
    }
    with serve(caravan, model, tmp_path / "log", template) as server:
        assert "Roles must alternate" in server.refusal(CHAT, messages=user("a") * 2)["message"]
        request = {"messages": user("a"), **steered, "logit_bias": {ord("Z") + 3: 100}}
        reply = server.post(CHAT, **request)
        message = reply["choices"][0]["message"]
        assert (message["reasoning_content"], message["content"]) == ("ZZZZZ", "")
        assert reply["usage"]["completion_tokens_details"]["reasoning_tokens"] == 5
        assert streamed_text(server.stream(CHAT, **request), key="reasoning_content") == "ZZZZZ"
        request["input"] = request.pop("messages")
        assert (
            server.stream(RESPONSES, **request)[-1]["response"]["output"][0]["type"] == "reasoning"
        )
