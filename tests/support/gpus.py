"""Vulkan devices for tests: lavapipe as it is, or disguised by tests/fake_card/driver.cpp."""

import json
import platform
import shutil
from pathlib import Path

import pytest
from caravan_program import Caravan

LAVAPIPE = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")
MEBIBYTE = 1 << 20
# What the program leaves to a driver.
DRIVER_BYTES = 128 * MEBIBYTE
PLENTY = 2048 * MEBIBYTE


class Gpus:
    """The program sees the devices that were added, in an order of the loader's."""

    def __init__(self, caravan: Caravan, folder: Path, cache: Path) -> None:
        self._program = caravan
        self._folder = folder
        self._cache = cache
        self._drivers: list[Path] = []
        self.validates = True
        folder.mkdir()

    def _lavapipe(self) -> Path:
        found = [path for path in (LAVAPIPE, LAVAPIPE.with_name("lvp_icd.json")) if path.exists()]
        if not found:
            pytest.skip("lavapipe is missing: run `scripts/packages install test`")
        return found[0]

    def _add_driver(self, manifest: str) -> None:
        self._drivers.append(self._folder / f"driver{len(self._drivers)}.json")
        self._drivers[-1].write_text(manifest)

    def add_renderers(self, count: int = 1) -> Caravan:
        for _ in range(count):
            self._add_driver(self._lavapipe().read_text())
        return self.caravan

    def add_card(
        self, free: int = PLENTY, granted: int = PLENTY, submissions: int = 1 << 60, bus: int = 0
    ) -> Caravan:
        """It reports `free` bytes of 4 GiB, gives `granted`, and is lost after `submissions`.

        It has a PCI bus of its own, unless one is named.
        """
        built = Path(self._program.command[-1]).parent / "libfake_card.so"
        if not built.exists():
            pytest.skip(f"{built} is missing: `make test` builds it")
        library = shutil.copy(built, self._folder / f"card{len(self._drivers)}.so")
        manifest = json.loads(self._lavapipe().read_text())
        settings = (manifest["ICD"]["library_path"], 2 * PLENTY, free, granted, submissions)
        bus = bus or 100 + len(self._drivers)
        Path(f"{library}.txt").write_text(" ".join(map(str, (*settings, bus))))
        manifest["ICD"]["library_path"] = str(library)
        self._add_driver(json.dumps(manifest))
        return self.caravan

    def card_log(self) -> str:
        """Of the first: an "a" for each allocation, and a "d" for each dispatch recorded."""
        return (self._folder / "card0.so.log").read_text()

    @property
    def environment(self) -> dict[str, str]:
        """The validation layer prints to standard output, where it spoils any JSON."""
        drivers = ":".join(map(str, self._drivers or [self._folder / "none.json"]))
        return {
            "VK_ICD_FILENAMES": drivers,
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation" if self.validates else "",
            "CARAVAN_DEVICE": "",
            "NODEVICE_SELECT": "1",
            "LP_NUM_THREADS": "2",
            "XDG_CACHE_HOME": str(self._cache),
        }

    @property
    def caravan(self) -> Caravan:
        return self._program.under("env", *(f"{k}={v}" for k, v in self.environment.items()))
