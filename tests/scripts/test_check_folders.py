"""The folder-order check must catch what it is there for."""

import subprocess
import sys
from pathlib import Path

import check_folders
import pytest


def check(root: Path, file: str, include: str) -> "subprocess.CompletedProcess[str]":
    folders = ["base", "text", "os", "cli"]
    (root / "CMakeLists.txt").write_text("".join(f"caravan_folder({f} x)\n" for f in folders))
    path = root / "src" / file
    path.parent.mkdir(parents=True)
    path.write_text(f"// The second line counts.\n{include}\n")
    command = [sys.executable, check_folders.__file__, str(root)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "file, include",
    [
        ("text/a.cpp", '#include "base/error.h"'),
        ("text/jinja/a.cpp", '#include "text/jinja/a.h"'),
        ("base/a.cpp", "#include <sys/auxv.h>"),
        ("os/a.cpp", "#include <thread>"),
    ],
)
def test_allowed(tmp_path: Path, file: str, include: str) -> None:
    result = check(tmp_path, file, include)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "file, include, message",
    [
        ("base/a.h", '#include "text/a.h"', "src/base/a.h:2: includes text/a.h, but text comes"),
        ("os/a.cpp", "#  include <cli/a.h>", "cli comes after os"),
        ("base/a.cpp", '#include "base/../os/a.h"', "from src/"),
        ("base/a.cpp", '#include "a.h"', "starts with a folder"),
        ("text/jinja/a.cpp", "#include <thread>", "start no thread"),
        ("text/a.cpp", "#include <fstream>", "no I/O"),
        ("text/a.cpp", "#include <sys/mman.h>", "no I/O"),
        ("utils/a.cpp", "", "utils is no caravan_folder"),
    ],
)
def test_refused(tmp_path: Path, file: str, include: str, message: str) -> None:
    result = check(tmp_path, file, include)
    assert result.returncode == 1
    assert message in result.stderr
