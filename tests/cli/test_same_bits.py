"""Logits depend on the weights, the tokens, --activations and --kv-cache-dtype alone."""

import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from tiny_models import random_tokens, write_model
from workers import Workers

# SmolLM2's head counts. A vocabulary of 301 ends in a ragged block.
NINE_HEADS: dict[str, Any] = {"num_attention_heads": 9, "num_key_value_heads": 3, "head_dim": 32}
NINE_HEADS |= {"hidden_size": 288, "intermediate_size": 416}
GREEDY = ("--temp", 0)
SAMPLED = ("--temp", 1.5, "--top-k", 0, "--top-p", 0.98, "--min-p", 0.001, "--seed", 7)
PLAIN = ("--local", 1, "-t", 1, "--isa", "reference")


@dataclass(frozen=True)
class Job:
    """A model, and all the options that may change its logits."""

    model: Path
    options: tuple[object, ...] = GREEDY
    prompt_length: int = 37

    def run(self, caravan: Caravan, *how: object) -> Any:
        ids = ",".join(map(str, random_tokens(self.prompt_length, 301)))
        what = ["-m", self.model, "--prompt-tokens", ids, "-n", 5, "--ignore-eos", *self.options]
        return caravan.json("run", *what, *how)

    def bits(self, caravan: Caravan, *how: object) -> tuple[str, list[int]]:
        result = self.run(caravan, *how)
        assert len(result["tokens"]) == 5
        return result["logits_hash"], result["tokens"]

    def check(self, caravan: Caravan, *ways: tuple[object, ...]) -> None:
        """Each way must give what one thread gives on the reference kernels."""
        expected = self.bits(caravan, *PLAIN)
        assert {way: self.bits(caravan, *way) for way in ways} == dict.fromkeys(ways, expected)


def instruction_sets(caravan: Caravan) -> list[str]:
    names = caravan.run("run", "--isa", "list").stdout.split()
    assert "reference" in names
    return names


@pytest.fixture(scope="module")
def nine_heads(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("nine-heads"), dtype="BF16", **NINE_HEADS)


@pytest.fixture(params=["none", "q4_0", "q8_0"])
def job(request: pytest.FixtureRequest, nine_heads: Path) -> Job:
    sampling = SAMPLED if request.param == "q8_0" else GREEDY
    return Job(nine_heads, ("--quantize", request.param, *sampling))


def test_any_node_count(caravan: Caravan, job: Job) -> None:
    job.check(caravan, *[("--local", nodes) for nodes in (1, 2, 3, 4, 8, 11)])


def test_uneven_and_zero_shares(caravan: Caravan, job: Job) -> None:
    shares = ["5,1", "0,1", "1,0", "0,2,7", "3,0,1,0.4", "1000,1,1000"]
    job.check(caravan, *[("--shares", each) for each in shares])


def test_any_threads_batch_size_and_context(caravan: Caravan, job: Job) -> None:
    job.check(
        caravan,
        ("-t", 2, "-b", 1),
        ("-t", 3, "-b", 7, "-c", 42),
        ("-t", 7, "-b", 32, "-c", 4000),
        ("-t", 2, "-b", 36, "--local", 2),
    )


def test_each_instruction_set(caravan: Caravan, job: Job) -> None:
    job.check(caravan, *[("--isa", name) for name in instruction_sets(caravan)])


@pytest.mark.parametrize("cache", ["f32", "f16", "q8", "fp8"])
def test_each_cache_type_past_256_positions(caravan: Caravan, tmp_path: Path, cache: str) -> None:
    # The prompt crosses position 256, and the answer 512.
    job = Job(write_model(tmp_path), ("--kv-cache-dtype", cache, "-c", 600, *SAMPLED), 510)
    ways = [("--isa", name) for name in instruction_sets(caravan)]
    job.check(caravan, *ways, ("-b", 1), ("-b", 100, "--local", 3), ("-b", 512, "-t", 3))


@pytest.mark.parametrize(
    "variant, recipe",
    [
        ("mistral", "q4_0"),  # A window, and heads of 80, which go in pairs.
        ("gemma2", "q8_0"),  # Windows in some layers, soft caps, and norms on outputs.
        ("qwen3moe", "q4_0"),
        ("mixtral-fused", "none"),  # Experts of a ragged size, and a window.
        ("gpt-oss-mxfp4", "none"),  # Sinks.
        ("gptneox", "q8_0"),  # LayerNorm, and a parallel residual.
        ("gpt2-bare", "none"),  # No size is a multiple of 32.
    ],
)
def test_other_families(caravan: Caravan, tmp_path: Path, variant: str, recipe: str) -> None:
    job = Job(write_model(tmp_path, variant), ("--quantize", recipe, *GREEDY), prompt_length=140)
    job.check(caravan, ("-b", 1), ("--local", 3, "-b", 33), ("--shares", "0,1,4", "-t", 2))


def test_what_may_change_the_logits_changes_the_hash(caravan: Caravan, nine_heads: Path) -> None:
    choices = [
        ("--quantize", "none"),
        ("--quantize", "q8_0"),
        ("--quantize", "q8_0", "--activations", "f32"),
        ("--kv-cache-dtype", "f32"),
        ("--kv-cache-dtype", "q8"),
        ("--kv-cache-dtype", "fp8"),
    ]
    hashes = {Job(nine_heads).bits(caravan, *choice)[0] for choice in choices}
    assert len(hashes) == len(choices)


def test_each_node_holds_only_its_rows(caravan: Caravan, nine_heads: Path) -> None:
    def held(*how: object) -> list[int]:
        nodes = Job(nine_heads).run(caravan, *how)["nodes"]
        assert all(node["loaded_bytes"] <= node["weight_bytes"] for node in nodes)
        return [node["weight_bytes"] for node in nodes]

    (whole,) = held()
    thirds = held("--local", 3)
    assert sum(thirds) == whole
    assert thirds == pytest.approx([whole / 3] * 3, rel=0.15)
    assert held("--shares", "0,1,2") == pytest.approx([0, whole / 3, 2 * whole / 3], rel=0.1)


def test_f10_eight_layers_on_1_2_3_and_5_nodes(caravan: Caravan, tmp_path: Path) -> None:
    job = Job(write_model(tmp_path, num_hidden_layers=8, **NINE_HEADS))
    job.check(caravan, *[("--local", nodes) for nodes in (1, 2, 3, 5)])


def test_f11_six_heads_and_two_kv_heads_on_four_nodes(caravan: Caravan, tmp_path: Path) -> None:
    Job(write_model(tmp_path, num_hidden_layers=8, head_dim=32)).check(caravan, ("--local", 4))


@pytest.mark.parametrize("layers, nodes", [(5, 3), (2, 4)])
def test_f12_layers_do_not_limit_nodes(
    caravan: Caravan, tmp_path: Path, layers: int, nodes: int
) -> None:
    Job(write_model(tmp_path, num_hidden_layers=layers)).check(caravan, ("--local", nodes))


def test_f12_spare_nodes_are_reported_idle(caravan: Caravan, tmp_path: Path) -> None:
    job = Job(write_model(tmp_path))
    result = job.run(caravan, "--local", 24)
    idle = [node for node in result["nodes"] if node["idle"]]
    assert 0 < len(idle) < len(result["nodes"]) == 24
    assert all(node["weight_bytes"] == node["kv_bytes"] == 0 for node in idle)
    assert result["logits_hash"] == job.bits(caravan)[0]


def test_f13_q4_0_of_width_96_on_three_nodes(caravan: Caravan, tmp_path: Path) -> None:
    source = write_model(tmp_path, tokenizer=True, hidden_size=96, intermediate_size=160)
    caravan.json("quantize", "-m", source, "--quantize", "q4_0", "-o", tmp_path / "q4_0.gguf")
    Job(tmp_path / "q4_0.gguf").check(caravan, ("--local", 3))


def check_emulated(native: Caravan, emulated: Caravan, job: Job, isa: str) -> None:
    result = job.run(emulated, "--local", 2)
    assert [node["isa"] for node in result["nodes"]] == [isa, isa]
    assert (result["logits_hash"], result["tokens"]) == job.bits(native)


@pytest.mark.parametrize("cpu, isa", [("Nehalem", "sse4.1"), ("Haswell", "avx2")])
def test_f46_older_x86_processors(
    caravan: Caravan, job: Job, workers: Workers, cpu: str, isa: str
) -> None:
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("this needs an x86-64 build and qemu-x86_64")
    emulated = caravan.under("qemu-x86_64", "-cpu", cpu)
    check_emulated(caravan, emulated, job, isa)
    if cpu == "Nehalem" and "q4_0" in job.options:
        workers.start()
        paired = job.run(emulated, *workers.flags(), "--shares", "1,1", "--peer-timeout", 60)
        assert [node["idle"] for node in paired["nodes"]] == [False, False]
        assert (paired["logits_hash"], paired["tokens"]) == job.bits(caravan)


@pytest.mark.parametrize(
    "cpu, isa", [("cortex-a53", "neon"), ("cortex-a76", "neon-dot"), ("max", "neon-i8mm")]
)
def test_arm_processors(caravan: Caravan, job: Job, cpu: str, isa: str) -> None:
    program, root = os.environ.get("CARAVAN_ARM"), os.environ.get("CARAVAN_ARM_ROOT")
    if not program or not root:
        pytest.skip("$CARAVAN_ARM and $CARAVAN_ARM_ROOT name no aarch64 build")
    emulated = Caravan([program]).under("qemu-aarch64", "-L", root, "-cpu", cpu)
    check_emulated(caravan, emulated, job, isa)
