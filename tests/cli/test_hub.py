"""Downloads, against a hub on loopback."""

import fcntl
import json
import os
import random
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from mock_hub import REPOSITORY, Fault, MockHub, Reply, Request, content_hash
from terminal import Terminal

WEIGHTS = random.Random(1).randbytes(300_000)
HALF = len(WEIGHTS) // 2
TOKENIZER = {
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
    "decoder": {"type": "ByteLevel"},
    "added_tokens": [],
    "model": {"type": "BPE", "vocab": {"h": 0, "i": 1, "hi": 2}, "merges": ["h i"]},
}
DESCRIPTION = {
    "config.json": b'{"model_type": "llama"}',
    "tokenizer.json": json.dumps(TOKENIZER).encode(),
    "chat_template.jinja": b"",
}
MODEL = {**DESCRIPTION, "model.safetensors": WEIGHTS}
CLUTTER = dict.fromkeys(["README.md", "onnx/model.onnx", "pytorch_model.bin"], b"unwanted")
PULL = ("pull", REPOSITORY)
TOKENIZE = ("tokenize", "-m", REPOSITORY, "-p", "hi")


class User:
    """Runs the program with a home of its own, and with no hub but the mock."""

    def __init__(self, caravan: Caravan, hub: MockHub, home: Path) -> None:
        self.caravan = caravan
        self.hub = hub
        self.home = home
        self.environment = {"HOME": str(home), "HF_ENDPOINT": hub.url}
        self.cache = home / ".cache/huggingface/hub"
        self.folder = self.cache / "models--owner--repo"
        self.part = self.folder / f"blobs/{content_hash(WEIGHTS)}.incomplete"

    def start(self, *arguments: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            self.caravan.line(*arguments),
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            restore_signals=False,  # SIGXFSZ stays ignored, so a size limit is a failed write.
        )

    def succeeds(self, *arguments: str) -> str:
        return output_of(self.start(*arguments), status=0)

    def fails(self, *arguments: str) -> str:
        return output_of(self.start(*arguments), status=1)

    def set_timeout(self, seconds: float) -> None:
        """A short one shortens the pauses between retries too."""
        self.environment["HF_HUB_DOWNLOAD_TIMEOUT"] = str(seconds)

    def snapshot(self) -> dict[str, bytes]:
        root = self.folder / "snapshots" / self.hub.commit
        return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    def has_weights(self) -> bool:
        return self.part.with_suffix("").exists() or "model.safetensors" in self.snapshot()

    def leave_part(self, content: bytes) -> None:
        self.part.parent.mkdir(parents=True, exist_ok=True)
        self.part.write_bytes(content)


def output_of(process: "subprocess.Popen[str]", status: int) -> str:
    try:
        output = process.communicate(timeout=60)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def on_weights(change: Callable[[Reply], Reply], times: int = 1000) -> Fault:
    turns = iter(range(times))
    return lambda request, reply: (
        change(reply) if request.at_storage and next(turns, None) is not None else reply
    )


def on_listing(old: str, new: str) -> Fault:
    return lambda request, reply: replace(
        reply, body=reply.body.replace(old.encode(), new.encode())
    )


def flip_a_bit(reply: Reply) -> Reply:
    return replace(reply, body=reply.body[:-1] + bytes([reply.body[-1] ^ 1]))


def weight_offsets(hub: MockHub) -> list[int]:
    return [start for path, start in hub.downloads() if path == "model.safetensors"]


@pytest.fixture
def hub() -> Iterator[MockHub]:
    mock = MockHub()
    mock.files = {**CLUTTER, **MODEL}
    yield mock
    mock.close()


@pytest.fixture
def user(caravan: Caravan, hub: MockHub, tmp_path: Path) -> User:
    return User(caravan, hub, tmp_path)


# What is fetched, and where it goes.


def test_pull_lays_out_the_needed_files_as_huggingface_hub_does(hub: MockHub, user: User) -> None:
    snapshot = user.folder / "snapshots" / hub.commit
    assert str(snapshot) in user.succeeds(*PULL)
    assert user.snapshot() == MODEL
    assert (user.folder / "refs/main").read_text() == hub.commit
    for name, content in MODEL.items():
        assert os.readlink(snapshot / name) == f"../../blobs/{content_hash(content)}"
    assert len(list((user.folder / "blobs").iterdir())) == len(MODEL)


def test_the_index_decides_which_shards_are_needed(hub: MockHub, user: User) -> None:
    shards = {"a.safetensors": WEIGHTS, "b.safetensors": WEIGHTS[::-1]}
    index = json.dumps({"weight_map": {"x": "a.safetensors", "y": "b.safetensors"}}).encode()
    wanted = {**DESCRIPTION, **shards, "model.safetensors.index.json": index}
    hub.files = {**wanted, "consolidated.safetensors": b"1", "stale.safetensors": b"2"}
    user.succeeds(*PULL)
    assert user.snapshot() == wanted


def test_a_tag_fetches_every_part_of_one_gguf(hub: MockHub, user: User) -> None:
    parts = {f"Q8_0/a #1-Q8_0-0000{n}-of-00002.gguf": WEIGHTS[n:] for n in (1, 2)}
    hub.files = {**MODEL, **parts, "a-Q4_K_M.gguf": b"1", "mmproj-Q8_0.gguf": b"2"}
    assert "Q8_0-00001-of-00002.gguf" in user.succeeds("pull", f"hf.co/{REPOSITORY}:q8_0")
    assert user.snapshot() == parts
    assert "a-Q4_K_M.gguf" in user.fails("pull", f"{REPOSITORY}:Q5_K_M")


def test_a_pull_request_is_a_revision_of_its_own(hub: MockHub, user: User) -> None:
    hub.revision = "refs/pr/7"
    user.succeeds("pull", f"{REPOSITORY}@refs/pr/7")
    assert (user.folder / "refs/refs/pr/7").read_text() == hub.commit
    hub.requests.clear()
    user.succeeds("tokenize", "-m", f"hf.co/{REPOSITORY}/tree/refs%2Fpr%2F7", "-p", "hi")
    assert hub.requests == []


def test_tokenize_fetches_no_weights_and_pull_adds_only_them(hub: MockHub, user: User) -> None:
    user.succeeds(*TOKENIZE)
    assert user.snapshot() == DESCRIPTION
    hub.requests.clear()
    user.succeeds(*PULL)
    assert hub.downloads() == [("model.safetensors", 0)]


# Using the cache.


def test_only_pull_asks_for_a_newer_revision(hub: MockHub, user: User) -> None:
    user.succeeds(*PULL)
    hub.files["config.json"] += b"\n"
    hub.requests.clear()
    user.succeeds(*TOKENIZE)
    assert hub.requests == []
    user.succeeds(*PULL)
    assert hub.downloads() == [("config.json", 0)]
    assert (user.folder / "refs/main").read_text() == hub.commit


def test_a_failed_update_leaves_the_older_revision_in_use(hub: MockHub, user: User) -> None:
    user.succeeds(*PULL)
    older = hub.commit
    hub.files["model.safetensors"] = WEIGHTS[1:]
    hub.fault = on_weights(flip_a_bit)
    user.fails(*PULL)
    assert (user.folder / "refs/main").read_text() == older


def test_offline_mode_makes_no_request(hub: MockHub, user: User) -> None:
    user.succeeds(*TOKENIZE)
    hub.requests.clear()
    user.environment["HF_HUB_OFFLINE"] = "1"
    user.succeeds(*TOKENIZE)
    assert "HF_HUB_OFFLINE" in user.fails(*PULL)
    assert hub.requests == []


def test_a_snapshot_without_a_listing_is_completed(hub: MockHub, user: User) -> None:
    user.succeeds(*PULL)
    (user.folder / f"trees/{hub.commit}.json").unlink()
    (user.folder / f"blobs/{content_hash(b'')}").unlink()
    hub.requests.clear()
    user.succeeds(*TOKENIZE)
    assert hub.downloads() == []  # The missing file is empty.
    assert user.snapshot() == MODEL


def test_a_snapshot_without_a_listing_serves_while_the_hub_is_down(
    hub: MockHub, user: User
) -> None:
    user.succeeds(*PULL)
    (user.folder / f"trees/{hub.commit}.json").write_text("damaged")
    hub.fault = lambda request, reply: Reply(503)
    user.succeeds(*TOKENIZE)


@pytest.mark.parametrize("damaged", [WEIGHTS[:HALF], WEIGHTS[::-1]], ids=["cut", "changed"])
def test_pull_replaces_a_damaged_file(user: User, damaged: bytes) -> None:
    user.succeeds(*PULL)
    user.part.with_suffix("").write_bytes(damaged)
    user.succeeds(*PULL)
    assert user.snapshot() == MODEL


def test_two_pulls_at_once_download_each_file_once(hub: MockHub, user: User) -> None:
    for process in [user.start(*PULL), user.start(*PULL)]:
        output_of(process, status=0)
    assert user.snapshot() == MODEL
    assert len(hub.downloads()) == len(set(hub.downloads()))


def test_a_lock_whose_holder_does_nothing_is_not_awaited_for_ever(hub: MockHub, user: User) -> None:
    user.succeeds(*TOKENIZE)
    lock = user.cache / ".locks" / user.folder.name / f"{content_hash(WEIGHTS)}.lock"
    user.set_timeout(0.2)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another program holds" in user.fails(*PULL)
    assert weight_offsets(hub) == []


# Transfers that go wrong.


def test_f24_a_cut_transfer_resumes_for_as_long_as_it_gains(hub: MockHub, user: User) -> None:
    hub.fault = on_weights(lambda reply: replace(reply, stop_after=50_000))
    user.set_timeout(2)
    user.succeeds(*PULL)
    assert weight_offsets(hub) == list(range(0, len(WEIGHTS), 50_000))
    assert user.snapshot() == MODEL


def test_f24_a_server_that_ignores_the_range_gives_a_correct_file(hub: MockHub, user: User) -> None:
    user.leave_part(WEIGHTS[:HALF])
    hub.fault = on_weights(lambda reply: Reply(200, WEIGHTS))
    user.succeeds(*PULL)
    assert weight_offsets(hub) == [HALF]
    assert user.snapshot() == MODEL


@pytest.mark.parametrize(
    "part, offsets",
    [(bytes(HALF), [HALF, 0]), (WEIGHTS + b"more", [0]), (WEIGHTS, [])],
    ids=["wrong", "too long", "whole"],
)
def test_a_part_left_behind_is_checked(
    hub: MockHub, user: User, part: bytes, offsets: list[int]
) -> None:
    user.leave_part(part)
    user.succeeds(*PULL)
    assert weight_offsets(hub) == offsets
    assert user.snapshot() == MODEL


WEIGHT_FAULTS: dict[str, tuple[Callable[[Reply], Reply], str]] = {
    "a changed byte": (flip_a_bit, "arrived damaged"),
    "always cut, no ranges": (lambda reply: Reply(200, WEIGHTS, stop_after=HALF), "cannot get"),
    "too long": (lambda reply: Reply(200, WEIGHTS * 2), "more than the listed"),
    "a login page": (lambda reply: Reply(200, b"<html>"), "stopped short"),
    "another range": (
        lambda reply: Reply(206, WEIGHTS[5:], {"Content-Range": "bytes 5-299999/300000"}),
        "not asked for",
    ),
    "a server error": (lambda reply: Reply(503, b"busy"), "HTTP 503"),
    "a redirect loop": (lambda reply: Reply(302, headers={"Location": "/x"}), "redirects"),
    "silence": (lambda reply: replace(reply, stop_after=0, stall=True), "stalled"),
}


@pytest.mark.parametrize("fault", WEIGHT_FAULTS)
def test_f24_a_lasting_fault_leaves_no_file_under_the_final_name(
    hub: MockHub, user: User, fault: str
) -> None:
    change, phrase = WEIGHT_FAULTS[fault]
    hub.fault = on_weights(change)
    user.set_timeout(0.5 if fault == "silence" else 2)
    message = user.fails(*PULL)
    assert phrase in message and "model.safetensors" in message
    assert not user.has_weights()
    assert len(weight_offsets(hub)) <= 5


def test_a_small_file_is_checked_by_its_git_hash(hub: MockHub, user: User) -> None:
    hub.fault = lambda request, reply: flip_a_bit(reply) if "config" in request.path else reply
    assert "config.json of owner/repo arrived damaged" in user.fails(*PULL)
    assert "config.json" not in user.snapshot()


def test_a_passing_rate_limit_is_waited_out(hub: MockHub, user: User) -> None:
    hub.fault = on_weights(lambda reply: Reply(429, b"slow down"), times=1)
    user.succeeds(*PULL)
    assert user.snapshot() == MODEL


def test_a_date_in_retry_after_is_not_taken_for_seconds(hub: MockHub, user: User) -> None:
    busy = Reply(503, headers={"Retry-After": "Sat, 31 Oct 2015 07:28:00 GMT"})
    hub.fault = on_weights(lambda reply: busy, times=1)
    user.succeeds(*PULL)
    assert user.snapshot() == MODEL


def test_ctrl_c_leaves_a_part_that_the_next_pull_resumes(hub: MockHub, user: User) -> None:
    hub.fault = on_weights(lambda reply: replace(reply, stop_after=HALF, stall=True), times=1)
    user.set_timeout(1000)
    process = user.start(*PULL)
    wait_until(lambda: user.part.exists() and user.part.stat().st_size == HALF)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode in (-signal.SIGINT, 128 + signal.SIGINT)
    assert not user.has_weights()
    user.succeeds(*PULL)
    assert weight_offsets(hub) == [0, HALF]
    assert user.snapshot() == MODEL


def test_a_model_larger_than_the_disk_is_refused_at_once(hub: MockHub, user: User) -> None:
    hub.fault = on_listing(f'"size": {len(WEIGHTS)}', f'"size": {2**44}')
    assert "needs 16.0 TiB" in user.fails(*PULL)
    assert (user.folder / "snapshots").is_dir()  # Or huggingface_hub would call the cache corrupt.
    assert hub.downloads() == []


def test_a_failed_write_names_the_file_and_keeps_the_part(hub: MockHub, user: User) -> None:
    def limit_file_size(reply: Reply) -> Reply:
        wait_until(lambda: bool(started))
        resource.prlimit(started[0].pid, resource.RLIMIT_FSIZE, (HALF, HALF))
        return reply

    started: list["subprocess.Popen[str]"] = []
    hub.fault = on_weights(limit_file_size)
    started.append(user.start(*PULL))
    assert f"cannot write {user.part}" in output_of(started[0], status=1)
    assert user.part.read_bytes() == WEIGHTS[:HALF]


# Refusals, tokens and listings that cannot be trusted.


@pytest.mark.parametrize(
    "refusal, phrases",
    [
        (Reply(401, headers={"X-Error-Code": "GatedRepo"}), ["is gated", "HF_TOKEN"]),
        (Reply(401, b"who are you?"), ["not found", "spelling", "HF_TOKEN"]),
        (Reply(429, headers={"Retry-After": "300"}), ["rate", "in 300 s"]),
        (Reply(429, headers={"RateLimit": '"api";r=0;t=255'}), ["rate", "in 255 s"]),
        (Reply(403, headers={"X-Error-Message": "It is disabled."}), ["403", "It is disabled."]),
        (Reply(200, b"<html>"), ["not valid JSON"]),
        (Reply(200, b'{"sha": "../../x"}'), ["no git hash"]),
    ],
)
def test_a_refusal_is_explained_after_one_request(
    hub: MockHub, user: User, refusal: Reply, phrases: list[str]
) -> None:
    hub.fault = lambda request, reply: refusal
    message = user.fails(*PULL)
    assert all(phrase in message for phrase in [REPOSITORY, *phrases]), message
    assert len(hub.requests) == 1
    assert list(user.home.iterdir()) == []


def test_a_hub_that_is_down_is_named(hub: MockHub, user: User) -> None:
    hub.close()
    user.set_timeout(2)
    assert f"cannot get {REPOSITORY} from {hub.url}" in user.fails(*PULL)


def test_the_token_goes_to_the_hub_alone(hub: MockHub, user: User) -> None:
    def link_pages_to_storage(request: Request, reply: Reply) -> Reply:
        reply.headers["Link"] = reply.headers.get("Link", "").replace(hub.url, hub.storage_url)
        return reply

    hub.fault = link_pages_to_storage
    user.environment["HF_TOKEN"] = "hf_example"
    assert "hf_example" not in user.succeeds(*PULL)
    seen = {(request.at_storage, request.authorization) for request in hub.requests}
    assert seen == {(False, "Bearer hf_example"), (True, None)}


@pytest.mark.parametrize(
    "old, new",
    [("README.md", "../../../../x.tiktoken"), (content_hash(WEIGHTS), "../../../x".ljust(64, "x"))],
    ids=["name", "hash"],
)
def test_a_listing_cannot_lead_out_of_the_cache(
    hub: MockHub, user: User, old: str, new: str
) -> None:
    hub.fault = on_listing(old, new)
    assert "the listing of owner/repo" in user.fails(*PULL)
    assert list(user.home.iterdir()) == []


def test_a_listing_without_end_is_given_up(hub: MockHub, user: User) -> None:
    endless = Reply(200, b"[]", {"Link": f'<{hub.url}?cursor=0>; rel="next"'})
    hub.fault = lambda request, reply: endless if "/tree/" in request.path else reply
    assert "past the limit of 200 pages" in user.fails(*PULL)


@pytest.mark.slow
def test_the_public_hub(user: User) -> None:
    user.environment = {**os.environ, "HF_HUB_CACHE": str(user.cache)}
    process = user.start("pull", "HuggingFaceTB/SmolLM2-135M-Instruct")
    output = process.communicate()[0]
    if "Check the network" in output:
        pytest.skip(output)
    assert process.returncode == 0, output
    (weights,) = user.cache.glob("*/snapshots/*/model.safetensors")
    assert content_hash(weights.read_bytes()) == weights.resolve().name


@pytest.mark.parametrize("screen", ["xterm", "dumb", None])
def test_only_a_capable_terminal_gets_a_bar(hub: MockHub, user: User, screen: str | None) -> None:
    hub.fault = on_weights(lambda reply: replace(reply, stop_after=HALF, stall=True), times=1)
    user.set_timeout(0.5)
    if screen is None:
        shown = user.succeeds(*PULL)
    else:
        with Terminal(user.caravan.line(*PULL), {**user.environment, "TERM": screen}) as terminal:
            assert terminal.end() == 0
        shown = terminal.screen
    assert ("% of " in shown) == ("\x1b" in shown) == (screen == "xterm")


# Listing and removing.


def bytes_under(folder: Path) -> int:
    return sum(p.stat().st_size for p in folder.rglob("*") if p.is_file() and not p.is_symlink())


def listed(user: User) -> list[Any]:
    models: list[Any] = user.caravan.json("list", env=user.environment)["models"]
    return models


def test_list_and_remove_a_repository(hub: MockHub, user: User) -> None:
    assert "no models" in user.succeeds("list")
    user.succeeds(*TOKENIZE)
    assert f"{REPOSITORY}  (incomplete)" in user.succeeds("list")
    user.succeeds(*PULL)
    other = user.cache / "datasets--owner--repo"
    other.mkdir()
    hub.requests.clear()
    size = bytes_under(user.folder)
    assert listed(user) == [
        {"name": REPOSITORY, "path": str(user.folder), "bytes": size, "complete": True, "ggufs": []}
    ]

    assert f"Did you mean {REPOSITORY}?" in user.fails("remove", "Owner/rpeo")
    for path in (user.folder, "../hub", "owner/.."):
        assert "not a name" in user.caravan.error(2, "remove", path, env=user.environment)
    for page in ("blob/main/config.json", "tree/older"):
        address = f"hf.co/{REPOSITORY}/{page}"
        assert "is a page of" in user.caravan.error(2, "remove", address, env=user.environment)
    with next((user.cache / ".locks" / user.folder.name).iterdir()).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is downloading" in user.fails("remove", REPOSITORY)
    assert user.snapshot() == MODEL
    assert user.caravan.json("remove", REPOSITORY, env=user.environment) == {"freed_bytes": size}
    assert not user.folder.exists() and other.exists() and hub.requests == []


def test_remove_one_gguf_of_several(hub: MockHub, user: User) -> None:
    parts = {f"Q8_0/a-Q8_0-0000{n}-of-00002.gguf": WEIGHTS[n:] for n in (1, 2)}
    # This one shares its blob with the first part.
    kept = {"a-Q4_0.gguf": WEIGHTS[1:]}
    hub.files = {**parts, **kept}
    for tag in ("Q8_0", "Q4_0"):
        user.succeeds("pull", f"{REPOSITORY}:{tag}")
    assert listed(user)[0]["ggufs"] == [
        {"name": f"{REPOSITORY}:{min(parts)}", "bytes": 2 * len(WEIGHTS) - 3},
        {"name": f"{REPOSITORY}:a-Q4_0.gguf", "bytes": len(WEIGHTS) - 1},
    ]
    assert "a-Q4_0.gguf" in user.fails("remove", f"{REPOSITORY}:Q6_K")
    result = user.caravan.json("remove", f"{REPOSITORY}:q8_0", env=user.environment)
    assert (result["freed_bytes"], user.snapshot()) == (len(WEIGHTS) - 2, kept)
    user.succeeds("remove", f"{REPOSITORY}:a-Q4_0.gguf")
    assert listed(user) == []
