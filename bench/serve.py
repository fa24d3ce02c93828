"""Measures `caravan serve` as its clients see it, and llama-server in the same way.

    bench/serve.py MODEL [--llama-server PROGRAM] [--threads N] [-- CARAVAN'S FLAGS]

The model may have seeded weights: prompts are token ids, and no answer ends by itself.
"""

import argparse
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from caravan_program import ROOT, Caravan  # noqa: E402
from served import COMPLETIONS, Client, Served  # noqa: E402
from workers import wait_for  # noqa: E402

CLIENTS = 8
ROUNDS = 3
# Both servers' defaults, spelled out. Most of the answer is free text, as most of real JSON is.
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "ignore_eos": True}
RECORD = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "maximum": 999, "minimum": 0},
        "text": {"type": "string"},
    },
    "required": ["id", "text"],
    "additionalProperties": False,
}
RECORDS = {"type": "array", "items": RECORD, "minItems": 50}


def new_prompt(length: int) -> list[int]:
    return [random.randrange(10, 250) for _ in range(length)]


def complete(client: Client, prompt: list[int], count: int, **more: Any) -> Any:
    reply = client.post(COMPLETIONS, prompt=prompt, max_tokens=count, **{**SAMPLING, **more})
    assert reply["usage"]["completion_tokens"] == count, reply
    return reply


def tokens_per_second(client: Client, clients: int, count: int, **more: Any) -> float:
    """Of all clients together, from the first request to the last reply."""
    with ThreadPoolExecutor(clients) as pool:
        began = time.perf_counter()
        list(pool.map(lambda _: complete(client, new_prompt(4), count, **more), range(clients)))
        return clients * count / (time.perf_counter() - began)


def throughput(client: Client, count: int) -> dict[str, float]:
    complete(client, new_prompt(4), 4)
    return {
        name: statistics.median(tokens_per_second(client, clients, count) for _ in range(ROUNDS))
        for name, clients in (("one_client", 1), ("eight_clients", CLIENTS))
    }


def grammar_cost(client: Client, count: int) -> dict[str, float]:
    constrained = {"json_schema": RECORDS, "ignore_eos": False}
    complete(client, new_prompt(4), 4, **constrained)
    shares = [
        tokens_per_second(client, 1, count, **constrained) / tokens_per_second(client, 1, count)
        for _ in range(ROUNDS)
    ]
    return {"grammar_cost": 1 - statistics.median(shares)}


def seconds_to_first_token(client: Client, prompt: list[int]) -> float:
    began = time.perf_counter()
    complete(client, prompt, 1)
    return time.perf_counter() - began


def turns(client: Client, length: int) -> dict[str, float]:
    history = new_prompt(length)
    first = seconds_to_first_token(client, history)
    return {
        "first_turn_s": first,
        "second_turn_s": seconds_to_first_token(client, history + new_prompt(24)),
    }


def stall(client: Client, length: int) -> dict[str, float]:
    """The longest gap in a stream while another client's long prompt is computed."""
    request = {"prompt": new_prompt(4), "max_tokens": -1, "context_shift": True, "logprobs": 0}
    with closing(client.events(COMPLETIONS, **request, **SAMPLING)) as stream:
        ticks = (time.perf_counter() for event in stream if event != ":")
        times = [next(ticks) for _ in range(4)]
        with ThreadPoolExecutor(1) as pool:
            long = pool.submit(seconds_to_first_token, client, new_prompt(length))
            while not long.done():
                times.append(next(ticks))
    gaps = [later - earlier for earlier, later in zip(times, times[1:])]
    return {"longest_gap_s": max(gaps), "long_prompt_s": long.result()}


@contextmanager
def llama_server(program: Path, *options: object) -> Iterator[Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        client = Client(probe.getsockname()[1], checked=False)
    line = [str(word) for word in (program, "--host", "127.0.0.1", "--port", client.port, *options)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(line, stdout=log, stderr=log) as process:

        def ready() -> bool:
            assert process.poll() is None, os.pread(log.fileno(), 1 << 20, 0).decode()
            try:
                return client.request("/health").status == 200
            except ConnectionError:
                return False

        try:
            wait_for(ready, "llama-server")
            yield client
        finally:
            process.kill()


def print_table(ours: dict[str, float], theirs: dict[str, float]) -> None:
    rows = [
        ("8 clients against one", ours["eight_clients"] / ours["one_client"], "3 or more"),
        ("second turn against first", ours["second_turn_s"] / ours["first_turn_s"], "under 0.1"),
        (
            "longest gap against the long prompt",
            ours["longest_gap_s"] / ours["long_prompt_s"],
            "one step",
        ),
        ("speed that a JSON grammar costs", ours["grammar_cost"], "under 0.1"),
    ]
    if theirs:
        rows.append(
            (
                "8 clients against llama-server",
                ours["eight_clients"] / theirs["eight_clients"],
                "1.25 or more",
            )
        )
    print("| Measure | Ratio | Target |\n| --- | --- | --- |")
    for name, ratio, target in rows:
        print(f"| {name} | {ratio:.2f} | {target} |")
    print(json.dumps({"caravan": ours, "llama-server": theirs}, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--caravan", type=Path, default=ROOT / "build" / "caravan")
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tokens", type=int, default=48, help="in each answer")
    parser.add_argument("--history", type=int, default=2000, help="tokens in the first turn")
    ends = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    given, flags = parser.parse_args(sys.argv[1:ends]), sys.argv[ends + 1 :]

    random.seed(1)
    common = [
        "-m",
        given.model,
        "-t",
        given.threads,
        "--parallel",
        CLIENTS,
        "-c",
        given.history + 560,
    ]
    with tempfile.TemporaryDirectory() as folder:
        caravan = Caravan([str(given.caravan)])
        with Served(caravan, Path(folder) / "log", *common, *flags, checked=False) as server:
            ours = throughput(server, given.tokens) | grammar_cost(server, given.tokens)
            ours |= turns(server, given.history) | stall(server, given.history // 2)
    theirs = {}
    if given.llama_server:
        with llama_server(given.llama_server, *common) as client:
            theirs = throughput(client, given.tokens)
    print_table(ours, theirs)


if __name__ == "__main__":
    main()
