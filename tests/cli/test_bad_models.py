"""Damaged, foreign and unsupported models end with status 1 and a message that helps."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

from caravan_program import Caravan
from tiny_models import make_weights, write_json, write_model, write_safetensors
from tiny_variants import VARIANTS

HTML = "<!doctype html>\n<html><head><title>Sign in</title></head></html>\n"
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 269060552\n"
SHARD = "model-00002-of-00002.safetensors"


def assert_refused(caravan: Caravan, model: Path, *phrases: str) -> None:
    message = caravan.error(1, "run", "-m", model, "-p", "the", "-n", "1")
    for phrase in phrases:
        assert phrase in message


@pytest.fixture
def model(tmp_path: Path) -> Path:
    return write_model(tmp_path / "model", shards=2, tokenizer=True)


@pytest.mark.parametrize("size", [0, 5, 100, -1])
@pytest.mark.parametrize(
    "file", [SHARD, "config.json", "model.safetensors.index.json", "tokenizer.json"]
)
def test_f21_a_cut_file_is_incomplete(caravan: Caravan, model: Path, file: str, size: int) -> None:
    (model / file).write_bytes((model / file).read_bytes().removesuffix(b"\n")[:size])
    assert_refused(caravan, model, file, "incomplete")


@pytest.mark.parametrize("content, seems", [(HTML, "HTML page"), (LFS_POINTER, "Git LFS pointer")])
@pytest.mark.parametrize("file", ["m.gguf", SHARD, "config.json", "tokenizer.json"])
def test_f22_a_failed_download_is_named(
    caravan: Caravan, model: Path, file: str, content: str, seems: str
) -> None:
    (model / file).write_text(content)
    assert_refused(caravan, model / file if file == "m.gguf" else model, file, seems, "again")


@pytest.mark.parametrize("file", [SHARD, "config.json"])
def test_a_missing_file_is_named(caravan: Caravan, model: Path, file: str) -> None:
    (model / file).unlink()
    assert_refused(caravan, model, file, "missing")


def test_an_index_cannot_lead_out_of_its_folder(caravan: Caravan, model: Path) -> None:
    (model / SHARD).rename(model.parent / SHARD)
    write_json(model / "model.safetensors.index.json", {"weight_map": {"x": f"../{SHARD}"}})
    assert_refused(caravan, model, "outside")


def test_pytorch_weights_get_a_cure(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, tokenizer=True)
    (model / "model.safetensors").unlink()
    (model / "pytorch_model.bin").write_bytes(b"PK\x03\x04" + bytes(26) + b"archive/data.pkl")
    for path in (model, model / "pytorch_model.bin"):
        assert_refused(caravan, path, "pytorch_model.bin", "PyTorch", "safetensors")


@pytest.mark.parametrize(
    "settings, phrases",
    [
        ({"model_type": "mamba"}, ["mamba", "llama", "qwen3"]),
        ({"rope_scaling": {"rope_type": "warp", "factor": 2}}, ["warp", "yarn"]),  # F25
        ({"hidden_act": "relu2"}, ["relu2", "silu"]),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, ["bitsandbytes", "mxfp4"]),
        ({"num_hidden_layers": 1}, ["layers.1."]),
        ({"num_hidden_layers": 3}, ["lacks", "blk.2."]),
        ({"intermediate_size": 128}, ["128", "160"]),
        ({"vocab_size": 300}, ["300", "301"]),
        ({"attention_bias": True}, ["bias"]),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(
    caravan: Caravan, model: Path, settings: dict[str, Any], phrases: list[str]
) -> None:
    write_json(model / "config.json", VARIANTS["llama"].config | settings)
    assert_refused(caravan, model, *phrases)


@pytest.mark.parametrize(
    "variant, name",
    [
        ("llama", "lm_head.weight"),
        ("qwen2", "model.layers.1.self_attn.k_proj.bias"),
        ("gpt2", "transformer.ln_f.bias"),
    ],
)
def test_a_missing_tensor_is_refused(
    caravan: Caravan, tmp_path: Path, variant: str, name: str
) -> None:
    model = write_model(tmp_path, variant, tokenizer=True)
    tensors = make_weights(VARIANTS[variant].config)
    del tensors[name]
    write_safetensors(model / "model.safetensors", tensors)
    assert_refused(caravan, model, "lacks")


@pytest.mark.parametrize("name", ["score.weight", "model.layers.0.mlp.gate.weight"])
def test_a_tensor_that_would_go_unused_is_refused(
    caravan: Caravan, tmp_path: Path, name: str
) -> None:
    model = write_model(tmp_path, tokenizer=True)
    tensors = make_weights(VARIANTS["llama"].config) | {name: np.ones((2, 96), np.float32)}
    write_safetensors(model / "model.safetensors", tensors)
    assert_refused(caravan, model, str(model))


def test_a_larger_tokenizer_does_not_belong(caravan: Caravan, tmp_path: Path) -> None:
    assert_refused(caravan, write_model(tmp_path, tokenizer=True, vocab_size=200), "200", "266")
