#!/usr/bin/env python3
"""Measures the pause in an answer after a worker is killed, on three lab hosts with warm caches.

The limit beside it is what the two survivors need to load the moved rows and to compute the
context, measured in a run of their own, plus a second.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report import spread

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from caravan_program import ROOT, Caravan  # noqa: E402
from lab import Lab  # noqa: E402
from workers import Worker, Workers  # noqa: E402

KILL_AT_READ = 8


def longest_gap(line: list[str], victim: Worker) -> float:
    """Between two pieces of the answer, once the victim is killed."""
    times = []
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout and run.stderr
        while os.read(run.stdout.fileno(), 4096):
            times.append(time.monotonic())
            if len(times) == KILL_AT_READ:
                victim.kill()
        notes = run.stderr.read().decode()
    if run.returncode != 0 or "Going on" not in notes:
        raise SystemExit(f"the run did not recover:\n{notes}")
    return max(later - earlier for earlier, later in zip(times, times[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--tokenizer", type=Path, required=True, help="so that the answer streams")
    parser.add_argument("--caravan", type=Path, default=ROOT / "build/caravan")
    parser.add_argument("--context", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    caravan = Caravan([str(options.caravan)])
    ids = ",".join(map(str, range(1, options.context + 1)))
    job = ["run", "-m", options.model, "--tokenizer", options.tokenizer, "--prompt-tokens", ids]
    job += [
        "-c",
        512,
        "-t",
        1,
        "--split",
        "tensor",
        "--ignore-eos",
        "--seed",
        1,
        "--speculate",
        "off",
    ]

    pauses, limits = [], []
    with tempfile.TemporaryDirectory() as folder, Lab() as lab, Workers(
        caravan, Path(folder)
    ) as workers:
        lab.up(3, rate="1gbit")
        survivor, victim = (workers.start(lab=lab, host=host) for host in (1, 2))
        coordinator = caravan.under(*lab.on(0))
        for number in range(1 + options.rounds):
            pause = longest_gap(coordinator.line(*job, "-n", 48, *workers.flags()), victim)
            victim.restart()
            timings = coordinator.json(*job, "-n", 1, *workers.flags(survivor))["timings"]
            # A third of the rows move. The first round fills the caches.
            recomputing = (options.context + KILL_AT_READ) / timings["prompt_tokens_per_s"]
            if number == 0:
                print(f"pause with cold caches: {pause:.2f} s")
            else:
                pauses.append(pause)
                limits.append(timings["load_s"] / 3 + recomputing + 1)
    print(f"pause: {spread(pauses)} s; limit: {spread(limits)} s")


if __name__ == "__main__":
    main()
