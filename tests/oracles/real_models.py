"""Writes tests/expected/real_models.npz: transformers' greedy steps on small real models.

Needs torch and transformers. The models are downloaded, or taken from folders named after their
repositories in MODELS. Run it from the repository's root:

    PYTHONPATH=tests/support python tests/oracles/real_models.py [MODELS]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from families import STEPS, greedy_logits, load_reference

NAMES = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "EleutherAI/pythia-70m",
    "distilbert/distilgpt2",
]
PROMPT = (
    "A caravan of 12 camels left the oasis at dawn, carrying salt, dates and a crate of maps.\n"
    "By noon the wind had risen, and the guide told the travellers to cover their"
)
KEPT_LOGITS = 300  # Of each row, evenly spaced.


def folder_of(name: str) -> Path:
    if len(sys.argv) > 1:
        return Path(sys.argv[1]) / name.split("/")[1]
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def main() -> None:
    expected: dict[str, Any] = {"names": NAMES, "prompt": PROMPT}
    for name in NAMES:
        prompt = AutoTokenizer.from_pretrained(folder_of(name)).encode(PROMPT)
        rows = greedy_logits(load_reference(folder_of(name)), prompt, STEPS)
        ids = np.linspace(0, rows.shape[1] - 1, KEPT_LOGITS).astype(np.int32)
        expected[f"{name} prompt"] = prompt
        expected[f"{name} tokens"] = rows.argmax(axis=1)
        expected[f"{name} ids"] = ids
        expected[f"{name} logits"] = rows[:, ids]
        expected[f"{name} deviation"] = rows.std(axis=1)
    np.savez_compressed("tests/expected/real_models.npz", **expected)


if __name__ == "__main__":
    main()
