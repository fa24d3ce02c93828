"""Separate network hosts on one Linux machine, for tests and benchmarks.

The `lab` script beside the outside test data makes them: h0, h1, ... are 10.77.0.1, .2, ... and
have no way out. They share the files and the cores. Tests take the `lab` fixture; scripts write

    with Lab() as lab:
        lab.up(2, rate="1gbit")
        lab.start(1, "caravan", "worker", memory="300M", cpus="1")
        caravan.under(*lab.on(0)).json("run", "--workers", lab.address(1), ...)
"""

import os
import secrets
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from caravan_program import ROOT

MPIS = ("openmpi", "mpich")
# For ranks on this machine alone, outside a lab.
LAUNCHER_FLAGS = {
    "openmpi": "--allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader"
    " --mca pml ob1 --mca oob_tcp_if_include lo".split(),
    "mpich": "-hosts localhost -genv UCX_TLS sm,self".split(),
}


class LabUnavailable(Exception):
    """This machine lacks something. The fixture turns it into a skip."""


class Traffic(NamedTuple):
    """Bytes since `up`, packet headers included."""

    sent: int
    received: int


class Peak(NamedTuple):
    memory: int
    oom_kills: int


def shared_data() -> Path:
    return Path(os.environ.get("CARAVAN_SHARED", ROOT.parent / "shared" / "data"))


class Lab:
    """Hosts are given by number. Leaving the `with` block ends all that runs on them."""

    def __init__(self) -> None:
        self.name = f"t{os.getpid()}_{secrets.token_hex(3)}"
        self.script = shared_data().resolve().parent / "lab"
        self._started: list["subprocess.Popen[str]"] = []
        if not self.script.is_file():
            self.unavailable(f"the lab script is not at {self.script}")
        if os.geteuid() != 0:
            self.unavailable("lab hosts need root")
        self.need("ip", "tc", "sysctl", "nsenter")

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def unavailable(self, reason: str) -> None:
        raise LabUnavailable(reason)

    def need(self, *programs: str) -> None:
        if missing := [name for name in programs if not shutil.which(name)]:
            self.unavailable(f"{', '.join(missing)} not found: run `scripts/packages install lab`")

    def up(self, hosts: int, rate: str = "", delay_ms: int = 0, burst: str = "") -> "Lab":
        """`rate` is each link's, as in "1gbit"; the delay is one way; `burst` is as in "128kb"."""
        if delay_ms:
            self.need("vde_switch", "wirefilter")
        if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
            self.unavailable("this process may not make namespaces")
        shape = ["--delay", delay_ms, *(["--rate", rate] if rate else [])]
        self._call("up", hosts, *shape, LAB_BURST=burst)
        return self

    def down(self) -> None:
        self._call("down")
        for process in self._started:
            process.kill()
            with process:  # Closes its pipes, and waits.
                pass
        self._started.clear()

    def address(self, host: int) -> str:
        return f"10.77.0.{host + 1}"

    def on(self, host: int, memory: str = "", cpus: object = "") -> list[str]:
        """The words that put a command on a host, as for `Caravan.under`. The process is the
        command itself. A memory cap, as in "300M", stays with the host; `cpus` is taskset's list.
        """
        limits = [*(["--memory", memory] if memory else []), *(["--cpus", cpus] * (cpus != ""))]
        return self._line("run", f"h{host}", *limits, "--")

    def run(
        self, host: int, *command: object, memory: str = "", cpus: object = "", **options: Any
    ) -> "subprocess.CompletedProcess[str]":
        """Other keyword arguments go to `subprocess`, here and in `start`."""
        options.setdefault("timeout", 600)
        line = [*self.on(host, memory, cpus), *map(str, command)]
        return subprocess.run(line, capture_output=True, encoding="utf-8", **options)

    def start(
        self, host: int, *command: object, memory: str = "", cpus: object = "", **options: Any
    ) -> "subprocess.Popen[str]":
        line = [*self.on(host, memory, cpus), *map(str, command)]
        self._started.append(subprocess.Popen(line, encoding="utf-8", **options))
        return self._started[-1]

    def mpirun(self, ranks: int, mpi: str = "openmpi") -> list[str]:
        """The words that start one rank on each of the first hosts, as for `Caravan.under`."""
        self.need(f"mpirun.{mpi}")
        return self._line("mpirun", ranks, "--", LAB_MPI=mpi)

    def avahi(self, *hosts: int) -> None:
        self.need("dbus-daemon", "avahi-daemon")
        for host in hosts:
            self._call("avahi", f"h{host}")

    def cut(self, host: int) -> None:
        """Drops all its packets, silently."""
        self._call("cut", f"h{host}")

    def mend(self, host: int) -> None:
        self._call("mend", f"h{host}")

    def bytes(self, host: int) -> Traffic:
        return Traffic(*map(int, self._call("bytes", f"h{host}").split()[1::2]))

    def peak(self, host: int) -> Peak:
        """Of a host that has a memory cap."""
        return Peak(*map(int, self._call("peak", f"h{host}").split()[1::2]))

    def _line(self, *words: object, **variables: str) -> list[str]:
        settings = [f"{name}={value}" for name, value in variables.items()]
        return ["env", f"LAB_NAME={self.name}", *settings, str(self.script), *map(str, words)]

    def _call(self, *words: object, **variables: str) -> str:
        line = self._line(*words, **variables)
        done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120)
        if done.returncode != 0:
            raise RuntimeError(f"lab {' '.join(map(str, words))} failed: {done.stderr}")
        return done.stdout
