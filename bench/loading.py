#!/usr/bin/env python3
"""Measures how fast weights reach a node: over a lab's gigabit link, and streamed from the disk.

It needs root. --work must be on the disk to be measured, with room for twice the model.
"""

import argparse
import json
import mmap
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from caravan_program import Caravan  # noqa: E402
from lab import Lab  # noqa: E402
from page_cache import evict  # noqa: E402
from workers import Workers, wait_for  # noqa: E402

BULK_BYTES = 200 << 20
SINK = """
import socket, time
link = socket.create_server(("", 9000)).accept()[0]
buffer, total, began = bytearray(1 << 20), 0, time.perf_counter()
while count := link.recv_into(buffer):
    total += count
print(total / (time.perf_counter() - began))
"""
SOURCE = "import socket, sys; socket.create_connection((sys.argv[1], 9000)).sendall(bytes({}))"
SHORT_RUN = ("--prompt-tokens", "1,2,3", "--ignore-eos", "--temp", 0, "-c", 256)


def link_rate(lab: Lab) -> float:
    """Bytes a second of plain TCP, from the first host to the second."""
    with tempfile.TemporaryFile("w+") as result:
        sink = lab.start(1, sys.executable, "-c", SINK, stdout=result)
        source = [sys.executable, "-c", SOURCE.format(BULK_BYTES), lab.address(1)]
        wait_for(lambda: lab.run(0, *source).returncode == 0, "the sink")
        sink.wait()
        result.seek(0)
        return float(result.read())


def disk_rate(file: Path, readers: int) -> float:
    """Bytes a second, in reads of 2 MiB past the page cache."""
    size = 2 << 20
    descriptor = os.open(file, os.O_RDONLY | os.O_DIRECT)

    def read_turns(first: int) -> int:
        buffer = mmap.mmap(-1, size)
        offsets = range(first * size, file.stat().st_size, readers * size)
        return sum(os.preadv(descriptor, [buffer], offset) for offset in offsets)

    began = time.perf_counter()
    with ThreadPoolExecutor(readers) as threads:
        total = sum(threads.map(read_turns, range(readers)))
    os.close(descriptor)
    return total / (time.perf_counter() - began)


def cold_load(caravan: Caravan, model: Path, work: Path) -> dict[str, Any]:
    """Two workers with empty caches and 512 MB each get all the weights; then the same again."""
    with Lab() as lab, Workers(caravan, work / "workers") as workers:
        lab.up(3, rate="1gbit")
        figures: dict[str, Any] = {"link_bytes_per_s": link_rate(lab)}
        for host in (1, 2):
            workers.start(lab=lab, host=host, memory="512M")
        job = ["run", "-m", model, *SHORT_RUN, "-n", 1, "--cache-dir", work, "--shares", "0,1,1"]
        for start in ("cold", "second"):
            evict(model)
            before = lab.bytes(0).sent
            result = caravan.under(*lab.on(0)).json(*job, *workers.flags())
            figures[start] = {
                "load_s": result["timings"]["load_s"],
                "loaded_bytes": sum(node["loaded_bytes"] for node in result["nodes"]),
                "link_bytes": lab.bytes(0).sent - before,
            }
    rate = figures["cold"]["loaded_bytes"] / figures["cold"]["load_s"]
    return figures | {"part_of_link": rate / figures["link_bytes_per_s"]}


def streaming(caravan: Caravan, model: Path, work: Path, llama: Path | None) -> dict[str, Any]:
    """One host with half of the model's size in memory."""
    cap = f"{model.stat().st_size >> 21}M"
    job = ["run", "-m", model, *SHORT_RUN, "-n", 12, "--cache-dir", work]
    expected = caravan.json(*job)["logits_hash"]
    with Lab() as lab:
        lab.up(1)
        evict(model)
        result = caravan.under(*lab.on(0, cap)).json(*job, "--stream-weights")
        (node,) = result["nodes"]
        rate = result["timings"]["decode_tokens_per_s"]
        # Of a file as new as the streamed one: a virtual disk's host may have cached both.
        fresh = Path(shutil.copy(model, work))
        evict(fresh)
        disk = max(disk_rate(fresh, readers) for readers in (1, 4, 8))
        figures = {"cap": cap, "same_hash": result["logits_hash"] == expected, "node": node}
        figures |= {"tokens_per_s": rate, "disk_bytes_per_s": disk}
        figures["part_of_disk"] = rate * node["streamed_bytes"] / disk
        if llama:
            evict(model)
            sizes = ["-p", 0, "-n", 4, "-r", 1, "-t", node["threads"], "-o", "json"]
            # Its repacked copies of the weights would not fit.
            done = lab.run(0, llama, "-m", model, *sizes, "--repack", 0, memory=cap)
            ran = done.returncode == 0
            figures["llama_cpp"] = json.loads(done.stdout)[0]["avg_ts"] if ran else done.stderr
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["cold", "streaming"])
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--caravan", type=Path, default=Path("build/caravan"))
    parser.add_argument("--llama", type=Path, help="llama-bench")
    parser.add_argument("--work", type=Path, default=Path("/var/tmp"))
    options = parser.parse_args()
    caravan = Caravan([str(options.caravan.resolve())])
    with tempfile.TemporaryDirectory(dir=options.work) as work:
        if options.suite == "cold":
            figures = cold_load(caravan, options.model, Path(work))
        else:
            figures = streaming(caravan, options.model, Path(work), options.llama)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
