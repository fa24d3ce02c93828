"""Prints tests/expected/recipes.json: the types that llama-quantize chooses.

Needs $LLAMA_CPP_BIN, and what run_converter.py needs.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from gguf_file import read_gguf
from recipe_cases import CASES, types_by_role
from run_converter import convert


def main(folder: Path) -> None:
    program, target = Path(os.environ["LLAMA_CPP_BIN"], "llama-quantize"), folder / "out.gguf"
    rows = []
    for name, case in CASES.items():
        source = convert(case.variant, folder / name, **case.overrides)
        for recipe in case.recipes:
            subprocess.run([program, source, target, recipe, "2"], check=True, capture_output=True)
            rows.append(f'  "{name} {recipe}": {json.dumps(types_by_role(read_gguf(target)))}')
    print("{\n" + ",\n".join(rows) + "\n}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
