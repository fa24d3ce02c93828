"""An answer outlives a node, byte for byte."""

import fcntl
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from held_run import HeldRun
from lab import Lab
from tiny_models import write_model
from workers import PATIENCE_S, Worker, Workers, cached_files, wait_for

SAMPLING = {"greedy": ["--temp", 0], "sampled": ["--temp", 1.5, "--seed", 7]}


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """7 MB of weights, so that loading takes a while on a slow link."""
    shape: Any = {"hidden_size": 192, "intermediate_size": 384, "num_hidden_layers": 6}
    return write_model(tmp_path_factory.mktemp("recovery"), tokenizer=True, dtype="F32", **shape)


@dataclass
class Job:
    caravan: Caravan
    model: Path
    folder: Path
    sampling: str = "sampled"
    prompt: str = "The caravan set out"

    def start(self, *options: object, launcher: list[str] | None = None) -> HeldRun:
        line = self.caravan.under(*launcher or []).line(*self._words("logits.npy"), *options)
        return HeldRun(line, self.folder)

    def must_end_undisturbed(self, run: HeldRun, lost: list[str]) -> None:
        ending = run.finish()
        assert ending.status == 0, ending.notes
        losses = [line for line in ending.notes.splitlines() if "Going on" in line]
        assert len(losses) == len(lost), ending.notes
        assert all(any(name in line for line in losses) for name in lost), ending.notes
        assert ending.answer.decode() == self._alone()
        logits, expected = (self.folder / name for name in ("logits.npy", "alone.npy"))
        assert logits.read_bytes() == expected.read_bytes()

    def _alone(self) -> str:
        with HeldRun(self.caravan.line(*self._words("alone.npy")), self.folder) as run:
            return run.finish().answer.decode()

    def _words(self, logits: str) -> list[object]:
        words: list[object] = ["run", "-m", self.model, "-p", self.prompt, "-n", 60, "-c", 1024]
        words += ["-t", 1, "--ignore-eos", "--dump-logits", self.folder / logits]
        return words + SAMPLING[self.sampling]


@pytest.fixture
def job(caravan: Caravan, model: Path, tmp_path: Path) -> Job:
    return Job(caravan, model, tmp_path)


def local_nodes(run: HeldRun) -> list[int]:
    pid = run.process.pid
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize("split, ending", [("tensor", "SIGKILL"), ("pipeline", "SIGSTOP")])
def test_local_nodes(job: Job, split: str, ending: str) -> None:
    with job.start("--local", 4, "--split", split, "--peer-timeout", 2) as run:
        run.await_answer()
        first, _, third = local_nodes(run)
        os.kill(first, getattr(signal, ending))
        os.kill(third, signal.SIGKILL)
        job.must_end_undisturbed(run, ["local:1", "local:3"])


def test_recoveries_are_counted(caravan: Caravan, model: Path, workers: Workers) -> None:
    victim, _ = workers.start(), workers.start()
    line = caravan.line("-m", model, "-p", "x", "-n", 3, "--split", "tensor", *workers.flags())
    # This pipe holds one note, so the run cannot get from its plan to its result until it is read.
    reader, writer = os.pipe2(os.O_DIRECT)
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with open(reader, "rb") as pipe, subprocess.Popen(
        [*line, "--json"], stdout=subprocess.PIPE, stderr=writer
    ) as run:
        os.close(writer)
        select.select([pipe], [], [], PATIENCE_S)
        victim.kill()
        notes = pipe.read()
        assert json.loads(run.communicate()[0]).get("recoveries") == 1, notes


def test_a_worker_that_the_plan_left_out_steps_in(job: Job, workers: Workers) -> None:
    victim, spare = workers.start(), workers.start()
    options = ("--shares", "0,1,0", "--memory", tight_budget(job, workers), *workers.flags())
    spare.await_log(" ended")
    shutil.rmtree(spare.cache)
    with job.start(*options) as run:
        run.await_answer()
        assert not cached_files(spare.cache)
        victim.kill()
        job.must_end_undisturbed(run, [victim.address])
    spare.await_log(" ended", 2)
    assert cached_files(spare.cache)


def test_a_cache_that_is_damaged_during_the_job_changes_no_bit(job: Job, workers: Workers) -> None:
    survivor = workers.start()
    with job.start("--shares", "0,1", *workers.flags()) as run:
        assert run.finish().status == 0
    survivor.await_log(" ended")
    victim = workers.start()
    with job.start("--shares", "0,1,9", *workers.flags()) as run:
        run.await_answer()
        files = cached_files(survivor.cache)
        for file in files[0::3]:
            content = file.read_bytes()
            file.write_bytes(content[:512] + content[512:][::-1])
        for file in files[1::3]:
            os.truncate(file, file.stat().st_size // 2)
        for file in files[2::3]:
            file.unlink()
        victim.kill()
        job.must_end_undisturbed(run, [victim.address])


def tight_budget(job: Job, workers: Workers) -> int:
    """Enough for the coordinator's own needs, and too little for the weights."""
    shares = ",".join(["0"] + ["1"] * len(workers.started))
    with job.start("--json", "--shares", shares, *workers.flags()) as run:
        nodes = json.loads(run.finish().answer)["nodes"]
    planned: int = nodes[0]["planned_bytes"]
    return planned + (3 << 20)


def test_the_job_waits_for_a_worker_that_it_needs(job: Job, workers: Workers) -> None:
    worker = workers.start()
    options = ("--shares", "0,1", "--memory", tight_budget(job, workers), *workers.flags())
    with job.start(*options) as run:
        run.await_answer()
        worker.kill()
        run.release_until("Waiting up to 60 s")
        worker.restart()
        job.must_end_undisturbed(run, [worker.address])

    with job.start(*options, "--return-timeout", 1) as run:
        run.await_answer()
        worker.kill()
        ending = run.finish()
    assert ending.status == 4 and "tokens/s" not in ending.notes.split("Going on")[1]
    assert worker.address in ending.notes.splitlines()[-1] or "not back within 1 s" in ending.notes


def test_a_stall_below_the_timeout_is_no_loss(job: Job, workers: Workers) -> None:
    worker = workers.start()
    with job.start("--split", "tensor", "--peer-timeout", 8, *workers.flags()) as run:
        run.await_answer()
        worker.freeze()
        run.release_until("")
        time.sleep(2)
        worker.thaw()
        job.must_end_undisturbed(run, [])


@pytest.mark.slow
def test_a_node_at_a_tenth_of_the_speed_is_no_loss(job: Job, workers: Workers) -> None:
    worker = workers.start()
    job.prompt = "x" * 900
    with job.start("--split", "tensor", "--peer-timeout", 1, *workers.flags()) as run:
        while run.process.poll() is None:
            worker.freeze()
            time.sleep(0.18)
            worker.thaw()
            run.release_until("")
            time.sleep(0.02)
        job.must_end_undisturbed(run, [])


def strike(fault: str, lab: Lab, worker: Worker) -> None:
    {"kill": worker.kill, "stop": worker.freeze, "cut": lambda: lab.cut(1)}[fault]()


QUICK = [("kill", "pipeline", "loading", "greedy"), ("cut", "tensor", "decoding", "sampled")]
EVERY = itertools.product(
    ["kill", "stop", "cut"], ["tensor", "pipeline"], ["loading", "prompt", "decoding"], SAMPLING
)


@pytest.mark.parametrize(
    "fault, split, phase, sampling",
    [case if case in QUICK else pytest.param(*case, marks=pytest.mark.slow) for case in EVERY],
)
def test_on_separate_hosts(
    job: Job, lab: Lab, workers: Workers, fault: str, split: str, phase: str, sampling: str
) -> None:
    lab.up(3, rate="20mbit")
    victim, _ = (workers.start(lab=lab, host=host) for host in (1, 2))
    job.sampling = sampling
    if phase == "prompt":
        job.prompt = "x" * (900 if split == "pipeline" else 150)
    options = ("--split", split, "--shares", "1,1,1", "--peer-timeout", 2, *workers.flags())
    with job.start(*options, launcher=lab.on(0)) as run:
        wait_for(lambda: victim.address in run.notes(), run.notes)
        before = lab.bytes(1)
        has_begun = {
            "loading": lambda: lab.bytes(1).received > before.received + 200_000,
            # Until the prompt, a worker sends little but acknowledgements.
            "prompt": lambda: lab.bytes(1).sent > before.sent + 150_000,
            "decoding": lambda: False,
        }
        # A test that was held up strikes later, which must end as well.
        wait_for(lambda: run.has_answered() or has_begun[phase](), run.notes)
        strike(fault, lab, victim)
        job.must_end_undisturbed(run, [victim.address])


def test_a_cut_between_two_workers(job: Job, lab: Lab, workers: Workers) -> None:
    lab.up(3)
    for host in (1, 2):
        workers.start(lab=lab, host=host)
    options = ("--split", "tensor", "--peer-timeout", 2, *workers.flags())
    with job.start(*options, launcher=lab.on(0)) as run:
        run.await_answer()
        device = lab.run(1, "ip", "-o", "route", "get", lab.address(2)).stdout.split()[2]
        nobody = ("lladdr", "02:00:00:00:00:99", "dev", device)
        assert lab.run(1, "ip", "neighbour", "replace", lab.address(2), *nobody).returncode == 0
        job.must_end_undisturbed(run, [workers.started[1].address])
