"""distributed-llama's tokenizer files, and MLC's conversation templates."""

import base64
import json
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pack_dllama import Tokens, keyed_header, raw_spellings, write_tokenizer
from tiny_models import write_tokenizer as write_tiny_tokenizer

CONVERSATION = [("user", "Hi"), ("assistant", "Yes?"), ("user", "Go on")]
SYSTEM = [("system", "Be brief.")]


def llama2_tokens(shared: Path, generation: str) -> Tokens:
    model = json.loads((shared / "tokenizers/llama2/tokenizer.json").read_text())["model"]
    pieces = sorted(model["vocab"], key=model["vocab"].get)
    spellings = [piece.replace("▁", " ").encode() for piece in pieces]
    # As in its tokenizer.model, where runs of spaces merge last.
    scores = [-1e9 if set(p) == {"▁"} else min(0.0, 259.0 - i) for i, p in enumerate(pieces)]
    if generation == "today":
        spellings[3:259] = [bytes([byte]) for byte in range(256)]
    else:
        spellings[1:3] = [b"\n<s>\n", b"\n</s>\n"]
    return Tokens(spellings, 1, [2], scores)


def added_tokens(folder: Path) -> list[bytes]:
    added = json.loads((folder / "tokenizer_config.json").read_text())["added_tokens_decoder"]
    return [added[id]["content"].encode() for id in sorted(added, key=int)]


def llama3_tokens(shared: Path, generation: str) -> Tokens:
    folder = shared / "tokenizers/llama3"
    ranks = (folder / "tokenizer.model").read_text().split()[::2]
    return Tokens([*map(base64.b64decode, ranks), *added_tokens(folder)], 128000, [128001])


def qwen_tokens(shared: Path, generation: str) -> Tokens:
    folder = shared / "tokenizers/qwen2"
    vocabulary = json.loads((folder / "vocab.json").read_text())
    spellings = raw_spellings(vocabulary)
    if generation != "today":
        spellings = [text.encode() for text in sorted(vocabulary, key=vocabulary.get)]
    spellings += [*added_tokens(folder), b"<think>"]
    return Tokens(spellings, 151643, [151645], add_bos=False)


VOCABULARIES = {"llama-spm": llama2_tokens, "llama-bpe": llama3_tokens, "qwen2": qwen_tokens}


def t_file(tmp_path: Path, shared: Path, name: str, generation: str) -> Path:
    write_tokenizer(tmp_path / "x.t", VOCABULARIES[name](shared, generation), generation)
    return tmp_path / "x.t"


def rendered(caravan: Any, model: Path, scratch: Path, turns: list[tuple[str, str]]) -> Any:
    request = scratch / "request.json"
    messages = [{"role": role, "content": content} for role, content in turns]
    request.write_text(json.dumps({"messages": messages}))
    return caravan.json("tokenize", "-m", model, "--messages", request)


@pytest.mark.parametrize(
    "name, generation, separator, separator_id",
    [
        ("llama-spm", "today", "</s>", 2),
        ("llama-spm", "may-2024", "</s>", 2),
        ("llama-spm", "v0.2", "</s>", 2),
        ("llama-bpe", "today", "<|eot_id|>", 128009),
        ("llama-bpe", "may-2024", "<|eot_id|>", 128009),
        ("qwen2", "today", "<think>", 151646),
        ("qwen2", "v0.11", "<|im_start|>", 151644),
    ],
)
def test_ids_are_those_of_the_original_tokenizer(
    caravan: Any,
    tmp_path: Path,
    shared: Path,
    name: str,
    generation: str,
    separator: str,
    separator_id: int,
) -> None:
    """A special token ends each case, so that one run of the program takes them all."""
    cases = shared / f"vocab/ggml-vocab-{name}.gguf"
    text = Path(f"{cases}.inp").read_bytes()
    (tmp_path / "text").write_bytes(text.replace(b"\n__ggml_vocab_test__\n", separator.encode()))
    lines = Path(f"{cases}.out").read_text().splitlines()
    expected = [int(id) for line in lines for id in [*line.split(), str(separator_id)]]
    model = t_file(tmp_path, shared, name, generation)
    result = caravan.json("tokenize", "-m", model, "--no-bos", "-f", tmp_path / "text")
    assert len(lines) == 46 and result["tokens"] == expected


def test_qwen_composes_accents_first(caravan: Any, tmp_path: Path, shared: Path) -> None:
    model = t_file(tmp_path, shared, "qwen2", "today")
    assert caravan.json("tokenize", "-m", model, "-p", "e\u0301")["tokens"] == [963]


def test_llama3_of_may_2024_chats_in_its_own_format(
    caravan: Any, tmp_path: Path, shared: Path
) -> None:
    model = t_file(tmp_path, shared, "llama-bpe", "may-2024")
    tokens = rendered(caravan, model, tmp_path, CONVERSATION[:1])["tokens"]
    assert tokens == [128000, 128006, 882, 128007, 271, 13347, 128009, 128006, 78191, 128007, 271]


def test_llama2_of_may_2024_chats_in_its_own_format(
    caravan: Any, tmp_path: Path, shared: Path
) -> None:
    model = t_file(tmp_path, shared, "llama-spm", "may-2024")
    result = rendered(caravan, model, tmp_path, SYSTEM + CONVERSATION)
    assert result["text"] == (
        "<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\nHi [/INST] Yes? </s><s>[INST] Go on [/INST]"
    )
    assert result["tokens"].count(1) == 2


def test_a_stored_template_is_run(caravan: Any, tmp_path: Path) -> None:
    tokens = Tokens([b"<s>", b"H", b"i", b"!"], 0, [0])
    template = "{{ bos_token }}{{ messages[0].content }}!"
    write_tokenizer(tmp_path / "x.t", replace(tokens, template=template), "v0.11")
    assert rendered(caravan, tmp_path / "x.t", tmp_path, CONVERSATION)["tokens"] == [0, 1, 2, 3]


def test_the_six_strings_of_version_0_make_a_template(caravan: Any, tmp_path: Path) -> None:
    strings = [b"(", b"'", b"\\:", b")\n", b"{{ reply", b"stop"]
    content = keyed_header(0x567124, {0: 0, 1: 257, 2: 3, 3: 256, 7: 6})
    content += struct.pack("<6I", *map(len, strings)) + b"".join(strings)
    content += b"".join(struct.pack("<fIB", -byte, 1, byte) for byte in range(256))
    (tmp_path / "x.t").write_bytes(content + struct.pack("<fI", 0, 3) + b"<s>")
    text = rendered(caravan, tmp_path / "x.t", tmp_path, SYSTEM + CONVERSATION[:1])["text"]
    assert text == "<s>('system\\:Be brief.)\n('user\\:Hi)\n{{ reply"


def mlc_folder(folder: Path, conversation: Any) -> Path:
    write_tiny_tokenizer(folder)
    (folder / "mlc-chat-config.json").write_text(json.dumps({"conv_template": conversation}))
    return folder


CUSTOM = {
    "system_prefix_token_ids": [1],
    "system_template": "[{system_message}]",
    "system_message": "It's you.",
    "add_role_after_system_message": False,
    "roles": {"user": "Q", "assistant": "A"},
    "role_templates": {"user": "<{user_message}>"},
    "role_content_sep": "= ",
    "role_empty_sep": "=",
    "seps": [";", ".\r\n"],
    "strip_reasoning_in_history": True,
}


@pytest.mark.parametrize(
    "conversation, turns, expected",
    [
        ("redpajama_chat", CONVERSATION, "<human>: Hi\n<bot>: Yes?\n<human>: Go on\n<bot>:"),
        (
            "tinyllama_v1_0",
            CONVERSATION[:1],
            "<|system|>\nYou are a helpful chatbot.</s><|user|>\nHi</s><|assistant|>\n",
        ),
        (
            "chatml",
            SYSTEM + CONVERSATION[:1],
            "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"
            "<|im_start|>assistant\n",
        ),
        (
            "vicuna_v1.1",
            SYSTEM + CONVERSATION,
            "<|im_start|>Be brief. USER: Hi ASSISTANT: Yes?</s>USER: Go on ASSISTANT:",
        ),
        (
            "llama-2",
            SYSTEM + CONVERSATION,
            "<|im_start|>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\nHi [/INST] Yes? </s>"
            "<s>[INST] Go on [/INST] ",
        ),
        (
            CUSTOM,
            [("user", "Hi"), ("assistant", "<think>Hm</think>\nYes?"), ("user", "Go on")],
            "<|im_start|>[It's you.]<Hi>;A= Yes?.\r\nQ= <Go on>;A=",
        ),
        ("unheard-of", CONVERSATION[:1], "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"),
    ],
)
def test_mlc_conversations_render_as_described(
    caravan: Any, tmp_path: Path, conversation: Any, turns: list[tuple[str, str]], expected: str
) -> None:
    """Id 1, the prefix of several, is <|im_start|> in the tiny vocabulary."""
    model = mlc_folder(tmp_path, conversation)
    assert rendered(caravan, model, tmp_path, turns)["text"] == expected
