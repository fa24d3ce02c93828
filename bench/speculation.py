"""Measures what --speculate gains or costs on several kinds of answer, as a Markdown table.

    python3 bench/speculation.py MODEL [--draft SMALLER_MODEL] [-- OPTIONS FOR caravan run]

The modes take turns, so that a change in the machine's speed reaches all alike. It fails if a mode
changes an answer.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

PASSAGE = (
    "The caravan left the oasis an hour before dawn, while the sand was still cold. Forty camels "
    "carried salt, dates and dyed cloth, and each was tied to the one ahead by a rope of goat "
    "hair. The guide walked in front and read the way from the stars, and later from the ripples "
    "that the wind had left. At noon they rested under awnings, speaking little and drinking "
    "less. One animal went lame on the third day, so its load was shared among the others, and "
    "nobody was left behind. On the ninth evening they saw the walls of the market town, red in "
    "the last light, and the youngest driver ran ahead to find water."
)
GREEDY = ["--temp", "0"]
TASKS = {
    "quoting": ["-p", f"Repeat this text exactly, word for word:\n\n{PASSAGE}", *GREEDY],
    "code": ["-p", "Write a Python class for a stack, with push, pop and peek.", *GREEDY],
    "explaining": ["-p", "Explain why the sky is blue, and why sunsets are red.", *GREEDY],
    "story": ["-p", "Write a long story about a lighthouse keeper.", "--seed", "1"],
}


def measure(command: list[str], modes: list[str], rounds: int) -> list[list[Any]]:
    """For each mode, the results of its runs."""
    results: list[list[Any]] = [[] for _ in modes]
    for _ in range(rounds):
        for mode, runs in zip(modes, results):
            line = [*command, "--speculate", mode]
            runs.append(json.loads(subprocess.run(line, capture_output=True, check=True).stdout))
    if len({run["logits_hash"] for runs in results for run in runs}) != 1:
        raise SystemExit(f"the answers differ: {command}")
    return results


def speeds(runs: list[Any]) -> list[float]:
    return [run["timings"]["decode_tokens_per_s"] for run in runs]


def describe(runs: list[Any], plain: list[Any]) -> str:
    rates = speeds(runs)
    text = f"{statistics.median(rates):.1f} ({min(rates):.1f}–{max(rates):.1f})"
    if runs is plain:
        return text
    gain = statistics.median(rates) / statistics.median(speeds(plain))
    right, guessed = (
        sum(r[key] for r in runs) for key in ("accepted_draft_tokens", "draft_tokens")
    )
    return f"{text}, **{gain:.2f}×**, {right / len(runs):.0f} of {guessed / len(runs):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("options", nargs="*")
    parser.add_argument("--draft")
    parser.add_argument("--caravan", default=str(Path(__file__).parents[1] / "build" / "caravan"))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--tokens", default="128")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_intermixed_args()

    modes = ["off", "ngram", *([arguments.draft] if arguments.draft else [])]
    common = [arguments.caravan, "run", "-m", arguments.model, "--chat", "--json", "-c", "1024"]
    print("| Task |", " | ".join(f"`{Path(mode).name}`" for mode in modes), "|")
    print("| --- " * (1 + len(modes)) + "|")
    for task in arguments.tasks:
        command = [*common, "-n", arguments.tokens, *TASKS[task], *arguments.options]
        results = measure(command, modes, arguments.rounds)
        cells = " | ".join(describe(runs, results[0]) for runs in results)
        print(f"| {task} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
