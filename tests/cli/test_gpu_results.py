"""What GPUs compute, against transformers and the CPU. Lavapipe stands in for them."""

from pathlib import Path

import numpy as np
import pytest
from caravan_program import Caravan
from gpus import Gpus
from logits import EXPECTED, dump_logits, greedy_options, worst_error
from served import Served
from tiny_models import random_tokens, write_changed_model, write_model
from tiny_variants import VARIANTS, VOCABULARY_SIZE

GPU_TOLERANCE = 0.01  # Of the logits' standard deviation.
ONE = ("--device", "vulkan")
TWO = ("--device", "vulkan:0,1")
SHORT = greedy_options(random_tokens(12, VOCABULARY_SIZE), 4)
slow = pytest.mark.slow

# Its weights are BF16, which no device here has (F45).
QUICK = [("gpt-oss", "tensor")]
FAMILY_CASES = [
    pytest.param(variant, split, marks=[] if (variant, split) in QUICK else [slow])
    for variant in VARIANTS
    for split in ("one", "tensor", "pipeline")
    if variant != "gpt2-bare"
]


@pytest.mark.parametrize("variant, split", FAMILY_CASES)
def test_logits_are_those_of_transformers(
    gpus: Gpus, tmp_path: Path, variant: str, split: str
) -> None:
    expected = np.load(EXPECTED / "families.npz")[variant]
    prompt = random_tokens(VARIANTS[variant].prompt_length, VOCABULARY_SIZE)
    options = [*greedy_options(prompt, len(expected)), "-c", str(VARIANTS[variant].context)]
    options += ONE if split == "one" else [*TWO, "--split", split]
    model = write_model(tmp_path / "model", variant)
    result, rows = dump_logits(gpus.add_renderers(2), tmp_path, model, *options)
    working = [node["device"] for node in result["nodes"] if not node["idle"]]
    assert working == (["vulkan:0"] if split == "one" else ["vulkan:0", "vulkan:1"])
    assert worst_error(rows, expected, expected.std(axis=1)) < GPU_TOLERANCE


@pytest.mark.parametrize(
    "recipe, cache",
    [
        ("q4_k_m", "f16"),
        *(pytest.param(recipe, "f16", marks=slow) for recipe in ("q4_0", "q5_k_m", "q6_k")),
        *(pytest.param("q8_0", cache, marks=slow) for cache in ("f32", "q8", "fp8")),
    ],
)
def test_quantized_perplexity_is_the_cpus_and_the_same_twice(
    caravan: Caravan, gpus: Gpus, tmp_path: Path, recipe: str, cache: str
) -> None:
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4}
    model = write_model(tmp_path / "model", "llama", tokenizer=True, **sizes)  # type: ignore
    (tmp_path / "text").write_text(" ".join(str(number**3) for number in range(40)))
    options = ["perplexity", "-m", model, "-f", tmp_path / "text", "-c", 64, "--chunks", 2]
    options += ["--quantize", recipe, "--kv-cache-dtype", cache]
    on_cpu = caravan.json(*options, "--device", "cpu")
    first = gpus.add_renderers().json(*options, *ONE)
    assert first["perplexity"] == pytest.approx(on_cpu["perplexity"], rel=0.005)
    assert gpus.caravan.json(*options, *ONE)["logits_hash"] == first["logits_hash"]


def test_f48_activations_beyond_half_precision(
    caravan: Caravan, gpus: Gpus, tmp_path: Path
) -> None:
    model = tmp_path / "model"
    write_changed_model(model, "model.layers.0.mlp.up_proj.weight", lambda up: up * 1e6)
    _, expected = dump_logits(caravan, tmp_path, model, *SHORT, "--device", "cpu")
    mixed = ("--device", "cpu,vulkan", "--shares", "1,1")
    result, rows = dump_logits(gpus.add_renderers(), tmp_path, model, *SHORT, *mixed)
    assert [node["idle"] for node in result["nodes"]] == [False, False]
    assert worst_error(rows, expected, expected.std(axis=1)) < GPU_TOLERANCE


@pytest.mark.parametrize(
    "tensor, options",
    [
        ("mlp.down_proj", ("--kv-cache-dtype", "f32")),
        pytest.param("input_layernorm", ("--quantize", "q4_0"), marks=slow),
        pytest.param("self_attn.k_proj", ("--kv-cache-dtype", "q8"), marks=slow),
        pytest.param("self_attn.k_proj", ("--kv-cache-dtype", "fp8"), marks=slow),
    ],
)
def test_f48_a_nan_weight_is_an_error(
    gpus: Gpus, tmp_path: Path, tensor: str, options: tuple[str, ...]
) -> None:
    name = f"model.layers.0.{tensor}.weight"
    model = write_changed_model(tmp_path / "m", name, lambda w: np.where(w == w.max(), np.nan, w))
    assert "not finite" in gpus.add_renderers().error(1, "run", "-m", model, *SHORT, *ONE, *options)


def test_a_server_copies_and_swaps_a_cards_pages(
    caravan: Caravan, gpus: Gpus, tmp_path: Path
) -> None:
    model = write_model(tmp_path / "model", tokenizer=True)
    crowded = {"prompt": ["a", "b"], "max_tokens": 75}
    sharing = {"prompt": [[*random_tokens(40, 250), last] for last in (5, 6)], "max_tokens": 4}
    options = ("-m", model, "-c", 96, "--cache-positions", 128, "--swap-space", "1M")
    greedy = {"temperature": 0, "ignore_eos": True}
    answers = []
    for program, device in ((caravan, "cpu"), (gpus.add_card(), "cuda")):
        exact = ("--kv-cache-dtype", "f32", "--device", device)
        with Served(program, tmp_path / "log", *options, *exact) as server:
            # Nothing is swapped if the first prompt ends before the second is let in.
            for _ in range(20):
                swapped = server.post("/v1/completions", **crowded, **greedy)["choices"]
                if (cluster := server.get("/cluster"))["swaps"] > 0:
                    break
            shared = [server.post("/v1/completions", **sharing, **greedy) for _ in range(2)]
            answers.append([swapped, *(answer["choices"] for answer in shared)])
    assert answers[0] == answers[1]
    assert cluster["swaps"] > 0 and [node["device"] for node in cluster["nodes"]] == ["vulkan:0"]
