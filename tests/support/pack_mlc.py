"""Writes MLC-LLM weight folders, with names and as they were in 2023."""

import json
from pathlib import Path
from typing import Any, Optional

import numpy as np

Weights = dict[str, np.ndarray]

SHARD_BYTES = 1 << 25
NEOX_MATRICES = ["attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h"]
NORMS = ["input_layernorm", "post_attention_layernorm"]
PHI3_NAMES = {
    "model.layers": "transformer.h",
    "model.norm": "transformer.norm",
    "model.embed_tokens": "transformer.embd",
    "input_layernorm": "ln",
    "self_attn.o_proj": "mixer.out_proj",
    "self_attn": "mixer",
}


def round_to_bf16(values: np.ndarray) -> np.ndarray:
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).astype(np.uint32).view(np.float32)


def in_precision(values: np.ndarray, precision: str) -> np.ndarray:
    """`precision` is "f16", "f32", or "bf16" for f32 that is stored in two bytes."""
    if precision == "bf16":
        return round_to_bf16(values)
    return values.astype(np.float16 if precision == "f16" else np.float32)


def words_of(codes: np.ndarray) -> np.ndarray:
    nibbles = codes.astype(np.uint8).reshape(len(codes), -1)
    return np.ascontiguousarray(nibbles[:, 0::2] | nibbles[:, 1::2] << 4).view("<u4")


def quantize(matrix: np.ndarray, precision: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Words, scales, and the values that they stand for."""
    groups = matrix.astype(np.float32).reshape(len(matrix), -1, 32)
    scales = in_precision(np.abs(groups).max(axis=2) / np.float32(7), precision)
    steps = scales.astype(np.float32)[:, :, None]
    ratios = np.divide(groups, steps, out=np.zeros_like(groups), where=steps != 0)
    codes = np.clip(np.round(ratios + 7), 0, 14)
    return words_of(codes), scales, ((codes - 7) * steps).reshape(matrix.shape)


def quantize_with_minimums(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The q4f32 kinds of 2023, in which a word holds a group's scale and its minimum."""
    groups = matrix.astype(np.float32).reshape(len(matrix), -1, 32)
    least = round_to_bf16(groups.min(axis=2, keepdims=True))
    steps = round_to_bf16((groups.max(axis=2, keepdims=True) - least) / np.float32(15))
    codes = np.clip(np.round((groups - least) / steps), 0, 15)
    pairs = steps.view(np.uint32) >> 16 | least.view(np.uint32)
    return words_of(codes), pairs[:, :, 0], (codes * steps + least).reshape(matrix.shape)


def is_embedding(name: str) -> bool:
    return "embed_tokens" in name or "embed_in" in name


def is_output(name: str) -> bool:
    return name in ("lm_head.weight", "embed_out.weight")


def pack(
    config: dict[str, Any], weights: Weights, quantization: str, named: bool
) -> tuple[Weights, Weights]:
    """Each tensor's arrays, whose first dimension is still its outputs, and its held values."""
    wide = "bf16" if named else "f32"
    arrays: Weights = {}
    held = {}
    for name, values in weights.items():
        precision = "f16" if quantization[2:5] == "f16" else wide
        if config["model_type"] == "gpt_neox":
            of_2023 = not named and ("norm" in name or is_output(name))
            if of_2023 or ("mlp" in name and name.endswith("bias")):
                precision = wide
        spared = quantization == "q4f16_2" and (is_embedding(name) or is_output(name))
        if values.ndim == 2 and quantization.startswith("q4") and not spared:
            stem = name.removesuffix("weight")
            if quantization.startswith("q4f32") and not named:
                words, scales, held[name] = quantize_with_minimums(values)
            else:
                words, scales, held[name] = quantize(values, precision)
            arrays |= {stem + "q_weight": words, stem + "q_scale": scales}
        else:
            arrays[name] = in_precision(values, precision)
            held[name] = arrays[name].astype(np.float32)
    return arrays, held


def fuse(arrays: Weights, parts: list[str], whole: str) -> None:
    for name in [name for name in arrays if f".{parts[0]}." in name]:
        pieces = [arrays.pop(name.replace(parts[0], part)) for part in parts]
        arrays[name.replace(parts[0], whole)] = np.concatenate(pieces)


def split_neox_heads(arrays: Weights, heads: int) -> None:
    for name in [name for name in arrays if "query_key_value" in name]:
        fused = arrays.pop(name)
        by_head = fused.reshape(heads, 3, -1, *fused.shape[1:])
        for i, part in enumerate(["q_proj", "k_proj", "v_proj"]):
            rows = by_head[:, i].reshape(-1, *fused.shape[1:])
            arrays[name.replace("query_key_value", part)] = rows


def transposed_if_asked(name: str, array: np.ndarray, quantization: str) -> np.ndarray:
    packed = name.endswith(("q_weight", "q_scale"))
    return array.T if packed and quantization.endswith("_0") and not is_embedding(name) else array


def write_shards(folder: Path, arrays: Weights, index_name: str, named: bool) -> None:
    """As in real folders, the index's order is not the tensors' order."""
    shards: list[dict[str, Any]] = []
    contents: list[bytearray] = []
    limit = min(SHARD_BYTES, sum(array.nbytes for array in arrays.values()) // 3)
    for name, array in sorted(arrays.items()):
        data = array.tobytes()
        if named and array.dtype == np.float32:
            data = np.frombuffer(data, "<u2")[1::2].tobytes()
        if not contents or len(contents[-1]) + len(data) > limit:
            path = f"params_shard_{len(shards)}.bin"
            shards.append({"dataPath": path, "format": "raw-shard", "records": []})
            contents.append(bytearray())
        record = {"name": name, "shape": array.shape, "dtype": array.dtype.name}
        record |= {"format": "f32-to-bf16" if named else "raw", "nbytes": len(data)}
        shards[-1]["records"].append(record | {"byteOffset": len(contents[-1])})
        contents[-1] += data
    for shard, content in zip(shards, contents):
        shard["nbytes"] = len(content)
        (folder / shard["dataPath"]).write_bytes(content)
    index = {"metadata": {"ParamSize": len(arrays)}, "records": shards}
    (folder / index_name).write_text(json.dumps(index))


def model_config(config: dict[str, Any]) -> dict[str, Any]:
    """The fields that MLC keeps of a config.json."""
    kept = """hidden_size intermediate_size num_attention_heads num_key_value_heads head_dim
        num_hidden_layers vocab_size rms_norm_eps layer_norm_eps tie_word_embeddings rope_scaling
        rotary_pct use_parallel_residual original_max_position_embeddings partial_rotary_factor
        """.split()
    family = config["model_type"]
    fields = {key: config[key] for key in kept if key in config}
    theta = config.get("rope_theta", config.get("rotary_emb_base", 10000))
    fields["rope_theta" if family.startswith("qwen") else "position_embedding_base"] = theta
    fields["context_window_size"] = config["max_position_embeddings"]
    if family == "phi3":
        fields["max_position_embeddings"] = config["max_position_embeddings"]
    if family == "mistral":
        fields["sliding_window_size"] = config.get("sliding_window") or -1
        if config.get("sliding_window"):
            fields["context_window_size"] = -1
    return fields


def phi3_name(name: str) -> str:
    for original, replacement in PHI3_NAMES.items():
        name = name.replace(original, replacement)
    return name


def write_named(
    folder: Path,
    config: dict[str, Any],
    weights: Weights,
    quantization: str,
    conversation: Any = "chatml",
) -> Weights:
    """Writes a Hugging Face model as today's MLC does, and returns the values that it holds."""
    family = config["model_type"]
    arrays, held = pack(config, weights, quantization, named=True)
    split_neox_heads(arrays, config["num_attention_heads"])
    qkv = {"gpt_neox": "query_key_value", "qwen2": "c_attn", "qwen3": "c_attn"}
    fuse(arrays, ["q_proj", "k_proj", "v_proj"], qkv.get(family, "qkv_proj"))
    fuse(arrays, ["gate_proj", "up_proj"], "gate_up_proj")
    stored = {
        phi3_name(name) if family == "phi3" else name: transposed_if_asked(name, a, quantization)
        for name, a in arrays.items()
    }
    write_shards(folder, stored, "tensor-cache.json", named=True)
    chat = {"version": "0.1.0", "model_type": family, "quantization": quantization}
    chat |= {"model_config": model_config(config), "conv_template": conversation}
    (folder / "mlc-chat-config.json").write_text(json.dumps(chat))
    return held


def module_order(config: dict[str, Any], order: str) -> list[str]:
    layers = range(config["num_hidden_layers"])
    if order == "llama":
        parts = ["self_attn.qkv_proj", "self_attn.o_proj", "mlp.gate_up_proj", "mlp.down_proj"]
        body = [f"model.layers.{i}.{part}" for i in layers for part in parts + NORMS]
        return ["model.embed_tokens", *body, "model.norm", "lm_head"]
    qkv = ["query_key_value"] if order == "C" else ["q_proj", "k_proj", "v_proj"]
    parts = NORMS + [f"attention.{name}" for name in qkv] + NEOX_MATRICES
    body = [f"gpt_neox.layers.{i}.{part}" for i in layers for part in parts]
    return ["gpt_neox.embed_in", *body, "gpt_neox.final_layer_norm", "embed_out"]


def write_nameless(
    folder: Path,
    config: dict[str, Any],
    weights: Weights,
    quantization: str,
    order: str,
    library: Optional[str] = None,
) -> Weights:
    """Writes a folder of 2023. `order` is "A", "B" or "C" for GPT-NeoX, or "llama".

    Without the name of a well-known `library`, the folder gets the model's config.json.
    """
    arrays, held = pack(config, weights, quantization, named=False)
    if order in ("A", "B"):
        split_neox_heads(arrays, config["num_attention_heads"])
    if order == "llama":
        fuse(arrays, ["q_proj", "k_proj", "v_proj"], "qkv_proj")
        fuse(arrays, ["gate_proj", "up_proj"], "gate_up_proj")
    kinds = ["weight", "q_weight", "q_scale", "bias"]
    names = [f"{module}.{kind}" for module in module_order(config, order) for kind in kinds]
    names = [name for name in names if name in arrays]
    if order == "A":
        names.sort(key=lambda name: arrays[name].ndim)
    listed = [transposed_if_asked(name, arrays[name], quantization) for name in names]
    if order == "llama":
        listed += [np.zeros((16, 32), np.float16)] * 2  # Rope's cosines and sines.
    numbered = {f"param_{i}": array for i, array in enumerate(listed)}
    write_shards(folder, numbered, "ndarray-cache.json", named=False)
    chat = {"model_lib": f"{library or 'tiny'}-{quantization}", "local_id": "renamed"}
    chat["conv_template"] = "llama-2" if order == "llama" else "redpajama_chat"
    (folder / "mlc-chat-config.json").write_text(json.dumps(chat))
    if library is None:
        (folder / "config.json").write_text(json.dumps(config))
    return held
