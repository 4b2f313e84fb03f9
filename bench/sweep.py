"""Time every elementwise primitive, and reductions, windows, indexing and sorts, in every type, beside NumPy.

A cell has the best nanoseconds of CPU time for an element, on one thread: compiled, eager, and NumPy's if it has that
operation and type. A cell far above its neighbours in the row, or above the same cell at another size, is a cliff.
"""

import argparse
import importlib
import time
import timeit
from pathlib import Path
from typing import Any

from bench import report
from bench.report import print_heading, print_row

SAMPLES, SAMPLE_ELEMENTS = 5, 2**16
NUMPY_TYPES = {
    "bool": "bool", "u8": "uint8", "i16": "int16", "i32": "int32", "i64": "int64", "f16": "float16", "f32": "float32",
    "f64": "float64", "c64": "complex64", "c128": "complex128",
}  # fmt: skip
# NumPy's statements for the operations of sweep.c that it has no function of the same name for.
STATEMENTS = {
    "neg": "-x", "sub": "x - y", "mul": "x * y", "rem": "np.fmod(x, y)", "max": "np.maximum(x, y)",
    "min": "np.minimum(x, y)", "eq": "x == y", "lt": "x < y", "acosh": "np.acosh(x + x.dtype.type(1))",
    "sum": "x.sum()", "sum_rows_of_32": "x.reshape(-1, 32).sum(1)", "sum_256_columns": "x.reshape(-1, 256).sum(0)",
    "reduce_max": "x.max()", "argmax": "x.argmax()", "cumsum": "x.cumsum()", "cummax": "np.maximum.accumulate(x)",
    "transpose": "x.reshape(-1, 256).T.copy()", "interleave": "np.stack([x, y], 1)", "reverse": "x[::-1].copy()",
    "gather": "x.take(indices)", "scatter_add": "np.add.at(x.copy(), indices, y)", "sort": "np.sort(x, stable=True)",
    "sort_rows_of_8": "np.sort(x.reshape(-1, 8), stable=True)", "sort_two_keys": "x[np.lexsort((y, x))]",
    "fft_1024": "np.fft.fft(x.reshape(-1, 1024))", "fft_1021": "np.fft.fft(x.reshape(-1, 1024)[:, :1021])",
}  # fmt: skip


def numpy_statement(np: Any, name: str) -> str | None:
    function = getattr(np, name, None)
    return STATEMENTS.get(
        name, f"np.{name}({', '.join('xy'[: function.nin])})" if isinstance(function, np.ufunc) else None
    )


def numpy_nanoseconds(np: Any, name: str, dtype: str, count: int) -> float | None:
    statement = numpy_statement(np, name)
    if not statement or dtype not in NUMPY_TYPES:
        return None
    generator = np.random.default_rng(1)
    values = generator.uniform(0.1, 1, (2, count))
    kind = np.dtype(NUMPY_TYPES[dtype]).kind
    values = {"b": values > 0.5, "c": values + 1j * values[::-1], "f": values}.get(kind, (values * 2**20).astype(int))
    x, y = values.astype(NUMPY_TYPES[dtype])
    names = {"np": np, "x": x, "y": y, "indices": generator.integers(0, count, count)}
    repeats = max(1, SAMPLE_ELEMENTS // count)
    try:
        with np.errstate(all="ignore"):
            timer = timeit.Timer(statement, timer=time.process_time, globals=names)
            return min(timer.repeat(SAMPLES, repeats)) * 1e9 / (count * repeats)
    except (TypeError, ValueError):  # it does not take this type
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("words", nargs="*", help="parts of the operations' names (default: all)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[12, 16, 20], help="powers of two, in elements")
    options = parser.parse_args()
    np = importlib.import_module("numpy")
    print(report.processor())
    for size in options.sizes:
        rows = report.run_for_json(options.build / "bench" / "bench_sweep", size, *options.words, TENON_THREADS="1")
        types = list(dict.fromkeys(dtype for row in sorted(rows.values(), key=len, reverse=True) for dtype in row))
        print_heading([f"2^{size} elements", *types])
        for name, row in rows.items():
            cells = {dtype: [*times, numpy_nanoseconds(np, name, dtype, 2**size)] for dtype, times in row.items()}
            print_row(name, *(" / ".join(f"{t:.3g}" for t in cells.get(dtype, []) if t) for dtype in types))


if __name__ == "__main__":
    main()
