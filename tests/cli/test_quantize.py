"""`caravan quantize`, against `--quantize` at load and against llama.cpp."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from caravan_program import Caravan
from converted_models import CONVERTED, converted
from gguf_file import read_gguf
from logits import EXPECTED, greedy_options
from recipe_cases import CASES, types_by_role
from tiny_models import CHAT_TEMPLATE, random_tokens, write_model
from tiny_variants import VARIANTS, VOCABULARY_SIZE


def quantize(caravan: Caravan, model: Path, recipe: str, target: Path, *options: str) -> Path:
    caravan.json("quantize", "-m", model, "--quantize", recipe, "-o", target, *options)
    return target


def llama_cpp(program: str, *arguments: object) -> str:
    folder = os.environ.get("LLAMA_CPP_BIN")
    if not folder:
        pytest.skip("needs $LLAMA_CPP_BIN")
    command = [f"{folder}/{program}", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_file_gives_the_bits_of_quantizing_at_load(
    caravan: Caravan, tmp_path: Path, variant: str
) -> None:
    model = write_model(tmp_path / "model", variant)
    file = quantize(caravan, model, "Q4_K_M", tmp_path / "m.gguf")
    options = greedy_options(random_tokens(100, VOCABULARY_SIZE), 2)
    options += ["-c", str(VARIANTS[variant].context), "-t", "1"]
    at_load = caravan.json("run", "-m", model, "--quantize", "q4_k_m", *options)
    assert caravan.json("run", "-m", file, *options)["logits_hash"] == at_load["logits_hash"]


@pytest.mark.parametrize("variant", CONVERTED)
def test_f32_tensors_are_those_of_the_converter(
    caravan: Caravan, tmp_path: Path, variant: str
) -> None:
    model = write_model(tmp_path / "model", variant)
    ours, theirs = read_gguf(quantize(caravan, model, "f32", tmp_path / "m.gguf")), converted(
        variant
    )
    assert ours.tensors.keys() == theirs.tensors.keys()
    for name, tensor in theirs.tensors.items():
        if name == "rope_freqs.weight":  # Which the converter works out in f32.
            divisors = [np.frombuffer(t.data, "<f4") for t in (ours.tensors[name], tensor)]
            assert np.allclose(divisors[0], divisors[1], rtol=1e-5)
        else:
            assert ours.tensors[name] == tensor, name
    # Of a model with experts we store only their width, and the original context only if it counts.
    unused = ("qwen3moe.feed_forward_length", "phi3.rope.scaling.original_context_length")
    for key, value in theirs.keys.items():
        assert np.all(ours.keys.get(key, 0) == value) or key in unused, key


@pytest.mark.parametrize("name", CASES)
def test_types_are_those_of_llama_quantize(caravan: Caravan, tmp_path: Path, name: str) -> None:
    expected, case = json.loads((EXPECTED / "recipes.json").read_text()), CASES[name]
    model = write_model(tmp_path / "model", case.variant, **case.overrides)
    for recipe in case.recipes:
        file = read_gguf(quantize(caravan, model, recipe, tmp_path / f"{recipe}.gguf"))
        assert types_by_role(file) == expected[f"{name} {recipe}"], recipe


def test_threads_do_not_change_the_file(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path / "model", **CASES["wide"].overrides)
    one, three = (quantize(caravan, model, "q5_k_m", tmp_path / f"{n}.gguf", "-t", n) for n in "13")
    assert one.read_bytes() == three.read_bytes()


def test_the_tokenizer_and_template_come_along(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path / "model", tokenizer=True)
    file = quantize(caravan, model, "q8_0", tmp_path / "m.gguf")
    keys = read_gguf(file).keys
    assert len(keys["tokenizer.ggml.tokens"]) == VOCABULARY_SIZE
    assert keys["tokenizer.chat_template"] == CHAT_TEMPLATE
    text = ["-p", "sing on the river<|im_end|>é"]
    original = caravan.json("tokenize", "-m", model, *text)
    assert caravan.json("tokenize", "-m", file, *text)["tokens"] == original["tokens"]


def test_a_refusal_leaves_no_file(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path / "model")
    run = ["quantize", "-o", tmp_path / "m.gguf", "-m"]
    assert "q4_k_m" in caravan.error(2, *run, model, "--quantize", "q4_k_l")
    weightless = caravan.run(*run, model / "config.json", "--quantize", "q4_0")
    assert weightless.returncode != 0 and "--random-weights" in weightless.stderr
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["llama", "gptneox", "gpt2", "gpt-oss"])
def test_llama_bench_runs_random_weights(caravan: Caravan, tmp_path: Path, variant: str) -> None:
    config = write_model(tmp_path / "model", variant) / "config.json"
    file = quantize(caravan, config, "q4_0", tmp_path / "m.gguf", "--random-weights")
    assert "tg4" in llama_cpp("llama-bench", "-m", file, "-p", 8, "-n", 4, "-r", 1, "-t", 1)


def saved_perplexity(saved: bytes) -> float:
    """From llama-perplexity's file of scores: after so short a run, its log is often lost."""
    context, vocabulary, chunks = map(int, np.frombuffer(saved, "<i4", 3, 8))
    tokens = np.frombuffer(saved, "<i4", chunks * context, 20).reshape(chunks, context)
    row = np.dtype(
        [("step", "<f4"), ("least", "<f4"), ("codes", "<u2", vocabulary + vocabulary % 2)]
    )
    rows = np.frombuffer(saved, row, offset=20 + tokens.nbytes)
    codes = rows["codes"][np.arange(len(rows)), tokens[:, context // 2 + 1 :].ravel()]
    return float(np.exp(-np.mean(rows["least"] + rows["step"] * codes)))


# llama.cpp ignores the windows of the variants taken out, and gpt-oss's limit.
ALIKE_IN_LLAMA_CPP = set(CONVERTED) - {"mistral", "qwen2-long", "phi3", "gpt-oss-mxfp4"}
ALIKE_IN_LLAMA_CPP |= {"gemma3-layer-types", "gptneox-serial"}


@pytest.mark.slow
@pytest.mark.parametrize("variant", sorted(ALIKE_IN_LLAMA_CPP))
def test_llama_cpp_finds_the_same_perplexity(
    caravan: Caravan, tmp_path: Path, variant: str
) -> None:
    model = write_model(tmp_path / "model", variant, tokenizer=True)
    file, text = quantize(caravan, model, "q8_0", tmp_path / "m.gguf"), tmp_path / "text.txt"
    text.write_text(" ".join(f"the {word:x}" for word in random_tokens(200, 1 << 20)))
    options = ["-m", file, "-f", text, "-c", "256", "--chunks", "2", "-t", "1"]
    llama_cpp("llama-perplexity", *options, "-b", 256, "--save-all-logits", tmp_path / "scores")
    theirs = saved_perplexity((tmp_path / "scores").read_bytes())
    assert caravan.json("perplexity", *options)["perplexity"] == pytest.approx(theirs, rel=0.01)
