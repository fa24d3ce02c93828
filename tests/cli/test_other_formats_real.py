"""SmolLM2 packed for distributed-llama, MLC, GPTQ and AWQ.

$DLLAMA is distributed-llama's program.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

import numpy as np
import pytest

from logits import EXPECTED, TOLERANCE, dump_logits, greedy_options, worst_error
from pack_dllama import Tokens, raw_spellings, write_tokenizer
from packed_models import REAL_MODEL, REAL_WRITERS, read_bf16_model

REFERENCE = dict(np.load(EXPECTED / "other_formats_real.npz"))

pytestmark = pytest.mark.slow


@pytest.fixture
def original(caravan: Any) -> Path:
    pulled = caravan.run("pull", REAL_MODEL)
    if pulled.returncode != 0:
        pytest.skip(f"cannot download {REAL_MODEL}: {pulled.stderr}")
    return Path(pulled.stdout.strip())


@pytest.fixture
def scratch() -> Iterator[Path]:
    """pytest would keep the files of its own temporary folders, which here are large."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def write_t_file(original: Path, file: Path, bos: int) -> None:
    tokenizer = json.loads((original / "tokenizer.json").read_text())
    spellings = raw_spellings(tokenizer["model"]["vocab"])
    write_tokenizer(file, Tokens(spellings, bos, [2], add_bos=False))


@pytest.mark.parametrize("name", REAL_WRITERS)
def test_logits_are_those_of_transformers(
    caravan: Any, original: Path, scratch: Path, name: str
) -> None:
    REAL_WRITERS[name](scratch, *read_bf16_model(original))
    tokens = REFERENCE[f"{name} tokens"].tolist()
    options = greedy_options(REFERENCE["prompt"].tolist(), len(tokens))
    result, rows = dump_logits(caravan, scratch, scratch, *options)
    kept = rows[:, REFERENCE["ids"]]
    error = worst_error(kept, REFERENCE[f"{name} logits"], REFERENCE[f"{name} deviation"])
    print(f"{name}: worst error {error:.1e} of the logits' deviation")
    assert result["tokens"] == tokens and error < TOLERANCE


@pytest.mark.parametrize("text", ["text/lcet10.txt", "vocab/ggml-vocab-qwen2.gguf.inp"])
def test_a_t_file_gives_the_ids_of_the_original(
    caravan: Any, original: Path, scratch: Path, shared: Path, text: str
) -> None:
    write_t_file(original, scratch / "x.t", bos=1)
    (scratch / "text").write_bytes(b"<|im_start|>a<file_sep>" + (shared / text).read_bytes())
    found, expected = (
        caravan.json("tokenize", "-m", model, "-f", scratch / "text")["tokens"]
        for model in (scratch / "x.t", original)
    )
    assert found == expected


@pytest.mark.parametrize("name, buffers, tolerance", [("f32", "f32", 1e-5), ("q40", "q80", 0.03)])
def test_distributed_llama_gives_the_same_probabilities(
    caravan: Any, original: Path, scratch: Path, name: str, buffers: str, tolerance: float
) -> None:
    """With Q40 weights it rounds its activations to 8 bits, which moves single tokens a lot."""
    if not os.environ.get("DLLAMA"):
        pytest.skip("$DLLAMA is not set")
    REAL_WRITERS[f"dllama-{name}"](scratch, *read_bf16_model(original))
    model, tokenizer = scratch / "dllama_model_tiny.m", scratch / "x.t"
    # distributed-llama merges only the tokens before BOS.
    write_t_file(original, tokenizer, bos=49151)
    prompt = "The caravan left the oasis at dawn, and"
    result, rows = dump_logits(caravan, scratch, model, "-p", prompt, "-n", "24", "--temp", "0")
    weights = np.exp(rows - rows.max(axis=1, keepdims=True))
    ours = (weights.max(axis=1) / weights.sum(axis=1))[: len(result["tokens"])]

    command = [os.environ["DLLAMA"], "perplexity", "--model", str(model)]
    command += ["--tokenizer", str(tokenizer)]
    command += ["--buffer-float-type", buffers, "--nthreads", "1", "--max-seq-len", "256"]
    command += ["--prompt", prompt + result["text"]]
    output = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    theirs = np.array([float(number) for number in re.findall(rb"prob=(\S+)", output)])
    assert len(theirs) == len(result["prompt_tokens"]) + len(ours) - 1
    differences = np.abs(theirs[-len(ours) :] - ours)
    print(
        f"{name}: probabilities differ by {differences.mean():.1e}, at most {differences.max():.1e}"
    )
    assert differences.mean() < tolerance
