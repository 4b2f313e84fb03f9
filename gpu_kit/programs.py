"""programs.py DEVICE COMMAND...: runs StableHLO programs through the tenon program, beside JAX's results on the CPU."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from checks import functions, harness
from checks.harness import Array

FUNCTIONS = (
    "branches loops loop_gradient pools prefixes cholesky lu triangular_solves fft special_f32 selections indexing "
    "random large_constants empty"
)
TEXTS = ("algebra", "composed", "if_and_tuples", "map")
EPSILONS = 64


def check(command: list[str], program: str, arguments: list[Array], expected: list[Array]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        np.savez(inputs, **{f"arg{index}": argument for index, argument in enumerate(arguments)})
        files = ["--inputs", str(inputs), "--outputs", str(outputs)]
        done = subprocess.run([*command, *files], input=program, capture_output=True, text=True, check=False)
        if done.returncode:
            raise harness.Mismatch(f"exit code {done.returncode}: {done.stderr}")
        with np.load(outputs) as results:
            harness.compare([results[f"out{index}"] for index in range(len(expected))], expected, EPSILONS)


def check_function(command: list[str], name: str) -> None:
    function, arguments = functions.FUNCTIONS[name]
    jitted = jax.jit(function, keep_unused=True)
    expected = [np.asarray(result) for result in jax.tree.leaves(jitted(*arguments))]
    check(command, jax.export.export(jitted)(*arguments).mlir_module(), arguments, expected)


def check_text(command: list[str], name: str) -> None:
    program, arguments = Path("programs", f"{name}.mlir").read_text(), [functions.floats(4, 6)]
    check(command, program, arguments, harness.run_on_jaxlib(program, arguments))


def main() -> int:
    command = [*sys.argv[2:], "run", "-", "--device", sys.argv[1]]
    checks: dict[str, Callable[[], None]] = {name: functools.partial(check_text, command, name) for name in TEXTS}
    checks |= {name: functools.partial(check_function, command, name) for name in FUNCTIONS.split()}
    return harness.run_checks(checks)


if __name__ == "__main__":
    sys.exit(main())
