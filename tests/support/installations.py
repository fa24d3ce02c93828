"""For the tests of packages and installations, which run away from the checkout."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from caravan_program import ROOT, Caravan


@dataclass(frozen=True)
class Trial:
    """A model, and what the checkout's program answers with it on one node."""

    model: Path
    expected: Any
    question: str = "Why camels?"

    def arguments(self, model: object) -> list[object]:
        return ["run", "-m", model, "--chat", "-p", self.question, "-n", 128, "--temp", 0]

    def check(self, program: Caravan, *options: object, model: object = None) -> None:
        """That it gives the same bits on two nodes."""
        line = [*self.arguments(model or self.model), "--split", "tensor", "-t", 1]
        result = program.json(*line, "--peer-timeout", 60, *options, cwd="/")
        assert [node["weight_bytes"] > 0 for node in result["nodes"]] == [True, True]
        assert result["logits_hash"] == self.expected["logits_hash"]
        assert result["text"] == self.expected["text"]

    def check_in(self, root: Path, program: str) -> None:
        shutil.copytree(self.model, root / "model", dirs_exist_ok=True)
        self.check(inside(root, program), "--local", 2, model="/model")


def inside(root: Path, *program: str) -> Caravan:
    if os.geteuid() != 0:
        pytest.skip("only root can enter another root")
    (root / "proc").mkdir(exist_ok=True)
    return Caravan(["unshare", f"--root={root}", "--pid", "--kill-child", "--mount-proc", *program])


def succeed(program: Caravan, *arguments: object, **options: Any) -> str:
    done = program.run(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run(*line: object, **options: Any) -> str:
    return succeed(Caravan([]), *line, **options)


def native_arch() -> str:
    return run("dpkg", "--print-architecture").strip()


def package(pattern: str) -> Path:
    """The file of `make package` that matches."""
    found = sorted((ROOT / "build/packages").glob(pattern))
    if not found and "arm64" in pattern:
        pytest.skip("there is no cross-build for arm64")
    assert len(found) == 1, f"run `make package` for {pattern}"
    return found[0]


def libc_root(arch: str) -> Path:
    return Path("/") if arch == native_arch() else (ROOT / "build/arm-package-root").resolve()


def root_with_glibc_alone(folder: Path, arch: str) -> Path:
    """Its files are those that the distribution lists for libc6."""
    triplet = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}[arch]
    loader = {"amd64": "lib64/ld-linux-x86-64.so.2", "arm64": "lib/ld-linux-aarch64.so.1"}[arch]
    listed = run("dpkg-query", "-L", f"libc6:{native_arch()}")
    names = re.findall(r"/lib/[^/]+-gnu/(lib[^/]+\.so\.\d+)$", listed, re.M)
    for name in [loader, *(f"lib/{triplet}/{name}" for name in names)]:
        if (libc_root(arch) / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(libc_root(arch) / name, folder / name)
    return folder
