"""A server on four lab hosts, whose workers are killed, frozen and cut off at random."""

import ctypes
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from caravan_program import Caravan
from lab import Lab
from served import COMPLETIONS, Served, streamed_choices
from tiny_models import write_model
from workers import Worker, Workers

pytestmark = pytest.mark.slow

SECONDS = float(os.environ.get("CARAVAN_SOAK_SECONDS", 60))
REQUESTS = 200
CLIENTS = 4
PEER_TIMEOUT = 2


def answer(server: Served, seed: int) -> tuple[str, str]:
    """Its text and the hash of its logits. Prompts share their starts, so some are cached."""
    request = {"max_tokens": 8 + seed % 50, "seed": seed, "ignore_eos": True, "logits_hash": True}
    prompt = "the caravan " * (seed % 9) + str(seed)
    if seed % 2:
        choices = streamed_choices(server.stream(COMPLETIONS, prompt=prompt, **request))
    else:
        choices = server.post(COMPLETIONS, prompt=prompt, **request)["choices"]
    return "".join(choice["text"] for choice in choices), choices[-1]["logits_hash"]


def join_network_of(server: Served) -> None:
    """Moves only the calling thread."""
    with open(f"/proc/{server.process.pid}/ns/net") as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


def strike(fault: str, lab: Lab, victims: dict[int, Worker], seconds: float) -> None:
    for host, worker in victims.items():
        {"kill": worker.kill, "freeze": worker.freeze, "cut": lambda: lab.cut(host)}[fault]()
    time.sleep(seconds)
    for host, worker in victims.items():
        {"kill": worker.restart, "freeze": worker.thaw, "cut": lambda: lab.mend(host)}[fault]()


def test_every_answer_is_that_of_one_node(
    caravan: Caravan, tmp_path: Path, lab: Lab, workers: Workers
) -> None:
    model = write_model(tmp_path / "tiny", tokenizer=True, vocab_size=267, num_hidden_layers=4)
    options = ["-m", model, "-c", 256]
    with Served(caravan, tmp_path / "alone", *options, checked=False) as alone:
        expected = [answer(alone, seed) for seed in range(REQUESTS)]

    lab.up(4)
    by_host = {host: workers.start(lab=lab, host=host) for host in (1, 2, 3)}
    options += ["--split", "tensor", "--peer-timeout", PEER_TIMEOUT, *workers.flags()]
    on_first_host, ended = caravan.under(*lab.on(0)), threading.Event()
    with Served(on_first_host, tmp_path / "log", *options, ready=False, checked=False) as server:

        def client(number: int) -> int:
            draw, answers = random.Random(number), 0
            while not ended.wait(draw.uniform(0, 3)):
                seed = draw.randrange(REQUESTS)
                assert answer(server, seed) == expected[seed], server.log()[-4000:]
                answers += 1
            return answers

        with ThreadPoolExecutor(CLIENTS, initializer=join_network_of, initargs=(server,)) as pool:
            pool.submit(server.await_health, 200).result()
            clients = [pool.submit(client, number) for number in range(CLIENTS)]
            draw, faults, deadline = random.Random(1), Counter[str](), time.monotonic() + SECONDS
            try:
                while time.monotonic() < deadline and not any(one.done() for one in clients):
                    fault = draw.choice(["kill", "freeze", "cut"])
                    victims = dict(draw.sample(list(by_host.items()), draw.choice([1, 1, 2])))
                    strike(fault, lab, victims, draw.uniform(0, 2.5 * PEER_TIMEOUT))
                    faults[fault] += 1
                    time.sleep(draw.uniform(0, 8))
            finally:
                ended.set()
            answers = sum(one.result() for one in clients)
            cluster = pool.submit(server.get, "/cluster").result()
    print(f"{answers} answers, {dict(faults)}, {cluster['recoveries']} recoveries")
    assert answers > 0 and cluster["recoveries"] > 0 and cluster["pages_in_use"] == 0
