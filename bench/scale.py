#!/usr/bin/env python3
"""Asks `caravan plan` what 1 to 64 Raspberry Pis would do, and draws docs/scaling.svg."""

import argparse
import json
import math
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
TABLE_COUNTS = (1, 2, 4, 8, 16, 32, 64)
# Label, board, link, colour and dashes.
CLUSTERS = (
    ("Pi 5, gigabit", "pi5:8G", "1gbit", "#1f6fb2", ""),
    ("Pi 5, Wi-Fi", "pi5:8G", "wifi", "#1f6fb2", "6 4"),
    ("Pi 4, gigabit", "pi4:8G", "1gbit", "#c4571a", ""),
    ("Pi 4, Wi-Fi", "pi4:8G", "wifi", "#c4571a", "6 4"),
)
# distributed-llama 0.1.0 with Llama 2 7B on Raspberry Pi 4s, as its author published them.
PUBLISHED = {1: 0.76, 2: 1.26, 4: 2.02, 8: 1.70}
LEFT, RIGHT, TOP, BOTTOM = 60, 560, 60, 380
SLOWEST, FASTEST = 0.5, 32

Curve = dict[int, float]


def predicted(caravan: Path, nodes: str, link: str) -> float:
    model = ("-m", ROOT / "bench/shapes/7b.json", "--quantize", "q4_0", "-c", 2048)
    line = [caravan, "plan", *model, "--nodes", nodes, "--link", link, "--json"]
    done = subprocess.run(list(map(str, line)), capture_output=True, check=True)
    return float(json.loads(done.stdout)["predicted_tokens_per_s"])


def place(count: float, rate: float) -> tuple[float, float]:
    across = math.log(count) / math.log(COUNTS[-1])
    up = math.log(rate / SLOWEST) / math.log(FASTEST / SLOWEST)
    return round(LEFT + across * (RIGHT - LEFT), 1), round(BOTTOM - up * (BOTTOM - TOP), 1)


def text(x: float, y: float, words: object, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def stroke(curve: Curve, colour: str, dashes: str = "", width: float = 2) -> str:
    points = " ".join("{},{}".format(*place(*point)) for point in curve.items())
    style = f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes or "none"}"'
    return f'<polyline points="{points}" fill="none" {style}/>'


def chart(curves: list[Curve]) -> str:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 430" font-family="sans-serif" '
        'font-size="13"><rect width="680" height="430" fill="white"/>',
        text(LEFT, 22, "<tspan font-weight='bold'>Simulated</tspan>, not measured"),
        text(LEFT, 42, "Tokens per second that Caravan's planner predicts for Llama 2 7B in Q4_0"),
        text((LEFT + RIGHT) / 2, BOTTOM + 40, "boards available", "middle"),
    ]
    for rate in (0.5, 1, 2, 4, 8, 16, 32):
        parts.append(stroke({1: rate, COUNTS[-1]: rate}, "#ddd", width=1))
        parts.append(text(LEFT - 8, place(1, rate)[1] + 4, rate, "end"))
    parts += [text(place(count, 1)[0], BOTTOM + 20, count, "middle") for count in TABLE_COUNTS]
    for (label, _, _, colour, dashes), curve in zip(CLUSTERS, curves):
        parts.append(stroke(curve, colour, dashes))
        parts.append(text(RIGHT + 8, place(1, curve[COUNTS[-1]])[1] + 4, label, colour=colour))
    parts.append(stroke(PUBLISHED, "#555", width=1))
    for x, y in (place(*point) for point in PUBLISHED.items()):
        parts.append(f'<circle cx="{x}" cy="{y}" r="3.5" fill="#555"/>')
    x, y = place(8, PUBLISHED[8])
    parts.append(text(x + 8, y + 4, "distributed-llama 0.1.0, measured on Pi 4s", colour="#555"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--caravan", type=Path, default=ROOT / "build/caravan")
    parser.add_argument("--svg", type=Path, default=ROOT / "docs/scaling.svg")
    options = parser.parse_args()
    print("| Boards |", " | ".join(map(str, TABLE_COUNTS)), "|")
    print("| --- " * (len(TABLE_COUNTS) + 1) + "|")
    curves = []
    for label, board, link, _, _ in CLUSTERS:
        curve = {count: predicted(options.caravan, f"{count}x{board}", link) for count in COUNTS}
        print(f"| {label} |", " | ".join(f"{curve[count]:.2f}" for count in TABLE_COUNTS), "|")
        curves.append(curve)
    options.svg.write_text(chart(curves))


if __name__ == "__main__":
    main()
