"""Time programs called from Python on Tenon's plugin, beside `tenon bench` and beside XLA. Set JAX_PLATFORMS=tenon,cpu.

A first call includes tracing, lowering and compiling, with JAX's caches cleared. The contenders take turns, and each
time is the best of its turns. Then come single operations, and the memory that a million calls leave behind.
"""

import argparse
import importlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import save_file

from bench import report
from bench.report import duration, print_heading, print_row
from bench.workloads import WORKLOADS, Data, Workload

TURNS, TURN_SECONDS = 3, 0.15
PLATFORMS = ("tenon", "cpu")


def seconds_of(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call: Callable[[], Any], runs: int) -> float:
    return statistics.median(seconds_of(call) for _ in range(runs))


def best_of_turns(*contenders: Callable[[], float]) -> list[float]:
    turns = [[contender() for contender in contenders] for _ in range(TURNS)]
    return [min(times) for times in zip(*turns, strict=True)]


def time_program(name: str, workload: Workload, tenon: Path, folder: Path) -> None:
    function, arguments = workload
    leaves, structure = jax.tree.flatten(arguments)
    inputs = [np.asarray(leaf) for leaf in leaves]
    flat = jax.jit(lambda *xs: jax.tree.leaves(function(*jax.tree.unflatten(structure, xs))), keep_unused=True)
    (folder / "program.mlir").write_text(flat.lower(*jax.device_put(inputs, jax.devices("cpu")[0])).as_text())
    save_file({f"arg{index}": array for index, array in enumerate(inputs)}, folder / "inputs.safetensors")

    def caller(platform: str) -> Callable[[], Any]:
        placed = jax.device_put(inputs, jax.devices(platform)[0])
        return lambda: flat(*placed)[-1].block_until_ready()

    def first_seconds(call: Callable[[], Any]) -> float:
        jax.clear_caches()
        return seconds_of(call)

    ours, theirs = map(caller, PLATFORMS)
    first, their_first = best_of_turns(partial(first_seconds, ours), partial(first_seconds, theirs))
    ours()
    runs = int(np.clip(TURN_SECONDS / seconds_of(ours), 3, 5000))
    command = [tenon, "bench", folder / "program.mlir", "--inputs", folder / "inputs.safetensors", "--runs", runs]
    called, alone = best_of_turns(
        partial(median_seconds, ours, runs), lambda: report.run_for_json(*command, "--json")["median_ms"] / 1e3
    )
    excess = f"{1e6 * (called - alone):+.1f} µs, {called / alone - 1:+.0%}"
    print_row(name, len(inputs), duration(called), duration(alone), excess, duration(first), duration(their_first))


def time_operations() -> None:
    host = np.ones(8, np.float32)
    add = jax.jit(lambda x, y: x + y)
    operations: dict[str, Callable[[Any], Any]] = {
        "`x + x`": lambda x: x + x,
        "`jnp.sin(x)`": jnp.sin,
        "`x * 2.0`": lambda x: x * 2.0,
        "A jitted sum, awaited": lambda x: add(x, x).block_until_ready(),
        "A jitted sum with a NumPy array": lambda x: add(x, host),
        "`float(x.sum())`": lambda x: float(x.sum()),
    }

    def seconds(operation: Callable[[Any], Any], platform: str) -> float:
        with jax.default_device(jax.devices(platform)[0]):
            return median_seconds(partial(operation, jnp.asarray(host)), 10_000)

    print_heading(["Operation on 8 floats", "Tenon", "XLA"])
    for name, operation in operations.items():
        print_row(name, *map(duration, best_of_turns(*(partial(seconds, operation, each) for each in PLATFORMS))))


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def measure_growth() -> None:
    x, sizes = jnp.zeros(8), []
    for _ in range(2):
        for _ in range(1_000_000):
            x = x + 1.0
        sizes.append(resident_bytes())
    print(f"\nThe second million calls added {sizes[1] - sizes[0]} bytes of resident memory.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the tenon program")
    parser.add_argument("names", nargs="*", help="programs, or `operations` (default: all)")
    parser.add_argument("--programs", metavar="MODULE.NAME", help="a dictionary of other programs: (family, builder)")
    options = parser.parse_intermixed_args()
    builders: dict[str, Callable[[], Workload]] = {name: partial(each, Data()) for name, each in WORKLOADS.items()}
    if options.programs:
        module, _, attribute = options.programs.rpartition(".")
        builders = {name: each for name, (_, each) in getattr(importlib.import_module(module), attribute).items()}
    if unknown := set(options.names) - {*builders, "operations"}:
        parser.error(f"there is no program {', '.join(sorted(unknown))}")

    print(f"{report.processor()}, {len(os.sched_getaffinity(0))} cores, JAX {jax.__version__}")
    print_heading(["Program", "Arguments", "From Python", "`tenon bench`", "Excess", "First call", "XLA's first call"])
    for name, builder in builders.items():
        if name in (options.names or builders):
            with tempfile.TemporaryDirectory() as folder:
                time_program(name, builder(), options.build / "tenon", Path(folder))
    if not options.names or "operations" in options.names:
        time_operations()
        measure_growth()


if __name__ == "__main__":
    main()
