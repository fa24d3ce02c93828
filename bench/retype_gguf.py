#!/usr/bin/env python3
"""Copies a GGUF file with its layers' matrices replaced by random blocks of another type.

Speed does not depend on the weights' values, and some types take hours and an importance matrix to
quantize. Such a file is good for benchmarks only.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from gguf_file import TYPES, Tensor, read_gguf  # noqa: E402

SMALL_HALF = list(np.float16(2**-12).tobytes())
# Where each type's f16 scales lie, counted from the end if negative; otherwise at the start.
SCALE_OFFSETS = {
    "Q4_1": [0, 2],
    "Q5_1": [0, 2],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q2_K": [-4, -2],
    "Q3_K": [-2],
    "Q6_K": [-2],
    "TQ1_0": [-2],
    "TQ2_0": [-2],
}


def random_blocks(type_name: str, count: int, random: np.random.Generator) -> bytes:
    size = TYPES[type_name]["bytes"]
    blocks = np.frombuffer(random.bytes(count * size), np.uint8).reshape(count, size).copy()
    if type_name == "MXFP4":
        blocks[:, 0] = 118
    elif type_name == "IQ1_M":
        # Its scale is the top nibbles of the last four shorts.
        blocks[:, -7::2] = blocks[:, -7::2] & 0x0F | [0, 0, 0xC0, 0]
    else:
        for offset in SCALE_OFFSETS.get(type_name, [0]):
            blocks[:, [offset, offset + 1]] = SMALL_HALF
    return blocks.tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("type", choices=[name for name in TYPES if TYPES[name]["values"] > 1])
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    model = read_gguf(arguments.source)
    random = np.random.default_rng(0)
    for name, tensor in model.tensors.items():
        if name.startswith("blk.") and len(tensor.shape) > 1:
            count = int(np.prod(tensor.shape)) // TYPES[arguments.type]["values"]
            data = random_blocks(arguments.type, count, random)
            model.tensors[name] = Tensor(arguments.type, tensor.shape, data)
    model.write(arguments.output)


if __name__ == "__main__":
    main()
