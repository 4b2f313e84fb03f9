"""Check Tenon against JAX on the functions of functions.py and the texts in tests/stablehlo/programs/.

Each function is printed in the four ways that JAX can and serialised, and run on both back ends. Then jaxlib runs
`tenon print`'s text of it. The texts hold operations that JAX never emits, and jaxlib gives their expected results.
"""

import argparse
import functools
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors.numpy import load_file, save_file

from checks import functions, harness
from checks.harness import Array, Program

BACKENDS = ("interpreter", "native")
EPSILONS = 64
UNSTABLE_CALLS = [jax.export.DisabledSafetyCheck.custom_call("lapack_sgeqp3_ffi")]
TEXTS = Path(__file__).parent.parent / "tests" / "stablehlo" / "programs"


def check_run(
    tenon: str, backend: str, program: Program, arguments: Sequence[Array], expected: Sequence[Array]
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.safetensors"), Path(folder, "outputs.safetensors")
        save_file({f"arg{index}": argument for index, argument in enumerate(arguments)}, inputs)
        harness.run_tenon(tenon, "run", "--inputs", inputs, "--outputs", outputs, "--backend", backend, program=program)
        results = load_file(outputs)
    harness.compare([results[f"out{index}"] for index in range(len(results))], expected, EPSILONS)


def check_reprint(tenon: str, program: Program, arguments: Sequence[Array], expected: Sequence[Array]) -> None:
    printed = harness.run_tenon(tenon, "print", program=program)
    harness.compare(harness.run_on_jaxlib(printed, arguments), expected, EPSILONS)
    check_run(tenon, "interpreter", printed, arguments, expected)


def function_case(name: str) -> tuple[dict[str, Program], list[Array], list[Array]]:
    """The function's texts by form, its arguments and its results."""
    function, arguments = functions.FUNCTIONS[name]
    jitted = jax.jit(function, keep_unused=True)
    lowered: Any = jitted.lower(*arguments)
    exported = jax.export.export(jitted, disabled_checks=UNSTABLE_CALLS)(*arguments)
    forms: dict[str, Program] = {
        "plain": lowered.as_text(),
        "locations": lowered.as_text(debug_info=True),
        "generic": lowered.compiler_ir().operation.get_asm(print_generic_op_form=True, enable_debug_info=True),
        "export": exported.mlir_module(),
        "serialised": bytes(exported.serialize()),
    }
    return forms, arguments, [np.asarray(result) for result in jax.tree.leaves(jitted(*arguments))]


def text_case(path: Path) -> tuple[dict[str, Program], list[Array], list[Array]]:
    """The same for a text whose main function takes one f32[4, 6]."""
    program, arguments = path.read_text(), [functions.floats(4, 6)]
    return {"text": program}, arguments, harness.run_on_jaxlib(program, arguments)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", help="the tenon program")
    parser.add_argument("--only", default="", help="a regular expression for the names of functions and texts")
    parser.add_argument("--backend", choices=BACKENDS, help="check this back end alone")
    options = parser.parse_args()
    cases = {name: functools.partial(function_case, name) for name in functions.FUNCTIONS}
    for path in sorted(TEXTS.glob("*.mlir")):
        if "dense_resource" not in path.read_text():  # jaxlib refuses those
            cases[path.stem] = functools.partial(text_case, path)

    checks: dict[str, Callable[[], None]] = {}
    for name in filter(re.compile(options.only).search, cases):
        forms, *data = cases[name]()
        for form, program in forms.items():
            for backend in [options.backend] if options.backend else BACKENDS:
                checks[f"{name}, {form}, {backend}"] = functools.partial(
                    check_run, options.tenon, backend, program, *data
                )
        checks[f"{name}, reprinted"] = functools.partial(check_reprint, options.tenon, forms.popitem()[1], *data)
    return harness.run_checks(checks)


if __name__ == "__main__":
    sys.exit(main())
