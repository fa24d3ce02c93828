"""Writes tests/expected/families.npz: transformers' logits for each tiny model's greedy steps.

Needs torch and transformers. Run it from the repository's root:

    PYTHONPATH=tests/support python tests/oracles/families.py
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from tiny_models import Array, random_tokens, write_json, write_model
from tiny_variants import VARIANTS, VOCABULARY_SIZE

STEPS = 4


def load_reference(folder: Path) -> Any:
    model, report = AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    missing = [key for key in report["missing_keys"] if "vision" not in key and "modal" not in key]
    assert not missing, f"transformers found no {missing} in {folder}"
    return model.eval()


def greedy_logits(model: Any, prompt: list[int], steps: int) -> Array:
    """One row for each new token. Each is a whole pass, so transformers' cache plays no part."""
    tokens, rows = list(prompt), []
    for _ in range(steps):
        with torch.no_grad():
            row = model(input_ids=torch.tensor([tokens]), use_cache=False).logits[0, -1].numpy()
        second, best = np.sort(row)[-2:]
        assert best - second > 0.002 * row.std(), "a near tie: choose another prompt or model"
        rows.append(row)
        tokens.append(int(row.argmax()))
    return np.stack(rows)


def unpack_mxfp4(folder: Path) -> None:
    """With transformers' own routine, since its loader would go on to compute in BF16."""
    config = json.loads((folder / "config.json").read_text())
    if config.pop("quantization_config", None) is None:
        return
    tensors = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
    for stem in [name.removesuffix("_blocks") for name in tensors if name.endswith("_blocks")]:
        blocks, scales = tensors.pop(f"{stem}_blocks"), tensors.pop(f"{stem}_scales")
        tensors[stem] = convert_moe_packed_tensors(blocks, scales).contiguous()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    write_json(folder / "config.json", config)


def main() -> None:
    expected: dict[str, Any] = {}
    for name, variant in VARIANTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_model(Path(scratch), name)
            unpack_mxfp4(folder)
            prompt = random_tokens(variant.prompt_length, VOCABULARY_SIZE)
            expected[name] = greedy_logits(load_reference(folder), prompt, STEPS)
        print(name, expected[name].argmax(axis=1), expected[name].std())
    np.savez_compressed("tests/expected/families.npz", **expected)


if __name__ == "__main__":
    main()
