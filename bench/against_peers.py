"""Time each program beside the fastest of the engines that a user might pick for it, and check that the results agree.

The workloads run under XLA, and their neural networks in PyTorch too, eager and compiled. The ONNX models run in ONNX
Runtime and OpenVINO. All compute in f32 on every core. They take turns, and a time is the median of the turns' medians.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnxruntime
import openvino
import torch
from safetensors.numpy import load_file, save_file

from bench import report
from bench.against_jax import TOLERANCE, Program, agree
from bench.onnx_models import MODELS
from bench.report import duration, print_heading, print_row
from bench.torch_workloads import TWINS
from bench.workloads import WORKLOADS, Array, Data

TURNS, TURN_SECONDS = 5, 0.3
# An engine's threads spin for a while after a call, which would slow the next one.
REST_SECONDS = 0.25


@dataclass
class Contest:
    """Tenon's program and inputs, the name of its first result, and the peers' calls that give that result."""

    program: Path
    inputs: Path
    result: str
    peers: dict[str, Callable[[], Any]]
    tolerance: float = TOLERANCE


def workload_contest(name: str, folder: Path) -> Contest:
    program = Program.write(name, folder)
    compiled = program.traced.lower().compile()
    peers: dict[str, Callable[[], Any]] = {"XLA": lambda: jax.block_until_ready(compiled(*program.inputs))[0]}
    if name in TWINS:
        for peer, wrap in ("PyTorch", lambda function: function), ("torch.compile", torch.compile):
            peers[peer] = TWINS[name](wrap, *jax.tree.map(torch.tensor, WORKLOADS[name](Data())[1]))
    return Contest(program.folder / "program.mlir", program.folder / "inputs.safetensors", "out0", peers)


def model_contest(name: str, folder: Path) -> Contest:
    (folder / name).mkdir(parents=True, exist_ok=True)
    model, inputs, threads = (
        MODELS[name](folder / name),
        folder / name / "inputs.safetensors",
        len(os.sched_getaffinity(0)),
    )
    save_file(model.inputs, inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.path, options)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    compiled = openvino.Core().compile_model(model.path, "CPU", settings)
    peers = {"ONNX Runtime": lambda: session.run(None, model.inputs)[0], "OpenVINO": lambda: compiled(model.inputs)[0]}
    return Contest(model.path, inputs, session.get_outputs()[0].name, peers, model.tolerance)


def our_result(contest: Contest, tenon: Path) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outputs.safetensors")
        subprocess.run([tenon, "run", contest.program, "--inputs", contest.inputs, "--outputs", path], check=True)
        return load_file(path)[contest.result]


def peer_seconds(call: Callable[[], Any]) -> float:
    runs = max(3, round(TURN_SECONDS / timeit.timeit(call, number=1)))
    seconds = statistics.median(timeit.repeat(call, number=1, repeat=runs))
    time.sleep(REST_SECONDS)
    return seconds


def compare(name: str, contest: Contest, tenon: Path) -> float:
    """Prints the program's row, and gives its speed-up."""
    result = our_result(contest, tenon)
    for peer, call in contest.peers.items():
        theirs = np.asarray(call())
        # OpenVINO's int8 results are too far from ONNX Runtime's for both to judge.
        if peer != "OpenVINO" and not agree(result, theirs, contest.tolerance):
            sys.exit(f"{name}: Tenon's result is not that of {peer}")
    turns: dict[str, list[float]] = {peer: [] for peer in contest.peers}
    ours = []
    for _ in range(TURNS):
        for peer, call in contest.peers.items():
            turns[peer].append(peer_seconds(call))
        runs = max(3, round(TURN_SECONDS / min(times[-1] for times in turns.values())))
        timing = report.run_for_json(
            tenon, "bench", contest.program, "--inputs", contest.inputs, "--runs", runs, "--json"
        )
        ours.append(timing["median_ms"] / 1e3)
    best, fastest = min((statistics.median(times), peer) for peer, times in turns.items())
    own: float = statistics.median(ours)
    print_row(name, duration(own), fastest, duration(best), f"{best / own:.2f}x")
    return best / own


def main() -> None:
    contests = dict.fromkeys(MODELS, model_contest) | dict.fromkeys(WORKLOADS, workload_contest)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(contests)} (default: all)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each program and its inputs here")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(contests):
        parser.error(f"there is no program {', '.join(sorted(unknown))}")
    jax.config.update("jax_platforms", "cpu")
    versions = ", ".join(f"{each.__name__} {each.__version__}" for each in (jax, torch, onnxruntime, openvino))
    print(f"{report.processor()}. {versions}.")
    print_heading(["Program", "Tenon", "Fastest peer", "Its time", "Speed-up"])
    with tempfile.TemporaryDirectory() as scratch:
        folder, tenon = options.keep or Path(scratch), options.build / "tenon"
        ratios = {name: compare(name, contests[name](name, folder), tenon) for name in options.names or contests}
    kinds = {
        "ONNX models": MODELS.keys(),
        "networks from JAX": TWINS.keys(),
        "other programs": WORKLOADS.keys() - TWINS,
    }
    for kind, names in kinds.items():
        if found := [ratios[name] for name in names & ratios.keys()]:
            print_row(f"Geometric mean, {kind}", "", "", "", f"{statistics.geometric_mean(found):.2f}x")


if __name__ == "__main__":
    main()
