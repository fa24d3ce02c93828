#!/usr/bin/env python3
"""Writes distributed-llama's model and tokenizer for a Llama shape: CONFIG.json MODEL.m TOKENIZER.t

The weights are seeded Q40, the same few rows over and over. Each letter is one token.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
import pack_dllama  # noqa: E402

DISTINCT_ROWS = 256


def shape_of(name: str, config: dict[str, Any]) -> tuple[int, int]:
    width, hidden = config["hidden_size"], config["intermediate_size"]
    keys = config["num_key_value_heads"] * pack_dllama.head_size(config)
    rows = {"q_proj": width, "o_proj": width, "k_proj": keys, "v_proj": keys, "down_proj": width}
    rows |= {"gate_proj": hidden, "up_proj": hidden}
    rows |= {"embed_tokens": config["vocab_size"], "lm_head": config["vocab_size"]}
    role = name.split(".")[-2]
    return rows.get(role, 1), hidden if role == "down_proj" else width


def write_model(path: Path, config: dict[str, Any]) -> None:
    random = np.random.default_rng(1)
    with path.open("wb") as file:
        file.write(pack_dllama.model_header(pack_dllama.header_fields(config, "q40"), "today"))
        for name in pack_dllama.tensor_order(config, "today"):
            rows, columns = shape_of(name, config)
            noise = random.normal(0, columns**-0.5, (DISTINCT_ROWS, columns))
            kind = "f32" if rows == 1 or "embed" in name else "q40"
            data, _ = pack_dllama.encode(np.ones_like(noise) if rows == 1 else noise, kind)
            for row in range(0, rows, DISTINCT_ROWS):
                file.write(data[: (rows - row) * len(data) // DISTINCT_ROWS])


def main() -> None:
    if len(sys.argv) != 4:
        raise SystemExit(__doc__)
    shape, model, tokenizer = map(Path, sys.argv[1:])
    config = {"rms_norm_eps": 1e-5} | json.loads(shape.read_text())
    write_model(model, config)
    size = config["vocab_size"]
    spellings = [bytes([i]) if 0 < i < 128 else f"<{i}>".encode() for i in range(size)]
    pack_dllama.write_tokenizer(tokenizer, pack_dllama.Tokens(spellings, size - 2, [size - 1]))


if __name__ == "__main__":
    main()
