"""Packs the linear layers of a Hugging Face model as GPTQ and AWQ do.

Weights are rounded to the nearest level: only the layout matters here, not the quality.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

Weights = dict[str, np.ndarray]

AWQ_NIBBLE_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]


@dataclass(frozen=True)
class Packing:
    format: str  # "gptq", "gptq_v2" or "awq"
    group_size: int = 128
    symmetric: bool = False
    act_order: bool = False

    def config(self) -> dict[str, Any]:
        """The `quantization_config` of a config.json."""
        common = {"bits": 4, "group_size": self.group_size}
        if self.format == "awq":
            return common | {"quant_method": "awq", "version": "gemm", "zero_point": True}
        settings = {"sym": self.symmetric, "desc_act": self.act_order}
        return common | settings | {"quant_method": "gptq", "checkpoint_format": self.format}

    def older_config(self) -> dict[str, Any]:
        """The content of AutoGPTQ's quantize_config.json or AutoAWQ's quant_config.json."""
        if self.format == "awq":
            return {"w_bit": 4, "q_group_size": self.group_size, "version": "GEMM"}
        return {"bits": 4, "group_size": self.group_size, "desc_act": self.act_order}


def words_of(nibbles: np.ndarray, order: list[int]) -> np.ndarray:
    """Eight values along the last dimension in each word, `order[0]` lowest."""
    eights = nibbles.astype(np.uint8).reshape(len(nibbles), -1, 8)[:, :, order]
    pairs = np.ascontiguousarray(eights[:, :, 0::2] | eights[:, :, 1::2] << 4)
    return pairs.view("<i4")[:, :, 0]


def column_groups(matrix: np.ndarray, packing: Packing) -> np.ndarray:
    columns = matrix.shape[1]
    rank = np.arange(columns)
    if packing.act_order:
        rank = np.argsort(np.argsort(-np.abs(matrix).max(axis=0), kind="stable"))
    return (rank // (columns if packing.group_size == -1 else packing.group_size)).astype("<i4")


def grids(matrix: np.ndarray, groups: np.ndarray, symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """A scale and a zero point for each row and group."""
    members = [matrix[:, groups == group] for group in range(groups.max() + 1)]
    low = np.minimum(np.stack([values.min(axis=1) for values in members], axis=1), 0)
    high = np.maximum(np.stack([values.max(axis=1) for values in members], axis=1), 0)
    span = 2 * np.maximum(high, -low) if symmetric else high - low
    scales = np.maximum(span / np.float32(15), np.float32(1e-6)).astype(np.float16)
    zeros = np.full_like(low, 8) if symmetric else np.clip(np.round(-low / scales), 0, 15)
    return scales, zeros


def pack_matrix(matrix: np.ndarray, packing: Packing) -> tuple[Weights, np.ndarray]:
    """The stored arrays, by the ending of their names, and the values that they stand for."""
    groups = column_groups(matrix, packing)
    scales, zeros = grids(matrix, groups, packing.symmetric)
    steps = scales.astype(np.float32)[:, groups]
    codes = np.clip(np.round(matrix / steps) + zeros[:, groups], 0, 15)
    held = (codes - zeros[:, groups]) * steps
    if packing.format == "awq":
        qweight, qzeros = words_of(codes.T, AWQ_NIBBLE_ORDER), words_of(zeros.T, AWQ_NIBBLE_ORDER)
        return {"qweight": qweight, "qzeros": qzeros, "scales": scales.T}, held
    qweight, qzeros = words_of(codes, list(range(8))).T, words_of(zeros.T, list(range(8)))
    if packing.format == "gptq":
        qzeros = qzeros - np.int32(0x11111111)
    return {"qweight": qweight, "qzeros": qzeros, "scales": scales.T, "g_idx": groups}, held


def is_linear_layer(name: str, values: np.ndarray) -> bool:
    in_layer = ".layers." in name and not name.endswith("gate.weight")
    return in_layer and values.ndim == 2


def pack_model(weights: Weights, packing: Packing) -> tuple[Weights, Weights]:
    """The tensors to save, and the values that they stand for."""
    stored, held = {}, {}
    for name, values in weights.items():
        if is_linear_layer(name, values):
            arrays, held[name] = pack_matrix(values.astype(np.float32), packing)
            for ending, array in arrays.items():
                stored[name.removesuffix("weight") + ending] = np.ascontiguousarray(array)
        else:
            stored[name] = values.astype(np.float16)
            held[name] = stored[name].astype(np.float32)
    return stored, held
