"""Long runs of many clients."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from served import CHAT, COMPLETIONS, ENDLESS, RESPONSES, Served, user
from tiny_models import write_model
from workers import Workers, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tmp_path: Path) -> Path:
    return write_model(tmp_path / "tiny", tokenizer=True, vocab_size=267, num_hidden_layers=1)


def mixed_request(server: Served, seed: int) -> None:
    draw = random.Random(seed)
    text = "so " * draw.randrange(12) + str(draw.random())[: draw.randrange(1, 9)]
    short = {"max_tokens": draw.randrange(1, 6), "seed": seed}
    kind = draw.randrange(9)
    if kind == 0:
        server.send(COMPLETIONS, {**ENDLESS, "stream": draw.random() < 0.5, "n": 2}).close()
    elif kind == 1:
        with closing(server.events(COMPLETIONS, **ENDLESS)) as events:
            assert all(islice(events, draw.randrange(1, 4)))
    elif kind == 2:
        assert server.stream(CHAT, messages=user(text), **short)[-1] == "[DONE]"
    elif kind == 3:
        server.post(CHAT, messages=user(text), n=2, logprobs=True, **short)
    elif kind == 4:
        server.post(COMPLETIONS, prompt=text, guided_regex="[a-f]+", **short)
    elif kind == 5:
        server.stream(RESPONSES, input=text, **short)
    elif kind == 6:
        server.post("/v1/embeddings", input=[text, "x"])
    elif kind == 7:
        server.refusal(COMPLETIONS, prompt="long " * 200)
    else:
        server.post(COMPLETIONS, prompt=text, echo=True, logprobs=2, **short)


def test_10000_mixed_requests_leave_nothing_behind(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    with Served(caravan, tmp_path / "log", "-m", model, "-c", 128, checked=False) as server:
        process = Path(f"/proc/{server.process.pid}")
        resident, files = [], len(list((process / "fd").iterdir()))
        for first in range(0, 10000, 2000):
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(lambda seed: mixed_request(server, seed), range(first, first + 2000)))
            server.await_load(running=0)
            assert server.get("/cluster")["pages_in_use"] == 0
            resident.append(
                int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
            )
        print("resident bytes:", resident)
        assert resident[-1] - resident[0] < 1 << 20
        wait_for(lambda: len(list((process / "fd").iterdir())) <= files + 1, "descriptors to close")


def test_a_worker_killed_under_load_costs_no_request(
    caravan: Caravan, model: Path, tmp_path: Path, workers: Workers
) -> None:
    doomed, _ = workers.start(), workers.start()
    options = ["-m", model, "-c", 128, "--split", "tensor", *workers.flags()]
    with Served(caravan, tmp_path / "log", *options, checked=False) as server:

        def ask(seed: int) -> Any:
            request = {"max_tokens": 40, "seed": seed, "ignore_eos": True, "logits_hash": True}
            return server.post(COMPLETIONS, prompt=f"number {seed}", **request)["choices"]

        with ThreadPoolExecutor(16) as pool:
            answers = pool.map(ask, range(100))
            early = list(islice(answers, 10))
            doomed.kill()
            disturbed = early + list(answers)
            wait_for(lambda: server.get("/cluster")["recoveries"] == 1, server.log)
            assert disturbed == list(pool.map(ask, range(100)))
