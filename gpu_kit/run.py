#!/usr/bin/env python3
"""Test Tenon on this machine's GPU, time it beside JAX, and write one report. It needs jax[cuda13] and no network."""

import argparse
import contextlib
import importlib.util
import json
import math
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

KIT = Path(__file__).resolve().parent
TOTAL_SECONDS = 465
# No step may use up the time of those after it.
TEST_SECONDS = {"xla_backend": 150, "device_placement": 90, "xla_partition": 45, "xla_sharding": 30}
START_SECONDS, TRAINING_SECONDS = 45, 60
LOSS_TOLERANCE = 1e-3


@dataclass
class Step:
    name: str
    passed: bool
    seconds: float
    output: str
    log: str
    summary: str = ""


@dataclass
class Session:
    environment: dict[str, str]
    deadline: float = field(default_factory=lambda: time.monotonic() + TOTAL_SECONDS)
    steps: list[Step] = field(default_factory=list)

    def run(self, name: str, seconds: float, command: list[str], **variables: str) -> Step:
        print(f"{name}...", flush=True)
        start, pipe = time.monotonic(), subprocess.PIPE
        with subprocess.Popen(
            command,
            cwd=KIT,
            env=self.environment | variables,
            stdout=pipe,
            stderr=pipe,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output, log = process.communicate(timeout=max(min(seconds, self.deadline - start), 0))
            except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                if isinstance(stop, KeyboardInterrupt):
                    raise
                output, log = process.communicate()
                log += "\nIt ran out of time."
        summary = f"exit code {process.returncode}" if process.returncode else ""
        self.steps.append(Step(name, not process.returncode, time.monotonic() - start, output, log, summary))
        return self.steps[-1]


def own_program(name: str) -> list[str]:
    """Only the kit's programs get its libraries; Python keeps its own."""
    folders = [str(KIT / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return ["env", f"LD_LIBRARY_PATH={':'.join(folders)}", f"bin/{name}"]


def own_module(name: str) -> list[str]:
    return [sys.executable, "-B", "-m", f"gpu_kit.{name}"]


def installed_plugin() -> str:
    spec = importlib.util.find_spec("jax_plugins")
    folders = (spec and spec.submodule_search_locations) or []
    return max((str(path) for folder in folders for path in Path(folder).glob("xla_cuda*/*plugin.so")), default="")


def find_device(session: Session, plugin: Path | None) -> str | None:
    """With no plugin named, Tenon has to find the GPU's by itself. Its tests are then told the path."""
    choice = {"TENON_PJRT_PLUGIN": str(plugin.resolve())} if plugin else {"TENON_DEVICE": "gpu"}
    step = session.run("Listing the devices", START_SECONDS, [*own_program("tenon"), "devices"], **choice)
    found = re.search(r"^((?:gpu|xla):0) +(.*)", step.output, re.MULTILINE)
    step.passed = step.passed and found is not None
    if not found:
        return None
    step.summary = f"{found[1]} is {found[2]}"
    session.environment["TENON_PJRT_PLUGIN"] = choice.get("TENON_PJRT_PLUGIN") or installed_plugin()
    session.environment["TENON_TEST_DEVICE"] = found[1].removesuffix(":0")
    return found[1]


def write_data(path: Path) -> None:
    """A batch of 256, a function of it to learn, and the first weights."""
    generator = np.random.default_rng(0)

    def layer(rows: int, columns: int) -> Any:
        return (generator.standard_normal((rows, columns)) / math.sqrt(rows)).astype(np.float32)

    inputs = generator.standard_normal((256, 784), np.float32)
    targets = np.tanh(inputs @ layer(784, 10))
    np.savez(path, inputs=inputs, targets=targets, first=layer(784, 512), second=layer(512, 512), third=layer(512, 10))


def train(session: Session, device: str, data: Path, jax_platform: str) -> list[str]:
    """Gives the report's lines of figures."""
    write_data(data)
    ours = session.run("Training with Tenon", TRAINING_SECONDS, [*own_program("gpu_kit_train"), device, str(data)])
    theirs = session.run(
        "Training with JAX", TRAINING_SECONDS, [*own_module("train"), str(data)], JAX_PLATFORMS=jax_platform
    )
    if not (ours.passed and theirs.passed):
        return []
    # C prints the losses that JSON has no word for in lower case.
    tenon, jax = (
        json.loads(re.sub(r"-?\b(nan|inf)\b", "NaN", step.output.splitlines()[-1])) for step in (ours, theirs)
    )
    close = all(abs(tenon[key] - jax[key]) <= LOSS_TOLERANCE * jax[key] for key in ("first_loss", "last_loss"))
    ours.passed = close and tenon["last_loss"] < tenon["first_loss"] / 10 and tenon["device"] == device
    for step, figures in ((ours, tenon), (theirs, jax)):
        losses = f"from {figures['first_loss']:.6g} to {figures['last_loss']:.6g}"
        step.summary = f"in {tenon['steps']} steps on {figures['device']}, the loss goes {losses}"
    rows = {"A training step, queued with the others": "step_us", "A call that adds 1 to f32[8], and waits": "call_us"}
    return [
        "| Microseconds, in the best of 5 rounds | Tenon | JAX |",
        "| --- | --- | --- |",
        *(f"| {words} | {tenon[key]:.1f} | {jax[key]:.1f} |" for words, key in rows.items()),
        "",
    ]


def run_tests(session: Session, device: str) -> None:
    for name, seconds in TEST_SECONDS.items():
        step = session.run(f"{name}_test", seconds, own_program(f"{name}_test"))
        counts = re.findall(r"\[ *(PASSED|SKIPPED|FAILED) *\] (\d+) test", step.output + step.log)
        step.summary = ", ".join(f"{count} {word.lower()}" for word, count in counts) or step.summary
    command = [*own_module("programs"), device, *own_program("tenon")]
    step = session.run("StableHLO programs", TOTAL_SECONDS, command, JAX_PLATFORMS="cpu")
    step.summary = "".join(step.output.splitlines()[-1:]) or step.summary


def report(steps: list[Step], figures: list[str]) -> str:
    lines = [
        f"# Tenon's GPU kit: {'passed' if all(step.passed for step in steps) else 'FAILED'}",
        "",
        f"{platform.platform()}, {os.cpu_count()} cores, {sum(step.seconds for step in steps):.0f} s in all.",
        "",
        "| Step | Passed | Seconds | Result |",
        "| --- | --- | --- | --- |",
        *(f"| {s.name} | {'yes' if s.passed else 'NO'} | {s.seconds:.1f} | {s.summary} |" for s in steps),
        "",
        *figures,
    ]
    for step in (step for step in steps if not step.passed):
        lines += [f"## {step.name}", "", *(f"    {line}" for line in (step.output + step.log).splitlines()[-200:]), ""]
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"), help="default: %(default)s")
    parser.add_argument("--plugin", type=Path, help="a PJRT plugin for the CPU, to stand in; JAX then uses the CPU too")
    options = parser.parse_args()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TENON_")}
    # Tenon asks the Python that runs this, whether or not its environment was activated.
    environment |= {
        "VIRTUAL_ENV": sys.prefix,
        "PATH": f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}",
    }
    with options.report.open("w") as file, tempfile.TemporaryDirectory() as folder:
        session = Session(environment | {"TENON_CACHE_DIR": folder, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
        figures = []
        if device := find_device(session, options.plugin):
            figures = train(session, device, Path(folder, "data.npz"), "cpu" if options.plugin else "cuda")
            run_tests(session, device)
        text = report(session.steps, figures)
        file.write(text)
    print(f"\n{text}\nThe report is {options.report}")
    return not all(step.passed for step in session.steps)


if __name__ == "__main__":
    sys.exit(main())
