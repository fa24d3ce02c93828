"""Tiny distributed-llama, MLC, GPTQ and AWQ models against transformers, and damaged ones."""

import json
from pathlib import Path
from typing import Any, Callable

import numpy as np
import pytest

import pack_dllama
import pack_mlc
from logits import EXPECTED, TOLERANCE, dump_logits, greedy_options, worst_error
from pack_linear import Packing
from packed_models import PACKED_MODELS, PROMPT, PackedModel, linears
from tiny_models import make_weights

OPTIONS = [*greedy_options(PROMPT, 2), "-c", "512", "-t", "1"]
MLC_CONFIG = "mlc-chat-config.json"


def written(folder: Path, name: str) -> Path:
    PACKED_MODELS[name].write(folder)
    return folder


def edit_json(file: Path, change: Callable[[Any], Any]) -> None:
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def assert_refused(caravan: Any, model: Path, *phrases: str) -> None:
    result = caravan.run("run", "-m", model, *OPTIONS)
    assert result.returncode == 1, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


@pytest.mark.parametrize("name", PACKED_MODELS)
def test_logits_are_those_of_transformers(caravan: Any, tmp_path: Path, name: str) -> None:
    expected = np.load(EXPECTED / "other_formats.npz")[name]
    _, rows = dump_logits(caravan, tmp_path, written(tmp_path / "model", name), *OPTIONS)
    assert worst_error(rows, expected, expected.std(axis=1)) < TOLERANCE


@pytest.mark.parametrize(
    "name", ["dllama-qwen3moe", "mlc-2023-B", "gptq-act-order", "gptq-v2", "awq"]
)
def test_three_nodes_give_the_same_bits(caravan: Any, tmp_path: Path, name: str) -> None:
    run = ["run", "-m", written(tmp_path, name), *OPTIONS]
    split = caravan.json(*run, "--local", "3", "--split", "tensor")
    assert split["logits_hash"] == caravan.json(*run)["logits_hash"]


@pytest.mark.parametrize("length", [0, 2, 30, -1])
@pytest.mark.parametrize("name", ["dllama-qwen3", "dllama-may-2024", "dllama-v0.2"])
def test_f21_a_cut_m_file_is_incomplete(
    caravan: Any, tmp_path: Path, name: str, length: int
) -> None:
    file = written(tmp_path, name) / "dllama_model_tiny.m"
    file.write_bytes(file.read_bytes()[:length])
    assert_refused(caravan, file, file.name, "incomplete")


@pytest.mark.parametrize("length", [0, 2, 14, -1])
@pytest.mark.parametrize("generation", ["today", "may-2024"])
def test_f21_a_cut_t_file_is_incomplete(
    caravan: Any, tmp_path: Path, generation: str, length: int
) -> None:
    file = written(tmp_path, "dllama-v0.2") / "tiny.t"
    pack_dllama.write_tokenizer(file, pack_dllama.Tokens([b"<s>", b"a"], 0, [0]), generation)
    file.write_bytes(file.read_bytes()[:length])
    for model in (file, tmp_path):
        result = caravan.run("tokenize", "-m", model, "-p", "a")
        assert result.returncode == 1
        assert "tiny.t" in result.stderr and "incomplete" in result.stderr


def test_an_mlc_shard_that_is_cut_or_missing_is_named(caravan: Any, tmp_path: Path) -> None:
    shard = written(tmp_path, "mlc-llama3") / "params_shard_1.bin"
    shard.write_bytes(shard.read_bytes()[:-1])
    assert_refused(caravan, tmp_path, shard.name, "incomplete")
    shard.unlink()
    assert_refused(caravan, tmp_path, shard.name, "missing")


@pytest.mark.parametrize(
    "change, phrase",
    [
        ({"byteOffset": 2**40}, "incomplete"),
        ({"byteOffset": -1}, "byteOffset"),
        ({"shape": [2**40, 2**40]}, "too large"),
        ({"shape": "wide"}, "a list of sizes"),
        ({"nbytes": 1}, "nbytes"),
        ({"dtype": "float8_e4m3fn"}, "float8_e4m3fn"),
        ({"name": "model.norm.weight"}, "twice"),
        ({"name": "other"}, "q_scale"),
    ],
)
def test_a_damaged_mlc_index_is_refused(
    caravan: Any, tmp_path: Path, change: dict[str, Any], phrase: str
) -> None:
    index = written(tmp_path, "mlc-llama3") / "tensor-cache.json"
    edit_json(index, lambda content: content["records"][0]["records"][0].update(change))
    assert_refused(caravan, tmp_path, phrase)


@pytest.mark.parametrize(
    "name, change, phrases",
    [
        ("mlc-llama3", {"quantization": "q3f16_1"}, ["q3f16_1", "q4f16_1"]),
        ("mlc-llama3", {"quantization": "q4f16_0"}, ["q_weight", "to suit its scales"]),
        ("mlc-llama3", {"model_type": "rwkv6"}, ["rwkv6", "gpt_neox"]),
        ("mlc-llama3", {"model_config": {}}, ["model_config.hidden_size", "missing"]),
        ("mlc-2023-B", {"model_lib": "RedPajama-q3f16_0"}, ["q3f16_0", "q4f16_0"]),
        ("mlc-2023-B", {"model_lib": "RedPajama-q0f16"}, ["order"]),
    ],
)
def test_other_mlc_models_are_refused_by_name(
    caravan: Any, tmp_path: Path, name: str, change: dict[str, Any], phrases: list[str]
) -> None:
    edit_json(written(tmp_path, name) / MLC_CONFIG, lambda content: content.update(change))
    assert_refused(caravan, tmp_path / MLC_CONFIG, *phrases)


@pytest.mark.parametrize("library", ["dolly-v2-3b", "RedPajama-INCITE-Chat-3B-v1"])
def test_settings_of_a_2023_folder_are_not_guessed(
    caravan: Any, tmp_path: Path, library: str
) -> None:
    config = PACKED_MODELS["mlc-2023-B"].config
    pack_mlc.write_nameless(tmp_path, config, make_weights(config), "q4f16_0", "B", library)
    assert_refused(caravan, tmp_path, library, "config.json")


def test_redpajama_is_known_by_its_library(caravan: Any, tmp_path: Path, shared: Path) -> None:
    config = json.loads((shared / "configs/RedPajama-INCITE-3B-v1.json").read_text())
    config |= {"num_hidden_layers": 1, "intermediate_size": 64, "vocab_size": 320}
    library = "RedPajama-INCITE-Chat-3B-v1"
    pack_mlc.write_nameless(tmp_path, config, make_weights(config), "q4f16_0", "B", library)
    by_library = caravan.json("run", "-m", tmp_path, *OPTIONS)["logits_hash"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert by_library == caravan.json("run", "-m", tmp_path, *OPTIONS)["logits_hash"]


@pytest.mark.parametrize(
    "name, change, phrases",
    [
        ("gptq", {"bits": 8}, ["bits", "only 4"]),
        ("gptq", {"group_size": 16}, ["group_size", "multiples of 32"]),
        ("gptq", {"group_size": 64}, ["qzeros", "groups of 64"]),
        ("gptq", {"checkpoint_format": "marlin"}, ["marlin", "gptq_v2"]),
        ("gptq", {"quant_method": "bitsandbytes"}, ["bitsandbytes", "gptq, awq"]),
        ("gptq", {"quant_method": "awq", "version": "gemm"}, ["qweight"]),
        ("awq", {"version": "GEMV"}, ["GEMV", "only gemm"]),
        ("awq", {"zero_point": False}, ["zero_point"]),
    ],
)
def test_other_packings_are_refused_by_name(
    caravan: Any, tmp_path: Path, name: str, change: dict[str, Any], phrases: list[str]
) -> None:
    file = written(tmp_path, name) / "config.json"
    edit_json(file, lambda content: content["quantization_config"].update(change))
    assert_refused(caravan, tmp_path, *phrases)


def test_experts_in_act_order_are_refused(caravan: Any, tmp_path: Path) -> None:
    PackedModel("mixtral", linears(Packing("gptq", 32, act_order=True))).write(tmp_path)
    assert_refused(caravan, tmp_path, "experts", "desc_act")


def test_gate_and_up_may_differ_in_their_order(caravan: Any, tmp_path: Path) -> None:
    """Each then reads its own reordered input, and those must not share memory."""
    packing = linears(Packing("gptq", act_order=True))
    PackedModel("llama", packing, {"hidden_size": 192}).write(tmp_path / "model")
    options = [*greedy_options([5, 6, 7], 1), "-t", "1"]
    _, exact = dump_logits(caravan, tmp_path, tmp_path / "model", *options)
    caravan.json("run", "-m", tmp_path / "model", *options, "--dump-logits", tmp_path / "q8.npy")
    assert worst_error(np.load(tmp_path / "q8.npy"), exact, exact.std(axis=1)) < 0.3
