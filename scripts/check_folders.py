"""Checks that each folder of src/ includes only from those before it in CMakeLists.txt, and that
the folders before `os` include no header for I/O or threads."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FIRST_FOLDER_WITH_IO = "os"
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
IO_HEADER = re.compile(
    r"cstdio|filesystem|fstream|iostream|csignal|future|thread|condition_variable|execution"
    r"|(dirent|dlfcn|fcntl|netdb|omp|poll|pthread|signal|spawn|stdio|threads|unistd)\.h"
    r"|fmt/os\.h|(arpa|boost/asio|curl|linux|netinet|spdlog)[/.].*"
    r"|sys/(?!auxv\.h).*"  # The auxiliary vector is memory; it tells Arm's features.
)


def folder_order(root: Path) -> list[str]:
    return re.findall(r"^caravan_folder\((\w+)", (root / "CMakeLists.txt").read_text(), re.M)


def include_fault(header: str, quoted: bool, folder: str, order: list[str]) -> str | None:
    parts = header.split("/")
    if ".." in parts:
        return "write the path from src/"
    if parts[0] in order[order.index(folder) + 1 :]:
        return f"{parts[0]} comes after {folder} in CMakeLists.txt"
    if quoted and parts[0] not in order + ["caravan"]:
        return "a quoted path starts with a folder of src/"
    if order.index(folder) < order.index(FIRST_FOLDER_WITH_IO) and IO_HEADER.fullmatch(header):
        return f"the folders before {FIRST_FOLDER_WITH_IO} do no I/O and start no thread"
    return None


def violations(root: Path) -> Iterator[str]:
    order = folder_order(root)
    for path in sorted(path for path in (root / "src").rglob("*") if path.is_file()):
        name = path.relative_to(root)
        folder = name.parts[1]
        if folder not in order:
            yield f"{name}: {folder} is no caravan_folder of CMakeLists.txt"
            continue
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), start=1):
            include = INCLUDE.match(line)
            if include and (fault := include_fault(include[2], include[1] == '"', folder, order)):
                yield f"{name}:{number}: includes {include[2]}, but {fault}"


if __name__ == "__main__":
    project = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(violations(project)) or 0)
