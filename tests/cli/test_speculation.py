"""Guesses and context shifts, as `run` offers them."""

from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from tiny_models import write_model


@pytest.fixture(scope="module")
def models(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("speculation")
    write_model(folder / "main", tokenizer=True)
    write_model(folder / "stranger", tokenizer=True, seed=1)
    write_model(folder / "other-ids", vocab_size=411)
    return folder


def run(caravan: Caravan, models: Path, *options: object) -> Any:
    common = ("-p", "one two one two one", "--ignore-eos", "--seed", 3, "-t", 1)
    return caravan.json("run", "-m", models / "main", *common, *options)


@pytest.mark.parametrize("sampling", [("--temp", 0), ("--temp", 1, "--top-k", 3)])
def test_guesses_change_nothing(caravan: Caravan, models: Path, sampling: tuple[Any, ...]) -> None:
    plain = run(caravan, models, "-n", 80, *sampling, "--speculate", "OFF")
    assert plain["draft_tokens"] == plain["accepted_draft_tokens"] == 0
    for drafter, nodes in [("ngram", 2), (models / "main", 1), (models / "stranger", 2)]:
        fast = run(caravan, models, "-n", 80, *sampling, "--speculate", drafter, "--local", nodes)
        for field in ("tokens", "text", "logits_hash"):
            assert fast[field] == plain[field]
        if drafter == models / "main":
            assert fast["accepted_draft_tokens"] > 0
        if drafter == models / "stranger":
            assert fast["accepted_draft_tokens"] < fast["draft_tokens"]


def test_a_draft_model_must_exist_and_share_the_vocabulary(caravan: Caravan, models: Path) -> None:
    line = ("run", "-m", models / "main", "-p", "a", "--speculate")
    assert "vocabularies differ (411 tokens" in caravan.error(1, *line, models / "other-ids")
    assert "absent.gguf" in caravan.error(1, *line, models / "absent.gguf")
    assert "off, ngram or a model" in caravan.error(2, *line, "")


def test_a_context_shift_goes_on_and_is_announced(caravan: Caravan, models: Path) -> None:
    options = ("-c", 48, "-n", 120, "--keep", 4)
    full = run(caravan, models, *options)
    assert len(full["prompt_tokens"]) + len(full["tokens"]) == 48
    shifted = run(caravan, models, *options, "--context-shift", "--speculate", "off")
    assert len(shifted["tokens"]) == 120 and shifted["context_shifts"] > 0
    assert shifted["tokens"][: len(full["tokens"])] == full["tokens"]
    again = run(caravan, models, *options, "--context-shift", "--speculate", "ngram", "--local", 2)
    assert again["logits_hash"] == shifted["logits_hash"]

    line = ("run", "-m", models / "main", "--prompt-tokens", "1,2,3,4", "--context-shift")
    assert "older text was dropped" in caravan.run(*line, "-c", 8, "-n", 9, "--ignore-eos").stderr
    assert "Keep fewer" in caravan.error(1, *line, "-c", 4, "--keep", -1)
