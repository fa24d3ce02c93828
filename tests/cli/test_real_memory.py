"""What nodes really take, loading included, against what was planned."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from caravan_program import ROOT, Caravan
from lab import Lab
from page_cache import evict
from tiny_models import random_tokens, write_json
from workers import Workers

MIB = 1 << 20
CAPS = ("96M", "256M", "256M", "512M")
LLAMA_1B = json.loads((ROOT / "bench/shapes/1b.json").read_text())
# 200 MB in Q8_0, with small embeddings.
MEDIUM = LLAMA_1B | {"num_hidden_layers": 3, "vocab_size": 320}


def seeded_file(caravan: Caravan, folder: Path, config: Any, recipe: str) -> Path:
    write_json(folder / "config.json", config)
    file = folder / "model.gguf"
    options = ["--random-weights", "--quantize", recipe, "-o", file]
    caravan.json("quantize", "-m", folder / "config.json", *options)
    return file


def run(model: Path, prompt: int, context: int, new: int = 2) -> list[object]:
    ids = ",".join(map(str, random_tokens(prompt, 320)))
    sampling = ["-n", new, "--ignore-eos", "--temp", 0, "--cache-dir", model.parent]
    return ["run", "-m", model, "--prompt-tokens", ids, "-c", context, *sampling]


def check_peaks(nodes: list[Any], unused: int = 0) -> None:
    """`unused` is planned for a worst case that this run does not meet."""
    for node in nodes:
        planned = node["planned_bytes"]
        assert planned - unused - max(planned / 10, 16 * MIB) <= node["peak_bytes"] <= planned, node


def overhead(node: Any) -> int:
    return int(node["peak_bytes"] - node["weight_bytes"] - node["kv_bytes"])


@pytest.fixture(autouse=True)
def two_cores() -> Iterator[None]:
    """A coordinator plans buffers for each core that it loads on, and these figures are for two."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    yield
    os.sched_setaffinity(0, allowed)


@pytest.fixture(scope="module")
def medium(caravan: Caravan, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return seeded_file(caravan, tmp_path_factory.mktemp("medium"), MEDIUM, "q8_0")


def test_f1_a_coordinator_far_smaller_than_the_model_needs_no_rights(
    caravan: Caravan, medium: Path, workers: Workers
) -> None:
    no_rights = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    humble = caravan.under(*no_rights, "prlimit", "--memlock=0")
    for _ in range(2):
        workers.start("--cache-size", 0, program=humble)
    result = humble.json(*run(medium, 3, 64), *workers.flags(), "--memory", "48M", "-t", 1)
    assert result["logits_hash"] == caravan.json(*run(medium, 3, 64))["logits_hash"]
    assert result["nodes"][0]["peak_bytes"] < 48 * MIB < medium.stat().st_size / 3


def test_f5_each_of_four_nodes_peaks_near_its_quarter(caravan: Caravan, medium: Path) -> None:
    nodes = caravan.json(*run(medium, 3, 64), "--shares", "1,1,1,1", "-t", 1)["nodes"]
    check_peaks(nodes)
    for node in nodes:
        assert 0 < node["peak_bytes"] - medium.stat().st_size / 4 < 32 * MIB


@pytest.fixture(scope="module")
def llama_1b(caravan: Caravan, tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, str]:
    """With the hash of a prompt that fills the context."""
    model = seeded_file(caravan, tmp_path_factory.mktemp("1b"), LLAMA_1B, "q4_0")
    return model, caravan.json(*run(model, 510, 512))["logits_hash"]


@pytest.mark.slow
@pytest.mark.parametrize("launch", ["workers", "mpi"])
def test_1b_runs_under_real_caps(
    caravan: Caravan, llama_1b: tuple[Path, str], lab: Lab, workers: Workers, launch: str
) -> None:
    model, expected = llama_1b
    lab.up(4)
    for host, cap in enumerate(CAPS):
        lab.run(host, "true", memory=cap)
    evict(model)
    if launch == "mpi":
        result = caravan.under(*lab.mpirun(4)).json(*run(model, 510, 512), "-t", 1)
        assert [node["loaded_bytes"] for node in result["nodes"][1:]] == [0, 0, 0]
    else:
        for host in (1, 2, 3):
            workers.start(lab=lab, host=host)
        result = caravan.under(*lab.on(0)).json(*run(model, 510, 512), *workers.flags())
    assert result["logits_hash"] == expected and result["recoveries"] == 0
    assert [lab.peak(host).oom_kills for host in range(4)] == [0] * 4
    # Ranks that read their own file are sent no weights, and MPI then queues next to nothing.
    check_peaks(result["nodes"], unused=8 * MIB if launch == "mpi" else 0)
    if launch == "workers":
        assert all(overhead(node) < 32 * MIB for node in result["nodes"][1:])


@pytest.mark.slow
def test_a_coordinator_without_weights_needs_under_64_mb_for_a_70b(
    caravan: Caravan, shared: Path, workers: Workers, tmp_path: Path
) -> None:
    """No worker here holds a 70B, so one of its layers runs, and the rest is as planned."""
    config = shared / "configs/Llama-3.1-70B.json"
    one_layer = json.loads(config.read_text()) | {"num_hidden_layers": 1}
    model = seeded_file(caravan, tmp_path, one_layer, "q4_0")
    workers.start()
    options = ["--tokenizer", shared / "tokenizers/llama3", "--shares", "0,1", "-c", 512]
    job = ["run", "-m", model, "-p", "Once upon a time", "-n", 2, "--cache-dir", tmp_path]
    (real, _) = caravan.json(*job, *options, *workers.flags())["nodes"]
    described = ["--quantize", "q4_0", "--nodes", "1G,64G", *options]
    whole, part = (
        caravan.json("plan", "-m", each, *described)["nodes"][0]["planned_bytes"]
        for each in (config, model)
    )
    assert real["peak_bytes"] <= real["planned_bytes"] <= 64 * MIB - (whole - part)
