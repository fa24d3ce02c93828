"""Tiny Hugging Face model folders with seeded weights and awkward sizes, made with numpy alone.

    write_model(folder, "qwen3")                        # one of VARIANTS
    write_model(folder, "llama", dtype="BF16", shards=3, tokenizer=True, num_hidden_layers=8)

A tensor's values depend only on its name, its shape and the seed, under any version of numpy.
"""

import json
import struct
import zlib
from pathlib import Path
from typing import Any, Optional

import numpy as np
import numpy.typing as npt

from tiny_variants import VARIANTS, Config, Variant

Array = npt.NDArray[Any]
Tensors = dict[str, Array]
Shapes = dict[str, tuple[int, ...]]

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def random_words(name: str, count: int, seed: int = 0) -> Array:
    """SplitMix64 over a counter: unlike numpy's generators, it can never change."""
    start = np.uint64((seed << 32) + zlib.crc32(name.encode()))
    x = start + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> np.uint64(31)))


def random_tokens(count: int, vocabulary_size: int) -> list[int]:
    return [int(word) % vocabulary_size for word in random_words("prompt", count)]


def _linear(name: str, outputs: int, inputs: int, bias: bool) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), **({f"{name}.bias": (outputs,)} if bias else {})}


def _layer_norms(width: int, *names: str) -> Shapes:
    return {f"{name}.{role}": (width,) for name in names for role in ("weight", "bias")}


def _in_layers(prefix: str, count: int, layer: Shapes) -> Shapes:
    return {f"{prefix}.{i}.{name}": shape for i in range(count) for name, shape in layer.items()}


def _attention_shapes(config: Config) -> Shapes:
    family, width = config["model_type"], config["hidden_size"]
    heads = config["num_attention_heads"]
    head = config.get("head_dim") or width // heads
    q, kv = heads * head, (config.get("num_key_value_heads") or heads) * head
    bias = config.get("attention_bias", family == "gpt_oss")
    shapes = _linear("o_proj", width, q, bias)
    if family == "phi3":
        shapes |= _linear("qkv_proj", q + 2 * kv, width, False)
    else:
        for name, outputs in (("q_proj", q), ("k_proj", kv), ("v_proj", kv)):
            shapes |= _linear(name, outputs, width, bias or family == "qwen2")
    if family in ("qwen3", "qwen3_moe", "gemma3_text"):
        shapes |= {"q_norm.weight": (head,), "k_norm.weight": (head,)}
    if family == "gpt_oss":
        shapes["sinks"] = (heads,)
    return {f"self_attn.{name}": shape for name, shape in shapes.items()}


def _gpt_oss_expert_shapes(config: Config) -> Shapes:
    width, ffn = config["hidden_size"], config["intermediate_size"]
    experts = config["num_local_experts"]
    shapes = _linear("mlp.router", experts, width, True)
    for name, outputs, inputs in (("gate_up_proj", 2 * ffn, width), ("down_proj", width, ffn)):
        shapes[f"mlp.experts.{name}_bias"] = (experts, outputs)
        if "quantization_config" in config:
            shapes[f"mlp.experts.{name}_blocks"] = (experts, outputs, inputs // 32, 16)
            shapes[f"mlp.experts.{name}_scales"] = (experts, outputs, inputs // 32)
        else:
            shapes[f"mlp.experts.{name}"] = (experts, inputs, outputs)
    return shapes


def _expert_shapes(config: Config, fused: bool) -> Shapes:
    width = config["hidden_size"]
    ffn = config.get("moe_intermediate_size") or config["intermediate_size"]
    experts = config.get("num_experts") or config["num_local_experts"]
    if fused:
        return {
            "mlp.gate.weight": (experts, width),
            "mlp.experts.gate_up_proj": (experts, 2 * ffn, width),
            "mlp.experts.down_proj": (experts, width, ffn),
        }
    block, gate, up, down = ("mlp", "gate_proj", "up_proj", "down_proj")
    if config["model_type"] == "mixtral":
        block, gate, up, down = ("block_sparse_moe", "w1", "w3", "w2")
    expert: Shapes = {f"{name}.weight": (ffn, width) for name in (gate, up)}
    expert[f"{down}.weight"] = (width, ffn)
    return {f"{block}.gate.weight": (experts, width)} | _in_layers(
        f"{block}.experts", experts, expert
    )


def _ffn_shapes(config: Config, fused_experts: bool) -> Shapes:
    family = config["model_type"]
    if family == "gpt_oss":
        return _gpt_oss_expert_shapes(config)
    if family in ("mixtral", "qwen3_moe"):
        return _expert_shapes(config, fused_experts)
    width, ffn = config["hidden_size"], config["intermediate_size"]
    bias = config.get("mlp_bias", False)
    shapes = _linear("mlp.down_proj", width, ffn, bias)
    if family == "phi3":
        return shapes | _linear("mlp.gate_up_proj", 2 * ffn, width, False)
    for name in ("mlp.gate_proj", "mlp.up_proj"):
        shapes |= _linear(name, ffn, width, bias)
    return shapes


def _llama_like_shapes(config: Config, fused_experts: bool) -> Shapes:
    width, gemma = config["hidden_size"], config["model_type"].startswith("gemma")
    norms = ["input", "post_attention"] + (["pre_feedforward", "post_feedforward"] if gemma else [])
    layer: Shapes = {f"{norm}_layernorm.weight": (width,) for norm in norms}
    layer |= _attention_shapes(config) | _ffn_shapes(config, fused_experts)
    shapes = _in_layers("model.layers", config["num_hidden_layers"], layer)
    shapes["model.embed_tokens.weight"] = (config["vocab_size"], width)
    shapes["model.norm.weight"] = (width,)
    if not config.get("tie_word_embeddings", gemma):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    return shapes


def _gpt_neox_shapes(config: Config) -> Shapes:
    width, ffn = config["hidden_size"], config["intermediate_size"]
    bias = config.get("attention_bias", True)
    layer = _layer_norms(width, "input_layernorm", "post_attention_layernorm")
    layer |= _linear("attention.query_key_value", 3 * width, width, bias)
    layer |= _linear("attention.dense", width, width, bias)
    layer |= _linear("mlp.dense_h_to_4h", ffn, width, True)
    layer |= _linear("mlp.dense_4h_to_h", width, ffn, True)
    shapes = _in_layers("gpt_neox.layers", config["num_hidden_layers"], layer)
    shapes |= _layer_norms(width, "gpt_neox.final_layer_norm")
    shapes["gpt_neox.embed_in.weight"] = (config["vocab_size"], width)
    if not config.get("tie_word_embeddings", False):
        shapes["embed_out.weight"] = (config["vocab_size"], width)
    return shapes


def _gpt2_shapes(config: Config) -> Shapes:
    width = config["n_embd"]
    ffn = config.get("n_inner") or 4 * width
    layer = _layer_norms(width, "ln_1", "ln_2")
    for name, inputs, outputs in (
        ("attn.c_attn", width, 3 * width),
        ("attn.c_proj", width, width),
        ("mlp.c_fc", width, ffn),
        ("mlp.c_proj", ffn, width),
    ):
        layer |= {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}
    shapes = _in_layers("transformer.h", config["n_layer"], layer)
    shapes |= _layer_norms(width, "transformer.ln_f")
    shapes["transformer.wte.weight"] = (config["vocab_size"], width)
    shapes["transformer.wpe.weight"] = (config["n_positions"], width)
    if not config.get("tie_word_embeddings", True):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    return shapes


def _random_tensor(name: str, shape: tuple[int, ...], family: str, seed: int) -> Array:
    words = random_words(name, int(np.prod(shape)), seed).reshape(shape)
    if name.endswith("_blocks"):
        return np.asarray(words >> np.uint64(56), dtype=np.uint8)
    if name.endswith("_scales"):
        return np.asarray(words % np.uint64(3) + np.uint64(122), dtype=np.uint8)
    unit = (words >> np.uint64(40)).astype(np.float64) / 2**23 - 1
    if name.endswith("bias"):
        values = 0.3 * unit
    elif name.endswith("sinks"):
        values = 3 + 2 * unit
    elif len(shape) == 1:
        values = 0.5 * unit + (0 if family.startswith("gemma") else 1)
    else:
        # gpt-oss's hidden values must reach its clamp at 7.
        gain = 7 if family == "gpt_oss" and name.endswith("gate_up_proj") else 2
        values = unit * gain / np.sqrt(shape[-1])
    return np.asarray(values, dtype=np.float32)


def make_weights(config: Config, fused_experts: bool = False, seed: int = 0) -> Tensors:
    """Every tensor of the model, in float32 (MXFP4 parts in uint8), under transformers' names."""
    config = config.get("text_config", config)
    family = config["model_type"]
    if family == "gpt2":
        shapes = _gpt2_shapes(config)
    elif family == "gpt_neox":
        shapes = _gpt_neox_shapes(config)
    else:
        shapes = _llama_like_shapes(config, fused_experts)
    return {name: _random_tensor(name, shape, family, seed) for name, shape in shapes.items()}


def _stored(values: Array, dtype: str) -> tuple[str, bytes]:
    if values.dtype != np.float32:
        names = {"uint8": "U8", "int32": "I32", "float16": "F16", "float64": "F64", "bool": "BOOL"}
        return names[values.dtype.name], values.tobytes()
    if dtype == "BF16":
        bits = values.view(np.uint32)
        return dtype, ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2").tobytes()
    return dtype, values.astype({"F32": "<f4", "F16": "<f2"}[dtype]).tobytes()


def write_safetensors(path: Path, tensors: Tensors, dtype: str = "F32") -> None:
    """Stores float32 arrays as `dtype`, and others as they are."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    data = bytearray()
    for name, values in tensors.items():
        stored_dtype, stored = _stored(values, dtype)
        offsets = [len(data), len(data) + len(stored)]
        header[name] = {"dtype": stored_dtype, "shape": values.shape, "data_offsets": offsets}
        data += stored
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def _write_shards(folder: Path, tensors: Tensors, dtype: str, shards: int, index: bool) -> None:
    weight_map = {}
    for shard in range(shards):
        file = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        names = list(tensors)[shard::shards]
        write_safetensors(folder / file, {name: tensors[name] for name in names}, dtype)
        weight_map.update({name: file for name in names})
    if index:
        content = {"metadata": {}, "weight_map": weight_map}
        write_json(folder / "model.safetensors.index.json", content)


def write_tokenizer(folder: Path) -> None:
    """A byte-level BPE of 267 tokens: 3 special ones, byte b at id b + 3, and 8 merges."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    letters = [chr(byte if byte in visible else 256 + hidden.index(byte)) for byte in range(256)]
    merges = ["Ġ t", "h e", "Ġt he", "i n", "Ġ a", "e r", "o n", "in g"]
    tokens = SPECIAL_TOKENS + letters + [merge.replace(" ", "") for merge in merges]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": token, "special": True, **flags}
            for i, token in enumerate(SPECIAL_TOKENS)
        ],
        "pre_tokenizer": level | {"use_regex": True},
        "decoder": level | {"use_regex": True},
        "model": {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": merges},
    }
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|im_end|>",
        "chat_template": CHAT_TEMPLATE,
    }
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", settings)


def _as_saved(tensors: Tensors, variant: Variant) -> Tensors:
    old, new = variant.prefix_change
    saved = {new + name.removeprefix(old): values for name, values in tensors.items()}
    return saved | {name: np.ones(shape, np.float32) for name, shape in variant.buffers.items()}


def write_model(
    folder: Path,
    variant: str = "llama",
    *,
    dtype: Optional[str] = None,
    shards: Optional[int] = None,
    index: bool = True,
    tokenizer: bool = False,
    seed: int = 0,
    **overrides: Any,
) -> Path:
    """Writes the model into `folder` and returns that. `overrides` are keys of config.json."""
    chosen = VARIANTS[variant]
    config = chosen.config | overrides
    tensors = _as_saved(make_weights(config, chosen.fused_experts, seed), chosen)
    dtype, shards = dtype or chosen.dtype, shards or chosen.shards
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config)
    if shards == 1:
        write_safetensors(folder / "model.safetensors", tensors, dtype)
    else:
        _write_shards(folder, tensors, dtype, shards, index)
    if tokenizer:
        write_tokenizer(folder)
    return folder


def write_changed_model(folder: Path, tensor: str, change: Any) -> Path:
    """The usual model, with `change(values)` in place of one tensor."""
    weights = make_weights(VARIANTS["llama"].config)
    weights[tensor] = change(weights[tensor]).astype(np.float32)
    write_safetensors(write_model(folder, tokenizer=True) / "model.safetensors", weights)
    return folder
