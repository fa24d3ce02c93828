"""`make install` from a clone of the last commit."""

import shutil
from pathlib import Path

import pytest
from caravan_program import ROOT, Caravan
from installations import Trial, run

pytestmark = pytest.mark.slow


def test_the_program_and_the_library_outlive_the_clone(tmp_path: Path, trial: Trial) -> None:
    clone, staged = tmp_path / "clone", tmp_path / "staged here"
    run("git", "clone", ROOT.as_uri(), clone)
    run("make", "-C", clone, "install", "PREFIX=/opt/camel", f"DESTDIR={staged}", timeout=3600)
    shutil.rmtree(clone)
    prefix = staged / "opt/camel"
    trial.check(Caravan([str(prefix / "bin/caravan")]), "--local", 2)
    unit = (prefix / "lib/systemd/system/caravan-worker.service").read_text()
    assert '\nExecStart="/opt/camel/bin/caravan" worker ' in unit

    example, build = prefix / "share/doc/caravan/examples/ask", tmp_path / "ask"
    run("cmake", "-S", example, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    assert run(build / "ask", trial.model, trial.question) == trial.expected["text"] + "\n"
