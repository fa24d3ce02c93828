"""Fuzzes each parser in turn, and fails if any input crashes, hangs or breaks a property.

What it learns stays in build/fuzz/corpus, and what it finds in build/fuzz/findings.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from seeds import ROOT, TARGETS  # noqa: E402

BUILD = ROOT / "build/fuzz"
# The sanitizers make the parsers' own limits on time and memory several times as large.
LIMITS = ["-timeout=60", "-rss_limit_mb=3000", "-malloc_limit_mb=600"]
# Where the words that each parser looks for are written, under src/.
WORD_SOURCES = {
    "models": ["formats"],
    "tokenizers": ["formats/tokenizers", "formats/dllama", "text/encoding"],
    "templates": ["text/jinja"],
    "grammars": ["sample/grammar"],
    "schemas": ["sample/schema"],
    "replies": ["text/reply"],
    "requests": ["server", "sample"],
}


def write_dictionary(target: str) -> Path:
    """The short string literals of the parser's source, for libFuzzer to splice into inputs."""
    folders = [ROOT / "src" / folder for folder in WORD_SOURCES.get(target, [])]
    text = "".join(file.read_text() for folder in folders for file in folder.rglob("*.cpp"))
    words = set(re.findall(r'(?<!include )"([\w.$<>|/\[\]=-]{2,40})"', text, re.ASCII))
    if target in ("schemas", "requests"):
        words |= {f'\\"{word}\\": 1, ' for word in words}
    path = BUILD / f"{target}.dict"
    path.write_text("".join(f'"{word}"\n' for word in sorted(words | {"%%%%"})))
    return path


def survives(target: str, seconds: int) -> bool:
    corpus, findings, log = BUILD / "corpus" / target, BUILD / "findings", BUILD / f"{target}.log"
    findings.mkdir(exist_ok=True)
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for number, seed in enumerate(TARGETS[target]()):
            (corpus / f"seed-{number}").write_bytes(seed)
    environment = os.environ | {"CARAVAN_FUZZ_TARGET": target}
    if target == "wire":
        environment["CARAVAN_WIRE_SEEDS"] = str(corpus)
    command = [f"{BUILD}/fuzz", str(corpus), f"-max_total_time={seconds}", *LIMITS]
    command += [f"-artifact_prefix={findings}/{target}-", f"-dict={write_dictionary(target)}"]
    with log.open("w") as output:
        status = subprocess.run(command, env=environment, stderr=output).returncode
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {last_line if status == 0 else f'FAILED, see {log}'}", flush=True)
    return status == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=" ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    if unknown := set(given.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}; choose from {', '.join(TARGETS)}")
    with ThreadPoolExecutor(given.jobs) as pool:
        results = list(pool.map(lambda t: survives(t, given.seconds), given.targets or TARGETS))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
