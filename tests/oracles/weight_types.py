"""Prints tests/expected/weight_types.json: what the `gguf` package makes of seeded weights.

tests/quant/weight_type_test.cpp builds the same inputs and hashes its results in the same way.
"""

import json

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants
from numpy.typing import NDArray

ENCODED = "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0".split()
DECODED = ENCODED + "Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 TQ1_0 TQ2_0".split()
DECODED += "IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S".split()
# Enough to meet every entry of the largest codebook.
VALUE_COUNT = 1 << 18


def mix64(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def noise(count: int) -> NDArray[np.uint64]:
    return mix64(np.arange(count, dtype=np.uint64))


def digest(data: bytes) -> int:
    values = np.frombuffer(data, np.uint8).astype(np.uint64)
    return int(mix64(noise(len(values)) ^ values).sum())


def describe(name: str) -> dict[str, int]:
    kind = GGMLQuantizationType[name]
    block_values, block_bytes = GGML_QUANT_SIZES[kind]
    stored = noise(VALUE_COUNT // block_values * block_bytes).astype(np.uint8)
    with np.errstate(all="ignore"):
        decoded = quants.dequantize(stored, kind).copy()
    decoded[np.isnan(decoded)] = np.nan  # Processors disagree on a NaN's sign and payload.
    facts = {"id": kind.value, "values": block_values, "bytes": block_bytes}
    facts["decoded"] = digest(decoded.tobytes())
    if name in ENCODED:
        values = noise(VALUE_COUNT).astype(np.int16).astype(np.float32) / np.float32(30000)
        facts["encoded"] = digest(quants.quantize(values, kind).tobytes())
    return facts


if __name__ == "__main__":
    rows = (f'  "{name}": {json.dumps(describe(name))}' for name in DECODED)
    print("{\n" + ",\n".join(rows) + "\n}")
