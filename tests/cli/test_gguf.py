"""GGUF files as llama.cpp's converter writes them, and used to, against transformers."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from caravan_program import Caravan
from converted_models import CONVERTED, RECORD, converted
from gguf_file import Gguf, Tensor, read_gguf
from logits import EXPECTED, TOLERANCE, dump_logits, greedy_options, worst_error
from tiny_models import random_tokens, write_model
from tiny_variants import VARIANTS, VOCABULARY_SIZE

STEPS = 4

# Settings that the converter leaves out, so that its files are not quite the same model.
LOST_KEYS: dict[str, dict[str, Any]] = {
    "mistral": {"llama.attention.sliding_window": np.uint32(24)},
    "qwen2-long": {
        "qwen2.attention.sliding_window": np.uint32(90),
        "qwen2.attention.sliding_window_pattern": np.array([False, True, True]),
    },
    "gpt-oss-mxfp4": {"caravan.swiglu_limit": np.float32(2.5)},
}


def options_for(variant: str) -> list[str]:
    prompt = random_tokens(VARIANTS[variant].prompt_length, VOCABULARY_SIZE)
    return [*greedy_options(prompt, STEPS), "-c", str(VARIANTS[variant].context), "-t", "1"]


def hash_of(caravan: Caravan, model: Path, variant: str = "llama") -> str:
    return str(caravan.json("run", "-m", model, *options_for(variant))["logits_hash"])


def error_from_transformers(caravan: Caravan, scratch: Path, variant: str, file: Gguf) -> float:
    expected = np.load(EXPECTED / "families.npz")[variant]
    file.keys |= LOST_KEYS.get(variant, {})
    _, rows = dump_logits(caravan, scratch, file.write(scratch / "m.gguf"), *options_for(variant))
    return worst_error(rows, expected, expected.std(axis=1))


def refusal(caravan: Caravan, model: Path) -> str:
    return caravan.error(1, "run", "-m", model, *options_for("llama"))


@pytest.mark.parametrize("variant", CONVERTED)
def test_logits_are_those_of_transformers(caravan: Caravan, tmp_path: Path, variant: str) -> None:
    assert error_from_transformers(caravan, tmp_path, variant, converted(variant)) < TOLERANCE


@pytest.mark.parametrize("variant", ["llama", "qwen3moe", "gemma3", "phi3-long", "gpt2", "gpt-oss"])
def test_the_original_gives_the_same_bits(caravan: Caravan, tmp_path: Path, variant: str) -> None:
    original = hash_of(caravan, write_model(tmp_path / "original", variant), variant)
    assert hash_of(caravan, converted(variant).write(tmp_path / "m.gguf"), variant) == original


@pytest.mark.slow
def test_the_real_converter(caravan: Caravan, tmp_path: Path) -> None:
    source, python = os.environ.get("LLAMA_CPP_SOURCE"), os.environ.get("LLAMA_CPP_PYTHON")
    if not source or not python:
        pytest.skip("needs $LLAMA_CPP_SOURCE, and $LLAMA_CPP_PYTHON with its converter's packages")
    tests = Path(__file__).parents[1]
    record = subprocess.check_output(
        [python, tests / "oracles/run_converter.py", tmp_path],
        env=os.environ | {"PYTHONPATH": f"{tests / 'support'}:{source}"},
    )
    for variant in CONVERTED:
        file = read_gguf(tmp_path / f"{variant}.gguf")
        assert error_from_transformers(caravan, tmp_path, variant, file) < TOLERANCE, variant
    assert json.loads(record) == json.loads(RECORD.read_text())


def test_version_2_without_the_newer_keys(caravan: Caravan, tmp_path: Path) -> None:
    file = converted("llama")
    expected = hash_of(caravan, file.write(tmp_path / "new.gguf"))
    for key in "rope.freq_base rope.dimension_count attention.key_length vocab_size".split():
        del file.keys[f"llama.{key}"]
    assert hash_of(caravan, file.write(tmp_path / "old.bin", version=2)) == expected


def test_mixtral_with_a_tensor_for_each_expert(caravan: Caravan, tmp_path: Path) -> None:
    file = converted("mixtral")
    for name in [name for name in file.tensors if "_exps" in name]:
        stacked = file.tensors.pop(name)
        for expert, matrix in enumerate(np.frombuffer(stacked.data, "<f4").reshape(stacked.shape)):
            file.tensors[name.replace("_exps", f".{expert}")] = Tensor.of(matrix)
    assert error_from_transformers(caravan, tmp_path, "mixtral", file) < TOLERANCE
    del file.tensors["blk.1.ffn_up.3.weight"]
    assert "blk.1.ffn_up.3.weight is missing" in refusal(caravan, file.write(tmp_path / "m.gguf"))


def test_a_vocabulary_may_ask_for_nfc(caravan: Caravan, tmp_path: Path) -> None:
    keys = {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "qwen2",
        "tokenizer.ggml.tokens": ["Ã", "©", "Ã©", "e", "Ì", "ģ"],
        "tokenizer.ggml.merges": ["Ã ©"],
    }
    for nfc, expected in ((True, [2]), (False, [3, 4, 5])):
        file = Gguf(keys | {"tokenizer.ggml.normalizer.nfc": np.bool_(nfc)}, {})
        model = file.write(tmp_path / "vocabulary.gguf")
        assert caravan.json("tokenize", "-m", model, "-p", "e\u0301")["tokens"] == expected


def test_f21_a_file_cut_short(caravan: Caravan, tmp_path: Path) -> None:
    model = converted("llama").write(tmp_path / "m.gguf")
    for size in (model.stat().st_size - 1, 700, 0):
        os.truncate(model, size)
        message = refusal(caravan, model)
        assert "m.gguf" in message and "incomplete" in message


def test_f23_three_parts(caravan: Caravan, tmp_path: Path) -> None:
    file = converted("llama")
    parts = file.write_parts(tmp_path, 3)
    hashes = {hash_of(caravan, model) for model in (*parts, tmp_path)}
    assert hashes == {hash_of(caravan, file.write(tmp_path / "whole.gguf"))}

    parts[1].write_bytes(parts[2].read_bytes())
    assert "not part 2 of 3" in refusal(caravan, parts[0])
    parts[1].unlink()
    for given in (parts[0], parts[2]):
        assert parts[1].name in refusal(caravan, given)
    assert "-00001-of-00003.gguf" in refusal(caravan, parts[0].rename(tmp_path / "renamed.gguf"))


def test_f27_tensors_past_4_gib(caravan: Caravan, tmp_path: Path) -> None:
    file = converted("llama")
    sparse = file.write(tmp_path / "sparse.gguf", gap=5 << 30)
    assert hash_of(caravan, sparse) == hash_of(caravan, file.write(tmp_path / "m.gguf"))
    sparse.unlink()


def test_f45_bf16_and_a_vocabulary_without_scores(caravan: Caravan, tmp_path: Path) -> None:
    file = converted("qwen3")  # Saved in BF16, so dropping the low halves loses nothing.
    for name, tensor in file.tensors.items():
        if len(tensor.shape) == 2:
            halves = np.frombuffer(tensor.data, "<u2")[1::2]
            file.tensors[name] = Tensor("BF16", tensor.shape, halves.tobytes())
    file.keys["tokenizer.ggml.model"] = "gpt2"
    file.keys["tokenizer.ggml.pre"] = "qwen2"
    file.keys["tokenizer.ggml.tokens"] = ["a", "b", "ab"] + [f"t{i}" for i in range(298)]
    file.keys["tokenizer.ggml.merges"] = ["a b"]
    assert error_from_transformers(caravan, tmp_path, "qwen3", file) < TOLERANCE
    run = ["run", "-m", tmp_path / "m.gguf", "-n", "2", "--temp", "0", "--ignore-eos"]
    from_text, from_ids = caravan.json(*run, "-p", "bab"), caravan.json(
        *run, "--prompt-tokens", "1,2"
    )
    assert from_text["logits_hash"] == from_ids["logits_hash"]
