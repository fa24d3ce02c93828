"""Writes tests/expected/samplers.json: each sampler's probabilities, straight from its definition.

Nothing here is shared with the engine: every step is a plain function of a dictionary of logits.
Run it from the repository's root.
"""

import json
import math
import random
from pathlib import Path
from typing import Any

Logits = dict[int, float]
Settings = dict[str, Any]
SIZE = 16
ORDER = (
    "penalties dry top_n_sigma top_k tfs typ_p top_p min_p top_a eta_cutoff epsilon_cutoff xtc "
    "smoothing temperature"
).split()


def softmax(logits: Logits) -> Logits:
    """From the likeliest down."""
    best = max(logits.values())
    total = sum(math.exp(x - best) for x in logits.values())
    ranked = sorted(logits, key=lambda t: (-logits[t], t))
    return {t: math.exp(logits[t] - best) / total for t in ranked}


def entropy(p: Logits) -> float:
    return -sum(x * math.log(x) for x in p.values() if x > 0)


def up_to_mass(tokens: list[int], p: Logits, mass: float) -> list[int]:
    counts = range(1, len(tokens) + 1)
    return tokens[: next((n for n in counts if sum(p[t] for t in tokens[:n]) >= mass), None)]


def tail_free(p: Logits, z: float) -> list[int]:
    q = list(p.values())
    bends = [abs(a - 2 * b + c) for a, b, c in zip(q, q[1:], q[2:])]
    ends = (i for i in range(1, len(bends)) if sum(bends[: i + 1]) > z * sum(bends))
    return list(p)[: next(ends, None)]


def kept(stage: str, logits: Logits, s: Settings) -> list[int]:
    p = softmax(logits)
    tokens, best = list(p), max(p.values())
    least = 0.0
    if stage == "top_n_sigma" and s.get(stage, 0) > 0:
        mean = sum(logits.values()) / len(p)
        sigma = math.sqrt(sum((x - mean) ** 2 for x in logits.values()) / len(p))
        return [t for t in p if logits[t] >= logits[tokens[0]] - s[stage] * sigma]
    if stage == "top_k" and s.get(stage):
        return tokens[: s[stage]]
    if stage == "tfs" and s.get(stage, 1) < 1:
        return tail_free(p, s[stage])
    if stage == "typ_p" and s.get(stage, 1) < 1:
        return up_to_mass(sorted(p, key=lambda t: abs(-math.log(p[t]) - entropy(p))), p, s[stage])
    if stage == "top_p" and s.get(stage, 1) < 1:
        return up_to_mass(tokens, p, s[stage])
    if stage == "xtc" and s.get("xtc_probability") == 1:
        return tokens[max(sum(x >= s["xtc_threshold"] for x in p.values()) - 1, 0) :]
    if stage in s:
        cutoff = s[stage] / 10000
        eta = min(cutoff, math.sqrt(abs(cutoff)) * math.exp(-entropy(p)))
        limits = {"min_p": s[stage] * best, "top_a": s[stage] * best**2, "eta_cutoff": eta}
        least = {**limits, "epsilon_cutoff": cutoff}.get(stage, 0)
    return [t for t in p if p[t] >= min(least, best)]


def window(history: list[int], length: int) -> list[int]:
    return history if length < 0 else history[max(len(history) - length, 0) :]


def penalised(logit: float, count: int, s: Settings) -> float:
    if count == 0:
        return logit
    repeat = s.get("repeat_penalty", 1)
    scaled = logit / repeat if logit > 0 else logit * repeat
    return float(scaled - count * s.get("frequency_penalty", 0) - s.get("presence_penalty", 0))


def dry_penalty(token: int, history: list[int], s: Settings) -> float:
    seen = window(history, s.get("dry_penalty_last_n", 64))
    ends = [i for i, t in enumerate(seen) if t == token]
    longest = max(
        (n for i in ends for n in range(1, i + 1) if seen[i - n : i] == seen[-n:]), default=0
    )
    excess = longest - s.get("dry_allowed_length", 2)
    if longest == 0 or excess < 0:
        return 0
    return float(s.get("dry_multiplier", 0) * s.get("dry_base", 1.75) ** excess)


def temperature(logits: Logits, s: Settings) -> float:
    middle, reach = s.get("temperature", 1), s.get("dynatemp_range", 0)
    low, high = s.get("dynatemp_min", max(middle - reach, 0)), s.get("dynatemp_max", middle + reach)
    doubt = entropy(softmax(logits)) / math.log(max(len(logits), 2))
    return float(low + (high - low) * doubt ** s.get("dynatemp_exponent", 1))


def after_stage(stage: str, logits: Logits, history: list[int], s: Settings) -> Logits:
    if stage == "penalties":
        seen = window(history, s.get("repeat_last_n", 64))
        return {t: penalised(x, seen.count(t), s) for t, x in logits.items()}
    if stage == "dry":
        return {t: x - dry_penalty(t, history, s) for t, x in logits.items()}
    if stage == "temperature":
        return {t: x / temperature(logits, s) for t, x in logits.items()}
    if stage == "smoothing" and s.get("smoothing_factor"):
        f, c, best = s["smoothing_factor"], s.get("smoothing_curve", 1), max(logits.values())
        gaps = {t: x - best for t, x in logits.items()}
        return {t: -(3 - c) / 2 * f * d**2 + (c - 1) / 2 * f * d**3 for t, d in gaps.items()}
    return {t: logits[t] for t in kept(stage, logits, s)}


def mirostat(p: Logits, version: int, mu: float) -> list[int]:
    if version == 2:
        return [t for t in p if -math.log2(p[t]) <= mu] or list(p)[:1]
    q = list(p.values())
    steps = [math.log((i + 2) / (i + 1)) for i in range(len(q) - 1)]
    s = sum(t * math.log(a / b) for t, a, b in zip(steps, q, q[1:])) / sum(t * t for t in steps)
    k = ((s - 1) * 2**mu / (1 - SIZE ** (1 - s))) ** (1 / s)
    return list(p)[: max(int(k), 1)]


def probabilities(row: list[float], history: list[int], s: Settings) -> list[float]:
    logits = {t: x + s.get("logit_bias", {}).get(str(t), 0) for t, x in enumerate(row)}
    n = s.get("no_repeat_ngram_size", 0)
    grams = [history[i : i + n] for i in range(len(history) - n + 1)] if n else []
    banned = [g[-1] for g in grams if g[:-1] == window(history, n - 1)]
    allowed = s.get("allowed_token_ids", range(SIZE))
    logits = {t: logits[t] for t in allowed if t not in banned + s.get("custom_token_bans", [])}
    order = s.get("samplers", ORDER)
    if s.get("temperature_last") is False:
        order = ORDER[:2] + ORDER[-1:] + ORDER[2:-1]
    for stage in order:
        logits = after_stage(stage, logits, history, s)
    if s.get("mirostat"):
        chosen = mirostat(softmax(logits), s["mirostat"], 2 * s["mirostat_tau"])
        logits = {t: logits[t] for t in chosen}
    p = [softmax(logits).get(t, 0) for t in range(SIZE)]
    sums = [min(sum(p[:i]), 1) ** math.exp(s.get("skew", 0)) for i in range(SIZE + 1)]
    return [round(b - a, 5) or 0 for a, b in zip(sums, sums[1:])]


def all_settings() -> list[Settings]:
    dry = {"dry_multiplier": 0.8}
    sweeps: list[tuple[str, list[Any], Settings]] = [
        ("temperature", [0.01, 0.7, 1e6], {}),
        ("top_k", [1, 5, 99], {}),
        ("top_p", [0, 0.6, 0.99], {}),
        ("min_p", [0.01, 0.3, 1], {}),
        ("repeat_penalty", [0.001, 0.5, 1.3, 1000], {}),
        ("presence_penalty", [-2, 0.5, 100], {}),
        ("frequency_penalty", [-2, 0.5, 100], {}),
        ("repeat_last_n", [-1, 0, 1, 5], {"frequency_penalty": 1, "repeat_penalty": 1.2}),
        ("dry_multiplier", [0.1, 100], {}),
        ("dry_base", [1, 1.2, 50], dry),
        ("dry_allowed_length", [0, 1, 4, 99], dry),
        ("dry_penalty_last_n", [-1, 0, 7, 10], dry),
        ("no_repeat_ngram_size", [1, 2, 3, 5, 99], {}),
        ("top_n_sigma", [-1, 0.1, 1, 2.5, 100], {}),
        ("tfs", [0, 0.7, 0.9, 0.99], {}),
        ("typ_p", [0, 0.3, 0.7, 0.99], {}),
        ("top_a", [0.05, 1, 100], {}),
        ("eta_cutoff", [10, 300, 10000], {}),
        ("epsilon_cutoff", [10, 500, 10000], {}),
        ("xtc_threshold", [0, 0.02, 0.1, 0.5, 1], {"xtc_probability": 1}),
        ("smoothing_factor", [0.01, 0.3, 10], {}),
        ("smoothing_curve", [1.5, 3, 10], {"smoothing_factor": 0.2}),
        ("dynatemp_range", [0.3, 5], {}),
        ("dynatemp_exponent", [0, 0.5, 8], {"dynatemp_min": 0.2, "dynatemp_max": 2}),
        ("mirostat_tau", [0, 1, 2, 3, 20], {"mirostat": 1, "temperature": 0.9}),
        ("mirostat_tau", [0, 1.5, 3, 20], {"mirostat": 2, "temperature": 1.2}),
        ("skew", [-3, 0.5, 3], {}),
        ("logit_bias", [{"3": 4.5, "0": -1}, {"9": -100, "2": 100}], {"top_k": 3}),
        ("allowed_token_ids", [[4], [1, 2, 15]], {}),
        ("custom_token_bans", [[0, 1, 2, 3, 4, 5]], {"top_k": 2}),
        ("temperature_last", [True, False], {"temperature": 3, "top_p": 0.7, "min_p": 0.2}),
    ]
    cases = [{**rest, name: value} for name, values, rest in sweeps for value in values]
    everything: Settings = {
        **{"temperature": 1.7, "top_k": 13, "top_p": 0.97, "min_p": 0.01, "tfs": 0.995, **dry},
        **{"typ_p": 0.95, "top_a": 0.05, "eta_cutoff": 20, "epsilon_cutoff": 30},
        **{"repeat_penalty": 1.2, "top_n_sigma": 3, "smoothing_factor": 0.1},
    }
    shuffler = random.Random(1)
    orders = [ORDER] + [shuffler.sample(ORDER, count) for count in (14, 14, 14, 14, 14, 8, 8, 3)]
    return cases + [{**everything, "samplers": order} for order in orders]


def main() -> None:
    generator = random.Random(4)
    row = [round(generator.gauss(0, 1.6) * 256) / 256 for _ in range(SIZE)]
    history = [1, 2, 3, 4, 5, 9, 2, 3, 4, 7, 4, 8, 3, 4, 6, 1, 2, 3, 4]
    cases = ",\n".join(json.dumps([s, probabilities(row, history, s)]) for s in all_settings())
    text = f'{{"row": {row},\n"history": {history},\n"cases": [\n{cases}\n]}}\n'
    Path("tests/expected/samplers.json").write_text(text)


if __name__ == "__main__":
    main()
