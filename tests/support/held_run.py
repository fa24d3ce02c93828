"""A run that cannot get past the start of its answer until the test lets it."""

import fcntl
import os
import struct
import subprocess
import termios
from pathlib import Path
from typing import NamedTuple

from workers import PATIENCE_S, wait_for

FREE_BYTES = 12


class Ending(NamedTuple):
    status: int
    answer: bytes
    notes: str


class HeldRun:
    """Its standard output is a pipe that is all but full."""

    def __init__(self, line: list[str], folder: Path) -> None:
        self._pipe, writer = os.pipe()
        self._filler = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096) - FREE_BYTES
        os.write(writer, bytes(self._filler))
        self._notes = folder / "notes.txt"
        with self._notes.open("wb") as notes:
            self.process = subprocess.Popen(line, stdout=writer, stderr=notes)
        os.close(writer)
        os.set_blocking(self._pipe, False)
        self._answer = b""

    def __enter__(self) -> "HeldRun":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait(PATIENCE_S)
        os.close(self._pipe)

    def notes(self) -> str:
        return self._notes.read_text(errors="replace")

    def has_answered(self) -> bool:
        held: int = struct.unpack("i", fcntl.ioctl(self._pipe, termios.FIONREAD, bytes(4)))[0]
        return held > self._filler

    def await_answer(self) -> None:
        wait_for(self.has_answered, self.notes)

    def release_until(self, phrase: str) -> None:
        wait_for(lambda: self._drain() or phrase in self.notes(), self.notes)

    def finish(self) -> Ending:
        wait_for(self._drain, self.notes)
        return Ending(self.process.wait(PATIENCE_S), self._answer[self._filler :], self.notes())

    def _drain(self) -> bool:
        """True at the end of the output."""
        try:
            while part := os.read(self._pipe, 65536):
                self._answer += part
        except BlockingIOError:
            return False
        return True
