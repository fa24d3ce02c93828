"""Writes tests/expected/tokenizers/shared.json: reference ids for the tokenizers in ../shared/data.

Run with transformers, sentencepiece, tiktoken, the gguf package and $LLAMA_CPP_BIN.
"""

import base64
import itertools
from collections.abc import Callable
from pathlib import Path

import sentencepiece
import tiktoken
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer
from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import TikTokenConverter

from pre_tokenizers import llama_cpp_ids
from tokenizer_cases import write_json

SHARED = Path("../shared/data")
AROUND_SPECIAL = ["a</s>b", "a</s> b", "a</s>  b"]
REPEATED = ["\n", "a", " "]
REPEATS = 100_000

Encode = Callable[[str], list[int]]


def sentencepiece_without_legacy(text: str) -> list[int]:
    """With `legacy` off, only the text before the first special token gets a space in front."""
    model = (SHARED / "tokenizers/llama2/tokenizer.model").read_bytes()
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    proto = sentencepiece_model_pb2.ModelProto.FromString(model)
    proto.normalizer_spec.add_dummy_prefix = False
    continuing = sentencepiece.SentencePieceProcessor(model_proto=proto.SerializeToString())
    before, after = text.split("</s>")
    return [*processor.encode(before, add_bos=True, add_eos=True), *continuing.encode(after)]


def llama3() -> Encode:
    lines = (SHARED / "tokenizers/llama3/tokenizer.model").read_text().splitlines()
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, lines)}
    pattern = TikTokenConverter().pattern
    encoding = tiktoken.Encoding(
        "llama3", pat_str=pattern, mergeable_ranks=ranks, special_tokens={}
    )
    return lambda text: [128000, *encoding.encode(text)]


def run_lengths(ids: list[int]) -> list[tuple[int, int]]:
    return [(token, len(list(run))) for token, run in itertools.groupby(ids)]


def main() -> None:
    llama2 = Tokenizer.from_file(str(SHARED / "tokenizers/llama2/tokenizer.json"))
    spm, phi3 = "vocab/ggml-vocab-llama-spm.gguf", "vocab/ggml-vocab-phi-3.gguf"
    encoders: dict[str, Encode] = {
        "tokenizers/llama2": lambda text: llama2.encode(text).ids,
        "tokenizers/llama2/tokenizer.model": sentencepiece_without_legacy,
        spm: lambda text: llama_cpp_ids(SHARED / spm, text),
        phi3: lambda text: llama_cpp_ids(SHARED / phi3, text),
    }
    special = {
        model: {text: encode(text) for text in AROUND_SPECIAL} for model, encode in encoders.items()
    }
    encoders = {
        "tokenizers/llama2": encoders["tokenizers/llama2"],
        "tokenizers/llama3": llama3(),
        "tokenizers/qwen2": AutoTokenizer.from_pretrained(SHARED / "tokenizers/qwen2").encode,
    }
    runs = {
        model: {unit: run_lengths(encode(unit * REPEATS)) for unit in REPEATED}
        for model, encode in encoders.items()
    }
    write_json("shared.json", {"around_special": special, "repeats": REPEATS, "runs": runs})


if __name__ == "__main__":
    main()
