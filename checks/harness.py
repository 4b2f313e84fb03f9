"""What the checks against JAX share: running the tenon program, running text on jaxlib, and comparing results."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import backend

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
if hasattr(jax.config, "jax_embedded_constants_max_bytes"):
    jax.config.update("jax_embedded_constants_max_bytes", -1)  # large constants would become arguments

Array = Any
Program = str | bytes


class Mismatch(Exception):
    """Tenon refused a program, or its results are not JAX's."""


def run_tenon(tenon: str, *arguments: object, program: Program) -> str:
    """What a subcommand prints, given the program on standard input."""
    command = [tenon, str(arguments[0]), "-", *map(str, arguments[1:])]
    data = program.encode() if isinstance(program, str) else program
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode:
        raise Mismatch(f"exit code {done.returncode}: {done.stderr.decode().strip()}")
    return done.stdout.decode()


def run_on_jaxlib(program: str, arguments: Sequence[Array]) -> list[Array]:
    options = backend.get_compile_options(num_replicas=1, num_partitions=1)
    executable = backend.get_backend().compile_and_load(program, jax.devices()[:1], options)
    return [np.asarray(result) for result in executable.execute([jax.device_put(a) for a in arguments])]


def compare(results: Sequence[Array], expected: Sequence[Array], epsilons: float) -> None:
    """Integers must be equal. Floats may differ by so many epsilons of their size, or of the result's typical size."""
    if len(results) != len(expected):
        raise Mismatch(f"{len(results)} results in place of {len(expected)}")
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        if result.dtype != wanted.dtype or result.shape != wanted.shape:
            raise Mismatch(f"result {index} is {result.dtype}{result.shape} in place of {wanted.dtype}{wanted.shape}")
        if jnp.issubdtype(wanted.dtype, jnp.inexact):
            tolerance = epsilons * float(jnp.finfo(wanted.dtype).eps)  # type: ignore[no-untyped-call]
            wide, wanted_wide = result.astype(np.complex128), wanted.astype(np.complex128)
            sizes = np.abs(wanted_wide[np.isfinite(wanted_wide) & (wanted_wide != 0)])
            typical = float(np.median(sizes)) if sizes.size else 0.0
            right = np.isclose(wide, wanted_wide, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
        else:
            right = result == wanted
        if not np.all(right):
            first = int(np.argmin(right))
            raise Mismatch(f"element {first} of result {index} is {result.flat[first]}, not {wanted.flat[first]}")


def run_checks(checks: Mapping[str, Callable[[], None]]) -> int:
    """Prints each failure and a count. Gives the exit code."""
    failures = 0
    for name, check in checks.items():
        try:
            with np.errstate(all="ignore"):
                check()
        except (Mismatch, jax.errors.JaxRuntimeError) as error:
            failures += 1
            print(f"{name}: {' '.join(str(error).split())[:300]}", flush=True)
    print(f"{len(checks) - failures} of {len(checks)} checks passed")
    return 1 if failures or not checks else 0
