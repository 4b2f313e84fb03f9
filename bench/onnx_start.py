"""Open all-MiniLM-L6-v2 in Tenon and in ONNX Runtime, and time the first result and each new sequence length.

Each turn is a new process, with the file in the page cache. The two take turns, and each figure is a median. Memory is
the growth of the peak resident size from just before opening, so Python and ONNX Runtime's own start are left out.
"""

import argparse
import json
import os
import re
import sys
import time
from pathlib import Path
from statistics import median

from bench.report import duration, print_heading, print_row, processor, run_for_json

REPOSITORY, FILES = "Xenova/all-MiniLM-L6-v2", {"f32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
LENGTHS = (13, 7, 9, 16, 21, 30, 47, 64, 100, 128)


def peak_kibibytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_peer(path: str) -> None:
    """What onnx_start.c does."""
    import numpy as np
    import onnxruntime

    def seconds_to_call(length: int) -> float:
        start = time.perf_counter()
        session.run(None, {given.name: np.ones((1, length), np.int64) for given in session.get_inputs()})
        return time.perf_counter() - start

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    before, start = peak_kibibytes(), time.perf_counter()
    session = onnxruntime.InferenceSession(path, options)
    load = time.perf_counter() - start
    report = {"load": load, "first": load + seconds_to_call(LENGTHS[0]), "first_kib": peak_kibibytes() - before}
    calls = [[seconds_to_call(length), seconds_to_call(length)] for length in LENGTHS[1:]]
    print(json.dumps(report | {"calls": calls, "last_kib": peak_kibibytes() - before}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return measure_peer(options.peer)
    from huggingface_hub import hf_hub_download

    print(processor())
    print_heading(
        ["Model", "First result", "Memory by then", "A new length adds", "At most", "Memory after 10 lengths"]
    )
    for kind, file in FILES.items():
        path = hf_hub_download(REPOSITORY, file)
        commands = {
            "Tenon": (options.build / "bench" / "bench_onnx_start", path, *LENGTHS),
            "ONNX Runtime": (sys.executable, "-B", "-m", "bench.onnx_start", options.build, "--peer", path),
        }
        turns = [[run_for_json(*command) for command in commands.values()] for _ in range(options.turns)]
        for name, runs in zip(commands, zip(*turns, strict=True), strict=True):
            added = [
                median(cold - warm for cold, warm in calls) for calls in zip(*(r["calls"] for r in runs), strict=True)
            ]
            first, last = (f"{median(run[key] for run in runs) / 1024:.0f} MiB" for key in ("first_kib", "last_kib"))
            costs = (f"{1e3 * seconds:.1f} ms" for seconds in (median(added), max(added)))
            print_row(f"{kind}, {name}", duration(median(run["first"] for run in runs)), first, *costs, last)


if __name__ == "__main__":
    main()
