"""--stats accounts for each token's time and bytes on each node."""

from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from tiny_models import write_model


@pytest.fixture(scope="module")
def job(tmp_path_factory: pytest.TempPathFactory) -> list[object]:
    model: Path = write_model(tmp_path_factory.mktemp("stats"))
    ids = ",".join(map(str, range(1, 41)))
    work = ["--prompt-tokens", ids, "-n", 6, "--ignore-eos", "--speculate", "off"]
    return ["run", "-m", model, *work, "-t", 1, "--stats"]


@pytest.mark.parametrize("split", ["tensor", "pipeline"])
@pytest.mark.parametrize("shares", ["1,1", "0,1,1"])
def test_the_steps_add_up_to_each_nodes_totals(
    caravan: Caravan, job: list[object], split: str, shares: str
) -> None:
    result = caravan.json(*job, "--split", split, "--shares", shares)
    stats: dict[str, Any] = result["stats"]
    assert (stats["prompt"]["tokens"], stats["decode"]["tokens"], len(stats["steps"])) == (40, 5, 5)
    for index, node in enumerate(result["nodes"]):
        for key in ("sent_bytes", "compute_s"):
            parts = [stats["prompt"], *stats["steps"]]
            total = sum(part["tokens"] * part["nodes"][index][key] for part in parts)
            assert total == pytest.approx(node[key], rel=1e-4)
        assert node["sent_bytes"] > 0
    assert stats["decode"]["bottleneck"]["node"] in [node["name"] for node in result["nodes"]]


def test_one_node_is_limited_by_computing_and_says_so_beside_the_answer(
    caravan: Caravan, job: list[object]
) -> None:
    done = caravan.run(*job)
    assert done.returncode == 0
    assert "step 5 " in done.stderr and "decoding bottleneck: computing" in done.stderr
    assert "bottleneck" not in done.stdout
