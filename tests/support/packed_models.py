"""Tiny models, and a small real one, in the formats of distributed-llama, MLC, GPTQ and AWQ."""

import json
import struct
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np

import pack_dllama
import pack_linear
import pack_mlc
from pack_linear import Packing
from tiny_models import Tensors, make_weights, random_tokens, write_json, write_safetensors
from tiny_variants import VARIANTS, VOCABULARY_SIZE, Config

PROMPT = random_tokens(70, VOCABULARY_SIZE)

# Writes a model into a folder, and returns the values that the files hold.
Writer = Callable[[Path, Config, Tensors], Tensors]


def write_dllama(folder: Path, config: Config, weights: Tensors, **options: str) -> Tensors:
    return pack_dllama.write_model(folder / "dllama_model_tiny.m", config, weights, **options)


def write_packed_linears(
    folder: Path, config: Config, weights: Tensors, packing: Packing, settings_file: str = ""
) -> Tensors:
    """Without a `settings_file`, the packing is described in config.json."""
    stored, held = pack_linear.pack_model(weights, packing)
    write_safetensors(folder / "model.safetensors", stored)
    if settings_file:
        write_json(folder / "config.json", config)
        write_json(folder / settings_file, packing.older_config())
    else:
        write_json(folder / "config.json", config | {"quantization_config": packing.config()})
    return held


def dllama(weight_type: str, generation: str = "today") -> Writer:
    return partial(write_dllama, weight_type=weight_type, generation=generation)


def mlc(quantization: str) -> Writer:
    return partial(pack_mlc.write_named, quantization=quantization)


def mlc_2023(quantization: str, order: str) -> Writer:
    return partial(pack_mlc.write_nameless, quantization=quantization, order=order)


def linears(packing: Packing, settings_file: str = "") -> Writer:
    return partial(write_packed_linears, packing=packing, settings_file=settings_file)


@dataclass(frozen=True)
class PackedModel:
    variant: str
    writer: Writer
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return VARIANTS[self.variant].config | self.changes

    def write(self, folder: Path) -> Tensors:
        """Returns the values that the files hold, under transformers' names."""
        folder.mkdir(parents=True, exist_ok=True)
        return self.writer(folder, self.config, make_weights(self.config))


_UNTIED = {"tie_word_embeddings": False}
_WIDE = {"hidden_size": 128, "intermediate_size": 384, "num_attention_heads": 4}
_REDPAJAMA = {"rotary_pct": 1.0, "use_parallel_residual": False}

PACKED_MODELS = {
    "dllama-llama3": PackedModel("llama3", dllama("q40"), _UNTIED),
    "dllama-qwen3": PackedModel("qwen3", dllama("q80")),
    "dllama-qwen3moe": PackedModel("qwen3moe", dllama("q40"), {"rms_norm_eps": 1e-6}),
    "dllama-may-2024": PackedModel("llama", dllama("q40", "may-2024"), {"rope_theta": 500000}),
    "dllama-v0.2": PackedModel("llama", dllama("f16", "v0.2")),
    "dllama-v0.1": PackedModel("llama", dllama("f32", "v0.1")),
    "mlc-llama3": PackedModel("llama3", mlc("q4f16_1")),
    "mlc-llama-transposed": PackedModel("llama", mlc("q4f16_0")),
    "mlc-llama-f32": PackedModel("llama", mlc("q0f32")),
    "mlc-mistral": PackedModel("mistral", mlc("q4f32_1")),
    "mlc-qwen2": PackedModel("qwen2", mlc("q4f16_0")),
    "mlc-qwen3": PackedModel("qwen3", mlc("q0f16")),
    "mlc-phi3": PackedModel("phi3-long", mlc("q4f16_2")),
    "mlc-neox": PackedModel("gptneox", mlc("q4f16_0"), {"rotary_emb_base": 3000}),
    "mlc-2023-A": PackedModel("gptneox", mlc_2023("q4f16_0", "A"), _REDPAJAMA),
    "mlc-2023-B": PackedModel("gptneox", mlc_2023("q4f16_0", "B"), _REDPAJAMA),
    "mlc-2023-C": PackedModel("gptneox", mlc_2023("q4f16_1", "C"), _REDPAJAMA),
    "mlc-2023-minimums": PackedModel("gptneox", mlc_2023("q4f32_0", "B"), _REDPAJAMA),
    "mlc-2023-llama": PackedModel("llama", mlc_2023("q4f16_1", "llama")),
    "gptq": PackedModel("llama", linears(Packing("gptq")), _WIDE),
    "gptq-v2": PackedModel("qwen2", linears(Packing("gptq_v2", 64))),
    "gptq-symmetric": PackedModel("gptneox", linears(Packing("gptq", 32, symmetric=True))),
    "gptq-whole-rows": PackedModel(
        "llama", linears(Packing("gptq", -1), "quantize_config.json"), _WIDE
    ),
    "gptq-act-order": PackedModel("llama", linears(Packing("gptq", act_order=True)), _WIDE),
    "gptq-act-order-fused": PackedModel("phi3", linears(Packing("gptq", 64, True, True))),
    "gptq-experts": PackedModel("qwen3moe", linears(Packing("gptq", 32, symmetric=True))),
    "awq": PackedModel("llama", linears(Packing("awq")), _WIDE),
    "awq-older": PackedModel("phi3", linears(Packing("awq", 32), "quant_config.json")),
}

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_WRITERS = {
    "dllama-f32": dllama("f32"),
    "dllama-q40": dllama("q40"),
    "mlc-q4f16_0": mlc("q4f16_0"),
    "mlc-q4f32_1": mlc("q4f32_1"),
    "gptq": linears(Packing("gptq", 128, act_order=True)),
    "awq": linears(Packing("awq", 64)),
}


def read_bf16_model(folder: Path) -> tuple[Config, Tensors]:
    data = (folder / "model.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    weights = {}
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            offset, count = start + entry["data_offsets"][0], int(np.prod(entry["shape"]))
            bits = np.frombuffer(data, "<u2", count, offset).astype(np.uint32) << 16
            weights[name] = bits.view(np.float32).reshape(entry["shape"])
    return json.loads((folder / "config.json").read_text()), weights
