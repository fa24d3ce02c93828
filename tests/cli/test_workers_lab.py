"""Standing workers on separate network hosts."""

import dataclasses
import os
import time
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from lab import Lab
from tiny_models import write_model
from worker_jobs import EndlessJob, Job
from workers import Worker, Workers


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    sizes: dict[str, Any] = {"hidden_size": 288, "intermediate_size": 416, "head_dim": 32}
    sizes |= {"num_attention_heads": 9, "num_key_value_heads": 3}
    return write_model(tmp_path_factory.mktemp("hosts"), tokenizer=True, **sizes)


@pytest.fixture
def job(caravan: Caravan, model: Path, lab: Lab) -> Job:
    """Its coordinator is on the first host."""
    return Job(caravan.under(*lab.on(0)), model)


def start_on_hosts(lab: Lab, workers: Workers, count: int) -> list[Worker]:
    lab.up(count + 1)
    return [workers.start(lab=lab, host=host) for host in range(1, count + 1)]


def must_run(lab: Lab, host: int, *command: object) -> str:
    done = lab.run(host, *command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_one_hash_on_eight_workers_on_eight_hosts(job: Job, lab: Lab, workers: Workers) -> None:
    started = start_on_hosts(lab, workers, 8)
    nodes = job.check(*workers.flags(), "--shares", "0" + ",1" * 8)["nodes"][1:]
    assert [node["name"] for node in nodes] == [worker.address for worker in started]
    assert all(node["weight_bytes"] > 0 for node in nodes)


def test_one_hash_with_an_aarch64_worker(caravan: Caravan, model: Path, workers: Workers) -> None:
    if not os.environ.get("CARAVAN_ARM"):
        pytest.skip("CARAVAN_ARM is not set")
    emulator = ["qemu-aarch64", "-L", os.environ["CARAVAN_ARM_ROOT"], "-cpu", "cortex-a72"]
    workers.start(program=Caravan([os.environ["CARAVAN_ARM"]]).under(*emulator))
    node = Job(caravan, model).check(*workers.flags(), "--shares", "1,1")["nodes"][1]
    assert node["isa"].startswith("neon") and node["weight_bytes"] > 0


def test_a_coordinator_that_accepts_no_connection(job: Job, lab: Lab, workers: Workers) -> None:
    start_on_hosts(lab, workers, 2)
    with EndlessJob(job, *workers.flags()):
        assert must_run(lab, 0, "ss", "--no-header", "--listening", "--tcp", "--udp") == ""
        rows = must_run(lab, 0, "grep", "^Tcp:", "/proc/net/snmp").splitlines()
    counters = dict(zip(rows[0].split(), rows[1].split()))
    assert int(counters["PassiveOpens"]) == 0 < int(counters["ActiveOpens"])


def test_local_nodes_and_a_loopback_worker_link_with_another_host(
    job: Job, lab: Lab, workers: Workers
) -> None:
    start_on_hosts(lab, workers, 1)
    # It listens on every address of both families.
    near = workers.start(lab=lab, host=0)
    near.host = "127.0.0.1"
    assert "listening on [::]:" in near.log() or "listening on 0.0.0.0:" in near.log()
    assert len(job.check(*workers.flags(), "--local", 2)["nodes"]) == 4


def test_insecure_serves_other_hosts(job: Job, lab: Lab, workers: Workers, tmp_path: Path) -> None:
    lab.up(2)
    env = {**os.environ, "CARAVAN_KEY": "", "XDG_CONFIG_HOME": str(tmp_path)}
    closed = workers.start(lab=lab, host=1, keyed=False)
    assert "cannot be reached" in job.error(4, "--workers", closed.address, env=env)
    insecure = workers.start("--insecure", lab=lab, host=1, keyed=False)
    assert "anybody" in insecure.log()
    job.check("--workers", insecure.address, env=env)


@dataclasses.dataclass(frozen=True)
class Fault:
    cause: str
    limit_s: float


FAULTS = {
    "kill": Fault("it closed the connection", 1),
    "freeze": Fault("it was silent for", 5),
    "cut": Fault("it was silent for", 5),
}


def strike(lab: Lab, worker: Worker, host: int, fault: str) -> None:
    {"kill": worker.kill, "freeze": worker.freeze, "cut": lambda: lab.cut(host)}[fault]()


@pytest.mark.parametrize("fault", ["kill", "cut"])
def test_a_lost_worker_is_named_and_the_rest_take_the_next_job(
    job: Job, lab: Lab, workers: Workers, fault: str
) -> None:
    first, lost, last = start_on_hosts(lab, workers, 3)
    with EndlessJob(job, *workers.flags(), "--peer-timeout", 2) as running:
        strike(lab, lost, 2, fault)
        running.await_note(f"node {lost.address} is lost: {FAULTS[fault].cause}")
        assert running.notes().count("is lost") == 1
    job.check(*workers.flags(first, last))


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_default_deadlines(job: Job, lab: Lab, workers: Workers, fault: str) -> None:
    """Timed, so it needs an idle machine."""
    _, lost = start_on_hosts(lab, workers, 2)
    with EndlessJob(job, *workers.flags()) as running:
        strike(lab, lost, 2, fault)
        start = time.monotonic()
        running.await_note(f"node {lost.address} is lost: {FAULTS[fault].cause}")
        seconds = time.monotonic() - start
    print(f"{fault}: named after {seconds:.2f} s")
    assert seconds < FAULTS[fault].limit_s


@pytest.mark.slow
def test_a_link_cut_only_between_two_workers(job: Job, lab: Lab, workers: Workers) -> None:
    first, second = start_on_hosts(lab, workers, 2)
    # Frames for a hardware address that nobody has vanish without an error.
    neighbour = ["ip", "neighbour", "replace", second.host, "dev", "eth0"]
    with EndlessJob(job, *workers.flags(), "--peer-timeout", 2) as running:
        must_run(lab, 1, *neighbour, "lladdr", "02:00:00:00:00:99", "nud", "permanent")
        running.await_note(f"node {second.address} is lost: its link to {first.address} is broken")
        running.await_progress()
        assert running.notes().count("is lost") == 1
    # A new job's nodes must all be linked.
    message = job.error(4, *workers.flags(), "--peer-timeout", 2)
    assert f"{second.address} is lost: its link to {first.address} is broken" in message
    must_run(lab, 1, "ip", "neighbour", "delete", second.host, "dev", "eth0")
    job.check(*workers.flags())
