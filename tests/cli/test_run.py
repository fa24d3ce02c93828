"""`caravan run`: its result, its ways to stop, and its memory."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from caravan_program import Caravan
from tiny_models import write_changed_model, write_json, write_model

GREEDY = ("-p", "the camel", "--temp", 0)
TOKENIZER_SIZE = 267


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("model"), tokenizer=True)


def ids(count: int) -> tuple[str, str]:
    return "--prompt-tokens", ",".join(["70"] * count)


def test_the_result_has_every_documented_field(caravan: Caravan, model: Path) -> None:
    result = caravan.json("run", "-m", model, "-p", " the in", "-n", 6, "--seed", 5, "--local", 2)
    assert result["prompt_tokens"] == [261, 35, 262]
    assert (len(result["tokens"]), result["finish_reason"], result["seed"]) == (6, "length", 5)
    assert (result["split"], result["context"]) == ("tensor", 512)
    assert (result["recoveries"], result["accepted_draft_tokens"]) == (0, 0)
    assert re.fullmatch("[0-9a-f]{16}", result["logits_hash"])
    for timing in ("load_s", "prompt_tokens_per_s", "decode_tokens_per_s"):
        assert result["timings"][timing] > 0
    assert [node["name"] for node in result["nodes"]] == ["local:0", "local:1"]
    for node in result["nodes"]:
        assert node["device"] == "cpu" and node["isa"]
        assert node["weight_bytes"] + node["kv_bytes"] < node["peak_bytes"]
        assert node["peak_bytes"] <= node["planned_bytes"] <= node["budget_bytes"]
        for field in ("threads", "kv_bytes", "loaded_bytes", "sent_bytes", "compute_s", "wait_s"):
            assert node[field] > 0


def test_standard_output_holds_the_answer_alone(caravan: Caravan, model: Path) -> None:
    options = ("-m", model, *GREEDY, "-n", 30)
    streamed = caravan.run(*options)  # With no command word.
    text = caravan.json("run", *options)["text"]
    assert text and streamed.stdout == re.sub("\r\n?", "\n", text + "\n")
    assert "tokens/s" in streamed.stderr


def test_the_reported_seed_repeats_an_answer(caravan: Caravan, model: Path) -> None:
    options = ("run", "-m", model, "-p", "hello", "-n", 40, "--ignore-eos")
    first = caravan.json(*options)
    assert caravan.json(*options, "--seed", first["seed"])["tokens"] == first["tokens"]
    assert caravan.json(*options, "--seed", first["seed"] + 1)["tokens"] != first["tokens"]


def test_chat_and_messages_go_through_the_template(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    write_json(tmp_path / "request.json", {"messages": [{"role": "user", "content": "Hi"}]})
    rendered = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    expected = caravan.json("tokenize", "-m", model, "-p", rendered)["tokens"]
    for prompt in (("--chat", "-p", "Hi"), ("--messages", tmp_path / "request.json")):
        assert caravan.json("run", "-m", model, *prompt, "-n", 1)["prompt_tokens"] == expected


def mix64(x: int) -> int:
    """SplitMix64."""
    x = (x + 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def test_dumped_logits_lie_behind_the_tokens_and_the_hash(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    file = tmp_path / "logits.npy"
    result = caravan.json("run", "-m", model, *GREEDY, "-n", 7, "--dump-logits", file)
    rows = np.load(file)
    assert (rows.shape, rows.dtype) == ((7, 301), np.float32)
    assert rows.argmax(axis=1).tolist() == result["tokens"]
    chain = 0
    for row in rows.view(np.uint32).tolist():
        chain = mix64(chain ^ sum(mix64(i << 32 | bits) for i, bits in enumerate(row)) % 2**64)
    assert result["logits_hash"] == f"{chain:016x}"

    samplers = ("--temp", 3, "--top-k", 2, "--ignore-eos")
    caravan.json("run", "-m", model, *GREEDY, *samplers, "-n", 1, "--dump-logits", file)
    assert np.array_equal(np.load(file), rows[:1])


def test_f26_ids_without_text(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, tokenizer=True, vocab_size=320)
    sampling = ("--temp", 5, "--top-k", 0, "--min-p", 0, "--seed", 1, "--ignore-eos")
    tokens = caravan.json("run", "-m", model, "-p", "a", "-n", 500, *sampling)["tokens"]
    assert len(tokens) == 500 and TOKENIZER_SIZE <= max(tokens) < 320


def test_ids_beyond_the_embedding_are_refused(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    small = write_model(tmp_path, tokenizer=True, vocab_size=256)
    assert re.search("tokenizer.*266.*256 rows", caravan.error(1, "run", "-m", small, "-p", "a"))
    assert re.search("301.*300", caravan.error(1, "run", "-m", model, "--prompt-tokens", "5,301"))


def test_f34_the_second_end_token_stops(caravan: Caravan, tmp_path: Path) -> None:
    options = ("run", "-m", write_model(tmp_path, tokenizer=True), *GREEDY)
    free = caravan.json(*options, "-n", 20)["tokens"]
    at = next(i for i in range(3, 20) if 3 <= free[i] < TOKENIZER_SIZE and free[i] not in free[:i])
    before = caravan.json(*options, "-n", at)

    write_json(tmp_path / "generation_config.json", {"eos_token_id": [2, free[at]]})
    result = caravan.json(*options, "-n", 20)
    assert (result["tokens"], result["text"]) == (free[:at], before["text"])
    assert result["finish_reason"] == "stop"
    ignoring = caravan.json(*options, "-n", 20, "--ignore-eos")["tokens"]
    assert len(ignoring) == 20 and free[at] not in ignoring


def test_f35_a_prompt_longer_than_the_context(caravan: Caravan, model: Path) -> None:
    assert re.search("100 tokens.*64", caravan.error(1, "run", "-m", model, *ids(100), "-c", 64))


@pytest.mark.parametrize("prompt_length", [60, 64])
def test_f36_a_full_context_ends_the_answer(
    caravan: Caravan, model: Path, prompt_length: int
) -> None:
    options = ("-c", 64, "-n", 50, "--local", 2, "--ignore-eos", "--json")
    done = caravan.run("run", "-m", model, *ids(prompt_length), *options)
    result = json.loads(done.stdout)
    assert (len(result["tokens"]), result["finish_reason"]) == (64 - prompt_length, "length")
    assert done.returncode == 0 and "context is full" in done.stderr


def test_f37_a_stop_string_that_starts_inside_a_token(caravan: Caravan, tmp_path: Path) -> None:
    # Only merged tokens can win, so each has several letters.
    pieces = dict(enumerate([" t", "he", " the", "in", " a", "er", "on", "ing"], start=259))
    merged = np.isin(np.arange(301), list(pieces))[:, None]
    model = write_changed_model(
        tmp_path, "lm_head.weight", lambda head: (head - head[list(pieces)].mean(0)) * merged
    )
    options = ("run", "-m", model, *GREEDY, "-n", 12)
    words = [pieces[token] for token in caravan.json(*options)["tokens"]]
    text, stop = "".join(words), "".join(words[4:7])[1:]

    result = caravan.json(*options, "--stop", "absent", "--stop", stop)
    assert (result["text"], result["finish_reason"]) == (text[: text.index(stop)], "stop")
    assert len(result["tokens"]) <= 7
    assert caravan.run(*options, "--stop", stop).stdout == result["text"] + "\n"
    assert caravan.json(*options, "--stop", words[-1] + "?")["text"] == text


@pytest.mark.parametrize("recipe", ["none", "q8_0"])
def test_f48_activations_beyond_half_precision(
    caravan: Caravan, tmp_path: Path, recipe: str
) -> None:
    write_changed_model(tmp_path, "model.layers.0.mlp.up_proj.weight", lambda up: up * 1e6)
    options = ("run", "-m", tmp_path, *GREEDY, "-n", 4, "--ignore-eos", "--quantize", recipe)
    split = caravan.json(*options, "--local", 3, "--dump-logits", tmp_path / "logits.npy")
    rows = np.load(tmp_path / "logits.npy")
    assert np.isfinite(rows).all() and rows.std() > 0.1
    assert split["logits_hash"] == caravan.json(*options)["logits_hash"]


@pytest.mark.parametrize("tensor", ["input_layernorm", "self_attn.k_proj", "mlp.down_proj"])
def test_f48_a_nan_weight_is_an_error(caravan: Caravan, tmp_path: Path, tensor: str) -> None:
    name = f"model.layers.0.{tensor}.weight"
    write_changed_model(tmp_path, name, lambda w: np.where(w == w.max(), np.nan, w))
    caches = [("--kv-cache-dtype", cache) for cache in ("q8", "fp8")]
    for options in [("--local", "2"), ("--quantize", "q4_0"), *caches]:
        assert "not finite" in caravan.error(1, "run", "-m", tmp_path, *GREEDY, *options)


def test_f51_one_allowed_core_gives_one_thread(caravan: Caravan, model: Path) -> None:
    confined = caravan.under("taskset", "-c", min(os.sched_getaffinity(0)))
    assert confined.json("run", "-m", model, *GREEDY, "-n", 1)["nodes"][0]["threads"] == 1


@pytest.mark.parametrize("nodes", [1, 3])
def test_f3_a_refusal_names_a_context_that_fits(caravan: Caravan, model: Path, nodes: int) -> None:
    options = ("run", "-m", model, *GREEDY, "-n", 2, "--memory", "96Mi", "--local", nodes)
    message = caravan.error(3, *options, "-c", 1048576)
    suggestion = re.search(r"96.0 MiB is available.* -c (\d+)", message)
    assert suggestion, message
    # A process's size differs from run to run, so once could be luck.
    for _ in range(3):
        planned = [n["planned_bytes"] for n in caravan.json(*options, "-c", suggestion[1])["nodes"]]
        assert 90 << 20 < sum(planned) <= 96 << 20


def test_f3_an_unasked_context_shrinks_to_fit(caravan: Caravan, tmp_path: Path) -> None:
    shape: dict[str, Any] = {"head_dim": 256, "num_key_value_heads": 6}
    model = write_model(tmp_path, max_position_embeddings=1048576, **shape)
    done = caravan.run("run", "-m", model, *ids(3), "-n", 2, "--memory", "64M", "--json")
    result = json.loads(done.stdout)
    assert 256 <= result["context"] < 8192
    assert f"context {result['context']} (the most that fits)" in done.stderr
    assert result["nodes"][0]["peak_bytes"] <= 64 << 20


def test_a_model_that_cannot_fit_says_what_it_takes(caravan: Caravan, model: Path) -> None:
    message = caravan.error(3, "run", "-m", model, *GREEDY, "--memory", "1M")
    assert re.search("1.0 MiB is available. Even a context of 32 takes .* MiB", message)
