"""What all tests of the command line share."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from caravan_program import ROOT, Caravan
from gpus import Gpus
from lab import Lab, shared_data
from workers import Workers

# A developer's own card would change the bits that the tests expect.
os.environ["CARAVAN_DEVICE"] = "cpu"


@pytest.fixture(scope="session")
def caravan() -> Caravan:
    return Caravan([os.environ.get("CARAVAN", str(ROOT / "build" / "caravan"))])


@pytest.fixture(scope="session")
def shared() -> Path:
    folder = shared_data()
    if not folder.is_dir():
        pytest.skip(f"the outside test data is not in {folder}")
    return folder


class SkippingLab(Lab):
    def unavailable(self, reason: str) -> None:
        pytest.skip(reason)


@pytest.fixture
def lab() -> Iterator[Lab]:
    """Without hosts until the test calls `up`."""
    with SkippingLab() as hosts:
        yield hosts


@pytest.fixture
def gpus(caravan: Caravan, tmp_path: Path, tmp_path_factory: pytest.TempPathFactory) -> Gpus:
    """Without devices until the test adds some."""
    # Compiling shaders takes most of these tests' time, so parallel ones share Mesa's cache.
    return Gpus(caravan, tmp_path / "gpus", tmp_path_factory.getbasetemp().parent / "shaders")


@pytest.fixture
def workers(caravan: Caravan, tmp_path: Path) -> Iterator[Workers]:
    """Without workers until the test calls `start`."""
    with Workers(caravan, tmp_path / "workers") as started:
        yield started
