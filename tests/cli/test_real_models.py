"""Small real models, downloaded by name, against values from transformers."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

from caravan_program import Caravan
from logits import EXPECTED, TOLERANCE, dump_logits, greedy_options, worst_error

REFERENCE = dict(np.load(EXPECTED / "real_models.npz"))

pytestmark = pytest.mark.slow


@pytest.fixture(params=REFERENCE["names"].tolist())
def name(request: Any, caravan: Caravan) -> str:
    pulled = caravan.run("pull", request.param)
    if pulled.returncode != 0:
        pytest.skip(f"cannot download {request.param}: {pulled.stderr}")
    return str(request.param)


def options_for(name: str) -> list[str]:
    return greedy_options(REFERENCE[f"{name} prompt"].tolist(), len(REFERENCE[f"{name} tokens"]))


def test_tokens_and_logits_are_those_of_transformers(
    caravan: Caravan, tmp_path: Path, name: str
) -> None:
    prompt = caravan.json("tokenize", "-m", name, "-p", str(REFERENCE["prompt"]))["tokens"]
    assert prompt == REFERENCE[f"{name} prompt"].tolist()
    result, rows = dump_logits(caravan, tmp_path, name, *options_for(name))
    assert result["tokens"] == REFERENCE[f"{name} tokens"].tolist()
    kept = rows[:, REFERENCE[f"{name} ids"]]
    error = worst_error(kept, REFERENCE[f"{name} logits"], REFERENCE[f"{name} deviation"])
    assert error < TOLERANCE


@pytest.mark.parametrize("quantize", ["none", "q8_0"])
def test_five_nodes_give_the_same_bits(caravan: Caravan, name: str, quantize: str) -> None:
    run = ["run", "-m", name, *options_for(name), "--quantize", quantize, "-c", "256"]
    split = caravan.json(*run, "--local", "5", "--split", "tensor", "-t", "1")
    assert split["logits_hash"] == caravan.json(*run)["logits_hash"]
