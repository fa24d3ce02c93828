"""Turns compare.py's samples into the tables and the chart of docs/performance.md."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from engines import Rates

Samples = dict[str, list[Rates]]  # By engine, in the order of the rounds.
Results = dict[str, dict[str, Samples]]  # By suite and case.

# Suite, measurement, what to call it, and the least ratio that was aimed for.
ROWS = [
    ("main", "prompt", "prompt of 512", 1.5),
    ("main", "decode", "decoding", 1.0),
    ("long", "prompt", "prompt of 4,096", 1.15),
    ("long", "decode", "decoding at depth 4,096", 1.15),
    ("sequences", "decode", "8 sequences", 4.0),
    ("start", "start", "start to first token", 1.0),
    ("avx2", "prompt", "prompt of 512, AVX2", 1.0),
    ("avx2", "decode", "decoding, AVX2", 1.0),
    ("large", "prompt", "prompt of 512", 1.5),
    ("large", "decode", "decoding", 1.0),
]


def spread(values: Iterable[float], digits: int = 2) -> str:
    ordered = sorted(values)
    middle = f"{median(ordered):,.{digits}f}"
    if len(ordered) == 1:
        return f"{middle} (once)"
    return f"{middle} ({ordered[0]:,.{digits}f}–{ordered[-1]:,.{digits}f})"


@dataclass
class Comparison:
    samples: Samples
    key: str

    def rates(self, engine: str) -> list[float]:
        return [rates[self.key] for rates in self.samples[engine]]

    def fastest_peer(self) -> str:
        """Among those that ran in every round."""
        ours, *peers = self.samples
        finishers = [peer for peer in peers if len(self.samples[peer]) == len(self.samples[ours])]
        return max(finishers, key=lambda peer: median(self.rates(peer)))

    def ratios(self, peer: str) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.rates("Caravan"), self.rates(peer))]

    def figure(self, engine: str) -> str:
        rate = median(self.rates(engine))
        return f"{1 / rate:.2f} s" if self.key == "start" else f"{rate:,.{int(rate < 100)}f}"


def comparisons(results: Results) -> Iterable[tuple[str, str, float, Comparison]]:
    for suite, key, label, target in ROWS:
        for case, samples in results.get(suite, {}).items():
            if key in samples["Caravan"][0]:
                yield label, case.removesuffix(" deep"), target, Comparison(samples, key)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def main_table(results: Results) -> str:
    rows = []
    for label, case, target, found in comparisons(results):
        peer = found.fastest_peer()
        ratios = found.ratios(peer)
        to_llama = spread(found.ratios("llama.cpp")) if "llama.cpp" in found.samples else ""
        verdict = f"{target:g}" + ("" if median(ratios) >= target else ", **missed**")
        figures = [found.figure("Caravan"), f"{found.figure(peer)} ({peer})"]
        rows.append([label, case, *figures, spread(ratios), verdict, to_llama])
    header = ["Work", "Model", "Caravan", "Fastest peer", "Ratio", "Target", "Ratio to llama.cpp"]
    return table(header, rows)


def limits_table(results: Results) -> str:
    columns = [("bandwidth", 1e-9), ("bandwidth_share", 100), ("int8", 1e-9), ("int8_share", 100)]
    rows = [
        [case, *(spread((r[key] * unit for r in samples["Caravan"]), 0) for key, unit in columns)]
        for suite in ("main", "large")
        for case, samples in results.get(suite, {}).items()
    ]
    header = ["Model", "Reading, GB/s", "% in decoding", "int8, GOP/s", "% in prompts"]
    return table(header, rows)


def types_table(results: Results) -> str:
    rows = []
    for case, samples in results.get("types", {}).items():
        row = [case.split()[1]]
        for found in (Comparison(samples, "prompt"), Comparison(samples, "decode")):
            row += [found.figure("Caravan"), spread(found.ratios("llama.cpp"))]
        rows.append(row)
    return table(["Type", "Prompt", "Ratio to llama.cpp", "Decoding", "Ratio to llama.cpp"], rows)


def chart(rows: list[list[str]]) -> str:
    """A bar for each median ratio to the fastest peer, with a line from its least to its most."""
    bars = [
        (f"{work}, {case}", [float(number) for number in re.findall(r"[\d.]+", ratio)])
        for work, case, _, _, ratio, *_ in rows
        if work != "8 sequences"
    ]
    left, pitch, height = 270, 20, 20 * len(bars) + 50
    unit = 400 / max(max(ratios) for _, ratios in bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="730" height="{height}"'
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="18">Speed as a multiple of the fastest peer\'s (dashed)</text>',
    ]
    for index, (label, ratios) in enumerate(bars):
        y = 34 + index * pitch
        least, middle, most = min(ratios) * unit, median(ratios) * unit, max(ratios) * unit
        parts += [
            f'<text x="{left - 8}" y="{y + 11}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{y}" width="{middle:.0f}" height="14" fill="#d9a441"/>',
            f'<path d="M{left + least:.0f} {y + 7}H{left + most:.0f}" stroke="black"/>',
            f'<text x="{left + most + 6:.0f}" y="{y + 11}">{median(ratios):.2f}</text>',
        ]
    parts.append(
        f'<path d="M{left + unit:.0f} 28V{height - 12}" stroke="black" stroke-dasharray="3"/>'
    )
    return "\n".join([*parts, "</svg>\n"])


def cells(text: str) -> list[list[str]]:
    return [line[2:-2].split(" | ") for line in text.splitlines()]


def merged(old: str, new: str, key_columns: int) -> str:
    """The new table, and the rows of the old one that were not measured again."""
    header, _, *rows = cells(new)
    by_key = {tuple(row[:key_columns]): row for row in cells(old)[2:] + rows}
    return table(header, list(by_key.values()))


def update_table(page: Path, name: str, content: str, key_columns: int) -> str:
    """Merges `content` into the table between its markers in `page`, and returns the result."""
    before, old, after = re.split(
        rf"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", page.read_text(), maxsplit=1
    )
    content = merged(old, content, key_columns)
    page.write_text(before + content + after)
    return content


def write_report(results: Results, page: Path | None) -> None:
    """Prints the tables, and updates those in `page` and the chart beside it."""
    peers, limits, types = main_table(results), limits_table(results), types_table(results)
    print(peers, limits, types, sep="\n")
    if page is None:
        return
    update_table(page, "limits", limits, 1)
    update_table(page, "types", types, 1)
    page.with_suffix(".svg").write_text(chart(cells(update_table(page, "peers", peers, 2))[2:]))
