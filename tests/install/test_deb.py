"""The .deb files: installed by apt in a fresh Debian, and unpacked here."""

import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from caravan_program import Caravan
from installations import Trial, inside, libc_root, native_arch, package, run, succeed
from lab import LAUNCHER_FLAGS, MPIS

pytestmark = pytest.mark.slow


def apt(root: Path, *arguments: object) -> None:
    program = inside(root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qy")
    succeed(program, "--no-install-recommends", *arguments)


def install(root: Path, name: str, *others: str) -> None:
    shutil.copy(package(f"{name}_*_{native_arch()}.deb"), root / "tmp/new.deb")
    apt(root, "install", "/tmp/new.deb", *others)


def unpacked(arch: str, folder: Path) -> Path:
    run("dpkg-deb", "-x", package(f"caravan_*_{arch}.deb"), folder)
    return folder / "usr"


@pytest.fixture(scope="module")
def debian(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """This machine's release, or the one in CARAVAN_DEBIAN."""
    if os.geteuid() != 0:
        pytest.skip("only root can make another root")
    root = tmp_path_factory.mktemp("debian")
    release = os.environ.get(
        "CARAVAN_DEBIAN", platform.freedesktop_os_release()["VERSION_CODENAME"]
    )
    run("mmdebstrap", "--variant=apt", "--dpkgopt=force-unsafe-io", release, root)
    apt(root, "update")
    yield root
    shutil.rmtree(root)


def test_it_installs_runs_a_split_model_and_leaves_nothing(debian: Path, trial: Trial) -> None:
    install(debian, "caravan")
    trial.check_in(debian, "caravan")
    assert succeed(inside(debian, "dpkg", "--verify", "caravan")) == ""
    unit = (debian / "usr/lib/systemd/system/caravan-worker.service").read_text()
    assert '\nExecStart="/usr/bin/caravan" worker ' in unit
    assert (debian / "usr/lib/caravan/compat/dllama").samefile(debian / "usr/bin/caravan")
    assert not (debian / "usr/bin/dllama").exists()

    apt(debian, "purge", "caravan")
    assert not list((debian / "usr").rglob("*caravan*"))


def test_the_example_builds_against_the_library(debian: Path, trial: Trial) -> None:
    install(debian, "libcaravan-dev", "cmake", "g++", "make")
    shutil.copytree(trial.model, debian / "model", dirs_exist_ok=True)
    succeed(inside(debian, "cmake"), "-S", "/usr/share/doc/caravan/examples/ask", "-B", "/ask")
    succeed(inside(debian, "cmake"), "--build", "/ask")
    answer = succeed(inside(debian, "/ask/ask"), "/model", trial.question)
    assert answer == trial.expected["text"] + "\n"


@pytest.mark.parametrize("mpi", MPIS)
def test_the_plugins_are_found_wherever_it_lies(mpi: str, tmp_path: Path, trial: Trial) -> None:
    program = Caravan([str(unpacked(native_arch(), tmp_path) / "bin/caravan")])
    trial.check(program.under(f"mpirun.{mpi}", *LAUNCHER_FLAGS[mpi], "-n", 2))


def test_the_arm64_one_runs_on_an_emulated_pi(tmp_path: Path, trial: Trial) -> None:
    usr = unpacked("arm64", tmp_path)
    emulator = ("qemu-aarch64", "-L", libc_root("arm64"), "-cpu", "cortex-a76")
    program = Caravan([str(usr / "bin/caravan")]).under(*emulator)
    trial.check(program, "--local", 2)
    trial.check(program.under("mpirun.mpich", *LAUNCHER_FLAGS["mpich"], "-n", 2))
    assert "AArch64" in run("readelf", "-h", usr / "lib/caravan/caravan-mpi-openmpi.so")


def test_man_and_the_shells_read_their_files(tmp_path: Path) -> None:
    share = unpacked(native_arch(), tmp_path) / "share"
    page = Caravan(["man"]).run("--warnings", "-l", share / "man/man1/caravan.1.gz")
    assert page.stderr == "" and "--kv-cache-dtype f32|f16|q8|fp8" in page.stdout
    run("zsh", "-n", share / "zsh/vendor-completions/_caravan")

    def fish_offers(line: str) -> list[str]:
        script = f"source {share}/fish/vendor_completions.d/caravan.fish; complete -C '{line}'"
        env = os.environ | {"PATH": f"{share}/../bin:{os.environ['PATH']}"}
        offers = run("fish", "--no-config", "-c", script, env=env)
        return [offer.split("\t")[0] for offer in offers.splitlines()]

    assert fish_offers("caravan wor") == ["worker"]
    assert fish_offers("caravan --dump-l") == ["--dump-logits"]
    assert sorted(fish_offers("caravan serve --split ")) == ["auto", "pipeline", "tensor"]
