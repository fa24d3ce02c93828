"""Full and read-only disks, and model files that change while they are in use."""

import os
import random
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import pytest

from caravan_program import Caravan
from mock_hub import REPOSITORY, MockHub, Reply, Request
from served import COMPLETIONS, Served
from tiny_models import write_model
from workers import PATIENCE_S

WEIGHTS = random.Random(1).randbytes(300_000)


@pytest.fixture
def right_to_mount() -> None:
    if subprocess.run(["unshare", "-m", "true"], capture_output=True, check=False).returncode:
        pytest.skip("a file system of its own needs the right to mount")


@pytest.fixture
def disk(right_to_mount: None, tmp_path: Path) -> Iterator[Path]:
    """An empty file system of 512 KiB, which is mounted only in a namespace of its own."""
    point = tmp_path / "disk"
    point.mkdir()
    script = 'mount -t tmpfs -o size=512k disk "$0" && echo mounted && exec cat'
    line = ["unshare", "-m", "sh", "-c", script, str(point)]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{point}")


@pytest.fixture
def hub() -> Iterator[MockHub]:
    mock = MockHub()
    mock.files = {"config.json": b'{"model_type": "llama"}', "model.safetensors": WEIGHTS}
    yield mock
    mock.close()


@pytest.fixture
def model(tmp_path: Path) -> Path:
    return write_model(tmp_path / "mon modèle", tokenizer=True)


def test_a_disk_that_fills_during_a_pull_keeps_what_has_arrived(
    caravan: Caravan, hub: MockHub, disk: Path
) -> None:
    def fill_disk(request: Request, reply: Reply) -> Reply:
        if request.at_storage and request.start == 0:
            (disk / "filler").write_bytes(bytes(320_000))
        return reply

    hub.fault = fill_disk
    settings = {"HOME": str(disk), "HF_ENDPOINT": hub.url}
    assert "Free some space" in caravan.error(1, "pull", REPOSITORY, env=settings)
    assert "is free" in caravan.error(1, "pull", REPOSITORY, env=settings)
    (disk / "filler").unlink()
    snapshot = Path(caravan.json("pull", REPOSITORY, env=settings)["path"])
    assert (snapshot / "model.safetensors").read_bytes() == WEIGHTS
    assert hub.downloads()[-1][1] > 0


def test_a_full_disk_leaves_the_older_gguf_and_no_part(
    caravan: Caravan, model: Path, disk: Path
) -> None:
    target = disk / "m.gguf"
    target.write_text("older")
    message = caravan.error(1, "quantize", "-m", model, "--quantize", "f32", "-o", target)
    assert str(target) in message and "Free some space" in message
    assert os.listdir(disk) == ["m.gguf"] and target.read_text() == "older"


@pytest.mark.usefixtures("right_to_mount")
def test_a_read_only_home_serves_what_it_has(
    caravan: Caravan, hub: MockHub, model: Path, tmp_path: Path
) -> None:
    home = tmp_path / "home"
    home.mkdir()
    mount = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    read_only = caravan.under("unshare", "-m", "sh", "-c", mount, home)
    settings = {"HOME": str(home), "HF_ENDPOINT": hub.url, "PATH": os.environ["PATH"]}
    hub.files = {file.name: file.read_bytes() for file in model.iterdir()}
    run = ("run", "-p", "the", "-n", 2, "--temp", 0, "--device", "cpu", "-m")

    message = read_only.error(1, *run, REPOSITORY, env=settings)
    assert "Read-only" in message and "HF_HOME" in message
    caravan.json("pull", REPOSITORY, env=settings)
    cached = read_only.json(*run, REPOSITORY, env=settings)
    assert cached["logits_hash"] == caravan.json(*run, model)["logits_hash"]


@pytest.mark.parametrize("fault", ["shrank", "changed"])
def test_a_served_file_that_is_overwritten_ends_the_server_with_no_other_answer(
    caravan: Caravan, model: Path, tmp_path: Path, fault: str
) -> None:
    weights = model / "model.safetensors"
    os.utime(weights, (0, 0))
    other = (write_model(tmp_path / "other", seed=1) / weights.name).read_bytes()
    with Served(caravan, tmp_path / "log", "-m", model) as server:
        weights.write_bytes(other if fault == "changed" else b"")
        # The server may be gone before its refusal has left.
        with suppress(ConnectionError, HTTPException):
            assert server.request(COMPLETIONS, {"prompt": "the", "max_tokens": 2}).status >= 500
        assert server.process.wait(PATIENCE_S) == 1
        assert f"{weights.name} {fault} while it was in use" in server.log()


def test_a_served_file_may_be_replaced_or_deleted(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    body = {"prompt": "the", "max_tokens": 4, "temperature": 0}
    with Served(caravan, tmp_path / "log", "-m", model) as server:
        before = server.post(COMPLETIONS, **body)["choices"]
        other = write_model(tmp_path / "other", seed=1)
        (other / "model.safetensors").replace(model / "model.safetensors")
        assert server.post(COMPLETIONS, **body)["choices"] == before
