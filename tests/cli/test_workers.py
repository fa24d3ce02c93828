"""Standing workers on loopback: jobs, refusals and deadlines."""

import contextlib
import json
import re
import secrets
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Iterator

import pytest
from caravan_program import Caravan
from tiny_models import write_model
from worker_jobs import EndlessJob, Job
from workers import PATIENCE_S, Worker, Workers, wait_for


@pytest.fixture(scope="module")
def job(caravan: Caravan, tmp_path_factory: pytest.TempPathFactory) -> Job:
    return Job(caravan, write_model(tmp_path_factory.mktemp("workers"), tokenizer=True))


def connect(worker: Worker) -> socket.socket:
    return socket.create_connection((worker.host, worker.port), PATIENCE_S)


def read_to_the_end(link: socket.socket) -> bytes:
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := link.recv(4096):
            data += more
    return data


@contextlib.contextmanager
def mock_worker(reply: bytes) -> Iterator[str]:
    """Says this to its first caller."""

    def answer() -> None:
        with server.accept()[0] as link:
            link.sendall(reply)
            read_to_the_end(link)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        thread = threading.Thread(target=answer)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        thread.join()


def own_version(caravan: Caravan) -> str:
    return caravan.run("--version").stdout.split()[1]


def test_f14_three_jobs_in_a_row(job: Job, workers: Workers, tmp_path: Path) -> None:
    worker = workers.start()
    other = Job(job.caravan, write_model(tmp_path / "other", num_hidden_layers=3))
    for each in (job, job, other):
        result = each.check(*workers.flags())
        assert [node["name"] for node in result["nodes"]] == ["local:0", worker.address]
        assert result["nodes"][1]["weight_bytes"] > 0
    assert other.expected != job.expected
    worker.await_log("ended: it is done", 3)
    assert worker.process.poll() is None and "refused" not in worker.log()


def test_names_ipv6_and_repeated_flags(job: Job, workers: Workers) -> None:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    named, ipv6, ipv4 = workers.start(), workers.start(loopback="::1"), workers.start()
    lists = ["--workers", f"localhost:{named.port}, {ipv6.address}", *workers.flags(ipv4)]
    names = [node["name"] for node in job.check(*lists)["nodes"]]
    assert names[1:] == [f"localhost:{named.port}", f"[::1]:{ipv6.port}", ipv4.address]


def test_shares_and_local_nodes_beside_workers(job: Job, workers: Workers) -> None:
    worker = workers.start()
    nodes = job.check(*workers.flags(), "--local", 2, "--shares", "0,1,2")["nodes"]
    assert [node["name"] for node in nodes] == ["local:0", "local:1", worker.address]
    assert [node["weight_bytes"] > 0 for node in nodes] == [False, True, True]
    assert "3 shares for 2 nodes" in job.error(2, *workers.flags(), "--shares", "1,1,1")


def test_workers_take_none_of_the_coordinators_threads(job: Job, workers: Workers) -> None:
    workers.start()
    alone = job.check("-t", 0)["nodes"][0]
    together = job.check("-t", 0, *workers.flags())["nodes"][0]
    assert together["threads"] == alone["threads"]


def test_f15_another_version(job: Job, workers: Workers) -> None:
    version = own_version(job.caravan)
    for greeting in ("caravan 77 9.9.9 key", "caravan 3 9.9.9 key", f"caravan 77 {version} key"):
        with mock_worker(f"{greeting}\n".encode()) as address:
            message = job.error(4, "--workers", address)
        _, protocol, theirs, _ = greeting.split()
        for phrase in (address, f"{theirs} (protocol {protocol})", f"{version} (protocol 3)"):
            assert phrase in message
    worker = workers.start()
    with connect(worker) as link:
        link.sendall(b"caravan 77 9.9.9 key\n")
        assert read_to_the_end(link) == f"caravan 3 {version} key\n".encode()
    worker.await_log("refused 127.0.0.1: it runs Caravan 9.9.9 (protocol 77)")
    job.check(*workers.flags())


def test_what_is_no_worker_is_named(job: Job) -> None:
    with mock_worker(b"SSH-2.0-OpenSSH_9.2\r\n") as address:
        assert 'not Caravan, but said "SSH-2.0' in job.error(4, "--workers", address)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        error = json.loads(job.caravan.run(*job.words, "--workers", address, "--json").stdout)
    assert error["error"]["node"] == address
    assert "refused" in error["error"]["message"] and "caravan worker" in error["error"]["message"]


def test_a_wrong_key_or_none(job: Job, workers: Workers, tmp_path: Path) -> None:
    keyed, keyless = workers.start(), workers.start(keyed=False)
    none = {"CARAVAN_KEY": "", "XDG_CONFIG_HOME": str(tmp_path)}
    wrong = {"CARAVAN_KEY": secrets.token_hex(16)}
    for worker, env, ours, theirs in (
        (keyed, wrong, "another key", "another key"),
        (keyed, none, "it has a key", "it has no key"),
        (keyless, wrong, "it has no key", "it has a key"),
    ):
        message = job.error(4, "--workers", worker.address, env=env)
        assert worker.address in message and ours in message and "caravan key" in message
        worker.await_log(f"refused 127.0.0.1: it has {theirs.removeprefix('it has ')}")
    job.check("--workers", keyed.address, env={"CARAVAN_KEY": workers.key_file.read_text().upper()})
    job.check("--workers", keyless.address, env=none)


def test_a_machines_openssl_settings_do_not_stop_links(
    job: Job, workers: Workers, tmp_path: Path
) -> None:
    settings = tmp_path / "openssl.cnf"
    sections = ["openssl_conf=a", "[a]", "ssl_conf=b", "[b]", "system_default=c", "[c]"]
    old = ["MaxProtocol=TLSv1.2", "Protocol=-TLSv1.3", "Ciphersuites=TLS_AES_256_GCM_SHA384"]
    settings.write_text("\n".join([*sections, *old, ""]))
    workers.start(env={"OPENSSL_CONF": str(settings)})
    job.check(*workers.flags())


def test_stray_clients_stall_nothing(job: Job, workers: Workers) -> None:
    worker = workers.start()
    with connect(worker) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\nHost: worker\r\n\r\n")
        assert re.match(rb"HTTP/1.0 400.*This is a Caravan worker", read_to_the_end(browser), re.S)
    worker.await_log('refused 127.0.0.1: it is not Caravan, but said "GET / HTTP/1.1')
    greeting = f"caravan 3 {own_version(job.caravan)} key\n".encode()
    for noise in (bytes(range(11, 256)), greeting + bytes(5000)):
        with connect(worker) as link:
            link.sendall(noise)
            read_to_the_end(link)
    worker.await_log("refused 127.0.0.1: TLS failed")
    with contextlib.ExitStack() as stack:
        # More than may be opening at once.
        silent = [stack.enter_context(connect(worker)) for _ in range(150)]
        assert read_to_the_end(silent[0]) == b""
        job.check(*workers.flags())
    assert worker.log().count("refused") <= 20


@pytest.mark.slow
def test_a_silent_client_is_dropped(workers: Workers) -> None:
    worker = workers.start()
    with connect(worker) as link:
        assert read_to_the_end(link) == b""
    worker.await_log("did not introduce itself in 5 s")


def test_a_second_coordinator_hears_busy(job: Job, workers: Workers) -> None:
    worker = workers.start()
    with EndlessJob(job, *workers.flags()) as first:
        message = job.error(4, *workers.flags())
        assert f"{worker.address} refused us: it is busy with a job from 127.0.0.1" in message
        worker.await_log("this worker is busy")
        first.await_progress()
        assert "lost" not in first.notes()
    job.check(*workers.flags())


def test_a_worker_listed_twice(job: Job, workers: Workers) -> None:
    worker = workers.start()
    assert "twice" in job.error(2, *workers.flags(worker, worker))
    message = job.error(2, *workers.flags(), "--workers", f"localhost:{worker.port}")
    assert f"{worker.address} and localhost:{worker.port} are the same worker" in message
    worker.await_log("lists this worker twice")
    job.check(*workers.flags())


def test_f16_a_killed_worker_restarts_on_its_port(job: Job, workers: Workers) -> None:
    first, second = workers.start(), workers.start()
    with EndlessJob(job, *workers.flags()) as running:
        second.restart()
        running.await_note(f"node {second.address} is lost")
        assert f"{first.address} is lost" not in running.notes()
    job.check(*workers.flags())


def test_f17_a_frozen_worker_is_named(job: Job, workers: Workers) -> None:
    first, second = workers.start(), workers.start()
    with EndlessJob(job, *workers.flags(), "--peer-timeout", 2) as running:
        first.freeze()
        running.await_note(f"node {first.address} is lost: it was silent for 2 s")
        assert f"{second.address} is lost" not in running.notes()
    first.thaw()
    job.check(*workers.flags())


def test_f19_a_silent_coordinators_job_is_freed(job: Job, workers: Workers) -> None:
    worker = workers.start()
    cache = ("-c", 400000, "--kv-cache-dtype", "f32")
    with EndlessJob(job, *workers.flags(), *cache, "--peer-timeout", 2) as running:
        during = worker.resident_bytes()
        running.process.send_signal(signal.SIGSTOP)
        worker.await_log("ended: the coordinator is lost: it was silent for 2 s")
        assert worker.resident_bytes() < during - (50 << 20)
        assert job.check(*workers.flags())["nodes"][1]["peak_bytes"] < during - (50 << 20)


def test_a_stopped_worker_says_so_and_exits_cleanly(job: Job, workers: Workers) -> None:
    worker = workers.start()
    with EndlessJob(job, *workers.flags()) as running:
        worker.process.terminate()
        assert worker.process.wait(PATIENCE_S) == 0
        running.await_note(f"node {worker.address} is lost: the worker was stopped")


def test_an_idle_worker_uses_no_cpu(job: Job, workers: Workers) -> None:
    worker = workers.start()
    job.check(*workers.flags())
    worker.await_log("ended")

    def ticks() -> int:
        fields = Path(f"/proc/{worker.process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    before = ticks()
    time.sleep(0.5)
    assert ticks() - before <= 2


def test_without_a_key_only_loopback(caravan: Caravan, workers: Workers, tmp_path: Path) -> None:
    env = {"XDG_CONFIG_HOME": str(tmp_path), "CARAVAN_CACHE": str(tmp_path)}
    message = caravan.error(2, "worker", "--host", "0.0.0.0", env=env, timeout=PATIENCE_S)
    assert "caravan key" in message and "--insecure" in message
    log = tmp_path / "log"
    options: dict[str, Any] = {"env": env, "stderr": log.open("wb")}
    with options["stderr"], subprocess.Popen(
        caravan.line("worker", "--port", 0), **options
    ) as open_:
        try:
            wait_for(lambda: "listening on" in log.read_text(), log.read_text)
        finally:
            open_.kill()
    assert "listening on 127.0.0.1:" in log.read_text() and "caravan key" in log.read_text()


def test_a_port_in_use(caravan: Caravan, workers: Workers) -> None:
    worker = workers.start()
    taken = ["--host", worker.host, "--port", worker.port]
    message = caravan.error(1, "worker", *taken, timeout=PATIENCE_S)
    assert worker.address in message and "another --port" in message
