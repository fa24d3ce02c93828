"""The tiny models that `tiny_models.write_model` knows.

Each family has a variant of its own name, whose matrices are whole blocks of 32. The others turn
on its remaining options, the other ways to save it, and sizes that are no multiple of 32.
"""

from dataclasses import dataclass, field
from typing import Any

Config = dict[str, Any]

VOCABULARY_SIZE = 301


@dataclass(frozen=True)
class Variant:
    config: Config
    dtype: str = "F32"
    shards: int = 1
    fused_experts: bool = False
    prefix_change: tuple[str, str] = ("", "")  # The start of the tensors' names: from, to.
    buffers: dict[str, tuple[int, ...]] = field(default_factory=dict)  # Saved, but never used.
    prompt_length: int = 70
    context: int = 512  # To run it with, since LongRoPE depends on that.


def _config(model_type: str, architecture: str, **settings: Any) -> Config:
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    names = {"architectures": [architecture], "model_type": model_type}
    return names | ids | {"vocab_size": VOCABULARY_SIZE} | settings


def _sizes(width: int, ffn: int, heads: int, kv_heads: int = 0, layers: int = 2) -> Config:
    sizes = {"hidden_size": width, "intermediate_size": ffn, "num_attention_heads": heads}
    sizes |= {"num_hidden_layers": layers, "max_position_embeddings": 512}
    return sizes | ({"num_key_value_heads": kv_heads} if kv_heads else {})


def _long_rope(pairs: int) -> Config:
    return {
        "short_factor": [1 + pair / 16 for pair in range(pairs)],
        "long_factor": [1.5 + pair / 2 for pair in range(pairs)],
    }


_ORIGINAL = "original_max_position_embeddings"
_LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
_SLIDING, _FULL = "sliding_attention", "full_attention"

_LLAMA = _config("llama", "LlamaForCausalLM", **_sizes(96, 160, 6, 2), rms_norm_eps=1e-5)
_MISTRAL = _config("mistral", "MistralForCausalLM", **_sizes(96, 224, 4, 2), rms_norm_eps=1e-5)
_MISTRAL |= {"head_dim": 80, "sliding_window": 24}
_MIXTRAL = _config("mixtral", "MixtralForCausalLM", **_sizes(96, 96, 3, 1), rms_norm_eps=1e-5)
_MIXTRAL |= {"num_local_experts": 5, "num_experts_per_tok": 2}
_QWEN2 = _config("qwen2", "Qwen2ForCausalLM", **_sizes(224, 160, 7, 1), rms_norm_eps=1e-6)
_QWEN3 = _config("qwen3", "Qwen3ForCausalLM", **_sizes(96, 160, 3, 1), rms_norm_eps=1e-6)
_QWEN3 |= {"head_dim": 96, "rope_theta": 1e6}
_QWEN3_MOE = _config("qwen3_moe", "Qwen3MoeForCausalLM", **_sizes(96, 160, 4, 2))
_QWEN3_MOE |= {"head_dim": 80, "moe_intermediate_size": 96, "num_experts_per_tok": 3}
_GEMMA2 = _config("gemma2", "Gemma2ForCausalLM", **_sizes(96, 160, 4, 2, 3), rms_norm_eps=1e-6)
_GEMMA2 |= {"head_dim": 80, "query_pre_attn_scalar": 80, "sliding_window": 20}
_GEMMA2 |= {"attn_logit_softcapping": 3.0, "final_logit_softcapping": 6.0}
_GEMMA3 = _config("gemma3_text", "Gemma3ForCausalLM", **_sizes(64, 96, 2, 1, 7), head_dim=96)
_GEMMA3 |= {"query_pre_attn_scalar": 96, "sliding_window": 17, "rms_norm_eps": 1e-6}
_PHI3 = _config("phi3", "Phi3ForCausalLM", **_sizes(192, 160, 2, 2), rms_norm_eps=1e-5)
_GPT_NEOX = _config("gpt_neox", "GPTNeoXForCausalLM", **_sizes(160, 224, 2), layer_norm_eps=1e-5)
_GPT2 = _config("gpt2", "GPT2LMHeadModel", n_embd=160, n_head=2, n_layer=2, n_positions=512)
_GPT_OSS = _config("gpt_oss", "GptOssForCausalLM", **_sizes(96, 160, 6, 2), head_dim=32)
_GPT_OSS |= {"num_local_experts": 6, "num_experts_per_tok": 3, "sliding_window": 19}
_GPT_OSS |= {"max_position_embeddings": 131072, "rms_norm_eps": 1e-5}
_SMOLLM3 = _config("smollm3", "SmolLM3ForCausalLM", **_sizes(96, 96, 3, 1, 5), rms_norm_eps=1e-6)
_SMOLLM3 |= {"no_rope_layers": [1, 1, 1, 0, 1], "rope_theta": 5e6, "tie_word_embeddings": True}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
_VISION |= {"num_hidden_layers": 1, "image_size": 32, "patch_size": 2}

VARIANTS = {
    "llama": Variant(_LLAMA),
    "llama3": Variant(
        _LLAMA
        | {"head_dim": 96, "tie_word_embeddings": True, "rope_theta": 500000.0}
        | {"rope_scaling": _LLAMA3_ROPE | {_ORIGINAL: 64}},
        dtype="BF16",
        shards=3,
    ),
    "llama-ragged": Variant(
        _LLAMA
        | _sizes(100, 141, 5, 5)
        | {"attention_bias": True, "mlp_bias": True, "hidden_act": "relu"}
        | {"rope_scaling": {"type": "linear", "factor": 2.5}},
        dtype="F16",
        buffers={"model.layers.0.self_attn.rotary_emb.inv_freq": (10,)},
    ),
    "mistral": Variant(_MISTRAL),
    "mixtral": Variant(_MIXTRAL),
    "mixtral-fused": Variant(
        _MIXTRAL | {"intermediate_size": 77, "sliding_window": 33}, fused_experts=True
    ),
    "qwen2": Variant(_QWEN2 | {"tie_word_embeddings": True, "sliding_window": 16}),
    "qwen2-long": Variant(
        _QWEN2
        | _sizes(96, 160, 3, 1, 3)
        | {"use_sliding_window": True, "sliding_window": 90, "max_window_layers": 1}
        | {"rope_scaling": {"type": "yarn", "factor": 4.0, _ORIGINAL: 128}},
        prompt_length=333,
    ),
    "qwen3": Variant(_QWEN3, dtype="BF16"),
    "qwen3-yarn": Variant(
        _QWEN3
        | {"use_sliding_window": True, "sliding_window": 31, "layer_types": [_SLIDING, _FULL]}
        | {
            "attention_bias": True,
            "rope_parameters": {"rope_type": "yarn", "rope_theta": 3000, "factor": 8.0}
            | {_ORIGINAL: 64, "beta_fast": 8, "beta_slow": 2, "mscale": 2.0, "mscale_all_dim": 0.5},
        }
    ),
    "qwen3moe": Variant(_QWEN3_MOE | {"num_experts": 7, "norm_topk_prob": True}, shards=2),
    "qwen3moe-fused": Variant(
        _QWEN3_MOE | {"num_local_experts": 5, "moe_intermediate_size": 40}, fused_experts=True
    ),
    "gemma2": Variant(_GEMMA2),
    "gemma2-ragged": Variant(
        _GEMMA2
        | _sizes(72, 100, 3, 1)
        | {"query_pre_attn_scalar": 24, "final_logit_softcapping": None},
        dtype="BF16",
    ),
    "gemma3": Variant(_GEMMA3),
    "gemma3-multimodal": Variant(
        {
            "architectures": ["Gemma3ForConditionalGeneration"],
            "model_type": "gemma3",
            "text_config": _GEMMA3
            | {"num_hidden_layers": 3, "sliding_window_pattern": 2, "query_pre_attn_scalar": 50}
            | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
            "vision_config": _VISION,
        },
        prefix_change=("", "language_model."),
        buffers={
            "multi_modal_projector.mm_soft_emb_norm.weight": (8,),
            "vision_tower.vision_model.embeddings.patch_embedding.weight": (8, 3, 2, 2),
        },
    ),
    "gemma3-layer-types": Variant(
        _GEMMA3
        | {"num_hidden_layers": 3, "layer_types": [_FULL, _SLIDING, _SLIDING]}
        | {
            "final_logit_softcapping": 5.0,
            "rope_parameters": {
                _FULL: {"rope_type": "linear", "factor": 4.0, "rope_theta": 70000},
                _SLIDING: {"rope_type": "default", "rope_theta": 900},
            },
        }
    ),
    "phi3": Variant(_PHI3 | {"sliding_window": 47, _ORIGINAL: 512}),
    "phi3-long": Variant(
        _PHI3
        | {"num_key_value_heads": 1, "partial_rotary_factor": 0.75, "tie_word_embeddings": True}
        | {_ORIGINAL: 32, "rope_scaling": {"type": "longrope"} | _long_rope(36)}
    ),
    "phi3-short": Variant(
        _PHI3 | {_ORIGINAL: 128, "rope_scaling": {"type": "longrope"} | _long_rope(48)}, context=128
    ),
    "gptneox": Variant(
        _GPT_NEOX | {"rotary_pct": 0.25, "use_parallel_residual": True},
        dtype="F16",
        buffers={
            "gpt_neox.layers.0.attention.bias": (1, 1, 8, 8),
            "gpt_neox.layers.0.attention.masked_bias": (),
            "gpt_neox.layers.0.attention.rotary_emb.inv_freq": (10,),
        },
    ),
    "gptneox-serial": Variant(
        _GPT_NEOX
        | _sizes(240, 200, 3)
        | {"rotary_pct": 1.0, "rotary_emb_base": 5000, "use_parallel_residual": False}
    ),
    "gpt2": Variant(_GPT2 | {"n_ctx": 512, "layer_norm_epsilon": 1e-5}),
    "gpt2-bare": Variant(
        _GPT2 | {"n_embd": 90, "n_head": 5, "n_inner": 133, "scale_attn_weights": False},
        dtype="F16",
        prefix_change=("transformer.", ""),
        buffers={"h.0.attn.bias": (1, 1, 8, 8)},
    ),
    "gpt-oss": Variant(_GPT_OSS, dtype="BF16"),
    "gpt-oss-mxfp4": Variant(
        _GPT_OSS | {"swiglu_limit": 2.5, "quantization_config": {"quant_method": "mxfp4"}},
        dtype="BF16",
    ),
    "smollm3": Variant(_SMOLLM3, dtype="BF16"),
}
