"""Prompts and texts to score: as people save them, and far too long."""

import json
import os
import re
from pathlib import Path

import pytest
from caravan_program import Caravan
from tiny_models import write_model


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("model"), tokenizer=True)


@pytest.fixture
def frugal(caravan: Caravan) -> Caravan:
    """It cannot hold a file that is near the limit."""
    return caravan.under("prlimit", f"--data={128 << 20}")


def ids_of(content: bytes) -> list[int]:
    return [byte + 3 for byte in content]


def zeros(path: Path, size: int) -> Path:
    path.touch()
    os.truncate(path, size)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_as_editors_save_it(
    caravan: Caravan, model: Path, tmp_path: Path, encoding: str
) -> None:
    file, link = tmp_path / "mon été.txt", tmp_path / "a link"
    file.write_bytes("é\r\n駱\rx".encode(encoding))
    link.symlink_to(file)
    done = caravan.run("run", "-m", model, "-f", link, "-n", 1, "--json")
    assert json.loads(done.stdout)["prompt_tokens"] == ids_of("é\n駱\rx".encode())
    assert "note:" not in done.stderr
    assert caravan.json("tokenize", "-m", model, "-f", link)["tokens"] == ids_of(file.read_bytes())


def test_a_prompt_whose_lines_end_in_cr(caravan: Caravan, model: Path) -> None:
    result = caravan.json("run", "-m", model, "-f", "/dev/stdin", "-n", 1, input="x\ry\r")
    assert result["prompt_tokens"] == ids_of(b"x\ny\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_named(
    caravan: Caravan, model: Path, tmp_path: Path, encoding: str
) -> None:
    file = tmp_path / "text"
    file.write_bytes("Un café\nDeux cafés".encode(encoding))
    for line in (
        ("run", "-f", file, "-n", 1),
        ("run", "-p", "a", "-sysf", file, "-n", 1),
        ("perplexity", "-f", file, "-c", 8),
        ("chat", "-n", 1),
    ):
        with file.open("rb") as piped:
            done = caravan.run(*line, "-m", model, stdin=piped)
        assert (done.returncode, done.stderr.count("is not UTF-8 text")) == (0, 1), done.stderr


def test_a_score_that_includes_carriage_returns_says_so(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    for line_end in ("\n", "\r\n"):
        (tmp_path / "text").write_bytes(f"camel{line_end}".encode() * 3)
        done = caravan.run("perplexity", "-m", model, "-f", tmp_path / "text", "-c", 8)
        assert (done.returncode, "carriage returns" in done.stderr) == (0, line_end != "\n")


def test_a_vast_prompt_is_refused_by_its_start(
    frugal: Caravan, model: Path, tmp_path: Path
) -> None:
    options = ("-m", model, "-c", 64)
    file = zeros(tmp_path / "vast", 250 << 20)
    llama_cli = frugal.linked_as(tmp_path / "llama-cli")
    for message in (
        frugal.error(1, "run", *options, "-f", file),
        frugal.error(1, "run", *options, "--chat", "-f", file),
        llama_cli.error(1, *options, "-f", file),
        frugal.error(1, "run", *options, "-f", "/dev/stdin", input="x" * 4_000_000),
        frugal.error(1, "chat", *options, "-t", 1, input="x" * 4_000_000),
    ):
        assert re.search("262144 tokens in its first 256 KiB .* holds 64", message)


def test_a_long_prompt_that_fits_is_not_taken_for_vast(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, tokenizer=True)
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    word = "w" * 4000
    tokenizer["added_tokens"].append({"id": 267, "content": word, "special": False})
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))
    (tmp_path / "prompt").write_text(word * 150)
    result = caravan.json("run", "-m", model, "-f", tmp_path / "prompt", "-c", 151, "-n", 1)
    assert result["prompt_tokens"] == [267] * 150


@pytest.mark.parametrize("command", ["run", "tokenize", "perplexity"])
def test_an_endless_text_is_refused(frugal: Caravan, model: Path, command: str) -> None:
    assert "limit of 32" in frugal.error(1, command, "-m", model, "-f", "/dev/zero")


@pytest.mark.parametrize("command", ["tokenize", "perplexity"])
def test_a_file_beyond_the_limit_is_not_read(
    frugal: Caravan, model: Path, tmp_path: Path, command: str
) -> None:
    file = zeros(tmp_path / "vast", (256 << 20) + 1)
    assert "limit of 256" in frugal.error(1, command, "-m", model, "-f", file)
