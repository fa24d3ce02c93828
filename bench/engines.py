"""How to ask each engine for its speed."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

# Measurements by name. "prompt" and "decode" are tokens per second; "start" is starts per second,
# so that more is better for all.
Rates = dict[str, float]


@dataclass(frozen=True)
class Work:
    """A count of 0 is not measured. With `start`, only the time to the prompt's end is."""

    prompt: int = 0
    decode: int = 0
    depth: int = 0
    start: bool = False


class Engine(Protocol):
    name: str

    def measure(self, model: Path, work: Work) -> Rates:
        ...


def output_of(*command: object, libraries: Path | None = None) -> str:
    environment = os.environ | ({"LD_LIBRARY_PATH": str(libraries)} if libraries else {})
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment, capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def starts_per_second(*command: object, libraries: Path | None = None) -> Rates:
    began = time.perf_counter()
    output_of(*command, libraries=libraries)
    return {"start": 1 / (time.perf_counter() - began)}


@dataclass
class Caravan:
    program: Path
    threads: int
    flags: list[str] = field(default_factory=list)
    name: str = "Caravan"

    def measure(self, model: Path, work: Work) -> Rates:
        common = ["-m", model, "-t", self.threads, *self.flags]
        if work.start:
            ids = ",".join(map(str, range(1, work.prompt + 1)))
            return starts_per_second(self.program, "run", *common, "--prompt-tokens", ids, "-n", 1)
        sizes = ["-p", work.prompt, "-n", work.decode, "-d", work.depth]
        result = json.loads(
            output_of(self.program, "bench", *common, *sizes, "-r", 1, "--profile", "--json")
        )
        rates = {key: result[f"{key}_tokens_per_s"] for key in ("prompt", "decode")}
        return {key: rate for key, rate in rates.items() if rate > 0} | shares(result["profile"])


def shares(profile: dict[str, Any]) -> Rates:
    """The limits that the run measured, and how much of them it reached."""
    rates = {"bandwidth": profile["read_bytes_per_s"], "int8": profile["int8_operations_per_s"]}
    if profile["decode"]:
        total = profile["decode"][-1]
        rates["bandwidth_share"] = total["bytes"] / total["seconds"] / rates["bandwidth"]
    if profile["prompt"]:
        total = profile["prompt"][-1]
        rates["int8_share"] = total["operations"] / total["seconds"] / rates["int8"]
    return rates


@dataclass
class LlamaBench:
    """llama.cpp's or, with `ik`, ik_llama.cpp's llama-bench."""

    name: str
    program: Path
    threads: int
    ik: bool = False
    flags: list[str] = field(default_factory=list)
    libraries: Path | None = None

    def measure(self, model: Path, work: Work) -> Rates:
        command = [self.program, "-m", model, "-t", self.threads, "-r", 1, "-o", "json"]
        command += [*self.flags, *(["-w", 0] if self.ik else ["--no-warmup"])]
        if work.start:
            return starts_per_second(*command, "-p", work.prompt, "-n", 0, libraries=self.libraries)
        if work.depth:
            deep = ["-n", 0, "-gp", f"{work.depth},{work.decode}"]
            command += ["-p", 0, *(deep if self.ik else ["-n", work.decode, "-d", work.depth])]
        else:
            # A short prompt first pages the weights in, at less cost than its own warm-up.
            command += ["-p", f"8,{work.prompt}", "-n", work.decode]
        text = output_of(*command, libraries=self.libraries)
        tests = json.loads(text[text.index("[\n") :])
        return {"decode" if test["n_gen"] else "prompt": test["avg_ts"] for test in tests}


@dataclass
class DistributedLlama:
    """It has its own files, in which each letter must be one token."""

    program: Path
    threads: int
    model: Path
    tokenizer: Path
    name: str = "distributed-llama"

    def measure(self, model: Path, work: Work) -> Rates:
        steps = work.prompt + work.decode
        text = output_of(
            *[self.program, "inference", "--model", self.model, "--tokenizer", self.tokenizer],
            *["--buffer-float-type", "q80", "--nthreads", self.threads, "--steps", steps],
            *["--max-seq-len", steps + 1, "--prompt", "a" * work.prompt],
        )
        prompt, decode = re.findall(r"tokens/s: ([\d.]+)", text)
        return {"prompt": float(prompt), "decode": float(decode)}
