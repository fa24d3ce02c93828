"""What `make` says before it builds."""

import os
import subprocess
from pathlib import Path

from caravan_program import ROOT


def test_a_32_bit_system_is_told_before_anything_is_installed(tmp_path: Path) -> None:
    (tmp_path / "getconf").write_text("#!/bin/sh\necho 32\n")
    (tmp_path / "getconf").chmod(0o755)
    done = subprocess.run(
        ["make", "-f", ROOT / "Makefile", "JOBS=1"],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0 and "Raspberry Pi OS (64-bit)" in done.stderr
    assert "scripts/packages" not in done.stderr
