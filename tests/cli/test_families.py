"""Every family against transformers, on the tiny models of tests/support/tiny_variants.py."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest

from caravan_program import Caravan
from logits import EXPECTED, TOLERANCE, dump_logits, greedy_options, worst_error
from tiny_models import random_tokens, write_json, write_model
from tiny_variants import VARIANTS, VOCABULARY_SIZE

STEPS = 4


def options_for(variant: str) -> list[str]:
    prompt = random_tokens(VARIANTS[variant].prompt_length, VOCABULARY_SIZE)
    return [*greedy_options(prompt, STEPS), "-c", str(VARIANTS[variant].context), "-t", "1"]


def hash_of(caravan: Caravan, model: Path, variant: str = "llama", *options: str) -> str:
    return str(caravan.json("run", "-m", model, *options_for(variant), *options)["logits_hash"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_are_those_of_transformers(caravan: Caravan, tmp_path: Path, variant: str) -> None:
    expected = np.load(EXPECTED / "families.npz")[variant]
    model = write_model(tmp_path / "model", variant)
    result, rows = dump_logits(caravan, tmp_path, model, *options_for(variant))
    assert worst_error(rows, expected, expected.std(axis=1)) < TOLERANCE
    assert result["tokens"] == expected.argmax(axis=1).tolist()


@pytest.mark.parametrize("quantize", ["none", "q8_0"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_five_nodes_give_the_same_bits(
    caravan: Caravan, tmp_path: Path, variant: str, quantize: str
) -> None:
    run = ["run", "-m", write_model(tmp_path, variant), *options_for(variant)]
    alone = caravan.json(*run, "--quantize", quantize)
    split = caravan.json(*run, "--quantize", quantize, "--local", "5", "--split", "tensor")
    assert len(split["nodes"]) == 5
    assert split["logits_hash"] == alone["logits_hash"]


def test_shards_change_nothing(caravan: Caravan, tmp_path: Path) -> None:
    whole = hash_of(caravan, write_model(tmp_path / "whole"))
    indexed = write_model(tmp_path / "indexed", shards=3)
    (indexed / "consolidated.safetensors").write_text("never read")
    bare = write_model(tmp_path / "bare", shards=4, index=False)
    for model in (indexed, bare, bare / "model-00003-of-00004.safetensors"):
        assert hash_of(caravan, model) == whole


def test_f25_theta_in_either_place(caravan: Caravan, tmp_path: Path) -> None:
    parameters = {"rope_type": "default", "rope_theta": 500000}
    older = hash_of(caravan, write_model(tmp_path / "older", rope_theta=500000))
    newer = hash_of(caravan, write_model(tmp_path / "newer", rope_parameters=parameters))
    assert older == newer != hash_of(caravan, write_model(tmp_path / "default"))


def test_f26_more_rows_than_tokens(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, tokenizer=True, vocab_size=320)
    sampling = ["--temp", "5", "--top-k", "0", "--seed", "1", "--ignore-eos", "-t", "1"]
    tokens = caravan.json("run", "-m", model, "-p", "the", "-n", "500", *sampling)["tokens"]
    assert len(tokens) == 500 and max(tokens) >= 300


def test_f27_tensors_past_four_gibibytes(caravan: Caravan, tmp_path: Path) -> None:
    file = write_model(tmp_path) / "model.safetensors"
    expected, content, gap = hash_of(caravan, file), file.read_bytes(), 2**32
    data_start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:data_start])
    del header["__metadata__"]
    for entry in header.values():
        entry["data_offsets"] = [offset + gap for offset in entry["data_offsets"]]
    text = json.dumps(header).encode()
    with file.open("wb") as sparse:
        sparse.write(struct.pack("<Q", len(text)) + text)
        sparse.seek(gap, 1)
        sparse.write(content[data_start:])
    assert hash_of(caravan, file) == expected


def test_f34_the_second_end_id_stops(caravan: Caravan, tmp_path: Path) -> None:
    greedy = np.load(EXPECTED / "families.npz")["llama"].argmax(axis=1).tolist()
    model = write_model(tmp_path)
    write_json(model / "generation_config.json", {"eos_token_id": [2, greedy[2]]})
    options = [option for option in options_for("llama") if option != "--ignore-eos"]
    result = caravan.json("run", "-m", model, *options)
    assert result["finish_reason"] == "stop"
    assert result["tokens"][:2] == greedy[:2] and len(result["tokens"]) < STEPS
