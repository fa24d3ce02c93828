"""Choosing GPUs, their memory, and their failures."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from caravan_program import Caravan
from gguf_file import TYPES, Tensor, read_gguf
from gpus import DRIVER_BYTES, MEBIBYTE, Gpus
from logits import greedy_options
from served import Served
from tiny_models import write_model
from workers import Workers

SHORT = (*greedy_options([5, 6, 7], 6), "-c", 256, "-b", 16, "--kv-cache-dtype", "f32")
# Of `model`: q and the output, k and v, and the feed-forward matrices.
LAYER_BYTES = 4 * 256 * (2 * 256 + 2 * 128 + 3 * 256)


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(
        tmp_path_factory.mktemp("gpu"),
        tokenizer=True,
        hidden_size=256,
        intermediate_size=256,
        num_attention_heads=4,
        num_hidden_layers=4,
    )


@pytest.fixture(scope="module")
def tokens(caravan: Caravan, model: Path) -> Any:
    return caravan.json("run", "-m", model, *SHORT, "--device", "cpu")["tokens"]


def run(caravan: Caravan, model: Path, *options: object, command: str = "run") -> tuple[Any, str]:
    """The result, and the notes."""
    usual = SHORT if command == "run" else ()
    done = caravan.run(command, "-m", model, *usual, *options, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def layers(result: Any) -> list[tuple[str, int]]:
    return [(node["device"], node["layers"]) for node in result["nodes"]]


def test_f47_without_a_driver(gpus: Gpus, model: Path) -> None:
    result, notes = run(gpus.caravan, model)
    assert layers(result) == [("cpu", 4)] and re.search("using the CPU.*driver", notes)
    for command in (("run", "-m", model, *SHORT), ("worker", "--port", 0)):
        for device in ("vulkan", "cuda:0"):
            assert "driver" in gpus.caravan.error(1, *command, "--device", device)
    assert [each["device"] for each in gpus.caravan.json("--device", "list")["devices"]] == ["cpu"]


def test_f50_a_software_renderer_must_be_named(gpus: Gpus, model: Path) -> None:
    caravan = gpus.add_renderers()
    result, notes = run(caravan, model)
    assert layers(result) == [("cpu", 4)] and "software renderer" in notes
    assert re.search(r"vulkan:0 +llvmpipe.*software", caravan.run("--device", "list").stdout)
    for options, words in [
        (("--device", "cuda"), "no NVIDIA card"),
        (("--device", "Vulkan1"), "the last is vulkan:0"),
        (("--device", "vulkan", "--tensor-parallel-size", "2"), "only 1 GPU"),
    ]:
        assert words in caravan.error(1, "run", "-m", model, *SHORT, *options)


@pytest.mark.parametrize(
    "options",
    [
        *(f"--device={text}" for text in "gpu vulkan: vulkan:0, vulkan:-1 cuda:0,cpu cpu,".split()),
        "--gpu-memory-utilization=90",
        "--gpu-memory-utilization=nan",
        "--tensor-parallel-size=0",
        "--n-gpu-layers=half",
    ],
)
def test_bad_values_are_named(caravan: Caravan, model: Path, options: str) -> None:
    assert options.split("=")[1] in caravan.error(2, "run", "-m", model, *SHORT, options)


def test_f49_a_card_without_f16_is_chosen_and_allocates_only_at_first(
    gpus: Gpus, model: Path, tokens: Any
) -> None:
    gpus.add_card(free=1000 * MEBIBYTE)
    result, _ = run(gpus.add_renderers(), model)
    [node] = result["nodes"]
    assert (node["isa"], node["budget_bytes"]) == ("Fake card", 1000 * MEBIBYTE)
    assert result["tokens"] == tokens
    assert re.fullmatch("a+d+", gpus.card_log())


def test_f2_a_card_that_holds_the_weights_alone(gpus: Gpus, model: Path, tokens: Any) -> None:
    output_bytes = 4 * 256 * 320
    caravan = gpus.add_card(free=DRIVER_BYTES + 4 * LAYER_BYTES + output_bytes + 100_000)
    result, notes = run(caravan, model)
    assert layers(result) == [("cpu", 1), ("vulkan:0", 3)] and "CPU runs 1 of 4 layers" in notes
    assert result["tokens"] == tokens
    message = caravan.error(3, "run", "-m", model, *SHORT, "-ngl", 99)
    assert re.search(r"local:1 needs 13\d MiB and has 134 MiB", message)


def test_a_refused_allocation_leads_to_a_new_plan(gpus: Gpus, model: Path, tokens: Any) -> None:
    result, notes = run(gpus.add_card(granted=3 * LAYER_BYTES), model)
    assert layers(result) == [("cpu", 2), ("vulkan:0", 2)] and "Planning again" in notes
    assert result["tokens"] == tokens


def test_a_lost_card_is_a_lost_node(gpus: Gpus, model: Path, caravan: Caravan) -> None:
    gpus.validates = False  # The layer takes a lost submission for a pending one.
    long = ("-n", 120, "--temp", 1, "--seed", 1)
    result, notes = run(gpus.add_card(submissions=60), model, *long, "--stats")
    assert result["recoveries"] == 1 and "node local:1" in notes
    assert layers(result) == [("cpu", 4)] and 0 < len(result["stats"]["steps"]) < 119
    assert result["tokens"] == run(caravan, model, *long, "--device", "cpu")[0]["tokens"]


def test_the_flags_that_place_layers(gpus: Gpus, model: Path) -> None:
    gpus.add_card()
    caravan = gpus.add_card()

    def placed(*options: object) -> Any:
        return run(caravan, model, *options, command="plan")[0]

    # `plan` would time the two cards, and might leave one idle that a busy machine held up.
    both, _ = run(caravan, model, "--device", "cuda", "--tensor-parallel-size", 2, "-ngl", 3)
    assert layers(both) == [("cpu", 1), ("vulkan:0", 3), ("vulkan:1", 3)]
    second = placed("--device", "CUDA1", "--gpu-memory-utilization", 0.25)
    assert layers(second) == [("vulkan:1", 4)]
    assert second["nodes"][0]["budget_bytes"] == 1024 * MEBIBYTE
    assert layers(placed("--device", "cuda:0", "--memory", "140M")) == [("vulkan:0", 4)]
    assert layers(placed("-ngl", 0)) == [("cpu", 4)]
    assert layers(placed("--local", 2)) == [("cpu", 4)] * 2


def test_a_card_with_two_drivers_counts_once(gpus: Gpus) -> None:
    for bus in (1, 1, 2):
        gpus.add_card(bus=bus)
    listed = gpus.caravan.json("--device", "list")["devices"]
    assert [each["device"] for each in listed] == ["cpu", "vulkan:0", "vulkan:1"]


def test_a_layer_of_another_type_stays_on_the_cpu(
    caravan: Caravan, gpus: Gpus, model: Path, tmp_path: Path
) -> None:
    path = tmp_path / "model.gguf"
    caravan.json("quantize", "-m", model, "--quantize", "f32", "-o", path)
    file = read_gguf(path)
    blocks = np.random.default_rng(1).integers(0, 256, (256, TYPES["IQ2_XS"]["bytes"]), np.uint8)
    blocks[:, :2] = np.array([1e-3], "<f2").view(np.uint8)
    file.tensors["blk.3.ffn_up.weight"] = Tensor("IQ2_XS", (256, 256), blocks.tobytes())
    file.write(path)
    result, notes = run(gpus.add_card(), path, "--activations", "f32")
    assert layers(result) == [("cpu", 1), ("vulkan:0", 3)] and "cannot run IQ2_XS" in notes
    on_cpu, _ = run(caravan, path, "--activations", "f32", "--device", "cpu")
    assert result["tokens"] == on_cpu["tokens"]


def test_a_worker_lends_its_card_and_caches_its_weights(
    gpus: Gpus, workers: Workers, model: Path, tokens: Any
) -> None:
    caravan = gpus.add_card()
    worker = workers.start(program=caravan)
    loaded = []
    for job in (1, 2):
        result, _ = run(caravan, model, "--split", "pipeline", *workers.flags())
        assert layers(result) == [("vulkan:0", 2)] * 2 and result["tokens"] == tokens
        loaded.append(result["nodes"][1]["loaded_bytes"])
        worker.await_log("ended", job)
    assert loaded[0] > 2 * LAYER_BYTES and loaded[1] == 0
    assert "Validation" not in worker.log()


def test_aphrodites_line_runs_as_typed(gpus: Gpus, model: Path, tmp_path: Path) -> None:
    for _ in range(4):
        gpus.add_card()
    line = f"""--model {model} --dtype float16 --worker-use-ray --tensor-parallel-size 4
        --disable-custom-all-reduce --kv-cache-dtype fp8 --context-shift --swap-space 0.01
        --gpu-memory-utilization 0.98 --device cuda""".split()
    with Served(gpus.caravan, tmp_path / "log", *line, opening=("serve", "--port", 0)) as server:
        cluster = server.get("/cluster")
        answer = server.post("/v1/completions", prompt="the", max_tokens=3, ignore_eos=True)
    assert cluster["split"] == "tensor" and answer["usage"]["completion_tokens"] == 3
    shares = {node["device"]: node["share"] for node in cluster["nodes"]}
    assert shares == pytest.approx({f"vulkan:{index}": 0.25 for index in range(4)}, abs=0.02)


@pytest.mark.slow
def test_nodes_checks_a_card_within_a_tolerance(gpus: Gpus, workers: Workers) -> None:
    workers.start(program=gpus.add_card())
    [node] = gpus.caravan.json("nodes", *workers.flags())["nodes"]
    assert node["usable"] and node["device"] == "vulkan:0"


def test_bench_gives_the_share_of_the_bandwidth(gpus: Gpus, model: Path) -> None:
    options = ("-p", 0, "-n", 4, "-r", 1)
    result, _ = run(gpus.add_card(), model, *options, command="bench")
    [node] = result["nodes"]
    bytes_read = node["per_step"]["bytes_read"]
    assert 1 <= bytes_read / (4 * LAYER_BYTES + 4 * 256 * 301) < 1.05
    rate = bytes_read * result["decode_tokens_per_s"]
    assert node["bandwidth_share"] == pytest.approx(rate / node["read_bytes_per_s"])
    assert node["per_step"]["submissions"] == 1
