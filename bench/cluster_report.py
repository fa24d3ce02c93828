"""Turns cluster.py's samples into the table of docs/performance.md."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from engines import Rates
from report import Samples, spread, table, update_table

Results = dict[str, Samples]  # By suite.

PEERS = ("RPC layers", "RPC tensor", "distributed-llama")
FORCED = ("tensor", "pipeline", "one node")
LINKS = {"gigabit": "1 Gbit/s", "100mbit": "100 Mbit/s", "delay": "2 ms of delay"}


@dataclass
class Row:
    """Our figure over the best rival's should lie between `least` and `most`."""

    label: str
    suite: str
    key: str
    ours: str
    rivals: tuple[str, ...]
    least: float = 0
    most: float = math.inf


ROWS = [
    Row("decoding, 1 Gbit/s", "gigabit", "decode", "auto", PEERS, 2),
    Row("the same, against one process", "gigabit", "decode", "auto", ("two threads",), 0.9),
    Row("prompt, 1 Gbit/s", "gigabit", "prompt", "auto", PEERS, 5),
    Row("the same, against one core", "gigabit", "prompt", "auto", ("one node",), 1.7),
    Row(
        "prompt of 512, planned for prompts",
        "prompts",
        "prompt",
        "planned for prompts",
        ("one node",),
        1.7,
    ),
    Row("decoding, two MPI ranks", "mpi", "decode", "ranks", ("local",), 0.9),
    Row("prompt, two MPI ranks", "mpi", "prompt", "ranks", ("local",), 0.9),
    *(
        Row(f"decoding, {LINKS[suite]}, against {kind}", suite, "decode", "auto", rivals, least)
        for suite in ("100mbit", "delay")
        for kind, rivals, least in (("forced choices", FORCED, 0.95), ("peers", PEERS, 1))
    ),
    Row("decoding, with a slow node", "slow-node", "decode", "auto", ("one node",), 1),
    Row("kB a token, 4 hosts", "bytes-4", "kilobytes", "tensor", PEERS, most=1),
    Row("kB a token, 8 hosts", "bytes-8", "kilobytes", "tensor", PEERS, most=0.6),
    Row("decoding a quotation with n-gram drafts", "drafts", "decode", "ngram", ("off",), 2),
]


def figure(samples: list[Rates], key: str) -> str:
    value = median(rates[key] for rates in samples)
    return f"{value:,.{int(value < 100)}f}"


def usual_choice(samples: list[Rates]) -> str:
    choices = Counter(
        "one node" if r["working"] == 1 else "pipeline" if r["pipeline"] else "tensor"
        for r in samples
    )
    return choices.most_common(1)[0][0]


def judged(ratios: list[float], least: float, most: float) -> list[str]:
    bounds = f"{least:g}–{most:g}" if least else f"at most {most:g}"
    target = f"{least:g}" if most == math.inf else bounds
    return [spread(ratios), target + ("" if least <= median(ratios) <= most else ", **missed**")]


def comparison_rows(results: Results) -> Iterator[list[str]]:
    for row in ROWS:
        samples = results.get(row.suite, {})
        if not (rivals := [name for name in row.rivals if name in samples]):
            continue
        rival = max(rivals, key=lambda name: median(rates[row.key] for rates in samples[name]))
        ours, theirs = samples[row.ours], samples[rival]
        ratios = [a[row.key] / b[row.key] for a, b in zip(ours, theirs)]
        choice = f" ({usual_choice(ours)})" if row.ours in ("auto", "planned for prompts") else ""
        figures = [figure(ours, row.key) + choice, f"{figure(theirs, row.key)} ({rival})"]
        yield [row.label, *figures, *judged(ratios, row.least, row.most)]


def prediction_rows(results: Results) -> Iterator[list[str]]:
    cases = LINKS | {"slow-node": "a slow node", "mpi": "MPI"}
    for suite, case in cases.items():
        for name, samples in results.get(suite, {}).items():
            if name not in ("auto", "tensor", "pipeline", "ranks") or "predicted" not in samples[0]:
                continue
            ratios = [rates["predicted"] / rates["decode"] for rates in samples]
            figures = [figure(samples, "predicted"), f"{figure(samples, 'decode')} (measured)"]
            yield [f"predicted, {case}, {name}", *figures, *judged(ratios, 0.8, 1.2)]


def write_cluster_report(results: Results, page: Path | None) -> None:
    rows = [*comparison_rows(results), *prediction_rows(results)]
    content = table(["Work", "Caravan", "Against", "Ratio", "Target"], rows)
    print(content)
    if page:
        update_table(page, "cluster", content, 1)
