"""The command line itself, and `perplexity`, `bench` and `inspect`."""

import shlex
import statistics
from pathlib import Path

import numpy as np
import pytest
from caravan_program import Caravan
from tiny_models import make_weights, write_json, write_model
from tiny_variants import VARIANTS


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("model"), tokenizer=True)


@pytest.mark.parametrize(
    "line, phrase",
    [
        ("walk", 'no command "walk"'),
        ("run", "exactly one of"),
        ("run -p a -f b", "exactly one of"),
        ("run -p a --fast", "--fast"),
        ("run -p a -n many", '"many"'),
        ("run -p a -n 1.5", "whole number"),
        ("run -p a -c -5", "-c got"),
        ("run -p a -b 0", "-b got"),
        ("run -p a --temp nan", "--temp got"),
        ("run -p a --top-p 0,9", "--top-p got"),
        ("run -p a --seed 99999999999999999999", "--seed got"),
        ("run --prompt-tokens 1,,2", "--prompt-tokens got"),
        ("run -p a --local 0", "from 1 to"),
        ("run -p a --local 3 --shares 1,1", "2 shares for 3 nodes"),
        ("run -p a --shares 0,0", "all 0"),
        ("run -p a --shares 1,-1", "--shares got"),
        ("run -p a --memory lots", "900M"),
        ("run -p a --isa z80", "reference"),
        ("run -p a --kv-cache-dtype q3", "f32, f16, q8, fp8"),
        ("run -p a --quantize q9_9", "q4_0"),
        ("run -p a --system b", "--chat"),
        ("perplexity", "--file"),
        ("perplexity -f a -c 2", "3 or more"),
        ("bench -p 0 -n 0", "nothing to measure"),
        ("bench -p 64 -n 8 -d 10 -c 70", "context of 74"),
    ],
)
def test_a_bad_command_line(caravan: Caravan, model: Path, line: str, phrase: str) -> None:
    assert phrase in caravan.error(2, *shlex.split(line), "-m", model)


def test_help_and_version(caravan: Caravan) -> None:
    for line, phrase in (("-h", "bench"), ("run --help", "--top-k"), ("--version", "caravan ")):
        done = caravan.run(*line.split())
        assert done.returncode == 0 and phrase in done.stdout
    bare = caravan.run()
    assert (bare.returncode, bare.stdout) == (2, "") and "bench" in bare.stderr


def test_the_kernel_sets_as_json(caravan: Caravan) -> None:
    names = caravan.json("--isa", "list")["isas"]
    assert "reference" in names and names == caravan.run("--isa", "list").stdout.split()


@pytest.mark.parametrize("text", ["--json", "run", "[a,b]", "--", ""])
def test_a_prompt_may_look_like_anything(caravan: Caravan, model: Path, text: str) -> None:
    done = caravan.run("tokenize", "-m", model, "-p", text)
    result = caravan.json("tokenize", "-m", model, "-p", text)
    assert result["text"] == text
    assert done.stdout.split() == list(map(str, result["tokens"]))


def test_perplexity_scores_the_second_half_of_each_chunk(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    text, length = "Camels walk slowly, day by day.", 9
    (tmp_path / "text.txt").write_text(text + "\n")
    tokens = caravan.json("tokenize", "-m", model, "-p", text)["tokens"]
    surprises = []
    for start in range(0, len(tokens) - length + 1, length):
        for end in range(start + length // 2 + 1, start + length):
            prompt = ("--prompt-tokens", ",".join(map(str, tokens[start:end])), "--ignore-eos")
            caravan.json("run", "-m", model, *prompt, "-n", 1, "--dump-logits", tmp_path / "l.npy")
            logits = np.load(tmp_path / "l.npy")[0].astype(np.float64)
            surprises.append(np.log(np.exp(logits).sum()) - logits[tokens[end]])

    options = ("perplexity", "-m", model, "-f", tmp_path / "text.txt", "-c", length)
    result = caravan.json(*options)
    assert result["chunks"] == 3
    assert result["perplexity"] == pytest.approx(np.exp(np.mean(surprises)), rel=1e-9)
    first = caravan.json(*options, "--chunks", 1)["perplexity"]
    assert first == pytest.approx(np.exp(np.mean(surprises[:4])), rel=1e-9)
    assert f"perplexity: {result['perplexity']:.4f}" in caravan.run(*options).stdout
    assert "31 tokens, but one chunk takes 64" in caravan.error(1, *options, "-c", 64)


def test_perplexity_has_the_same_bits_on_any_split(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    (tmp_path / "text.txt").write_text(" ".join(map(str, range(200))))
    options = ("perplexity", "-m", model, "-f", tmp_path / "text.txt", "-c", 300)
    ways = [("-b", 1), ("-b", 300), ("--shares", "0,1,2", "-b", 70)]
    results = [caravan.json(*options, *way) for way in ways]
    assert len({(result["logits_hash"], result["perplexity"]) for result in results}) == 1


def test_bench_reports_medians(caravan: Caravan, model: Path) -> None:
    options = ("-p", 20, "-n", 4, "-r", 4, "-d", 30, "--sequences", 3, "--local", 2)
    result = caravan.json("bench", "-m", model, *options)
    assert (result["context"], len(result["nodes"])) == (50, 2)
    for phase in ("prompt", "decode"):
        samples = result[f"{phase}_samples"]
        assert len(samples) == 4 and min(samples) > 0
        assert result[f"{phase}_tokens_per_s"] == pytest.approx(statistics.median(samples))
    lines = caravan.run("bench", "-m", model, "-p", 0, "-n", 4).stdout.splitlines()
    assert len(lines) == 1 and lines[0].startswith("decoding 4: ")


@pytest.mark.parametrize("variant", ["llama", "qwen3moe", "gemma3", "gpt2", "gpt-oss"])
def test_random_weights_fill_a_bare_config(caravan: Caravan, tmp_path: Path, variant: str) -> None:
    write_json(tmp_path / "config.json", VARIANTS[variant].config)
    options = ("bench", "-m", tmp_path / "config.json", "-p", 8, "-n", 2, "-r", 1)
    assert "--random-weights" in caravan.error(1, *options)
    floats, quantized = (
        caravan.json(*options, "--random-weights", "--quantize", recipe)["nodes"][0]["weight_bytes"]
        for recipe in ("none", "q8_0")
    )
    assert 0.5 < quantized / floats < 0.65


def test_the_profile_accounts_for_the_weights(caravan: Caravan, model: Path) -> None:
    options = ("-p", "hello", "-n", 4, "--ignore-eos", "--isa", "reference", "--profile")
    result = caravan.json("run", "-m", model, *options)
    for phase in ("prompt", "decode"):
        *parts, whole = result["profile"][phase]
        assert whole["name"] == "all" and "attention" in [part["name"] for part in parts]
        assert whole["seconds"] == pytest.approx(sum(part["seconds"] for part in parts))
    read_per_step = result["profile"]["decode"][-1]["bytes"] / 3
    assert read_per_step == pytest.approx(result["nodes"][0]["weight_bytes"], rel=0.02)


def test_inspect(caravan: Caravan, model: Path) -> None:
    weights = make_weights(VARIANTS["llama"].config)
    parameters = sum(values.size for values in weights.values())
    expected = {"family": "llama", "layers": 2, "width": 96, "heads": 6, "kv_heads": 2}
    expected |= {"parameters": parameters, "weight_bytes": 4 * parameters, "tokenizer_size": 267}
    facts = caravan.json("inspect", "-m", model, "--tensors")
    assert {key: facts[key] for key in expected} == expected
    assert len(facts["tensors"]) == facts["tensor_types"]["F32"] == len(weights)
    lines = [line.split() for line in caravan.run("inspect", "-m", model).stdout.splitlines()]
    assert ["kv", "heads", "2"] in lines


@pytest.mark.parametrize("variant", ["llama", "gptneox", "gpt2", "gpt-oss"])
def test_a_bare_config_counts_the_models_parameters(
    caravan: Caravan, tmp_path: Path, variant: str
) -> None:
    config = VARIANTS[variant].config
    write_json(tmp_path / "config.json", config)
    expected = sum(tensor.size for tensor in make_weights(config).values())
    assert caravan.json("inspect", "-m", tmp_path / "config.json")["parameters"] == expected


def test_quantizing_a_quantized_model_says_so(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    file = tmp_path / "model.gguf"
    first = caravan.run("quantize", "-m", model, "--quantize", "q4_0", "-o", file)
    assert first.returncode == 0 and "already" not in first.stderr
    second = caravan.run("run", "-m", file, "--quantize", "q8_0", "-p", "a", "-n", 1)
    assert second.returncode == 0 and "quantized already" in second.stderr
