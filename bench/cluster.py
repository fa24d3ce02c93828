#!/usr/bin/env python3
"""Measures Caravan on lab hosts, in interleaved rounds with llama.cpp's RPC and distributed-llama.

It needs root and two cores. Models that are missing are made in --work. Results collect there too,
so suites can run apart; --docs then writes the table.
"""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from cluster_engines import (
    CORES,
    Dllama,
    Hosts,
    Link,
    LlamaRpc,
    caravan_bench,
    caravan_traffic,
    open_hosts,
)
from cluster_report import FORCED, PEERS, Results, write_cluster_report
from engines import Rates, output_of
from report import Samples

HERE = Path(__file__).resolve().parent
GIGABIT = Link("1gbit", "4kb")
# After the first round, what is this far behind the best of its kind is not run again.
OUT_OF_THE_RACE = 0.6
QUOTED = (
    "The caravan left the oasis before dawn, while the sand was still cold. Forty camels carried "
    "salt, dates and copper, and the youngest driver walked at the back, counting them again at "
    "every halt. By noon the wind had turned, and the guide led them into a dry river bed, where "
    "they waited for evening in the shade of the northern bank."
)

Contestants = dict[str, Callable[[], Rates]]


def still_in_the_race(name: str, samples: Samples) -> bool:
    """Peers go on if they lead the peers in something, and all rivals only if they are close."""
    first = {other: rates[0] for other, rates in samples.items()}
    if name in PEERS:
        peers = [rates for other, rates in first.items() if other in PEERS]
        leads = any(first[name][key] == max(r[key] for r in peers) for key in ("prompt", "decode"))
        close = first[name]["decode"] >= OUT_OF_THE_RACE * first["auto"]["decode"]
        return leads and (close or "two threads" in first)
    if name in FORCED and "tensor" in first:
        return first[name]["decode"] >= OUT_OF_THE_RACE * max(first[f]["decode"] for f in FORCED)
    return True


class ClusterBench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.program: Path = options.caravan.resolve()
        self.model: Path = options.model or options.work / "1b-q4_0.gguf"
        if not self.model.exists():
            flags = ["--random-weights", "--quantize", "Q4_0", "-o", self.model]
            output_of(self.program, "quantize", "-m", HERE / "shapes/1b.json", *flags)
        self.dllama = self.find_dllama(options.dllama) if options.dllama else None

    def find_dllama(self, program: Path) -> Dllama:
        model, tokenizer = (self.options.work / name for name in ("1b.m", "1b.t"))
        if not tokenizer.exists():
            script = HERE / "dllama_files.py"
            output_of(sys.executable, script, HERE / "shapes/1b.json", model, tokenizer)
        return Dllama(program, model, tokenizer)

    def suites(self) -> dict[str, Callable[[], Samples]]:
        return {
            "gigabit": self.gigabit,
            "prompts": self.prompts,
            "mpi": self.mpi,
            "100mbit": partial(self.poor_link, Link("100mbit", "1600")),
            "delay": partial(self.poor_link, Link("1gbit", "4kb", delay_ms=2)),
            "slow-node": self.slow_node,
            "bytes-4": partial(self.traffic, 4),
            "bytes-8": partial(self.traffic, 8),
            "drafts": self.drafts,
        }

    def hosts(self, link: Link, count: int = 2) -> AbstractContextManager[Hosts]:
        return open_hosts(self.program, self.options.work / "caches", count, link)

    def race(self, contestants: Contestants, rounds: int = 0) -> Samples:
        samples: Samples = {name: [] for name in contestants}
        names = list(contestants)
        for number in range(rounds or self.options.rounds):
            for name in names if number % 2 == 0 else reversed(names):
                samples[name].append(contestants[name]())
                print(f"  {name}: {samples[name][-1]}", file=sys.stderr, flush=True)
            if number == 0 and "auto" in samples:
                names = [name for name in names if still_in_the_race(name, samples)]
        return samples

    def bench(self, *flags: object) -> list[object]:
        return [self.program, "bench", "-m", self.model, *flags]

    def splits(self, hosts: Hosts, *splits: str) -> Contestants:
        """These splits on two hosts, with the worker's cache filled first, and one node alone."""
        both = [*hosts.on(0), *self.bench("-t", 1, *hosts.workers.flags())]
        for split in ("tensor", "pipeline"):
            output_of(*both, "--split", split, "--shares", "1,2", "-p", 0, "-n", 1, "-r", 1)

        def measure(split: str) -> Rates:
            hosts.shape(True)
            return caravan_bench(*both, "--split", split)

        alone = partial(caravan_bench, *hosts.on(0), *self.bench("-t", 1))
        contestants: Contestants = {split: partial(measure, split) for split in splits}
        return contestants | {"one node": alone}

    def peers(self, hosts: Hosts) -> Contestants:
        peers: Contestants = {}
        if self.options.llama:
            bench, server = self.options.llama
            rpc = LlamaRpc(bench, server, self.model)
            peers["RPC layers"] = partial(rpc.layers, hosts)
            peers["RPC tensor"] = partial(rpc.tensor, hosts)
        if self.dllama:
            peers["distributed-llama"] = partial(self.dllama.speed, hosts)
        return peers

    def gigabit(self) -> Samples:
        with self.hosts(GIGABIT) as hosts:
            ours = self.splits(hosts, "auto")
            ours["two threads"] = partial(caravan_bench, *two_cores(), *self.bench("-t", 2))
            return self.race(ours | self.peers(hosts))

    def prompts(self) -> Samples:
        """With nothing to decode, the planner makes the plan that is best for prompts."""
        with self.hosts(GIGABIT) as hosts:
            alone = [*hosts.on(0), *self.bench("-t", 1)]
            measure = partial(caravan_bench, *alone, prompt=512, decoded=0)
            both = partial(measure, *hosts.workers.flags())
            output_of(*alone, *hosts.workers.flags(), "-p", 512, "-n", 0, "-r", 1)
            hosts.shape(True)
            return self.race({"planned for prompts": both, "one node": measure})

    def poor_link(self, link: Link) -> Samples:
        with self.hosts(link) as hosts:
            return self.race(self.splits(hosts, "auto", "tensor", "pipeline") | self.peers(hosts))

    def slow_node(self) -> Samples:
        """Two loops take two thirds of the worker's core."""
        spin = ("sh", "-c", "while :; do :; done")
        with self.hosts(GIGABIT) as hosts:
            contestants = self.splits(hosts, "auto")
            with hosts.running(1, *spin), hosts.running(1, *spin):
                return self.race(contestants)

    def mpi(self) -> Samples:
        """On a lab host, since the launcher listens on all interfaces."""
        mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        with self.hosts(Link(), 1) as hosts:
            host = [*hosts.lab.on(0), *two_cores()]
            bench = self.bench("-t", 1, "--split", "tensor")
            ranks = partial(caravan_bench, *host, *mpirun, "-n", 2, *bench)
            local = partial(caravan_bench, *host, *bench, "--local", 2)
            return self.race({"ranks": ranks, "local": local})

    def traffic(self, count: int) -> Samples:
        """In the tensor split, which sends the most."""
        with self.hosts(Link(), count) as hosts:
            command = [self.program, "run", "-m", self.model, "-t", 1, *hosts.workers.flags()]
            command += ["--split", "tensor", "--shares", ",".join("1" * count), "-c", 128]
            command += ["--prompt-tokens", 1, "--ignore-eos", "--speculate", "off"]
            contestants: Contestants = {"tensor": partial(caravan_traffic, hosts, command)}
            if self.dllama:
                contestants["distributed-llama"] = partial(self.dllama.traffic, hosts)
            return self.race(contestants, rounds=1)

    def drafts(self) -> Samples:
        hashes = set()
        with self.hosts(GIGABIT) as hosts:
            command = [*hosts.on(0), self.program, "run", "-m", self.options.chat_model, "-t", 1]
            command += [*hosts.workers.flags(), "--split", "tensor", "--shares", "1,1", "-c", 512]
            command += ["--chat", "-p", f"Repeat this text exactly:\n\n{QUOTED}", "--temp", 0]

            def measure(kind: str) -> Rates:
                result = json.loads(output_of(*command, "-n", 72, "--speculate", kind, "--json"))
                hashes.add(result["logits_hash"])
                if len(hashes) > 1:
                    raise SystemExit(f"--speculate {kind} changed the logits")
                return {"decode": result["timings"]["decode_tokens_per_s"]}

            measure("off")
            hosts.shape(True)
            return self.race({kind: partial(measure, kind) for kind in ("ngram", "off")})


def two_cores() -> list[str]:
    return ["taskset", "-c", f"{CORES[0]},{CORES[1]}"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        help="gigabit prompts mpi 100mbit delay slow-node bytes-4 bytes-8 drafts",
    )
    add("--caravan", type=Path, default=HERE.parent / "build/caravan")
    add("--model", type=Path, help="the 1B shape in Q4_0, if it is not to be made")
    add("--chat-model", type=Path, help="a real model that can quote its prompt, for drafts")
    add("--llama", type=Path, nargs=2, metavar=("BENCH", "SERVER"), help="llama.cpp, with RPC")
    add("--dllama", type=Path, help="distributed-llama's program")
    add("--rounds", type=int, default=5)
    add("--work", type=Path, default=HERE.parent / "build/bench")
    add("--docs", type=Path, help="the page whose table to update")
    options = parser.parse_args()
    if "drafts" in options.suites and not options.chat_model:
        parser.error("the drafts suite needs --chat-model")
    if options.rounds < 1 or len(CORES) < 2:
        parser.error("it takes one round or more, and two cores")
    return options


def main() -> None:
    options = parse_options()
    options.work.mkdir(parents=True, exist_ok=True)
    saved = options.work / "cluster.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}
    suites = ClusterBench(options).suites()
    if unknown := set(options.suites) - set(suites):
        raise SystemExit(f"there is no suite {unknown.pop()}; choose from {', '.join(suites)}")
    for suite in options.suites:
        print(suite, file=sys.stderr, flush=True)
        results[suite] = suites[suite]()
        saved.write_text(json.dumps(results))
    write_cluster_report(results, options.docs)


if __name__ == "__main__":
    main()
