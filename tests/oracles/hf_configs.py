"""Writes tests/expected/hf_configs.json: how transformers reads config.json files.

The cases are each model type with no settings, which gives its defaults, and the real files in
CONFIGS. Needs transformers. Run it from the repository's root:

    python tests/oracles/hf_configs.py ../shared/data/configs
"""

import json
import sys
from pathlib import Path
from typing import Any

from transformers import AutoConfig

MODEL_TYPES = "llama mistral mixtral qwen2 qwen3 qwen3_moe gemma2 gemma3 gemma3_text phi3".split()
MODEL_TYPES += ["gpt_neox", "gpt2", "gpt_oss", "smollm3"]


def first_of(config: Any, *keys: str) -> Any:
    return next((value for key in keys if (value := getattr(config, key, None))), 0)


def summary(whole: Any) -> dict[str, Any]:
    config = whole.get_text_config()
    layers, heads = config.num_hidden_layers, config.num_attention_heads
    head = first_of(config, "head_dim") or config.hidden_size // heads
    ffn = first_of(config, "moe_intermediate_size", "intermediate_size") or 4 * config.hidden_size
    window = first_of(config, "sliding_window")
    types = first_of(config, "layer_types") or ["sliding_attention"] * layers
    ropes = first_of(config, "rope_parameters") or {}
    rope = ropes.get("full_attention", ropes)
    return {
        "sizes": [layers, config.hidden_size, ffn, config.vocab_size],
        "heads": [heads, first_of(config, "num_key_value_heads") or heads, head],
        "context": config.max_position_embeddings,
        "experts": [first_of(config, "num_local_experts"), first_of(config, "num_experts_per_tok")],
        "epsilon": first_of(config, "rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon"),
        "tied": whole.tie_word_embeddings,
        "window": window,
        "sliding": "".join("s" if window and "sliding" in kind else "-" for kind in types),
        "rotated": int(head * rope.get("partial_rotary_factor", 1)) if rope else 0,
        "theta": rope.get("rope_theta", 0),
        "window_theta": ropes.get("sliding_attention", {}).get("rope_theta", 0),
        "rope_type": rope.get("rope_type", "default"),
        "original_context": rope.get("original_max_position_embeddings", 0),
        "soft_caps": [first_of(config, f"{at}_logit_softcapping") for at in ("attn", "final")],
    }


def main() -> None:
    cases = {name: summary(AutoConfig.for_model(name)) for name in MODEL_TYPES}
    for path in sorted(Path(sys.argv[1]).glob("*.json")):
        cases[path.name] = summary(AutoConfig.from_pretrained(path))
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items())
    Path("tests/expected/hf_configs.json").write_text("{\n" + lines + "\n}\n")


if __name__ == "__main__":
    main()
