"""Help, suggestions, and what a terminal gets that a pipe does not."""

import re
import shlex
from pathlib import Path

import pytest
from caravan_program import Caravan
from terminal import Terminal
from tiny_models import write_model


def test_every_command_has_examples_with_its_own_flags(caravan: Caravan) -> None:
    overview = caravan.run("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  ", overview, re.M)
    assert {"run", "chat", "remove"} < set(commands) and "\n  caravan chat -m " in overview
    for command in commands:
        text = caravan.run(command, "--help").stdout
        assert caravan.run("help", command).stdout == text
        options, _, examples = text.partition("Examples:")
        lines = re.findall(r"^  caravan ([^|<>\n]*)", examples, re.M)
        assert lines, f"{command} has no example"
        for first, *words in map(shlex.split, lines):
            assert first == command
            for flag in (word for word in words if word.startswith("-")):
                assert re.search(f"[ ,]{flag}[ ,]", options), f"{command} has no {flag}"


@pytest.mark.parametrize(
    "line, meant",
    [
        ("caht -m x", "chat"),
        ("rm owner/repo", "remove"),
        ("ls", "list"),
        ("--verison", "--version"),
        ("run --modle x -p a", "--model"),
        ("-m x -p a --tempreature=0.5", "--temperature"),
        ("run -m x -p a -temp 1", "--temp"),
        ("run -model x -p a", "--model"),
        ("run -m x -p a -ngll 3", "-ngl"),
        ("tokenize -m x -p a -ngl 3", None),
        ("chat -m x --sytem a", "--system"),
        ("serve -m x --wokers a", "--workers"),
        ("worker --cache-sise 1G", "--cache-size"),
        ("run -m x -p a --bananas", None),
        ("walk", None),
    ],
)
def test_a_slip_gets_a_suggestion(caravan: Caravan, line: str, meant: str | None) -> None:
    message = caravan.error(2, *line.split())
    assert re.findall(r"Did you mean (\S+)\?", message) == ([meant] if meant else [])


def test_max_tokens_limits_the_answer(caravan: Caravan, tmp_path: Path) -> None:
    options = ("run", "-m", write_model(tmp_path, tokenizer=True), "-p", "a", "--ignore-eos")
    assert len(caravan.json(*options, "--max-tokens", 3)["tokens"]) == 3


def test_run_sends_a_terminal_no_escapes(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, tokenizer=True)
    options = ("run", "-m", model, "-p", "a", "--choice", "x\x1b]0;title\x07")
    assert caravan.run(*options).stdout == "x\x1b]0;title\x07\n"
    with Terminal(caravan.line(*options), {}) as terminal:
        assert terminal.end() == 0
    assert "x␛]0;title␇" in terminal.screen and "\x1b]" not in terminal.screen
