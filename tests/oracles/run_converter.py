"""Prints tests/expected/converted_models.json: what llama.cpp's converter makes of the tiny models.

Needs the converter's own packages, and leaves its files in FOLDER:

    PYTHONPATH=tests/support:$LLAMA_CPP_SOURCE python tests/oracles/run_converter.py FOLDER
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

from converted_models import CONVERTED, record_of
from gguf_file import read_gguf
from tiny_models import write_json, write_model
from tiny_variants import VOCABULARY_SIZE


def convert(variant: str, folder: Path, **overrides: Any) -> Path:
    model, target = write_model(folder / variant, variant, **overrides), folder / f"{variant}.gguf"
    # Gemma 3's embedding is cut to the length of this list.
    write_json(
        model / "tokenizer.json", {"model": {"vocab": {}}, "added_tokens": [0] * VOCABULARY_SIZE}
    )
    converter = importlib.import_module("convert_hf_to_gguf")
    config = json.loads((model / "config.json").read_text())
    # The converter accepts only vocabularies that it knows, so these files get none.
    converting = converter.get_model_class(config["architectures"][0])
    converting.set_vocab = converting._set_vocab_none
    # It wants GPT-NeoX's rotary_pct, which transformers 5 drops from a config as it loads it.
    settings = config | converter.ModelBase.load_hparams(model, False)
    converting(model, converter.gguf.LlamaFileType.ALL_F32, target, hparams=settings).write()
    return target


def main(folder: Path) -> None:
    records = {name: record_of(read_gguf(convert(name, folder))) for name in CONVERTED}
    rows = (f'  "{name}": {json.dumps(record)}' for name, record in records.items())
    print("{\n" + ",\n".join(rows) + "\n}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
