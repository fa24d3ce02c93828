"""`caravan tokenize` on real vocabularies, against the ids of their reference tokenizers."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest
from caravan_program import ROOT, Caravan

EXPECTED = json.loads((ROOT / "tests/expected/tokenizers/shared.json").read_text())


def tokenize_file(caravan: Caravan, model: Path, file: Path, content: bytes) -> Any:
    file.write_bytes(content)
    return caravan.json("tokenize", "-m", model, "-f", file)


@pytest.mark.parametrize("model", EXPECTED["around_special"])
def test_spaces_around_a_special_token(caravan: Caravan, shared: Path, model: str) -> None:  # F30
    for text, ids in EXPECTED["around_special"][model].items():
        assert caravan.json("tokenize", "-m", shared / model, "-p", text)["tokens"] == ids


@pytest.mark.parametrize("model", EXPECTED["runs"])
def test_long_runs(caravan: Caravan, shared: Path, tmp_path: Path, model: str) -> None:  # F29
    for unit, runs in EXPECTED["runs"][model].items():
        content = unit.encode() * EXPECTED["repeats"]
        result = tokenize_file(caravan, shared / model, tmp_path / "text", content)
        assert result["tokens"] == [token for token, count in runs for _ in range(count)]


def test_one_bos_or_none(caravan: Caravan, shared: Path) -> None:  # F28
    def tokens(model: str, *arguments: str) -> Any:
        return caravan.json("tokenize", "-m", shared / "tokenizers" / model, *arguments)["tokens"]

    assert tokens("llama3", "-p", "Hello") == [128000, 9906]
    assert tokens("llama3", "-p", "<|begin_of_text|>Hello") == [128000, 9906]
    assert tokens("llama3", "-p", "Hello", "--no-bos") == [9906]
    assert tokens("qwen2", "-p", "Hello") == [9707]


def test_special_text_can_stay_text(caravan: Caravan, shared: Path) -> None:
    command = ["tokenize", "-m", shared / "tokenizers/qwen2", "-p", "<|im_end|>"]
    assert caravan.json(*command)["tokens"] == [151645]
    plain = caravan.json(*command, "--no-parse-special")
    assert len(plain["tokens"]) > 1
    assert plain["decoded"] == "<|im_end|>"


@pytest.mark.parametrize("content", [b"", b"a\r\n\x00b", b"\xff a\xe6\xbc"])
def test_any_bytes(caravan: Caravan, shared: Path, tmp_path: Path, content: bytes) -> None:  # F43
    result = tokenize_file(caravan, shared / "tokenizers/qwen2", tmp_path / "text", content)
    assert result["decoded"] == content.decode(errors="replace")


def test_bare_ranks_know_their_special_tokens(
    caravan: Caravan, shared: Path, tmp_path: Path
) -> None:
    ranks = shutil.copy(shared / "tokenizers/llama3/tokenizer.model", tmp_path / "ranks.bin")
    result = caravan.json("tokenize", "-m", ranks, "-p", "Hello<|eot_id|>")
    assert result["tokens"] == [128000, 9906, 128009]


def test_wordpiece_is_refused_by_name(caravan: Caravan, shared: Path) -> None:
    model = shared / "vocab/ggml-vocab-bert-bge.gguf"
    assert "WordPiece" in caravan.error(1, "tokenize", "-m", model, "-p", "a")
