"""`caravan nodes` and `--workers auto`. Discovery runs on lab hosts only."""

import json
import socket
import subprocess
from pathlib import Path

import pytest
from caravan_program import Caravan
from lab import Lab
from tiny_models import write_model
from worker_jobs import EndlessJob, Job
from workers import Workers, wait_for

PATIENT = ("--peer-timeout", 60)


def test_nodes_tests_the_sound_and_names_the_rest(
    caravan: Caravan, workers: Workers, tmp_path: Path
) -> None:
    (tmp_path / "other-key").write_text("ab" * 32)
    sound = workers.start("--isa", "reference", "--memory", "200M")
    stranger = workers.start("--key-file", tmp_path / "other-key")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{unused.getsockname()[1]}"
        done = caravan.run("nodes", *workers.flags(), "--workers", absent, *PATIENT, "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 4 and result["error"]["node"] == stranger.address
    states = {node["name"]: (node["state"], node["usable"]) for node in result["nodes"]}
    assert states == {
        sound.address: ("free", True),
        stranger.address: ("wrong_key", False),
        absent: ("unreachable", False),
    }
    node = result["nodes"][0]
    assert node["hash_matches"] and node["test_hash"] == result["test_hash"]
    assert (node["isa"], node["threads"], node["budget_bytes"]) == ("reference", 1, 200 << 20)
    assert node["version"] in caravan.run("--version").stdout
    assert min(node["read_bytes_per_s"], node["link_bytes_per_s"], node["link_latency_s"]) > 0


def test_nodes_leaves_a_busy_worker_to_its_job(
    caravan: Caravan, workers: Workers, tmp_path: Path
) -> None:
    worker = workers.start()
    job = Job(caravan, write_model(tmp_path / "model", tokenizer=True))
    with EndlessJob(job, *workers.flags(), *PATIENT) as running:
        done = caravan.run("nodes", *workers.flags(), *PATIENT)
        running.await_progress()
        assert "lost" not in running.notes()
    assert done.returncode == 4 and done.stdout.startswith(f"{worker.address}  busy  version")
    assert "busy with a job from 127.0.0.1" in done.stderr


def test_nodes_names_a_worker_that_computes_wrongly(
    caravan: Caravan, workers: Workers, tmp_path: Path
) -> None:
    source = "#include <cfenv>\nconst int rounds_upward = std::fesetround(FE_UPWARD);"
    fault = tmp_path / "fault.so"
    compiler = ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", str(fault)]
    subprocess.run(compiler, input=source, text=True, check=True)
    env = {"LD_PRELOAD": str(fault), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    worker = workers.start(env=env)
    done = caravan.run("nodes", *workers.flags(), *PATIENT, "--json")
    result = json.loads(done.stdout)
    (node,) = result["nodes"]
    assert done.returncode == 4 and result["error"]["node"] == worker.address
    assert (node["state"], node["usable"], node["hash_matches"]) == ("free", False, False)
    assert node["test_hash"] in node["problem"] and result["test_hash"] in node["problem"]


@pytest.mark.slow
def test_nodes_names_a_slow_link(caravan: Caravan, workers: Workers, lab: Lab) -> None:
    worker = workers.start(lab=lab.up(2, rate="100mbit"), host=1)
    done = caravan.under(*lab.on(0)).run("nodes", *workers.flags(), *PATIENT)
    assert done.returncode == 0 and "test hash matches" in done.stdout
    assert f"{worker.address} has a slow link" in done.stderr


def test_without_avahi_a_worker_serves_and_auto_says_why_not(
    caravan: Caravan, workers: Workers, lab: Lab
) -> None:
    assert "without Avahi" in workers.start(lab=lab.up(1), host=0).log()
    assert "avahi-daemon" in caravan.under(*lab.on(0)).error(4, "nodes", "--workers", "auto")


@pytest.mark.slow
def test_auto_finds_three_workers_and_passes_over_the_rest(
    caravan: Caravan, workers: Workers, lab: Lab, tmp_path: Path
) -> None:
    lab.need("avahi-browse")
    lab.up(5).avahi(*range(5))
    own, *wanted, stale = (workers.start(lab=lab, host=host) for host in range(5))
    hidden = workers.start(lab=lab, host=1, keyed=False)

    def announced() -> str:
        return lab.run(0, "avahi-browse", "-rpt", "_caravan._tcp").stdout

    wait_for(lambda: all(f";{w.port};" in announced() for w in (own, *wanted, stale)), "Avahi")
    assert f";{hidden.port};" not in announced()
    lab.cut(4)

    job = ["-m", write_model(tmp_path / "model"), "--prompt-tokens", "1,2,3", "-n", 5, "--temp", 0]
    auto = ["--workers", f"auto,{wanted[0].address}", "--key-file", workers.key_file]
    done = caravan.under(*lab.on(0)).run(*job, *auto, "--split", "tensor", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert [node["name"] for node in result["nodes"][1:]] == [w.address for w in wanted]
    assert result["logits_hash"] == caravan.json(*job)["logits_hash"]
    assert f"leaving out {stale.address}" in done.stderr
    assert f"leaving out {own.address}" in done.stderr
