"""Tiny models that between them meet each of llama-quantize's rules for choosing a type."""

from typing import NamedTuple

from gguf_file import Gguf
from tiny_variants import Config

MIXED = ["q4_k_m", "q4_k_s", "q5_k_m", "q5_k_s", "q6_k"]
RECIPES = ["f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q5_1", *MIXED]


class Case(NamedTuple):
    variant: str
    overrides: Config
    recipes: list[str]


_WIDE = {"hidden_size": 256, "intermediate_size": 256}
_WIDE |= {"num_attention_heads": 2, "num_key_value_heads": 1}

CASES = {
    "wide": Case("llama", _WIDE, RECIPES),
    "deep": Case("llama", _WIDE | {"num_hidden_layers": 16, "head_dim": 16}, MIXED[:3]),
    "70b": Case(
        "llama", _WIDE | {"num_hidden_layers": 80, "head_dim": 2, "intermediate_size": 2}, MIXED[:2]
    ),
    "narrow-tied": Case("llama3", {}, ["q4_0", *MIXED]),
    "ragged": Case("llama-ragged", {}, ["q8_0", "q4_k_m"]),
    "eight-experts": Case(
        "mixtral", _WIDE | {"num_local_experts": 8, "intermediate_size": 32}, ["q4_0", *MIXED]
    ),
    "fused": Case("phi3", _WIDE, MIXED[:3]),
    "positions": Case("gpt2", {"n_embd": 256}, ["q4_k_m"]),
    "expert-biases": Case("gpt-oss", _WIDE, ["q4_k_m"]),
}


def types_by_role(file: Gguf) -> dict[str, str]:
    """Each role's type, or where layers differ, their types in order. F32 is left out."""
    roles: dict[str, dict[int, str]] = {}
    for name, tensor in file.tensors.items():
        layer, role = name.split(".", 2)[1:] if name.startswith("blk.") else ("0", name)
        roles.setdefault(role, {})[int(layer)] = tensor.type
    result = {}
    for role, layers in sorted(roles.items()):
        types = [layers[layer] for layer in sorted(layers)]
        result[role] = " ".join(types if len(set(types)) > 1 else types[:1])
    return {role: types for role, types in result.items() if types != "F32"}
