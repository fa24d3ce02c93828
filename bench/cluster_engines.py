"""How to ask each engine for its speed and its traffic on lab hosts.

Host 0 coordinates, and each host has one core. The peers listen on all interfaces, so they never
run outside the lab.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engines import Rates, output_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from caravan_program import Caravan  # noqa: E402
from lab import Lab  # noqa: E402
from workers import Workers, wait_for  # noqa: E402

PROMPT_TOKENS = 128
DECODED_TOKENS = 32
PEER_PORT = 9991
CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Link:
    rate: str = ""
    burst: str = ""  # What an idle host sends at no cost, as the lab has it for this rate.
    delay_ms: int = 0


class Hosts:
    """A lab whose rate can be lifted while weights are loaded, with a standing worker on each host
    but the first."""

    def __init__(self, lab: Lab, workers: Workers, count: int, link: Link) -> None:
        self.lab = lab
        self.workers = workers
        self.count = count
        self.link = link

    def core(self, host: int) -> int:
        return CORES[host % len(CORES)]

    def on(self, host: int) -> list[str]:
        return self.lab.on(host, cpus=self.core(host))

    def shape(self, limited: bool) -> None:
        if not self.link.rate:
            return
        bucket = ["tbf", "rate", self.link.rate, "burst", self.link.burst, "latency", "50ms"]
        for host in range(self.count):
            line = ["tc", "qdisc", "replace", "dev", "eth0", "root"]
            output_of(*self.lab.on(host), *line, *(bucket if limited else ["pfifo"]))

    def sent_bytes(self) -> int:
        return sum(self.lab.bytes(host).sent for host in range(self.count))

    @contextmanager
    def running(self, host: int, *command: object) -> Iterator[None]:
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = self.lab.start(host, *command, cpus=self.core(host), **quiet)
        try:
            yield
        finally:
            process.kill()
            process.wait()

    @contextmanager
    def serving(self, hosts: range, *command: object) -> Iterator[list[str]]:
        """Runs a peer's server on these hosts, and gives their addresses."""
        with ExitStack() as servers:
            for host in hosts:
                where = ["--host", self.lab.address(host), "--port", PEER_PORT]
                servers.enter_context(self.running(host, *command, *where))
                wait_for(lambda: f":{PEER_PORT} " in self.lab.run(host, "ss", "-ltn").stdout, "it")
            yield [f"{self.lab.address(host)}:{PEER_PORT}" for host in hosts]

    def watch(self, command: list[object], marker: bytes, action: Callable[[], None]) -> str:
        """The output of a command on host 0, paused for `action` once it prints `marker`."""
        line = [*self.on(0), "stdbuf", "-oL", *map(str, command)]
        with subprocess.Popen(
            line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
        ) as process:
            assert process.stdout
            text = b""
            while more := process.stdout.read(65536):
                if marker in (text := text + more):
                    process.send_signal(signal.SIGSTOP)
                    try:
                        action()
                    finally:
                        process.send_signal(signal.SIGCONT)
                    break
            text += process.stdout.read()
        if process.returncode != 0 or marker not in text:
            raise SystemExit(f"{' '.join(line)} failed:\n{text.decode(errors='replace')}")
        return text.decode(errors="replace")

    def watch_loading(self, command: list[object], loaded: bytes) -> str:
        self.shape(False)
        return self.watch(command, loaded, lambda: self.shape(True))


@contextmanager
def open_hosts(program: Path, caches: Path, count: int, link: Link) -> Iterator[Hosts]:
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        lab.up(count, delay_ms=link.delay_ms)
        with Workers(Caravan([str(program)]), Path(folder)) as workers:
            hosts = Hosts(lab, workers, count, link)
            for host in range(1, count):
                cache = caches / f"host{host}"
                workers.start("--cache-dir", cache, lab=lab, host=host, cpus=hosts.core(host))
            yield hosts


def caravan_bench(
    *command: object, prompt: int = PROMPT_TOKENS, decoded: int = DECODED_TOKENS
) -> Rates:
    """`command` is `caravan bench` with its model and nodes."""
    sizes = ["-p", prompt, "-n", decoded, "-r", 1]
    result = json.loads(output_of(*command, *sizes, "--json"))
    rates = {key: result[f"{key}_tokens_per_s"] for key in ("prompt", "decode")}
    rates["working"] = sum(not node["idle"] for node in result["nodes"])
    rates["pipeline"] = result["split"] == "pipeline"
    if predicted := result.get("predicted_tokens_per_s"):
        rates["predicted"] = predicted
    return rates


def caravan_traffic(hosts: Hosts, run: list[object]) -> Rates:
    """What 64 more tokens add to a run, once a first one has filled the workers' caches."""
    totals = []
    for tokens in (1, 1, 65):
        output_of(*hosts.on(0), *run, "-n", tokens)
        totals.append(hosts.sent_bytes())
    return {"kilobytes": (totals[2] - totals[1] - (totals[1] - totals[0])) / 64 / 1000}


@dataclass
class LlamaRpc:
    """llama.cpp's llama-bench and RPC server."""

    bench: Path
    server: Path
    model: Path

    def layers(self, hosts: Hosts) -> Rates:
        """Half of them on the worker. The output matrix stays, which spares the link the logits."""
        local = r"output.*=CPU;token_embd.*=CPU"
        return self._measure(hosts, range(1, 2), "-ngl", 9, "-ot", local)

    def tensor(self, hosts: Hosts) -> Rates:
        """This mode computes on servers only, so one shares the client's core."""
        return self._measure(hosts, range(2), "-ngl", 99, "-sm", "tensor", "-fa", 1)

    def _measure(self, hosts: Hosts, servers: range, *flags: object) -> Rates:
        with hosts.serving(servers, self.server, "-t", 1) as addresses:
            command = [self.bench, "-m", self.model, "-t", 1, "-rpc", ",".join(addresses), *flags]
            # A short prompt first pages the weights in.
            command += ["-p", f"8,{PROMPT_TOKENS}", "-n", DECODED_TOKENS, "-r", 1, "--no-warmup"]
            text = hosts.watch_loading([*command, "--progress", "-o", "jsonl"], b"prompt run")
        tests = [json.loads(line) for line in re.findall(r"(?m)^\{.*\}$", text)]
        return {"decode" if test["n_gen"] else "prompt": test["avg_ts"] for test in tests}


@dataclass
class Dllama:
    """distributed-llama, whose files make each letter one token."""

    program: Path
    model: Path
    tokenizer: Path

    @contextmanager
    def _command(self, hosts: Hosts, prompt: int, decoded: int) -> Iterator[list[object]]:
        common = ["--nthreads", 1]
        with hosts.serving(range(1, hosts.count), self.program, "worker", *common) as addresses:
            yield [
                *[self.program, "inference", "--model", self.model, "--tokenizer", self.tokenizer],
                *["--buffer-float-type", "q80", "--steps", prompt + decoded, *common],
                *["--max-seq-len", prompt + decoded + 1, "--prompt", "a" * prompt],
                *["--workers", *addresses],
            ]

    def speed(self, hosts: Hosts) -> Rates:
        with self._command(hosts, PROMPT_TOKENS, DECODED_TOKENS) as command:
            text = hosts.watch_loading(command, b"Weights loaded")
        prompt, decode = re.findall(r"tokens/s: ([\d.]+)", text)
        return {"prompt": float(prompt), "decode": float(decode)}

    def traffic(self, hosts: Hosts) -> Rates:
        """Few tokens, since its nodes spin on the cores that they share."""
        before: list[int] = []
        with self._command(hosts, 2, 4) as command:
            text = hosts.watch(command, b" Pred", lambda: before.append(hosts.sent_bytes()))
            later_tokens = text.count(" Pred ") - 1
            return {"kilobytes": (hosts.sent_bytes() - before[0]) / later_tokens / 1000}
