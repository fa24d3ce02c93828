"""Standing workers for tests and benchmarks, on loopback or on lab hosts.

Tests take the `workers` fixture; scripts write `with Workers(caravan, folder) as workers`.

    first, second = workers.start(), workers.start("--memory", "200M")
    caravan.json("run", "-m", model, "-p", "hi", *workers.flags(first, second))

    remote = workers.start(lab=lab, host=1, memory="300M")
    caravan.under(*lab.on(0)).json("run", ..., *workers.flags(remote))
"""

import os
import re
import secrets
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Mapping

from caravan_program import Caravan
from lab import Lab

# A guard against hangs, generous enough for a loaded machine.
PATIENCE_S = 60


def wait_for(condition: Callable[[], object], what: Callable[[], str] | str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, what() if callable(what) else f"waited for {what}"
        time.sleep(0.01)


def freeze(process: "subprocess.Popen[bytes]") -> None:
    """Returns once all its threads stand still, which may be long after the signal."""
    process.send_signal(signal.SIGSTOP)
    if process.returncode is None:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def cached_files(folder: Path) -> list[Path]:
    """The pieces in a worker's cache folder, or the hashes in a coordinator's."""
    return sorted(path for path in folder.glob("*/*") if re.fullmatch("[0-9a-f]{32}", path.name))


class Worker:
    """`address` is what `--workers` takes, and the node's name in results and errors."""

    def __init__(self, line: list[str], host: str, folder: Path, env: Mapping[str, str]) -> None:
        self.host = host
        self.port = 0
        self.cache = folder / "cache"
        self._line = line
        self._log = folder / "log"
        self._env = {**os.environ, "CARAVAN_CACHE": str(self.cache), **env}
        folder.mkdir(parents=True)
        self._launch()

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def log(self) -> str:
        """All that it has printed since it was last started."""
        return self._log.read_text(errors="replace")

    def await_log(self, phrase: str, count: int = 1) -> None:
        """A job prints "job from HOST began", and "job from HOST ended" once it is freed."""
        wait_for(
            lambda: self.log().count(phrase) >= count or self.process.poll() is not None,
            lambda: f"no {phrase!r} in: {self.log()}",
        )
        assert self.log().count(phrase) >= count, f"the worker exited: {self.log()}"

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        freeze(self.process)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def restart(self) -> None:
        """Kills it if need be, and starts it with the same port and cache."""
        self.kill()
        self._launch()

    def _launch(self) -> None:
        with self._log.open("wb") as log:
            line = [*self._line, "--port", str(self.port)]
            self.process = subprocess.Popen(line, stdout=log, stderr=log, env=self._env)
        try:
            self.await_log("listening on")
        except BaseException:
            self.kill()
            raise
        self.port = int(re.findall(r"listening on \S+:(\d+)", self.log())[0])


class Workers:
    """They share a new key. Each has a free port, a cache folder of its own and one thread."""

    def __init__(self, caravan: Caravan, folder: Path) -> None:
        self.started: list[Worker] = []
        self.key_file = folder / "key"
        self._caravan = caravan
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.key_file.write_text(secrets.token_hex(32) + "\n")

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.started:
            worker.kill()

    def start(
        self,
        *options: object,
        lab: Lab | None = None,
        host: int = 0,
        memory: str = "",
        cpus: object = "",
        loopback: str = "127.0.0.1",
        program: Caravan | None = None,
        keyed: bool = True,
        env: Mapping[str, str] | None = None,
    ) -> Worker:
        """Returns once it listens. `options` override the defaults; `memory` and `cpus` are the lab
        host's limits; `program` may be an emulated one."""
        caravan = program or self._caravan
        defaults: list[object] = ["-t", 1, *(["--key-file", self.key_file] if keyed else [])]
        if lab:
            caravan = caravan.under(*lab.on(host, memory, cpus))
        else:
            defaults += ["--host", loopback]
        line = caravan.line("worker", *defaults, *options)
        folder = self._folder / f"worker{len(self.started)}"
        # The key of whoever runs the tests stays out of them.
        settings = {"CARAVAN_KEY": "", "XDG_CONFIG_HOME": str(folder), **(env or {})}
        self.started.append(Worker(line, lab.address(host) if lab else loopback, folder, settings))
        return self.started[-1]

    def flags(self, *chosen: Worker) -> list[str]:
        """What a coordinator needs to use these workers, or all that were started."""
        addresses = ",".join(worker.address for worker in chosen or self.started)
        return ["--workers", addresses, "--key-file", str(self.key_file)]
