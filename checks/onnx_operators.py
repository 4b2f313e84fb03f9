"""Run `tenon run` on the test cases that the onnx package generates for the standard's operators.

It leaves out those that are random or of another domain, and those whose inputs or outputs are not plain NumPy tensors.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

SKIPPED = ("bernoulli", "training_dropout", "image_decoder", "tfidf", "random")


def tensors(declared: Any, values: Any) -> dict[str, Any]:
    arrays = (onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values)
    return {value.name: x for value, x in zip(declared, arrays, strict=False)}


def is_plain(x: Any) -> bool:
    return isinstance(x, np.ndarray | np.generic) and x.dtype.isbuiltin == 1 and x.dtype.kind in "biufc"


def agrees(case: Any, got: Any, want: Any) -> bool:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if want.dtype.kind in "biu":
        return np.array_equal(got, want)
    rounding = 4 * float(np.finfo(want.dtype).eps)
    return np.allclose(got, want, max(case.rtol, rounding), max(case.atol, rounding, 1e-5), equal_nan=True)


def fault(tenon: str, folder: Path, case: Any, inputs: dict[str, Any], expected: dict[str, Any]) -> str:
    onnx.save(case.model, folder / "model.onnx")
    np.savez(folder / "in.npz", **inputs)
    command = [tenon, "run", "model.onnx", "--outputs", "out.npz", *(["--inputs", "in.npz"] if inputs else [])]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        return done.stderr.strip() or f"exit code {done.returncode}"
    with np.load(folder / "out.npz") as outputs:
        return ", ".join(f"{name} differs" for name, want in expected.items() if not agrees(case, outputs[name], want))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--most-failures", type=int, default=10, help="how many are expected (default: 10)")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    count = failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for case in collect_testcases(None):
            graph, (given, wanted) = case.model.graph, case.data_sets[0]
            inputs, expected = tensors(graph.input, given), tensors(graph.output, wanted)
            is_foreign = any(opset.domain for opset in case.model.opset_import)
            is_skipped = is_foreign or any(word in case.name for word in SKIPPED)
            if is_skipped or not all(map(is_plain, [*inputs.values(), *expected.values()])):
                continue
            count += 1
            if why := fault(options.tenon, Path(folder), case, inputs, expected):
                failures += 1
                print(f"{case.name}: {why}", flush=True)
    print(f"{count - failures} of {count} cases pass")
    sys.exit(failures > options.most_failures)


if __name__ == "__main__":
    main()
