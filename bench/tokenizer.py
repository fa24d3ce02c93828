"""Times `caravan tokenize` beside Hugging Face's tokenizers on one thread, by CPU time.

Needs the tokenizers package. Caravan's figure includes decoding the ids and printing JSON.
"""

import argparse
import json
import os
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from tokenizers import Tokenizer

ROUNDS = 5


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_time(action: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = cpu_seconds()
        action()
        times.append(cpu_seconds() - start)
    return min(times)


def compare(program: Path, file: Path, text_file: Path) -> None:
    def caravan(*arguments: str | Path) -> bytes:
        return subprocess.check_output(
            [program, "tokenize", "-m", file, "--no-bos", "--json", *arguments]
        )

    reference = Tokenizer.from_file(str(file))
    text = text_file.read_bytes().decode()
    expected = reference.encode(text, add_special_tokens=False).ids
    if json.loads(caravan("-f", text_file))["tokens"] != expected:
        raise SystemExit(f"{file}: the ids differ")

    our_load = best_time(lambda: caravan("-p", "a"))
    ours = best_time(lambda: caravan("-f", text_file)) - our_load
    their_load = best_time(lambda: Tokenizer.from_file(str(file)))
    theirs = best_time(lambda: reference.encode_batch_fast([text]))
    megabytes = text_file.stat().st_size / 1e6
    print(file)
    print(f"  caravan     {megabytes / ours:5.1f} MB/s, loads in {our_load:.2f} s")
    print(f"  tokenizers  {megabytes / theirs:5.1f} MB/s, loads in {their_load:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="UTF-8, some hundreds of kilobytes")
    parser.add_argument("files", type=Path, nargs="+", metavar="tokenizer.json")
    parser.add_argument("--caravan", type=Path, default=Path("build/caravan"))
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    for file in arguments.files:
        compare(arguments.caravan, file, arguments.text)


if __name__ == "__main__":
    main()
