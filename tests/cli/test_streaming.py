"""--stream-weights: a model larger than memory gives the same bits."""

import subprocess
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from tiny_models import random_tokens, write_model

SHAPES: dict[str, dict[str, Any]] = {
    "llama": {"intermediate_size": 2080},
    "qwen3moe": {"moe_intermediate_size": 416, "num_experts": 12},
    "gpt-oss": {"intermediate_size": 352, "num_local_experts": 12},
}


def file_system(path: Path) -> str:
    return subprocess.check_output(["stat", "-f", "-c", "%T", path], encoding="utf-8").strip()


def job(folder: Path, variant: str) -> list[object]:
    if file_system(folder) == "tmpfs":
        pytest.skip("the temporary folder is not on a disk")
    model = write_model(folder / "model", variant, dtype="BF16", hidden_size=384, **SHAPES[variant])
    prompt = ",".join(map(str, random_tokens(37, 301)))
    # Steps of 16 make some that want no logits, and so end early.
    options = ["--prompt-tokens", prompt, "-n", 12, "--ignore-eos", "--temp", 0, "-c", 64, "-b", 16]
    return ["run", "-m", model, *options, "-t", 1, "--cache-dir", folder / "cache"]


def without_half_of_the_weights(result: Any) -> int:
    return sum(node["planned_bytes"] - node["weight_bytes"] // 2 for node in result["nodes"])


@pytest.mark.parametrize("variant, nodes", [("llama", 1), ("qwen3moe", 1), ("gpt-oss", 2)])
def test_half_of_the_weights_from_disk_give_the_same_bits(
    caravan: Caravan, tmp_path: Path, variant: str, nodes: int
) -> None:
    run = [*job(tmp_path, variant), "--shares", ",".join(["1"] * nodes)]
    whole = caravan.json(*run, "--stream-weights")
    assert all(node["streamed_bytes"] == 0 for node in whole["nodes"])
    memory = without_half_of_the_weights(whole)
    assert "--stream-weights" in caravan.error(3, *run, "--memory", memory)

    streamed = caravan.json(*run, "--memory", memory, "--stream-weights")
    assert streamed["logits_hash"] == whole["logits_hash"]
    assert sum(node["planned_bytes"] for node in streamed["nodes"]) <= memory
    for node, before in zip(streamed["nodes"], whole["nodes"]):
        assert node["peak_bytes"] <= node["planned_bytes"]
        assert 0.3 < node["streamed_bytes"] / before["weight_bytes"] < 0.8
    assert list((tmp_path / "cache").iterdir()) == []


def test_streaming_needs_a_disk_and_some_memory(caravan: Caravan, tmp_path: Path) -> None:
    run = [*job(tmp_path, "llama"), "--stream-weights"]
    assert "--stream-weights" not in caravan.error(3, *run, "--memory", "4M")
    run += ["--memory", without_half_of_the_weights(caravan.json(*run))]
    unwritable = tmp_path / "model" / "config.json" / "cache"
    message = caravan.error(1, *run, "--cache-dir", unwritable)
    assert str(unwritable) in message and "--cache-dir" in message
