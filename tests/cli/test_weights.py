"""How weights reach nodes: a worker's cache, and the hashes that the coordinator remembers."""

import fcntl
import os
import shutil
import time
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from tiny_models import random_tokens, write_model
from workers import Worker, Workers, cached_files

# Its larger matrices are several pieces each, and shares end inside them.
WIDE: dict[str, Any] = {"hidden_size": 256, "intermediate_size": 2080, "num_hidden_layers": 2}
WIDE |= {"num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 32}
PROMPT = ",".join(map(str, random_tokens(9, 301)))


class Job:
    """Runs a model from a coordinator with a cache folder of its own, and checks each hash."""

    def __init__(self, caravan: Caravan, model: Path, folder: Path, *options: object) -> None:
        self.caravan = caravan
        self.model = model
        self.folder = folder / "coordinator"
        self.options = ["--prompt-tokens", PROMPT, "-n", 3, "--ignore-eos", "--temp", 0, "-t", 1]
        self.options += ["-c", 64, "--cache-dir", self.folder, *options]
        self.hash = caravan.json("run", "-m", model, *self.options)["logits_hash"]

    def nodes(self, *how: object) -> Any:
        result = self.caravan.json("run", "-m", self.model, *self.options, *how)
        assert result["logits_hash"] == self.hash
        return result["nodes"]

    def on(self, workers: Workers, worker: Worker, shares: str = "0,1") -> Any:
        """Returns the worker's figures, once it has finished with its cache."""
        jobs = worker.log().count(" ended")
        nodes = self.nodes(*workers.flags(worker), "--shares", shares)
        worker.await_log(" ended", jobs + 1)
        return nodes[1]


@pytest.fixture(scope="module")
def wide(tmp_path_factory: pytest.TempPathFactory) -> Path:
    model = write_model(tmp_path_factory.mktemp("wide"), dtype="BF16", **WIDE)
    # No hashes are saved for a file that changed within the last tick of its clock.
    time.sleep(0.05 if model.stat().st_ctime_ns % 10_000_000 else 2.1)
    return model


@pytest.fixture
def job(caravan: Caravan, wide: Path, tmp_path: Path) -> Job:
    return Job(caravan, wide, tmp_path)


def test_a_worker_is_sent_each_row_once_whatever_its_share(job: Job, workers: Workers) -> None:
    worker = workers.start()
    held = 0
    for shares in ("6,1", "2,1", "0,1"):
        node = job.on(workers, worker, shares)
        # The padding of the vocabulary's ragged end is held, and never sent.
        assert node["loaded_bytes"] == pytest.approx(node["weight_bytes"] - held, abs=19 * 512)
        held = node["weight_bytes"]
    worker.restart()
    assert job.on(workers, worker, "1,1")["loaded_bytes"] == 0


def test_the_cache_goes_by_content_not_by_name(
    caravan: Caravan, job: Job, workers: Workers, tmp_path: Path
) -> None:
    worker = workers.start()
    job.on(workers, worker)
    job.model = Path(shutil.copytree(job.model, tmp_path / "copy"))
    assert job.on(workers, worker)["loaded_bytes"] == 0

    # One weight changes in place, and the file keeps its size and its time.
    file = job.model / "model.safetensors"
    before = file.stat()
    with file.open("r+b") as stream:
        stream.seek(before.st_size // 2 & ~1)
        stream.write(b"\x40\x40")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = Job(caravan, job.model, tmp_path)
    assert changed.hash != job.hash
    assert 0 < changed.on(workers, worker)["loaded_bytes"] <= 512 * 1024
    quantized = Job(caravan, job.model, tmp_path, "--quantize", "q8_0").on(workers, worker)
    assert quantized["loaded_bytes"] > 0.98 * quantized["weight_bytes"]


def test_damage_to_either_cache_costs_only_what_was_damaged(job: Job, workers: Workers) -> None:
    worker = workers.start()
    job.on(workers, worker)
    flipped, cut, deleted = sorted(cached_files(worker.cache), key=os.path.getsize)[-3:]
    lost = cut.stat().st_size + deleted.stat().st_size
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    cut.write_bytes(b"")
    deleted.unlink()
    (hashes,) = cached_files(job.folder)
    hashes.write_bytes(hashes.read_bytes()[::-1])
    assert lost < job.on(workers, worker)["loaded_bytes"] < lost + len(content) / 2
    assert job.on(workers, worker)["loaded_bytes"] == 0


def test_a_second_start_does_not_read_the_workers_rows(job: Job, workers: Workers) -> None:
    def bytes_read() -> int:
        # The counter includes children that were waited for.
        return int(Path("/proc/self/io").read_text().split()[1])

    worker = workers.start()
    reads = []
    for _ in range(2):
        start = bytes_read()
        weights = job.on(workers, worker)["weight_bytes"]
        reads.append(bytes_read() - start)
    assert reads[1] < weights / 4
    assert reads[0] - reads[1] == pytest.approx(weights, rel=0.05)


def test_a_share_beyond_the_cap_keeps_its_part(job: Job, workers: Workers) -> None:
    cap = 3 << 20
    worker = workers.start("--cache-size", "3M")
    whole, second, third = (job.on(workers, worker)["loaded_bytes"] for _ in range(3))
    assert whole > 2 * cap
    assert whole - cap <= third <= second < whole - 0.8 * cap
    assert sum(map(os.path.getsize, cached_files(worker.cache))) <= cap


def test_a_worker_without_a_usable_cache_says_so_and_works(
    job: Job, workers: Workers, wide: Path
) -> None:
    worker = workers.start("--cache-dir", wide / "config.json" / "cache")
    assert job.on(workers, worker)["loaded_bytes"] == job.on(workers, worker)["loaded_bytes"] > 0
    assert "weights are not cached" in worker.log() and "--cache-dir" in worker.log()


def test_a_worker_finishes_its_cache_after_the_job_unless_another_waits(
    job: Job, workers: Workers
) -> None:
    worker = workers.start()
    with (worker.cache / "weights-1" / "ledger").open() as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)  # Stands for a slow disk.
        for _ in range(2):
            assert job.nodes(*workers.flags(), "--shares", "0,1")[1]["loaded_bytes"] > 0
        time.sleep(2.5)  # Longer than the next job would have to wait.
        assert worker.log().count(" ended") == 1
    worker.await_log(" ended", 2)
    assert job.on(workers, worker)["loaded_bytes"] == 0


def test_two_workers_may_share_a_folder(job: Job, workers: Workers, tmp_path: Path) -> None:
    first, second = (workers.start("--cache-dir", tmp_path / "both") for _ in range(2))
    job.nodes(*workers.flags(), "--shares", "0,1,1")
    second.await_log(" ended")
    first.await_log(" ended")
    assert job.on(workers, first)["loaded_bytes"] == 0
