"""The tiny models as llama.cpp's converter writes them in F32, without needing it or PyTorch.

The keys and rope tensors are replayed from tests/expected/converted_models.json. The other tensors
are made here from the same seeded weights, and must have the digest that is recorded there.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from gguf_file import Gguf, Tensor
from tiny_models import Array, Tensors, make_weights
from tiny_variants import VARIANTS, Config

RECORD = Path(__file__).parents[1] / "expected/converted_models.json"

CONVERTED = (
    "llama llama3 mistral mixtral qwen2 qwen2-long qwen3 qwen3moe gemma2 gemma3 phi3 phi3-long "
    "phi3-short gptneox gpt2 gpt-oss gpt-oss-mxfp4 smollm3"
).split()

_ROLES = {
    "token_embd": "embed_tokens embed_in wte",
    "position_embd": "wpe",
    "output_norm": "norm final_layer_norm ln_f",
    "output": "lm_head embed_out",
    "attn_norm": "input_layernorm ln_1",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_qkv": "self_attn.qkv_proj attention.query_key_value attn.c_attn",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_sinks": "self_attn.sinks",
    "attn_output": "self_attn.o_proj attention.dense attn.c_proj",
    "ffn_norm": "post_attention_layernorm pre_feedforward_layernorm ln_2",
    "post_ffw_norm": "post_feedforward_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj mlp.gate_up_proj mlp.dense_h_to_4h mlp.c_fc",
    "ffn_down": "mlp.down_proj mlp.dense_4h_to_h mlp.c_proj",
    "ffn_gate_inp": "block_sparse_moe.gate mlp.gate mlp.router",
    "ffn_gate_exps": "block_sparse_moe.experts.w1 mlp.experts.gate_proj",
    "ffn_up_exps": "block_sparse_moe.experts.w3 mlp.experts.up_proj",
    "ffn_down_exps": "block_sparse_moe.experts.w2 mlp.experts.down_proj",
}


def _gguf_name(name: str, family: str) -> str:
    name = re.sub(r"^(model|gpt_neox|transformer)\.", "", name)
    match = re.fullmatch(r"(?:(?:layers|h)\.(\d+)\.)?(.+?)(?:[._](weight|bias))?", name)
    assert match
    layer, module, part = match.groups()
    (role,) = (role for role, modules in _ROLES.items() if module in modules.split())
    if module == "post_attention_layernorm" and family in ("gemma2", "gemma3_text", "gpt_oss"):
        role = "post_attention_norm"
    return (f"blk.{layer}." if layer else "") + f"{role}.{part or 'weight'}"


def _as_saved(values: Array, dtype: str) -> Array:
    if values.dtype != np.float32 or dtype == "F32":
        return values
    if dtype == "F16":
        return values.astype(np.float16).astype(np.float32)
    bits = values.view(np.uint32)
    return np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).view(np.float32)


def _stack_experts(weights: Tensors) -> Tensors:
    groups: dict[str, list[Array]] = {}
    for name, values in weights.items():
        groups.setdefault(re.sub(r"experts\.\d+", "experts", name), []).append(values)
    return {name: np.stack(group) if group[1:] else group[0] for name, group in groups.items()}


def _mxfp4_blocks(codes: Array, exponents: Array) -> Array:
    nibbles = np.stack([codes & 15, codes >> 4], axis=-1).reshape(*exponents.shape, 32)
    return np.concatenate([exponents[..., None], nibbles[..., :16] | nibbles[..., 16:] << 4], -1)


def _split_gpt_oss_experts(weights: Tensors) -> Tensors:
    result = {}
    for name, values in weights.items():
        if name.endswith("_scales"):
            continue
        if name.endswith("_blocks"):
            name = name.removesuffix("_blocks")
            values = _mxfp4_blocks(values, weights[f"{name}_scales"])
        elif name.endswith("_proj"):
            values = values.swapaxes(1, 2)
        if "gate_up" in name:
            result[name.replace("gate_up", "gate")] = values[:, 0::2]
            name, values = name.replace("gate_up", "up"), values[:, 1::2]
        result[name] = values
    return result


def _rearranged(name: str, values: Array, config: Config) -> Tensor:
    family = config["model_type"]
    if values.dtype == np.uint8:
        return Tensor("MXFP4", (*values.shape[:2], values.shape[2] * 32), values.tobytes())
    if family in ("llama", "mistral", "mixtral", "smollm3") and re.search(r"attn_[qk]\.", name):
        heads = config["num_attention_heads" if "attn_q" in name else "num_key_value_heads"]
        by_half = values.reshape(heads, 2, len(values) // heads // 2, -1)
        values = by_half.swapaxes(1, 2).reshape(values.shape)
    elif family == "gpt_neox" and "attn_qkv" in name:
        by_head = values.reshape(config["num_attention_heads"], 3, -1)
        values = by_head.swapaxes(0, 1).reshape(values.shape)
    elif family == "gpt2" and name.startswith("blk."):
        values = values.T
    elif family.startswith("gemma") and "norm" in name:
        values = values + 1
    return Tensor.of(values)


def digest(tensors: dict[str, Tensor]) -> str:
    hashed = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        hashed.update(f"{name} {tensor.type} {tensor.shape}".encode() + tensor.data)
    return hashed.hexdigest()


def record_of(file: Gguf) -> dict[str, Any]:
    """What `converted` needs in order to make the file again. Descriptions are left out."""
    keys = {
        key: value if isinstance(value, str) else [value.dtype.name, value.tolist()]
        for key, value in file.keys.items()
        if key == "general.architecture" or not key.startswith("general.")
    }
    rope = {
        name: np.frombuffer(tensor.data, "<f4").tolist()
        for name, tensor in file.tensors.items()
        if name.startswith("rope_")
    }
    return {"keys": keys, "rope": rope, "digest": digest(file.tensors)}


def converted(variant: str) -> Gguf:
    record, chosen = json.loads(RECORD.read_text())[variant], VARIANTS[variant]
    family = chosen.config["model_type"]
    weights = make_weights(chosen.config)
    weights = _split_gpt_oss_experts(weights) if family == "gpt_oss" else _stack_experts(weights)
    tensors = {name: Tensor.of(np.array(values)) for name, values in record["rope"].items()}
    for old_name, values in weights.items():
        name = _gguf_name(old_name, family)
        tensors[name] = _rearranged(name, _as_saved(values, chosen.dtype), chosen.config)
    assert digest(tensors) == record["digest"], "these are not the converter's tensors"
    keys = {
        key: value if isinstance(value, str) else np.array(value[1], value[0])
        for key, value in record["keys"].items()
    }
    return Gguf(keys, tensors)
