"""One request must neither end `caravan serve` nor take its memory."""

import json
import resource
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from caravan_program import Caravan
from served import CHAT, COMPLETIONS, ENDLESS, RESPONSES, Served, user
from tiny_models import make_weights, write_json, write_model, write_safetensors
from workers import PATIENCE_S, Workers, wait_for

DAMAGED = 200


def write_tiny(folder: Path) -> Path:
    return write_model(folder, tokenizer=True, vocab_size=267, num_hidden_layers=2)


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_tiny(tmp_path_factory.mktemp("isolation") / "tiny")


@pytest.fixture(scope="module")
def damaged(model: Path) -> Path:
    """The same model, but one token's embedding is NaN."""
    folder = write_tiny(model.parent / "damaged")
    weights = make_weights(json.loads((folder / "config.json").read_text()))
    weights["model.embed_tokens.weight"][DAMAGED] = np.nan
    write_safetensors(folder / "model.safetensors", weights)
    return folder


@pytest.fixture(scope="module")
def server(caravan: Caravan, model: Path) -> Iterator[Served]:
    with Served(caravan, model.parent / "log", "-m", model, "-c", 128, checked=False) as served:
        yield served


def choices_of(server: Served, **request: Any) -> Any:
    fixed = {"seed": 1, "ignore_eos": True, "logits_hash": True, "custom_token_bans": [DAMAGED]}
    return server.post(COMPLETIONS, **request, **fixed)["choices"]


@pytest.mark.parametrize(
    "options", [[], ["--kv-cache-dtype", "q8"], ["--local", 2, "--split", "pipeline"]]
)
def test_logits_that_are_not_finite_fail_only_their_request(
    caravan: Caravan, damaged: Path, tmp_path: Path, options: list[object]
) -> None:
    small = ["-m", damaged, "-c", 64, "--cache-positions", 192, *options]
    with Served(caravan, tmp_path / "log", *small) as server:
        sound = list(range(70, 110))
        expected = choices_of(server, prompt=sound[:35], max_tokens=8)
        with closing(server.send(COMPLETIONS, {**ENDLESS, "custom_token_bans": [DAMAGED]})):
            server.await_load(running=1)
            # These leave NaN in every free page, and behind a prefix that is then reused.
            bad_prompts = [[first] + [DAMAGED] * 62 for first in range(4)]
            for prompt in [*bad_prompts, sound[:33] + [DAMAGED] * 9]:
                for path, key in (("/v1/embeddings", "input"), (COMPLETIONS, "prompt")):
                    reply = server.request(path, {key: prompt})
                    assert reply.status == 500 and "not finite" in reply.json["error"]["message"]
            assert choices_of(server, prompt=sound[:35], max_tokens=8) == expected
            assert choices_of(server, prompt=[9], max_tokens=40)[0]["finish_reason"] == "length"
            server.await_load(running=1)


def test_a_damaged_draft_model_changes_no_answer(
    caravan: Caravan, model: Path, damaged: Path
) -> None:
    run = ["run", "-m", model, "-t", 1, "-p", "aŅa", "-n", 12, "--seed", 1, "--ignore-eos"]
    plain = caravan.json(*run)
    assert DAMAGED in plain["prompt_tokens"]
    assert caravan.json(*run, "--speculate", damaged)["logits_hash"] == plain["logits_hash"]


@pytest.mark.slow
def test_a_reply_holds_only_so_many_log_probabilities(server: Served) -> None:
    # 65 for each of 63 tokens of 65 prompts are just over 2**18.
    request = {"prompt": [[70] * 64] * 65, "echo": True, "logprobs": 64, "max_tokens": 0}
    assert "262144" in server.refusal(COMPLETIONS, **request)["message"]
    assert server.stream(COMPLETIONS, **request)[-1] == "[DONE]"


@pytest.mark.slow
def test_large_tools_are_refused_before_all_are_compiled(server: Served) -> None:
    def tool(index: int, schema: Any) -> Any:
        function = {"name": f"f{index}", "parameters": {"properties": {"a": schema}}}
        return {"type": "function", "function": function}

    large = [tool(index, {"type": "string", "maxLength": 16000}) for index in range(60)]
    unreached = tool(60, {"uniqueItems": True})
    request = {"messages": user("x"), "tool_choice": "required", "truncate_prompt_tokens": 9}
    assert "states" in server.refusal(CHAT, tools=[*large, unreached], **request)["message"]


def test_a_reply_holds_only_so_much(caravan: Caravan, tmp_path: Path) -> None:
    wordy = write_model(tmp_path / "wordy", tokenizer=True, vocab_size=268, num_hidden_layers=1)
    tokenizer = json.loads((wordy / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["w" * 4000] = 267
    write_json(wordy / "tokenizer.json", tokenizer)
    with Served(caravan, tmp_path / "log", "-m", wordy, "-c", 64, checked=False) as server:
        endless = {**ENDLESS, "allowed_token_ids": [267]}
        assert "16.0 MiB of text" in server.refusal(COMPLETIONS, **endless)["message"]
        assert server.refusal(COMPLETIONS, prompt=[267] * 40, echo=True, n=128)["param"] == "echo"
        scored = {**ENDLESS, "prompt": None, "input": "x", "top_logprobs": 64, "max_tokens": 1100}
        assert "65536 log" in server.refusal(RESPONSES, **scored)["message"]


def test_large_grammars_share_a_budget(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    # A state of 16 bytes for each letter: three of them are within 32 MiB, and four are not.
    small: dict[str, Any] = {"prompt": "x", "max_tokens": 1, "guided_grammar": 'root ::= "a"'}
    large = {**small, "guided_grammar": "root ::=" + ' "a"{95000}' * 7}
    with Served(caravan, tmp_path / "log", "-m", model, "-c", 64, "--parallel", 1) as server:
        with ExitStack() as held:
            for waiting, request in enumerate([ENDLESS, large, large, large, small]):
                held.enter_context(closing(server.send(COMPLETIONS, request)))
                server.await_load(running=1, waiting=waiting)
            assert server.request(COMPLETIONS, large).status == 429
        wait_for(lambda: server.request(COMPLETIONS, large).status == 200, "the budget's return")


def test_a_cache_of_ones_own_is_not_pretended(server: Served) -> None:
    assert "--no-prefix-cache" in server.refusal(COMPLETIONS, prompt="x", cache_salt="s")["message"]


def test_a_second_signal_of_either_kind_ends_a_drain(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    options = ["-m", model, "-c", 64, "--drain-timeout", 600]
    with Served(caravan, tmp_path / "log", *options) as server:

        def port_is_closed() -> bool:
            try:
                server.connect().close()
            except ConnectionError:
                return True
            return False

        with closing(server.send(COMPLETIONS, ENDLESS)):
            server.await_load(running=1)
            server.process.send_signal(signal.SIGTERM)
            wait_for(port_is_closed, "the port to close")
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(PATIENCE_S) == -signal.SIGINT


def break_disk(process_id: int) -> None:
    """Writes fail from now on, but for a log's first lines."""
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (4000, 4000))


def test_a_failing_swap_file_costs_no_answer(
    caravan: Caravan, model: Path, server: Served, tmp_path: Path
) -> None:
    options = ["-m", model, "-c", 128, "--cache-positions", 192, "--swap-space", "1M"]
    with Served(caravan, tmp_path / "log", *options) as failing:
        break_disk(failing.process.pid)
        crowd = {**ENDLESS, "n": 4, "custom_token_bans": [DAMAGED]}
        with closing(failing.send(COMPLETIONS, crowd)):
            wait_for(lambda: failing.get("/cluster")["recoveries"] == 1, failing.log)
            failing.await_load(running=4)
        request = {"prompt": ["a", "b", "c", "d"], "max_tokens": 120}
        assert choices_of(failing, **request) == choices_of(server, **request)
        assert failing.get("/cluster")["recoveries"] == 1
        assert "cannot use the swap space" in failing.log()


@pytest.mark.parametrize("split", ["tensor", "pipeline"])
@pytest.mark.parametrize("broken", ["", "coordinator", "worker"])
def test_workers_swap_without_changing_an_answer(
    caravan: Caravan,
    model: Path,
    server: Served,
    tmp_path: Path,
    workers: Workers,
    split: str,
    broken: str,
) -> None:
    request: dict[str, Any] = {"prompt": ["a", "b", "c", "d"], "max_tokens": 120}
    worker = workers.start()
    options = ["-m", model, "-c", 128, "--cache-positions", 192, "--swap-space", "1M"]
    options += ["--split", split, "--shares", "1,1", "--peer-timeout", PATIENCE_S, *workers.flags()]
    with Served(caravan, tmp_path / "log", *options) as cluster, ThreadPoolExecutor() as pool:

        def all_have_come() -> bool:
            status = cluster.get("/cluster")
            return bool(status["running"] + status["waiting"] == len(request["prompt"]))

        if broken:
            break_disk(worker.process.pid if broken == "worker" else cluster.process.pid)
        # So small a model could finish one prompt before the next is queued.
        worker.freeze()
        answer = pool.submit(choices_of, cluster, **request)
        wait_for(all_have_come, "all prompts")
        worker.thaw()
        assert answer.result() == choices_of(server, **request)
        assert cluster.get("/cluster")["swaps"] > 0
        assert ("cannot use the swap space" in cluster.log()) == bool(broken)


def test_a_draft_model_that_reads_prompts_in_turns_changes_no_answer(
    caravan: Caravan, model: Path, server: Served, tmp_path: Path
) -> None:
    request = {"prompt": [[first] + [70, 71] * 45 for first in (5, 6, 7)], "max_tokens": 20}
    options = ["-m", model, "-c", 128, "-b", 16, "--speculate", model]
    with Served(caravan, tmp_path / "log", *options) as guessing:
        assert choices_of(guessing, **request) == choices_of(server, **request)
