"""A worker that lives, but whose disk or memory lets it down."""

import shutil
import subprocess
from pathlib import Path

import pytest
from caravan_program import Caravan
from served import Served
from tiny_models import write_model
from worker_jobs import Job
from workers import PATIENCE_S, Worker, Workers, cached_files, wait_for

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


def with_home(caravan: Caravan, home: Path, tmpfs_options: str) -> Caravan:
    """The program, with a file system of its own there."""
    if subprocess.run(["unshare", "-m", "true"], capture_output=True, check=False).returncode:
        pytest.skip("a file system of its own needs the right to mount")
    home.mkdir(exist_ok=True)
    mount = f'mount -t tmpfs -o {tmpfs_options} home "$0" && exec "$@"'
    plain = ["-u", "CARAVAN_CACHE", "-u", "XDG_CACHE_HOME", f"HOME={home}"]
    return caravan.under("env", *plain, "unshare", "-m", "sh", "-c", mount, home)


def test_read_only_homes_cost_only_the_caches(
    caravan: Caravan, model: Path, workers: Workers, tmp_path: Path
) -> None:
    program = with_home(caravan, tmp_path / "home", "ro")
    assert "Read-only file system" in workers.start(program=program).log()
    workers.start()
    Job(program, model).check(*workers.flags())


def test_a_full_disk_costs_only_the_cache(
    caravan: Caravan, model: Path, workers: Workers, tmp_path: Path
) -> None:
    home, job = tmp_path / "home", Job(caravan, model)
    worker = workers.start("--cache-size", "8M", program=with_home(caravan, home, "size=4M"))
    inside = Path(f"/proc/{worker.process.pid}/root{home}")
    with pytest.raises(OSError, match="No space"):
        (inside / "filler").write_bytes(bytes(5 << 20))
    sent = []
    for number in (1, 2, 3):
        sent.append(job.check(*workers.flags(), "--shares", "0,1")["nodes"][1]["loaded_bytes"])
        worker.await_log("ended: it is done", number)
        assert bool(cached_files(inside / ".cache/caravan")) == (number > 1)
        (inside / "filler").unlink(missing_ok=True)
    assert sent[0] == sent[1] > sent[2] == 0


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
        note = f"node {worker.address}: cannot use the swap space"
        wait_for(lambda: note in server.log(), server.log)
        assert server.post("/v1/completions", **QUESTION)["choices"] == expected
