"""What all tests of the command line share."""

import os
from pathlib import Path

import pytest
from caravan_program import ROOT, Caravan


@pytest.fixture(scope="session")
def caravan() -> Caravan:
    return Caravan([os.environ.get("CARAVAN", str(ROOT / "build" / "caravan"))])


@pytest.fixture(scope="session")
def shared() -> Path:
    folder = Path(os.environ.get("CARAVAN_SHARED", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the outside test data is not in {folder}")
    return folder
