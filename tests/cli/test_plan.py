"""`caravan plan`, budgets and refusals."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from lab import Lab
from mock_hub import REPOSITORY, MockHub
from tiny_models import write_model
from workers import Workers

FIELDS = {"fits", "split", "context", "predicted_tokens_per_s", "nodes", "suggestions"}
SHORT_RUN = ("--prompt-tokens", "1,2,3", "-n", 3, "--temp", 0, "-t", 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("plan"), num_hidden_layers=6)


def plan(caravan: Caravan, *options: object, **keywords: Any) -> Any:
    done = caravan.run("plan", *options, "--json", **keywords)
    result = json.loads(done.stdout)
    assert FIELDS <= result.keys(), done.stderr
    assert done.returncode == (0 if result["fits"] else 3)
    if result["fits"]:
        assert all(node["planned_bytes"] <= node["budget_bytes"] for node in result["nodes"])
    return result


@pytest.mark.parametrize(
    "config, recipe, nodes, fits",
    [
        ("TinyLlama-1.1B-Chat-v1.0", "q4_0", "8x900M", True),
        ("Meta-Llama-3-8B", "q4_0", "8x850M", True),
        ("Meta-Llama-3-8B", "q4_0", "850M,850M,850M,1800M,1800M", True),
        ("Meta-Llama-3-8B", "q4_0", "4x850M", False),
        ("RedPajama-INCITE-3B-v1", "q4_0", "2900M", True),
        ("Llama-3.1-70B", "q8_0", "4xgpu:24G", True),
        ("Llama-3.1-405B", "q4_0", "64xpi5:8G", True),
    ],
)
def test_what_fits_where(
    caravan: Caravan, shared: Path, config: str, recipe: str, nodes: str, fits: bool
) -> None:
    path = shared / "configs" / f"{config}.json"
    result = plan(caravan, "-m", path, "--quantize", recipe, "--nodes", nodes)
    assert result["fits"] == fits == (result["predicted_tokens_per_s"] > 0)


def test_an_unquantized_70b_is_told_of_q8_0(caravan: Caravan, shared: Path) -> None:
    result = plan(caravan, "-m", shared / "configs/Llama-3.1-70B.json", "--nodes", "4x24G")
    assert not result["fits"] and any("Q8_0" in each for each in result["suggestions"])


@pytest.mark.parametrize("free, wholly", [("2.9G", True), ("1.2G", False)])
def test_a_small_card_holds_what_it_can(
    caravan: Caravan, shared: Path, free: str, wholly: bool
) -> None:
    config = shared / "configs/RedPajama-INCITE-3B-v1.json"
    result = plan(caravan, "-m", config, "--quantize", "q4_0", "--nodes", f"gpu:{free}")
    layers = {node["device"]: node["layers"] for node in result["nodes"]}
    assert result["context"] == 2048 and sum(layers.values()) == 32
    assert layers["vulkan:0"] == 32 if wholly else 12 < layers["vulkan:0"] < 20


def test_four_cards_hold_a_70b_in_q8_0_but_not_in_f32(caravan: Caravan, shared: Path) -> None:
    options = ("-m", shared / "configs/Llama-3.1-70B.json", "--nodes", "4xgpu:24G")
    result = plan(caravan, *options, "--quantize", "q8_0", "--split", "tensor")
    assert [node["device"] for node in result["nodes"]] == [f"vulkan:{i}" for i in range(4)]
    assert result["context"] == 8192
    # 69.5 billion weights beside the embedding, of four bytes each.
    message = caravan.error(3, "plan", *options, "--quantize", "f32")
    assert re.search(r"2(59|6[0-3]) GiB of weights", message) and "Q8_0" in message
    assert len(re.findall(r"gpu:\d needs .* and has 24.0 GiB", message)) == 4


def following(suggestion: str, mebibytes: int) -> tuple[object, ...]:
    if more := re.search(r"(\d+) MiB more memory", suggestion):
        return "--nodes", f"2x{mebibytes + int(more[1])}M"
    if more := re.search(r"(\d+) more nodes? of (\d+) MiB", suggestion):
        return "--nodes", f"2x{mebibytes}M,{more[1]}x{more[2]}M"
    flag = re.search(r" (-c \d+|--stream-weights|--[a-z-]+ \w+)[.,]", suggestion)
    assert flag, suggestion
    return tuple(flag[1].split())


def test_each_suggestion_fits_when_followed(caravan: Caravan, shared: Path) -> None:
    options = ("-m", shared / "configs/Llama-3.2-1B.json", "-c", 32768, "--nodes", "2x1600M")
    suggestions = plan(caravan, *options)["suggestions"]
    for kind in ("-c ", "--kv-cache-dtype", "--quantize", "more memory", "more node"):
        assert any(kind in each for each in suggestions), kind
    for suggestion in suggestions:
        assert plan(caravan, *options, *following(suggestion, 1600))["fits"], suggestion


def test_the_table_names_each_node_and_the_limit(caravan: Caravan, shared: Path) -> None:
    config = shared / "configs/Llama-3.2-1B.json"
    text = caravan.run("plan", "-m", config, "--nodes", "2x8G", "--link", "10mbit,50ms").stdout
    assert re.search(r"node:0 +0-15 +2.3 GiB", text)
    assert "node:1 is left out: its link" in text and "Limited by reading" in text


def test_real_nodes_are_measured(caravan: Caravan, model: Path) -> None:
    result = plan(caravan, "-m", model, "--local", 2, "-t", 1)
    assert result["predicted_tokens_per_s"] > 0
    for node in result["nodes"]:
        assert node["read_bytes_per_s"] > 0 and node["link_bytes_per_s"] > 0


def test_shares_of_a_pipeline_are_layers(caravan: Caravan, model: Path) -> None:
    result = caravan.json(
        "run", "-m", model, *SHORT_RUN, "--split", "pipeline", "--shares", "1,0,2"
    )
    assert result["split"] == "pipeline"
    assert [node["layers"] for node in result["nodes"]] == [2, 0, 4]


def test_f4_too_small_workers_are_refused_with_their_needs(
    caravan: Caravan, workers: Workers, shared: Path
) -> None:
    small = [workers.start("--memory", "100M") for _ in range(2)]
    options = ("-m", shared / "configs/Qwen3-0.6B.json", "--random-weights", "--memory", "100M")
    message = caravan.error(3, "bench", *options, *workers.flags())
    for worker in small:
        assert re.search(rf"{worker.address} needs .* and has 100 MiB", message)


@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_a_limit_on_the_address_space_is_a_budget(
    caravan: Caravan, model: Path, limit: str
) -> None:
    limited = caravan.under("sh", "-c", f'ulimit {limit} 400000; exec "$@"', "sh")
    options = ("run", "-m", model, *SHORT_RUN)
    longest = re.search(r"-c (\d+)", limited.error(3, *options, "-c", 1 << 24))
    assert longest
    assert limited.json(*options, "-c", longest[1])["nodes"][0]["budget_bytes"] < 400000 << 10


def test_a_hub_name_is_planned_from_its_headers(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    hub = MockHub()
    try:
        hub.files = {path.name: path.read_bytes() for path in model.iterdir()}
        environment = {"HOME": str(tmp_path), "HF_ENDPOINT": hub.url}
        remote = plan(caravan, "-m", REPOSITORY, "--nodes", "1G", env=environment)
    finally:
        hub.close()
    assert remote == plan(caravan, "-m", model, "--nodes", "1G")
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_cgroup_and_a_shaped_link_are_seen(
    caravan: Caravan, workers: Workers, lab: Lab, model: Path
) -> None:
    lab.up(2, rate="10mbit")
    workers.start(lab=lab, host=1, memory="200M")
    worker = plan(caravan.under(*lab.on(0)), "-m", model, *workers.flags())["nodes"][1]
    assert 180 << 20 < worker["budget_bytes"] < 200 << 20
    assert 0 < worker["link_bytes_per_s"] < 100e6 / 8  # A loaded machine blurs it.
