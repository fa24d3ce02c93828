"""The tarballs, in roots that hold nothing but glibc."""

import os
import re
import shutil
from pathlib import Path

import pytest
from caravan_program import Caravan
from installations import Trial, inside, native_arch, package, root_with_glibc_alone, run

pytestmark = pytest.mark.slow


def unpack(arch: str, folder: Path) -> Path:
    (folder / "caravan").mkdir()
    tarball = package(f"caravan-*-{arch}.tar.gz")
    run("tar", "-xf", tarball, "-C", folder / "caravan", "--strip-components=1")
    return folder / "caravan"


@pytest.fixture
def bare_root(tmp_path: Path) -> Path:
    unpack(native_arch(), tmp_path)
    return root_with_glibc_alone(tmp_path, native_arch())


@pytest.mark.parametrize("arch", sorted({native_arch(), "arm64"}))
def test_no_file_needs_a_glibc_after_2_34(arch: str, tmp_path: Path) -> None:
    tree = unpack(arch, tmp_path)
    symbols = run("readelf", "-W", "--dyn-syms", tree / "bin/caravan", *tree.glob("lib/*/*.so*"))
    assert max(map(int, re.findall(r"@GLIBC_2\.(\d+)", symbols))) == 34
    # An old one would keep a newer system's drivers and MPI from loading.
    assert not list(tree.glob("lib/*/libstdc++*"))


def test_it_runs_a_split_model_and_reports_a_failure(bare_root: Path, trial: Trial) -> None:
    trial.check_in(bare_root, "/caravan/bin/caravan")
    program = inside(bare_root, "/caravan/bin/caravan")
    assert "cannot find" in program.error(1, "run", "-m", "none.gguf", "-p", "hi")


def test_it_downloads_with_certificates_where_red_hat_keeps_them(bare_root: Path) -> None:
    bundle = bare_root / "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
    bundle.parent.mkdir(parents=True)
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", bare_root / "etc")
    program = inside(bare_root, "/caravan/bin/caravan")
    env = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    env["PATH"] = os.environ["PATH"]
    line = ("tokenize", "-m", "openai-community/gpt2", "-p", "Hello world")
    assert "certificate" in program.error(1, *line, env=env)
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", bundle)
    assert program.json(*line, env=env)["tokens"] == [15496, 995]


def test_the_arm64_one_runs_on_an_emulated_pi(tmp_path: Path, trial: Trial) -> None:
    program = Caravan([str(unpack("arm64", tmp_path) / "bin/caravan")])
    root = root_with_glibc_alone(tmp_path / "root", "arm64")
    trial.check(program.under("qemu-aarch64", "-L", root, "-cpu", "cortex-a72"), "--local", 2)


@pytest.mark.parametrize(
    "tool, script, words",
    [
        ("getconf", "echo 32", "write Raspberry Pi OS (64-bit)"),
        ("uname", "echo riscv64", "this machine is riscv64"),
        ("getconf", "echo glibc 2.4", "has glibc 2.4, and this copy needs glibc 2.34"),
        ("getconf", "exit 1", "has no glibc"),
    ],
)
def test_the_starter_says_why_a_system_will_not_do(
    tmp_path: Path, tool: str, script: str, words: str
) -> None:
    (tmp_path / "a link").symlink_to(unpack(native_arch(), tmp_path) / "caravan")
    starter = Caravan([str(tmp_path / "a link")])
    assert starter.run("--version").stdout.startswith("caravan ")
    (tmp_path / tool).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / tool).chmod(0o755)
    done = starter.run("--version", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 1 and words in done.stderr
