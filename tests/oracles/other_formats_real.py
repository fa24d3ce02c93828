"""Writes tests/expected/other_formats_real.npz: transformers' logits for the values that SmolLM2
holds once it is packed for distributed-llama, MLC, GPTQ and AWQ.

Needs torch and transformers. Run it from the repository's root; names of packings limit the work
to those, and keep the other results:

    PYTHONPATH=tests/support python tests/oracles/other_formats_real.py MODEL_FOLDER [PACKING ...]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoTokenizer

from families import STEPS, greedy_logits
from other_formats import reference_holding
from packed_models import REAL_WRITERS, read_bf16_model
from real_models import KEPT_LOGITS, PROMPT

OUTPUT = Path("tests/expected/other_formats_real.npz")


def main() -> None:
    original, chosen = Path(sys.argv[1]), sys.argv[2:]
    config, weights = read_bf16_model(original)
    prompt = AutoTokenizer.from_pretrained(original).encode(PROMPT)
    ids = np.linspace(0, config["vocab_size"] - 1, KEPT_LOGITS).astype(np.int32)
    expected: dict[str, Any] = dict(np.load(OUTPUT)) if chosen and OUTPUT.exists() else {}
    expected |= {"text": PROMPT, "prompt": prompt, "ids": ids}
    for name in chosen or REAL_WRITERS:
        with tempfile.TemporaryDirectory() as scratch:
            values = REAL_WRITERS[name](Path(scratch), config, weights)
            tied = {"tie_word_embeddings": "lm_head.weight" not in values}
            reference = reference_holding(config | tied, values, Path(scratch) / "plain")
            rows = greedy_logits(reference, prompt, STEPS)
        expected[f"{name} tokens"] = rows.argmax(axis=1)
        expected[f"{name} logits"] = rows[:, ids]
        expected[f"{name} deviation"] = rows.std(axis=1)
        print(name, rows.argmax(axis=1))
    np.savez_compressed(OUTPUT, **expected)


if __name__ == "__main__":
    main()
