"""Writes tests/expected/chat_templates.json: how transformers renders the shared chat templates.

Usage: python tests/oracles/chat_templates.py ../shared/data/templates
"""

import copy
import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

import jinja2
import tokenizers
from transformers import PreTrainedTokenizerFast

Json = dict[str, Any]

NOW = datetime(2025, 3, 7, 14, 5, 9)
TOKENIZER = PreTrainedTokenizerFast(
    tokenizer_object=tokenizers.Tokenizer(tokenizers.models.BPE()),
    bos_token="<s>",
    eos_token="</s>",
)


def tool(name: str, description: str, properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def field(kind: str | list[str], description: str, **more: Any) -> Json:
    return {"type": kind, "description": description, **more}


def message(role: str, content: str | None, **more: Any) -> Json:
    return {"role": role, "content": content, **more}


def call(number: int, name: str, arguments: Json | str) -> Json:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def result(number: int, name: str, content: str) -> Json:
    return message("tool", content, tool_call_id=f"call0000{number}", name=name)


WEATHER = tool(
    "weather",
    "The weather in a <city> & its \"région\".\nIt's today's.",
    {
        "city": field("string", "Such as 東京"),
        "unit": field("string", "The scale", enum=["°C", "°F"], default="°C"),
        "days": field("integer", "How many", minimum=0, maximum=2**64 - 1),
    },
)
SEARCH = tool(
    "search",
    "Finds pages.",
    {
        "terms": field("array", "Words", items={"type": "string"}),
        "weight": field("number", "Of the title", default=1e-05),
        "exact": field("boolean", "Whole words", default=False),
        "site": field("object", "Where", properties={"host": field("string", "Its name")}),
    },
)
NULLABLE = tool("note", "Keeps a note.", {"text": field(["string", "null"], "What to keep")})
CITY = {"city": 'Zürich "Nord"', "days": 2}
TERMS = {"terms": ["a", "b's"], "weight": 0.5, "exact": True, "site": {"host": None}}

SYSTEM = message("system", "Be brief. ")
QUESTION = message("user", "Will it rain?")
THANKS = [message("assistant", "It will."), message("user", "Thanks!")]
ONE_CALL = [
    QUESTION,
    message("assistant", "", tool_calls=[call(1, "weather", CITY)]),
    result(1, "weather", '{"rain": true}'),
]
TWO_CALLS = [
    message(
        "assistant",
        "Let me look.",
        reasoning_content="Two tools fit.",
        tool_calls=[call(1, "weather", CITY), call(2, "search", TERMS)],
    ),
    result(1, "weather", "rain"),
    result(2, "search", "no pages"),
]
REQUESTS: dict[str, Json] = {
    "one question": {"messages": [QUESTION]},
    "several turns": {"messages": [SYSTEM, QUESTION, *THANKS]},
    "no generation prompt": {"messages": [QUESTION, THANKS[0]], "add_generation_prompt": False},
    "two user turns": {"messages": [QUESTION, QUESTION]},
    "late system message": {"messages": [QUESTION, THANKS[0], SYSTEM, QUESTION]},
    "developer": {"messages": [message("developer", "Rhyme."), QUESTION]},
    "unicode": {
        "messages": [
            message("system", "\u3000İß \u00a0"),
            message("user", "\n 你好 👩‍🚀 {{ x }} </s>\r\n\t\\ \x00\x85"),
        ]
    },
    "reasoning": {
        "messages": [
            QUESTION,
            message("assistant", "<think>\nClouds.\n</think>\n\nYes."),
            message("user", "Sure?"),
            message("assistant", "Sure.", reasoning="Dark clouds."),
            message("user", "Why?"),
        ],
        "chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "high"},
    },
    "thinking off": {"messages": [QUESTION], "chat_template_kwargs": {"enable_thinking": False}},
    "tools": {"messages": [QUESTION], "tools": [WEATHER, SEARCH]},
    "nullable type": {"messages": [SYSTEM, QUESTION], "tools": [NULLABLE]},
    "one call": {"messages": ONE_CALL, "tools": [WEATHER]},
    "call without tools": {"messages": [*ONE_CALL, *THANKS]},
    "two calls": {"messages": [SYSTEM, QUESTION, *TWO_CALLS], "tools": [WEATHER, SEARCH]},
    "as OpenAI sends it": {
        "messages": [
            QUESTION,
            message("assistant", None, tool_calls=[call(1, "weather", json.dumps(CITY))]),
            ONE_CALL[2],
            *THANKS,
        ],
        "tools": [WEATHER],
    },
}


def apply_template(template: str, request: Json, messages: list[Json]) -> str:
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = NOW
        text = TOKENIZER.apply_chat_template(
            messages,
            tools=request.get("tools"),
            chat_template=template,
            add_generation_prompt=request.get("add_generation_prompt", True),
            tokenize=False,
            **request.get("chat_template_kwargs", {}),
        )
    return str(text)


def forms_of(messages: list[Json]) -> list[list[Json]]:
    """The forms that docs/chat-templates.md lists, in its order."""
    parsed = copy.deepcopy(messages)
    for function in (c["function"] for m in parsed for c in m.get("tool_calls", [])):
        if isinstance(function["arguments"], str):
            function["arguments"] = json.loads(function["arguments"])
    filled = [[{**m, "content": m["content"] or ""} for m in form] for form in (parsed, messages)]
    return [parsed, filled[0], messages, filled[1]]


def render(template: str, request: Json) -> str | Exception:
    """The prompt, or the first form's failure."""
    prompts, failures = [], []
    for messages in forms_of(request["messages"]):
        try:
            prompts.append(apply_template(template, request, messages))
        except Exception as failure:
            failures.append(failure)
    return min(prompts, key=lambda prompt: repr(CITY) in prompt) if prompts else failures[0]


def summary(outcome: str | Exception) -> int | str | None:
    """A prompt's 32-bit FNV-1a hash, the start of a refusal, or None for any other failure."""
    if isinstance(outcome, Exception):
        return str(outcome).splitlines()[0][:40] if type(outcome) is jinja2.TemplateError else None
    digest = 0x811C9DC5
    for byte in outcome.encode():
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return digest


def lines_of(members: Json) -> str:
    return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in members.items())


def main() -> None:
    outcomes = {
        path.name: [summary(render(path.read_text(), request)) for request in REQUESTS.values()]
        for path in sorted(Path(sys.argv[1]).glob("*.jinja"))
    }
    text = (
        f'{{"requests": {{\n{lines_of(REQUESTS)}\n}}, "outcomes": {{\n{lines_of(outcomes)}\n}}}}\n'
    )
    (Path(__file__).parents[1] / "expected" / "chat_templates.json").write_text(text)


if __name__ == "__main__":
    main()
