"""Writes tests/expected/other_formats.npz: transformers' logits for the values that each tiny
distributed-llama, MLC, GPTQ and AWQ model holds.

Needs torch and transformers. Run it from the repository's root:

    PYTHONPATH=tests/support python tests/oracles/other_formats.py
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from families import greedy_logits, load_reference
from packed_models import PACKED_MODELS, PROMPT
from tiny_models import Tensors, write_json, write_safetensors
from tiny_variants import Config

STEPS = 2


def reference_holding(config: Config, values: Tensors, folder: Path) -> Any:
    folder.mkdir()
    write_json(folder / "config.json", config)
    write_safetensors(folder / "model.safetensors", values)
    return load_reference(folder)


def main() -> None:
    expected: dict[str, Any] = {}
    for name, model in PACKED_MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            values = model.write(Path(scratch) / "packed")
            reference = reference_holding(model.config, values, Path(scratch) / "plain")
            expected[name] = greedy_logits(reference, PROMPT, STEPS)
        print(name, expected[name].argmax(axis=1), expected[name].std())
    np.savez_compressed("tests/expected/other_formats.npz", **expected)


if __name__ == "__main__":
    main()
