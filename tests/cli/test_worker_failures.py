"""A worker that lives, but whose disk or memory lets it down."""

import shutil
from pathlib import Path

import pytest
from caravan_program import Caravan
from served import Served
from tiny_models import write_model
from workers import PATIENCE_S, Worker, Workers, wait_for

QUESTION = {"prompt": "The caravan", "max_tokens": 5, "temperature": 0}


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("failures"), tokenizer=True)


def swapping(model: Path, workers: Workers) -> list[object]:
    return ["-m", model, "-c", 64, "--shares", "0,1", "--swap-space", "1M", *workers.flags()]


def restart_without_disk(worker: Worker) -> None:
    worker.kill()
    shutil.rmtree(worker.cache)
    worker.cache.write_text("This is no folder.")
    worker.restart()


def test_at_the_start_its_failure_is_the_jobs_error(
    caravan: Caravan, model: Path, workers: Workers, tmp_path: Path
) -> None:
    worker = workers.start()
    restart_without_disk(worker)
    options = [*swapping(model, workers), "--port", 0, "--cache-dir", tmp_path]
    message = caravan.error(1, "serve", *options, timeout=PATIENCE_S)
    assert worker.address in message and str(worker.cache) in message
    worker.await_log("ended")
    assert caravan.json("nodes", *workers.flags())["nodes"][0]["usable"]


def test_f18_a_server_outlives_a_worker_that_returns_unfit(
    caravan: Caravan, model: Path, workers: Workers, tmp_path: Path
) -> None:
    worker = workers.start()
    options = [*swapping(model, workers), "--split", "tensor", "--cache-dir", tmp_path]
    with Served(caravan, tmp_path / "log", *options) as server:
        expected = server.post("/v1/completions", **QUESTION)["choices"]
        restart_without_disk(worker)
        wait_for(lambda: f"node {worker.address}: cannot write" in server.log(), server.log)
        assert server.post("/v1/completions", **QUESTION)["choices"] == expected
