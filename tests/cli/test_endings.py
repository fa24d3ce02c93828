"""However a job ends, it says why, gives the right status and leaves nothing behind."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator

import pytest
from caravan_program import Caravan
from tiny_models import write_json, write_model
from tiny_variants import VARIANTS
from workers import PATIENCE_S

NODES = 3


class Running:
    """A command in a session of its own, as a shell would start it."""

    def __init__(self, line: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            line, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        assert self.process.stdout and self.process.stderr
        self.answer, self.notes = self.process.stdout, self.process.stderr
        self.id = self.process.pid

    def living(self) -> list[int]:
        found = []
        for file in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                state, _, _, session = file.read_bytes().rpartition(b")")[2].split()[:4]
                if int(session) == self.id and state != b"Z":
                    found.append(int(file.parent.name))
        return found

    def await_plan(self) -> None:
        assert any(f"local:{NODES - 1}".encode() in line for line in self.notes)
        assert len(self.living()) == NODES
        for process in self.living():
            # Memory without a name cannot outlive its processes.
            maps = Path(f"/proc/{process}/maps").read_text()
            assert "/dev/shm" not in maps and "SYSV" not in maps

    def end(self) -> tuple[int, str]:
        """The status and the rest of standard error, once every process is gone."""
        status = self.process.wait(PATIENCE_S)
        deadline = time.monotonic() + PATIENCE_S
        while self.living():
            assert status == -signal.SIGKILL, "the coordinator did not wait for its nodes"
            assert time.monotonic() < deadline, "a node outlived its coordinator"
            time.sleep(0.01)
        return status, self.notes.read().decode()


Start = Callable[..., Running]


@pytest.fixture(scope="module")
def files(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("endings")
    write_model(folder / "tiny", tokenizer=True)
    (folder / "long.txt").write_text("x" * 199000)
    (folder / "large").mkdir()
    large = {"hidden_size": 1536, "intermediate_size": 4096, "num_hidden_layers": 12}
    write_json(folder / "large" / "config.json", VARIANTS["llama"].config | large)
    return folder


@pytest.fixture
def start(caravan: Caravan, files: Path) -> Iterator[Start]:
    """Starts an endless job, and returns it in the given phase."""
    run = ["run", "-m", files / "tiny", "-c", 200000, "--ignore-eos"]
    bench = ["bench", "-m", files / "large", "--random-weights", "-r", 10000]
    commands = {
        "loading": [*bench, "--quantize", "q4_k_m"],
        "prompt": [*run, "-f", files / "long.txt"],
        "decoding": [*run, "-p", "hello"],
    }
    jobs = []

    def start_job(phase: str, *options: object) -> Running:
        job = Running(caravan.line(*commands[phase], "--local", NODES, *options))
        jobs.append(job)
        job.await_plan()
        if phase == "prompt":
            time.sleep(0.2)
        if phase == "decoding":
            assert job.answer.read(1)
        return job

    yield start_job
    for job in jobs:
        if job.living():
            os.killpg(job.id, signal.SIGKILL)
        with job.process:
            pass


every_phase = pytest.mark.parametrize("phase", ["loading", "prompt", "decoding"])


@every_phase
def test_ctrl_c(start: Start, phase: str) -> None:
    job = start(phase)
    os.killpg(job.id, signal.SIGINT)
    status, notes = job.end()
    assert (status, notes.strip()) == (130, "caravan: interrupted.")


def test_termination_leaves_no_partial_file(start: Start, tmp_path: Path) -> None:
    job = start("prompt", "--dump-logits", tmp_path / "logits.npy", "--json", "--shares", "0,1,1")
    os.killpg(job.id, signal.SIGTERM)
    assert job.end()[0] == 143
    assert json.load(job.answer)["error"]["kind"] == "interrupted"
    assert not list(tmp_path.iterdir())


@every_phase
def test_a_job_ends_cleanly_after_losing_a_node(start: Start, phase: str) -> None:
    job = start(phase)
    victim = max(set(job.living()) - {job.id})
    os.kill(victim, signal.SIGKILL)
    loss = f"is lost: its process, {victim}, was ended by signal 9"
    os.set_blocking(job.answer.fileno(), False)
    job.answer.read()
    assert any(loss.encode() in line for line in job.notes)
    os.killpg(job.id, signal.SIGINT)
    assert job.end()[0] == 130


@every_phase
def test_a_killed_coordinator_takes_its_nodes_along(start: Start, phase: str) -> None:
    job = start(phase)
    job.process.kill()
    assert job.end()[0] == -signal.SIGKILL


def test_an_output_pipe_that_closes(start: Start) -> None:
    job = start("decoding")
    job.answer.close()
    status, notes = job.end()
    assert (status, notes.strip()) == (1, "caravan: cannot write the output: it was closed.")


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_no_command_hides_that_its_output_is_lost(
    caravan: Caravan, files: Path, tmp_path: Path, form: tuple[str, ...]
) -> None:
    full = caravan.under("sh", "-c", '"$@" >/dev/full', "sh")
    model = ("-m", files / "tiny")
    for line in (
        ("run", *model, "-p", "a", "-n", 2),
        ("chat", *model, "-n", 2),
        ("tokenize", *model, "-p", "a"),
        ("perplexity", *model, "-p", "abc"),
        ("plan", *model, "--nodes", "1G"),
        ("inspect", *model),
        ("key", "--key-file", tmp_path / "key"),
        ("manual",),
        ("completions", "bash"),
        ("--isa", "list"),
        ("--help",),
    ):
        done = full.run(*line, *form, input="a")
        assert done.returncode == 1 and "cannot write the output" in done.stderr, line


def test_a_full_disk_leaves_the_last_logits(caravan: Caravan, files: Path, tmp_path: Path) -> None:
    file = tmp_path / "logits.npy"
    file.write_text("earlier")
    message = caravan.error(
        1,
        *("run", "-m", files / "tiny", "-p", "a", "-n", 9, "--ignore-eos", "--dump-logits", file),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert f"cannot write {file}" in message
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "earlier")


def test_closed_standard_streams_reach_no_other_file(caravan: Caravan, files: Path) -> None:
    options = ("run", "-m", files / "tiny", "-p", "hello", "-n", 20, "--seed", 1, "--local", 2)
    mute = caravan.under("sh", "-c", '"$@" <&- >&-', "sh").run(*options)
    assert mute.returncode == 1 and "it was closed" in mute.stderr
    quiet = caravan.under("sh", "-c", '"$@" <&- 2>&-', "sh").json(*options)
    assert quiet["tokens"] == caravan.json(*options)["tokens"]


@pytest.mark.parametrize(
    "model, phrase",
    [("absent.gguf", "cannot find"), ("large", "has no weights"), ("tiny", "199000 tokens")],
)
def test_bad_input_ends_all_nodes(caravan: Caravan, files: Path, model: str, phrase: str) -> None:
    prompt = ("-f", files / "long.txt") if model == "tiny" else ("--prompt-tokens", 1)
    job = Running(caravan.line("run", "-m", files / model, *prompt, "--local", NODES))
    with job.process:
        status, notes = job.end()
        assert (status, job.answer.read()) == (1, b"")
    assert phrase in notes and len(notes.splitlines()) == 1
