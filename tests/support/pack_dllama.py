"""Writes distributed-llama's model and tokenizer files, of every generation."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional

import numpy as np

Weights = dict[str, np.ndarray]

WEIGHT_TYPES = ["f32", "f16", "q40", "q80"]
ARCHITECTURES = {"llama": 0xABCD00, "qwen3": 0xABCD01, "qwen3_moe": 0xABCD02}


def encode(values: np.ndarray, weight_type: str) -> tuple[bytes, np.ndarray]:
    """The stored bytes, and the values that they stand for."""
    if weight_type in ("f32", "f16"):
        stored = values.astype("<f4" if weight_type == "f32" else "<f2")
        return stored.tobytes(), stored.astype(np.float32)
    blocks = values.astype(np.float32).reshape(-1, 32)
    peak = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1)[:, None], axis=1)
    step = peak / np.float32(-8) if weight_type == "q40" else np.abs(peak) / np.float32(127)
    ratios = np.divide(blocks, step, out=np.zeros_like(blocks), where=step != 0)
    if weight_type == "q40":
        nibbles = np.clip(ratios + np.float32(8.5), 0, 15).astype(np.uint8)
        codes, levels = nibbles[:, :16] | nibbles[:, 16:] << 4, nibbles.astype(np.float32) - 8
    else:
        levels = np.round(ratios)
        codes = levels.astype(np.int8).view(np.uint8)
    scales = step.astype("<f2")
    held = levels * scales.astype(np.float32)
    return np.hstack([scales.view(np.uint8), codes]).tobytes(), held.reshape(values.shape)


def head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def header_fields(config: dict[str, Any], weight_type: str) -> dict[int, int]:
    fields = {
        0: 0,
        1: ARCHITECTURES[config["model_type"]],
        2: config["hidden_size"],
        3: config["intermediate_size"],
        4: config["num_hidden_layers"],
        5: config["num_attention_heads"],
        6: config["num_key_value_heads"],
        7: config.get("num_experts", 0),
        8: config.get("num_experts_per_tok", 0),
        9: config["vocab_size"],
        10: config["max_position_embeddings"],
        11: 1,
        12: int(config.get("rope_theta", 10000)),
        13: WEIGHT_TYPES.index(weight_type),
        19: head_size(config),
        20: {1e-5: 5, 1e-6: 6}[config["rms_norm_eps"]],
    }
    if scaling := config.get("rope_scaling"):
        names = "factor low_freq_factor high_freq_factor original_max_position_embeddings"
        fields |= {14 + i: int(scaling[name]) for i, name in enumerate(names.split())} | {18: 2}
    if "moe_intermediate_size" in config:
        fields[21] = config["moe_intermediate_size"]
    return fields


def keyed_header(magic: int, fields: dict[int, int]) -> bytes:
    pairs = b"".join(struct.pack("<ii", key, value) for key, value in fields.items())
    return struct.pack("<Ii", magic, 8 + len(pairs)) + pairs


def model_header(fields: dict[int, int], generation: str) -> bytes:
    if generation == "v0.1":
        return struct.pack("<7i", *(fields[key] for key in range(2, 7)), -fields[9], fields[10])
    if generation == "v0.2":
        return struct.pack("<10i", *(fields[key] for key in range(1, 11)))
    if generation == "may-2024":
        fields = {key: value for key, value in fields.items() if key < 13}
    return keyed_header(0x0A00ABCD, fields)


def layer_order(config: dict[str, Any], generation: str) -> list[str]:
    attention = [f"self_attn.{name}_proj" for name in "qkvo"]
    projections = ["gate_proj", "down_proj", "up_proj"]
    feed_forward = [f"mlp.{name}" for name in projections]
    if experts := config.get("num_experts"):
        feed_forward = ["mlp.gate"]
        feed_forward += [f"mlp.experts.{e}.{name}" for e in range(experts) for name in projections]
    norms = ["input_layernorm", "post_attention_layernorm"]
    if config["model_type"] != "llama":
        norms = ["self_attn.q_norm", "self_attn.k_norm"] + norms
    if generation == "v0.1":
        return norms + attention + feed_forward
    return attention + feed_forward + norms


def tensor_order(config: dict[str, Any], generation: str) -> Iterator[str]:
    yield "model.embed_tokens.weight"
    for layer in range(config["num_hidden_layers"]):
        for name in layer_order(config, generation):
            yield f"model.layers.{layer}.{name}.weight"
    yield "model.norm.weight"
    yield "lm_head.weight"


def write_model(
    path: Path,
    config: dict[str, Any],
    weights: Weights,
    weight_type: str = "q40",
    generation: str = "today",
) -> Weights:
    """Writes a Hugging Face model as a .m file, and returns the values that the file holds."""
    weights = {"lm_head.weight": weights["model.embed_tokens.weight"]} | weights
    held = {}
    with path.open("wb") as file:
        file.write(model_header(header_fields(config, weight_type), generation))
        for name in tensor_order(config, generation):
            is_output = name == "lm_head.weight"
            stored_type = weight_type if is_output or "_proj" in name else "f32"
            data, held[name] = encode(weights[name], stored_type)
            if config["model_type"] == "llama" and ("q_proj" in name or "k_proj" in name):
                size = head_size(config)
                halves = (len(weights[name]) // size, 2, size // 2, -1)
                data = np.frombuffer(data, np.uint8).reshape(halves).swapaxes(1, 2).tobytes()
            if is_output and generation == "v0.1":
                file.write(bytes(config["max_position_embeddings"] * head_size(config) * 4))
            file.write(data)
    return held


@dataclass
class Tokens:
    """What a .t file holds. Without `scores`, a token scores minus its id."""

    spellings: list[bytes]
    bos: int
    ends: list[int]
    scores: Optional[list[float]] = None
    template: str = ""
    add_bos: bool = True


def tokenizer_header(tokens: Tokens, generation: str) -> bytes:
    count, longest = len(tokens.spellings), max(map(len, tokens.spellings))
    template = tokens.template.encode()
    fields = {0: 1, 1: count, 2: longest, 3: tokens.bos}
    if generation == "v0.2":
        return struct.pack("<i", longest)
    if generation == "may-2024":
        return struct.pack("<6i", 0x567123, count, longest, tokens.bos, tokens.ends[0], -1)
    if generation == "v0.11":
        fields |= {4: tokens.ends[0], 6: tokens.ends[-1], 7: len(template)}
        return keyed_header(0x567124, fields) + template
    fields |= {7: len(template), 9: len(tokens.ends), 10: int(tokens.add_bos)}
    ends = struct.pack(f"<{len(tokens.ends)}i", *tokens.ends)
    return keyed_header(0x567124, fields) + template + ends


def write_tokenizer(path: Path, tokens: Tokens, generation: str = "today") -> None:
    scores = tokens.scores or [-float(i) for i in range(len(tokens.spellings))]
    records = (struct.pack("<fI", s, len(t)) + t for s, t in zip(scores, tokens.spellings))
    path.write_bytes(tokenizer_header(tokens, generation) + b"".join(records))


def gpt2_alphabet() -> dict[str, int]:
    """The byte that each character of a byte-level vocabulary stands for."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    return {chr(byte): byte for byte in shown} | {chr(256 + i): b for i, b in enumerate(hidden)}


def raw_spellings(vocabulary: dict[str, int]) -> list[bytes]:
    """The tokens of a vocab.json, as bytes, in the order of their ids."""
    alphabet = gpt2_alphabet()
    return [
        bytes(alphabet[c] for c in text) for text in sorted(vocabulary, key=vocabulary.__getitem__)
    ]
