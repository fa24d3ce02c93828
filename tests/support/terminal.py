"""Runs the program on a pseudo-terminal, as the foreground job of a session of its own."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from typing import Any, Mapping

# A guard against hangs, generous enough for a loaded machine.
PATIENCE_S = 60
CTRL_C, CTRL_D, UP, LEFT, ALT_ENTER = "\x03", "\x04", "\x1b[A", "\x1b[D", "\x1b\r"


def pasted(text: str) -> str:
    return f"\x1b[200~{text}\x1b[201~"


class Terminal:
    """`screen` is all that was written to it. `options`, such as `stdout`, go to `subprocess`."""

    def __init__(self, line: list[str], env: Mapping[str, str], **options: Any) -> None:
        self._master, self._slave = os.openpty()
        self.resize(80)
        os.set_blocking(self._master, False)
        self.first_mode = self.mode()
        self._shown = b""
        self._seen = 0
        streams: dict[str, Any] = (
            dict.fromkeys(("stdin", "stdout", "stderr"), self._slave) | options
        )
        # Under nohup the tests would pass their ignored SIGHUP on, which a terminal does not.
        session = ["env", "--default-signal", "setsid", "--ctty"]
        self.process = subprocess.Popen(
            [*session, *line], env={"PATH": os.defpath, "TERM": "xterm", **env}, **streams
        )

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def screen(self) -> str:
        return self._shown.decode(errors="replace")

    def mode(self) -> list[Any]:
        return termios.tcgetattr(self._slave)

    def resize(self, columns: int) -> None:
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def type(self, keys: str) -> None:
        rest = keys.encode()
        deadline = time.monotonic() + PATIENCE_S
        while rest:
            assert time.monotonic() < deadline, f"nobody reads the keys: {self._shown!r}"
            with contextlib.suppress(BlockingIOError):
                rest = rest[os.write(self._master, rest) :]
            self._read(0.001)

    def expect(self, pattern: str) -> str:
        """Waits for a match, and returns what came between the last one and it."""
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.compile(pattern.encode()).search(self._shown, self._seen)):
            is_alive = self.process.poll() is None
            may_come = (self._read(0.05) or is_alive) and time.monotonic() < deadline
            assert may_come, f"no {pattern!r} in {self._shown[-2000:]!r}"
        between = self._shown[self._seen : match.start()].decode()
        self._seen = match.end()
        return between

    def shows(self, text: str) -> bool:
        """Does not wait."""
        self._read(0)
        return text.encode() in self._shown

    def end(self) -> int:
        """Waits for the program's status."""
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"it does not end: {self._shown[-2000:]!r}"
            self._read(0.01)
        while self._read(0):
            pass
        return self.process.returncode

    def _read(self, patience_s: float) -> bool:
        if not select.select([self._master], [], [], patience_s)[0]:
            return False
        self._shown += os.read(self._master, 65536)
        return True
