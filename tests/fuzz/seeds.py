"""The inputs from which each fuzzing target starts. tests/fuzz/targets.h describes their form."""

import json
import os
import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pack_dllama
from converted_models import CONVERTED, converted
from packed_models import PACKED_MODELS
from tiny_models import CHAT_TEMPLATE, write_model, write_tokenizer
from tiny_variants import VARIANTS

ROOT = Path(__file__).resolve().parents[2]
EXPECTED = ROOT / "tests/expected"
SHARED = Path(os.environ.get("CARAVAN_SHARED", ROOT.parent / "shared/data"))
MARK = b"%%%%"

Seeds = Iterator[bytes]


def file_part(name: str, content: bytes, zeros: int = 0) -> bytes:
    return f"{name} {zeros}\n".encode() + content


def without_weights(path: Path) -> bytes:
    content = path.read_bytes()
    kept = {".m": 256, ".bin": 0}.get(path.suffix, len(content))
    if path.suffix == ".safetensors":
        kept = 8 + struct.unpack_from("<Q", content)[0]
    return file_part(path.name, content[:kept], len(content) - kept)


def folder_seed(write: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        return MARK.join([b"", *map(without_weights, sorted(Path(folder).iterdir()))])


def expected(name: str) -> Any:
    return json.loads((EXPECTED / name).read_text())


def as_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def models() -> Seeds:
    for variant in VARIANTS:
        yield folder_seed(lambda folder: write_model(folder, variant))
    for packed in PACKED_MODELS.values():
        yield folder_seed(packed.write)
    for file in map(converted, CONVERTED):
        weights = sum(len(tensor.data) + 32 for tensor in file.tensors.values())
        yield file_part("m.gguf", file.header(), weights)


def tokenizers() -> Seeds:
    yield folder_seed(write_tokenizer)
    for path in (EXPECTED / "tokenizers").glob("*.model"):
        yield file_part("tokenizer.model", path.read_bytes())
    for name in ("byte_level", "metaspace"):
        cases = expected(f"tokenizers/{name}.json")
        for variant in cases["variants"].values():
            yield file_part("tokenizer.json", as_json(cases["base"] | variant["patch"]))
    tokens = pack_dllama.Tokens([bytes([b]) for b in range(256)] + [b"<s>", b"</s>"], 256, [257])
    for age in ("today", "v0.11", "may-2024"):
        yield folder_seed(lambda folder: pack_dllama.write_tokenizer(folder / "t.t", tokens, age))


def templates() -> Seeds:
    cases = expected("jinja_cases.json")
    greeting = [{"role": "user", "content": "Hi"}]
    request = as_json({"messages": greeting, "chat_template_kwargs": cases["variables"]})
    for case in cases["cases"]:
        yield case[0].encode(errors="replace") + MARK + request
    chats = expected("chat_templates.json")["requests"]
    for chat in chats.values():
        yield CHAT_TEMPLATE.encode() + MARK + as_json(chat)
    for path in SHARED.glob("templates/*.jinja"):
        yield path.read_bytes() + MARK + as_json(chats["one call"])


def grammars() -> Seeds:
    yield rb'root ::= t "+" root | t  # sums' + b'\nt ::= "(" root ")" | [0-9]{1,3}\n'
    yield rb'root ::= ([^a-f\n\x22] | "\u00e9"? . | e)* e{2,}  e ::= "\U0001F600"+ |'
    yield rb"/^(?:[a-z]+\.)*\d{2,4}(-\w?|[^\s\]]+?)$"
    yield rb"/(?<name>\p{L}\u00e9|\x41.){0,3}[\D-]"


def schemas() -> Seeds:
    number = {"type": "number", "exclusiveMinimum": -1.5, "maximum": 1e3}
    text = {"type": "string", "pattern": "^a+", "maxLength": 5}
    items = {"anyOf": [{"$ref": "#"}, number, text, {"enum": [1, None]}]}
    yield as_json({"properties": {"a": {"items": items, "minItems": 1}}, "required": ["a"]})
    for path in SHARED.glob("json-schema/*.json"):
        yield from (as_json(group["schema"]) for group in json.loads(path.read_text()))


def replies() -> Seeds:
    arguments = '{"text": "a\\"}", "n": [1]}'
    call = f'{{"name": "f", "arguments": {arguments}}}'
    parameters = "<parameter=text>\n1\n</parameter><parameter=n>[1]</parameter>"
    deepseek = f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n{arguments}\n```"
    by_syntax = [
        f"<think>Hm.</think>So <tool_call>{call}</tool_call>",
        f"<tool_call>\n<function=f>\n{parameters}</function>\n</tool_call>",
        f'<|python_tag|>{{"name": "f", "parameters": {arguments}}}',
        f"[TOOL_CALLS][{call}, {call}]",
        f"[TOOL_CALLS]f[ARGS]{arguments}",
        f"<｜tool▁calls▁begin｜>{deepseek}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary"
        f" to=functions.f <|constrain|>json<|message|>{arguments}<|call|>",
    ]
    for syntax, text in enumerate(by_syntax):
        yield bytes([syntax, 0, 0]) + text.encode()


def requests() -> Seeds:
    schema = {"name": "s", "schema": {"type": "integer"}}
    extras: list[dict[str, Any]] = [
        {"n": 2, "stop": ["a"], "logit_bias": {"5": -100}, "max_tokens": 3, "seed": 1},
        {"stream": True, "stream_options": {"include_usage": True}, "tool_choice": "required"},
        {"response_format": {"type": "json_schema", "json_schema": schema}, "top_p": 0.5},
        {"samplers": ["top_k"], "dry_multiplier": 1, "bad_words": ["x"], "guided_regex": "a+"},
    ]
    for chat in expected("chat_templates.json")["requests"].values():
        yield from (b"/chat/completions\n" + as_json(chat | extra) for extra in extras)
    tool = {"type": "function", "name": "f", "parameters": {"properties": {"a": {"enum": [1]}}}}
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "1"},
    ]
    bodies: list[tuple[str, dict[str, Any]]] = [
        *(("/completions", {"prompt": ["a", "b"], "echo": True} | extra) for extra in extras),
        ("/completions", {"prompt": [[1, 2]], "logprobs": 2, "max_tokens": 70, "n_keep": 1}),
        ("/responses", {"input": items, "tools": [tool], "tool_choice": "required"}),
        ("/responses", {"input": "Hi", "instructions": "Be", "stream": True, "top_logprobs": 1}),
        ("/embeddings", {"input": ["a", "b"], "encoding_format": "base64", "dimensions": 8}),
        ("/tokenize", {"prompt": "Hi"}),
        ("/detokenize", {"tokens": [72, 256]}),
    ]
    yield from (f"{path}\n".encode() + as_json(body) for path, body in bodies)
    yield b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\n\r\n"
    head = b"POST /v1/chat/completions?a=b HTTP/1.1\r\nHost: localhost\r\n"
    yield head + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n{}"
    yield head + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1;x=y\r\n}\r\n0\r\n\r\n"


def wire() -> Seeds:
    """The fuzzing program writes them itself."""
    yield from ()


TARGETS = {
    target.__name__: target
    for target in (models, tokenizers, templates, grammars, schemas, replies, requests, wire)
}
