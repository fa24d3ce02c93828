#!/usr/bin/env python3
"""Measures Caravan beside llama.cpp, ik_llama.cpp and distributed-llama, in interleaved rounds.

The models have real shapes and seeded weights, and are made in --work if they are missing. Results
collect in --work too, so suites can run apart; --docs then writes the table and the chart.
"""

import argparse
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from engines import Caravan, DistributedLlama, Engine, LlamaBench, Rates, Work, output_of
from report import Results, write_report

HERE = Path(__file__).resolve().parent
MAIN_TYPES = ["Q4_0", "Q4_K_M", "Q8_0"]
FLOAT_TYPES = ["F16", "BF16"]
OTHER_TYPES = (
    "Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 TQ1_0 TQ2_0 "
    "IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S"
).split()
USUAL_WORK = Work(prompt=512, decode=32)
# After the first round, a peer this far behind the best one in everything is not run again.
OUT_OF_THE_RACE = 0.6


@dataclass
class Case:
    shape: str
    type: str
    work: Work
    engines: list[Engine]  # Caravan first.
    rounds: int | None = None  # In place of --rounds.
    finalists: int = 3  # How many peers go on after the first round, at most.
    floor: str = ""  # A peer that runs in every round, however far behind.


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.threads: int = options.threads

    def ours(self, *flags: str, name: str = "Caravan") -> list[Engine]:
        return [Caravan(self.options.caravan, self.threads, list(flags), name)]

    def llama(self, libraries: Path | None = None) -> list[Engine]:
        program = self.options.llama
        return [LlamaBench("llama.cpp", program, self.threads, libraries=libraries)]

    def ik(self, libraries: Path | None = None) -> list[Engine]:
        if not self.options.ik:
            return []
        settings = {"ik": "", "ik repacked": "-rtr 1 -thp 1"}
        return [
            LlamaBench(name, self.options.ik, self.threads, True, flags.split(), libraries)
            for name, flags in settings.items()
        ]

    def dllama(self, type_name: str) -> list[Engine]:
        if not self.options.dllama or type_name != "Q4_0":
            return []
        program, model, tokenizer = self.options.dllama
        return [DistributedLlama(program, self.threads, model, tokenizer)]

    def suites(self) -> dict[str, list[Case]]:
        everyone = self.ours() + self.llama() + self.ik()
        pair = self.ours() + self.llama()
        avx2 = self.ours("--isa", "avx2") + self.llama(self.options.llama_avx2)
        avx2 += self.ik(self.options.ik_avx2)
        eight = self.ours("--sequences", "8") + self.ours(name="one sequence")
        return {
            "main": [
                Case("1B", t, USUAL_WORK, everyone + self.dllama(t), floor="llama.cpp")
                for t in MAIN_TYPES
            ],
            "long": [
                Case("1B", "Q4_0", work, everyone, finalists=1)
                for work in (Work(prompt=4096), Work(decode=32, depth=4096))
            ],
            "sequences": [Case("1B", t, Work(decode=16), eight) for t in MAIN_TYPES],
            "start": [Case("1B", t, Work(prompt=30, start=True), pair) for t in MAIN_TYPES],
            "avx2": [Case("1B", t, USUAL_WORK, avx2) for t in MAIN_TYPES],
            "large": [
                Case(s, t, USUAL_WORK, everyone, rounds=1)
                for t in MAIN_TYPES
                for s in ("MoE", "8B")
            ],
            "types": [Case("1B", t, Work(32, 8), pair) for t in FLOAT_TYPES + OTHER_TYPES],
        }

    def model(self, shape: str, type_name: str) -> Path:
        path: Path = self.options.work / f"{shape}-{type_name}.gguf".lower()
        if path.exists():
            return path
        if type_name in OTHER_TYPES:
            source = self.model(shape, "Q4_0")
            output_of(sys.executable, HERE / "retype_gguf.py", source, type_name, path)
        else:
            config = HERE / "shapes" / f"{shape}.json".lower()
            flags = ["--random-weights", "--quantize", type_name, "-o", path]
            output_of(self.options.caravan, "quantize", "-m", config, *flags)
        return path

    def run(self, case: Case) -> dict[str, list[Rates]]:
        model = self.model(case.shape, case.type)
        ours, *peers = case.engines
        samples: dict[str, list[Rates]] = {engine.name: [] for engine in case.engines}
        for number in range(case.rounds or self.options.rounds):
            engines = [ours, *peers]
            for engine in engines if number % 2 == 0 else reversed(engines):
                samples[engine.name].append(engine.measure(model, case.work))
            if number == 0:
                peers = finalists(case, {peer.name: samples[peer.name][0] for peer in peers})
        return samples


def finalists(case: Case, first_round: dict[str, Rates]) -> list[Engine]:
    def standing(peer: Engine) -> float:
        rates = first_round[peer.name]
        return max(rates[key] / max(r[key] for r in first_round.values()) for key in rates)

    peers = sorted(case.engines[1:], key=standing, reverse=True)
    leaders = [peer for peer in peers[: case.finalists] if standing(peer) >= OUT_OF_THE_RACE]
    return [peer for peer in peers if peer in leaders or peer.name == case.floor]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help="main, long, sequences, start, avx2, large or types")
    add("--caravan", type=Path, default=HERE.parent / "build/caravan")
    add("--llama", type=Path, required=True, help="llama.cpp's llama-bench")
    add("--ik", type=Path, help="ik_llama.cpp's llama-bench")
    add("--dllama", type=Path, nargs=3, metavar=("PROGRAM", "MODEL", "TOKENIZER"))
    add("--llama-avx2", type=Path, help="a folder with its ggml libraries built for AVX2")
    add("--ik-avx2", type=Path, help="the same for ik_llama.cpp")
    add("--types", nargs="+", help="only these weight types")
    add("--rounds", type=int, default=7)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--work", type=Path, default=HERE.parent / "build/bench")
    add("--docs", type=Path, help="the page whose tables and chart to rewrite")
    options = parser.parse_args()
    if "avx2" in options.suites and not (
        options.llama_avx2 and (options.ik_avx2 or not options.ik)
    ):
        parser.error("the avx2 suite needs each peer's AVX2 libraries")
    return options


def main() -> None:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    saved = options.work / "results.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}
    bench = Bench(options)
    suites = bench.suites()
    if unknown := set(options.suites) - set(suites):
        raise SystemExit(f"there is no suite {unknown.pop()}; choose from {', '.join(suites)}")
    for suite in options.suites:
        for case in suites[suite]:
            if options.types and case.type not in options.types:
                continue
            key = f"{case.shape} {case.type}" + (" deep" if case.work.depth else "")
            print(f"{suite}: {key}", file=sys.stderr, flush=True)
            results.setdefault(suite, {})[key] = bench.run(case)
            saved.write_text(json.dumps(results))
    write_report(results, options.docs)


if __name__ == "__main__":
    main()
