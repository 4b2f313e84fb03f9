"""Give the same StableHLO to JAX and to Tenon, check that the results agree, and compare run and compile times.

The two take turns, and a run time is the best of the turns' medians. Compile times are with an empty cache. The limit
is the longer of two times: the arithmetic at the multiply-add peak, and one pass over the inputs and results at the
speed of memory. An exp or a division counts as one operation, and integer work and sorting as none.
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import core
from jax.interpreters import partial_eval
from safetensors.numpy import load_file, save_file

from bench import report
from bench.report import duration, print_heading, print_row
from bench.workloads import WORKLOADS, Array, Data

TURNS, TURN_SECONDS = 3, 0.15
# Of the error's norm to the result's.
TOLERANCE = 1e-3
ARITHMETIC = {"add", "add_any", "sub", "mul", "div", "max", "min", "integer_pow", "reduce_sum", "reduce_max"}
ARITHMETIC |= {"reduce_min", "sqrt", "rsqrt", "exp", "log", "tanh", "logistic", "erf", "erfc", "erf_inv", "sin", "cos"}


def count_operations(jaxpr: Any) -> float:
    total = 0.0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        operands, result = [variable.aval for variable in equation.invars], equation.outvars[0].aval
        if name == "dot_general":
            total += 2 * result.size * math.prod(operands[0].shape[axis] for axis in params["dimension_numbers"][0][0])
        elif name == "conv_general_dilated":
            taps = operands[1].size / operands[1].shape[params["dimension_numbers"].rhs_spec[0]]
            total += 2 * result.size * taps / math.prod(params["lhs_dilation"])
        elif name in ARITHMETIC and np.issubdtype(result.dtype, np.floating):
            total += max(result.size, operands[0].size)
        total += params.get("length", 1) * sum(map(count_operations, core.jaxprs_in_params(params)))
    return total


@dataclass
class Program:
    """A workload as a folder of files for Tenon, and as a traced function for JAX."""

    folder: Path
    traced: Any
    inputs: list[Array]

    @staticmethod
    def write(name: str, parent: Path) -> "Program":
        function, arguments = WORKLOADS[name](Data())
        inputs = jax.tree.leaves(arguments)
        structure: Any = jax.tree.structure(arguments)
        flat = jax.jit(
            lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves))), keep_unused=True
        )
        program = Program(parent / name, flat.trace(*inputs), jax.device_put(inputs))
        program.folder.mkdir(parents=True, exist_ok=True)
        (program.folder / "program.mlir").write_text(program.traced.lower().as_text())
        save_file({f"arg{index}": array for index, array in enumerate(inputs)}, program.folder / "inputs.safetensors")
        return program

    def command(self, build: Path, action: str) -> list[str]:
        files = [self.folder / "program.mlir", "--inputs", self.folder / "inputs.safetensors"]
        return [*map(str, [build / "tenon", action, *files, "--backend", "native"])]

    def least_seconds(self, results: list[Array], limits: report.Limits) -> float:
        needed, _ = partial_eval.dce_jaxpr(self.traced.jaxpr.jaxpr, True)
        traffic: int = sum(array.nbytes for array in self.inputs + results)
        return max(count_operations(needed) / limits.f32_per_second, traffic / limits.bytes_per_second)


def agree(result: Array, expected: Array, tolerance: float = TOLERANCE) -> bool:
    if result.shape != expected.shape or result.dtype != expected.dtype:
        return False
    if not np.issubdtype(expected.dtype, np.floating):
        return np.array_equal(result, expected)
    # Not np.linalg.norm, which would leave OpenBLAS's threads spinning while the next program is timed.
    return bool(np.square(result - expected).sum() <= tolerance**2 * np.square(expected).sum())


def in_doubles(name: str) -> list[Array]:
    function, arguments = WORKLOADS[name](Data())
    with jax.enable_x64():
        results = jax.jit(function)(*jax.tree.map(lambda x: x.astype("f8") if x.dtype == "f4" else x, arguments))
    return [np.asarray(x, "f4" if x.dtype == "f8" else None) for x in jax.tree.leaves(results)]


def check_results(program: Program, build: Path, expected: list[Array]) -> bool:
    """Where rounding puts a relu's operand on the other side of zero, JAX's result in f64 settles who is right."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outputs.safetensors")
        if subprocess.run([*program.command(build, "run"), "--outputs", path], check=False).returncode:
            return False
        results = load_file(path)

    def agrees_with(wanted: list[Array]) -> bool:
        return len(results) == len(wanted) and all(agree(results[f"out{i}"], e) for i, e in enumerate(wanted))

    return agrees_with(expected) or agrees_with(in_doubles(program.folder.name))


def compare(program: Program, build: Path, limits: report.Limits) -> tuple[float, float] | None:
    """Prints the workload's row. Gives its speed-ups in running and in compiling, unless its results are wrong."""
    lowered = program.traced.lower()
    start = time.perf_counter()
    compiled = lowered.compile()
    their_compile = time.perf_counter() - start
    expected = [np.asarray(result) for result in compiled(*program.inputs)]
    if not check_results(program, build, expected):
        print_row(program.folder.name, "wrong results")
        return None

    timer = timeit.Timer(lambda: jax.block_until_ready(compiled(*program.inputs)))
    runs = max(3, round(TURN_SECONDS / timer.timeit(1)))
    our_turns, their_turns = [], []
    for _ in range(TURNS):
        their_turns.append(statistics.median(timer.repeat(runs, 1)))
        our_turns.append(report.run_for_json(*program.command(build, "bench"), "--json", "--runs", runs))
    ours, theirs = min(turn["median_ms"] for turn in our_turns) / 1e3, min(their_turns)
    our_compile = our_turns[0]["compile_ms"] / 1e3
    share = program.least_seconds(expected, limits) / ours
    running = duration(ours), duration(theirs), f"{theirs / ours:.2f}x", f"{share:.0%}"
    compiling = duration(our_compile), duration(their_compile), f"{their_compile / our_compile:.2f}x"
    print_row(program.folder.name, *running, *compiling)
    return theirs / ours, their_compile / our_compile


def compare_all(names: list[str], build: Path, folder: Path) -> bool:
    best: dict[str, float] = {}
    for _ in range(TURNS):
        report.measure(build, report.LIMIT_CASES, best)
    limits = report.Limits.of(best)
    jax.jit(jax.numpy.tanh)(1.0).block_until_ready()  # XLA's start-up is no part of its first compile time
    print(f"{limits} JAX {jax.__version__}.")
    titles = ["Workload", "Tenon", "JAX", "Speed-up", "Share of the limit"]
    print_heading([*titles, "Tenon compiles", "JAX compiles", "Speed-up"])
    ratios = [ratio for name in names if (ratio := compare(Program.write(name, folder), build, limits))]
    if ratios:
        running, compiling = (f"{statistics.geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True))
        print_row("Geometric mean", "", "", running, "", "", "", compiling)
    return len(ratios) == len(names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("names", nargs="*", help=f"parts of the names to run, of {', '.join(WORKLOADS)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave NAME/program.mlir and its inputs here")
    options = parser.parse_intermixed_args()
    for part in options.names:
        if not any(part in name for name in WORKLOADS):
            parser.error(f"no workload has {part!r} in its name")
    names = [name for name in WORKLOADS if any(part in name for part in options.names or [""])]
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    if hasattr(jax.config, "jax_embedded_constants_max_bytes"):
        jax.config.update("jax_embedded_constants_max_bytes", -1)  # large constants would become arguments
    with tempfile.TemporaryDirectory() as folder:
        return 0 if compare_all(names, options.build, options.keep or Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
