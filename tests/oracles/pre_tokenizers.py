"""Writes tests/expected/tokenizers/named.json: llama.cpp's ids under each pre-tokenizer's name.

Run after tokenizer_cases.py, with the gguf package, $LLAMA_CPP_BIN and $LLAMA_CPP_SOURCE.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import gguf

from tokenizer_cases import OUTPUT, Json, random_texts, write_json

# For embedding and speech models, or not spelled in GPT-2's alphabet.
LEFT_OUT = {"mmbert", "whitespace", "soprano", "nemotron-3.5-embed"}
LEFT_OUT |= {"gemma4", "granite-embed-multi-311m", "sarvam-moe", "domyn-small"}
# Here llama.cpp departs from the models' own patterns, which Caravan follows: capitals, spaces and
# digits beyond ASCII, and combining marks.
APPROXIMATED = "[İĠＮＯＲＭ\x85\xa0\u3000½٣\u0300-\u036f]"
# For these it departs in ASCII too: it joins a number to the text before it, or ignores case.
LEFT_OUT |= {"afmoe", "tiny_aya", "cohere2moe", "flint", "kimi-k2", "youtu"}


def pre_tokenizer_names() -> list[str]:
    source = Path(os.environ["LLAMA_CPP_SOURCE"], "src/llama-vocab.cpp").read_text()
    return sorted(set(re.findall(r'tokenizer_pre == "([^"]+)"', source)) - LEFT_OUT)


def write_vocabulary(path: Path, model: Json, name: str) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(name)
    writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
    writer.add_bos_token_id(1)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def llama_cpp_ids(vocabulary: Path, text: str) -> list[int]:
    program = Path(os.environ["LLAMA_CPP_BIN"], "llama-tokenize")
    command = [str(program), "-m", str(vocabulary), "--stdin", "--ids", "--no-escape"]
    result = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    ids: list[int] = json.loads(result.stdout)
    return ids


def main() -> None:
    model = json.loads((OUTPUT / "byte_level.json").read_text())["base"]["model"]
    text = "".join(random_texts(40, seed=3)).replace("s>", "")
    text = re.sub(APPROXIMATED, "", text)
    names_by_ids: dict[tuple[int, ...], list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vocabulary.gguf")
        for name in pre_tokenizer_names():
            write_vocabulary(path, model, name)
            names_by_ids.setdefault(tuple(llama_cpp_ids(path, text)), []).append(name)
    groups = [{"names": names, "ids": ids} for ids, names in names_by_ids.items()]
    write_json("named.json", {"text": text, "groups": groups})


if __name__ == "__main__":
    main()
