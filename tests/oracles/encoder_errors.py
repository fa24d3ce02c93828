"""Prints tests/expected/encoder_errors.json: the squared error of llama-quantize's K encoders.

tests/quant/encode_test.cpp builds the same weights. Needs the `gguf` package and $LLAMA_CPP_BIN.
"""

import ctypes
import json
import os

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants
from numpy.typing import NDArray

from weight_types import noise

BLOCKS = 256


def weights() -> NDArray[np.float32]:
    """Bell-shaped, with one value in 64 tripled, as trained weights roughly are."""
    words = noise(BLOCKS * 256)
    sums = words.view(np.int16).reshape(-1, 4).sum(axis=1)
    return np.asarray(sums * np.where(words % 64 == 0, 3, 1) / 2**20, np.float32)


def squared_error(name: str) -> float:
    ggml = ctypes.CDLL(os.path.join(os.environ["LLAMA_CPP_BIN"], "libggml-base.so"))
    kind, values = GGMLQuantizationType[name], weights()
    stored = np.zeros(BLOCKS * GGML_QUANT_SIZES[kind][1], np.uint8)
    start_rows_columns = map(ctypes.c_int64, (0, BLOCKS, 256))
    ggml.ggml_quantize_chunk(kind.value, values.ctypes, stored.ctypes, *start_rows_columns, None)
    return float(np.square(quants.dequantize(stored, kind) - values, dtype=np.float64).sum())


if __name__ == "__main__":
    print(json.dumps({name: squared_error(name) for name in ("Q4_K", "Q5_K", "Q6_K")}))
