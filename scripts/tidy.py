"""Runs clang-tidy on all C++, or on the folders named.

Parsing the libraries' headers takes most of clang-tidy's time, so a folder's sources and tests are
checked as one text. They are pasted together, not included, since some checks look only at the main
file. A clean result is remembered by the hash of all that it depends on.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "caravan-build/tidy"
INCLUDE_ROOTS = [ROOT / "src", ROOT / "tests", ROOT / "include", ROOT]
X86_KERNELS = ROOT / "src/kernels/x86"
ARM_KERNELS = ROOT / "src/kernels/arm"
MPI_PLUGIN = ROOT / "src/comm/mpi/plugin/main.cpp"
# In one text, a file's names shadow those of the files before it. GCC checks each file alone.
EXTRA_FLAGS = ["-Wno-shadow", "-Wno-unknown-warning-option"]


@dataclass
class Unit:
    """Files that are checked together."""

    name: str
    files: list[Path]
    flags: list[str]


def sources_in(unit: Path) -> list[Path]:
    """CMake compiles several files as one by including them all."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())]


def read_flags(build: Path) -> dict[Path, list[str]]:
    """The flags that decide how each file of a configured build is parsed."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        wanted = re.compile(r"-(D|I|isystem|m|std=|W(?!error))")
        for path in sources_in(Path(entry["file"])):
            flags[path.resolve()] = [word for word in words if wanted.match(word)]
    return flags


def folder_of(path: Path) -> str:
    parts = path.relative_to(ROOT).parts
    return "bench" if parts[0] == "bench" else parts[1]


def plan_units(folders: list[str]) -> list[Unit]:
    flags = read_flags(ROOT / "build")
    if (ROOT / "build/arm-root").exists() and (ROOT / "build/arm/compile_commands.json").exists():
        for path, arm_flags in read_flags(ROOT / "build/arm").items():
            if ARM_KERNELS in path.parents:
                flags[path] = ["--target=aarch64-linux-gnu", *arm_flags]

    groups = defaultdict(list)
    for path in sorted(p for top in ("src", "tests", "bench") for p in (ROOT / top).rglob("*.cpp")):
        if folders and folder_of(path) not in folders:
            continue
        for_one_processor = path.parent in (X86_KERNELS, ARM_KERNELS)
        name = str(path.relative_to(ROOT))
        if path in flags:
            alone = for_one_processor or folder_of(path) == "bench"
            groups[name if alone else folder_of(path)].append(path)
        elif for_one_processor or path == MPI_PLUGIN:
            print(f"SKIPPED: {name}, which this machine cannot build")
        else:
            sys.exit(f"{name} is in no build, so it cannot be checked")
    return [
        Unit(name, files, list(dict.fromkeys(flag for path in files for flag in flags[path])))
        for name, files in groups.items()
    ]


def with_own_headers(files: list[Path]) -> list[Path]:
    found = list(files)
    for path in found:  # Grows as it goes.
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.M):
            candidates = (folder / name for folder in [path.parent, *INCLUDE_ROOTS])
            found += [header for header in candidates if header.is_file() and header not in found]
    return found


def fingerprint(unit: Unit, tool_version: str) -> str:
    inputs = [*with_own_headers(unit.files), ROOT / ".clang-tidy", Path(__file__)]
    flags = [flag.replace(str(ROOT), "") for flag in unit.flags]
    texts = [tool_version, *flags, *(path.read_text() for path in inputs)]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def run_clang_tidy(unit: Unit) -> str:
    """Returns the findings, at their places in the original files; nothing if there are none."""
    lines, places = [], []
    for path in unit.files:
        for number, line in enumerate(path.read_text().split("\n"), start=1):
            lines.append(line)
            places.append(f"{path.relative_to(ROOT)}:{number}")
    pasted = ROOT / "build/tidy" / (unit.name.replace("/", "-") + ".cpp")
    pasted.parent.mkdir(exist_ok=True)
    pasted.write_text("\n".join(lines))

    neighbours = sorted({f"-iquote{path.parent}" for path in unit.files})
    command = ["clang-tidy", "--quiet", str(pasted), "--", *unit.flags, *neighbours, *EXTRA_FLAGS]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode == 0:
        return ""
    report = result.stdout or result.stderr or f"clang-tidy ended with status {result.returncode}\n"
    return re.sub(rf"{re.escape(str(pasted))}:(\d+)", lambda at: places[int(at[1]) - 1], report)


def is_clean(unit: Unit, tool_version: str) -> bool:
    stamp = CACHE / fingerprint(unit, tool_version)
    if stamp.exists():
        print(f"tidy {unit.name}: unchanged", flush=True)
        return True
    start = time.monotonic()
    findings = run_clang_tidy(unit)
    verdict = "FAILED" if findings else "clean"
    print(f"{findings}tidy {unit.name}: {verdict}, {time.monotonic() - start:.0f} s", flush=True)
    if not findings:
        stamp.touch()
    return not findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("folders", nargs="*")
    arguments = parser.parse_args()

    units = plan_units(arguments.folders)
    if not units:
        sys.exit(f"there is no C++ in {', '.join(arguments.folders)}")
    # The longest first, so that no core is left alone with one at the end.
    units.sort(key=lambda unit: -sum(path.stat().st_size for path in unit.files))
    version = subprocess.check_output(["clang-tidy", "--version"], text=True).split("Host CPU")[0]
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda unit: is_clean(unit, version), units))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
