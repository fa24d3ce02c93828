"""Runs a model in full precision and compares its logits with a reference."""

from pathlib import Path
from typing import Any

import numpy as np

from caravan_program import Caravan
from tiny_models import Array

EXPECTED = Path(__file__).parents[1] / "expected"
FULL_PRECISION = ["--activations", "f32", "--kv-cache-dtype", "f32"]
TOLERANCE = 0.001  # Of the logits' standard deviation.


def greedy_options(prompt: list[int], steps: int) -> list[str]:
    ids = ",".join(map(str, prompt))
    return ["--prompt-tokens", ids, "-n", str(steps), "--temp", "0", "--ignore-eos"]


def dump_logits(caravan: Caravan, scratch: Path, model: object, *options: str) -> tuple[Any, Array]:
    """The JSON of `caravan run`, and a row of logits for each new token."""
    file = scratch / "logits.npy"
    result = caravan.json("run", "-m", model, *options, *FULL_PRECISION, "--dump-logits", file)
    return result, np.load(file)


def worst_error(rows: Array, expected: Array, deviations: Array) -> float:
    """In units of each row's standard deviation."""
    assert rows.shape == expected.shape
    return float((np.abs(rows - expected).max(axis=1) / deviations).max())
