#!/usr/bin/env python3
"""Estimates what Caravan's and llama.cpp's inner loops cost on an Arm core, without one.

Each loop runs under QEMU, which lists the instructions executed; llvm-mca then times that list.
docs/performance-arm.md has the results and their limits.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PER_MULTIPLY_ADDS = 1024
THREAD_POOL = ["ggml_barrier", "ggml_threadpool_chunk_set", "ggml_threadpool_chunk_add"]
PRODUCTS = [
    f"{weights} {tokens}"
    for tokens in ("one token", "batch")
    for weights in ("Q4_0", "Q4_K", "Q6_K", "Q8_0", "F16")
]
ATTENTION = ["attention one token", "attention batch"]
# By llvm-mca's name for the core: our kernel set, and a processor of QEMU's that runs it.
CORES = {
    "cortex-a53": ("neon", "cortex-a53"),
    "cortex-a72": ("neon", "cortex-a72"),
    "neoverse-n1": ("neon-dot", "cortex-a76"),
    "neoverse-n2": ("neon-i8mm", "max"),
}


class Cost(NamedTuple):
    instructions: float
    cycles: float


def output_of(*command: str | Path, text_in: str | None = None) -> str:
    return subprocess.run(
        command, input=text_in, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def link(program: Path, libraries: list[Path]) -> None:
    output_of(
        "aarch64-linux-gnu-g++",
        *("-std=c++20", "-O1", "-static", f"-I{ROOT}/src", "-o", program),
        ROOT / "bench/arm_loops.cpp",
        *libraries,
        # Only the loops run, so whatever else the libraries refer to may stay missing.
        "-Wl,--unresolved-symbols=ignore-all",
        *(f"-Wl,--wrap={name}" for name in THREAD_POOL),
    )


def disassemble(program: Path) -> tuple[dict[int, str], int]:
    """The instruction at each address, as llvm-mca takes it, and the address of `trace_mark`."""
    listing = output_of("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    instructions = {}
    for address, text in re.findall(r"^ +(\w+):\t([^/\n]*)", listing, re.MULTILINE):
        # A trace needs no targets, and llvm-mca would charge 100 cycles for a call.
        text = re.sub(r"\w+ <.*", "0", text) if "<" in text else text
        instructions[int(address, 16)] = re.sub(r"^ret$", "br x30", re.sub("^bl", "b", text))
    return instructions, int(listing.partition(" <trace_mark>:")[0][-16:], 16)


def trace(program: Path, core: str, engine: str, loops: list[str]) -> list[tuple[list[str], int]]:
    """Each loop's executed instructions and its number of multiply-adds."""
    kernel_set, processor = CORES[core]
    log = program.with_suffix(".log")
    qemu = ["qemu-aarch64", "-cpu", processor, "-singlestep", "-d", "exec,nochain", "-D", str(log)]
    work = output_of(*qemu, program, engine, kernel_set, *loops).split()
    instructions, mark = disassemble(program)
    stretches: list[list[str]] = [[]]
    with log.open() as lines:
        for line in lines:
            address = int(line.split("/", 2)[1], 16)
            if address == mark:
                stretches.append([])
            else:
                stretches[-1].append(instructions[address])
    return list(zip(stretches[1::2], map(int, work), strict=True))


def cost(core: str, executed: list[str], multiply_adds: int) -> Cost:
    report = output_of(
        *("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1"),
        *("-instruction-info=0", "-resource-pressure=0"),
        text_in="\n".join(executed),
    )
    cycles = int(report.partition("Total Cycles:")[2].split()[0])
    units = multiply_adds / PER_MULTIPLY_ADDS
    return Cost(len(executed) / units, cycles / units)


def measure(program: Path, core: str, engine: str, loops: list[str]) -> dict[str, Cost]:
    return {loop: cost(core, *run) for loop, run in zip(loops, trace(program, core, engine, loops))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("core", choices=CORES)
    parser.add_argument("peer", type=Path, help="llama.cpp's libggml-cpu.a, built for that core")
    parser.add_argument("--kernels", type=Path, default=ROOT / "build/arm/libcaravan_kernels.a")
    options = parser.parse_args()
    for library in (options.peer, options.kernels):
        if not library.is_file():
            parser.error(f"{library} is not a file. docs/performance-arm.md says what to give.")

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "arm_loops"
        link(program, [options.kernels, options.peer])
        ours = measure(program, options.core, "caravan", PRODUCTS + ATTENTION)
        theirs = measure(program, options.core, "llama.cpp", PRODUCTS)

    print(f"Estimates per {PER_MULTIPLY_ADDS} multiply-adds, as Caravan / llama.cpp.\n")
    print("| Loop | Instructions | Cycles |\n| --- | --- | --- |")
    for loop, our_cost in ours.items():
        costs = [our_cost, theirs[loop]] if loop in theirs else [our_cost]
        instructions, cycles = (" / ".join(f"{x:.0f}" for x in column) for column in zip(*costs))
        print(f"| {loop} | {instructions} | {cycles} |")


if __name__ == "__main__":
    main()
