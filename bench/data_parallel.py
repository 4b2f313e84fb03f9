"""Times the data_parallel example on one rank, two ranks and two devices, each replica with one thread."""

import argparse
import os
import random
import re
import statistics
import struct
import subprocess
import tempfile
from pathlib import Path

from bench.report import print_heading, print_row, processor

STEPS_PER_EPOCH = 50
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def write_data(folder: Path, part: str, count: int) -> None:
    """The time of a step does not depend on what the images show."""
    pixels, labels = random.randbytes(count * 28 * 28), bytes(random.choices(range(10), k=count))
    (folder / f"{part}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, count, 28, 28) + pixels)
    (folder / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)


def rates(command: list[str], threads: int, folder: str) -> list[float]:
    """Images a second in each epoch but the first, which compiles."""
    variables = os.environ | LOCAL_MPI | {"TENON_THREADS": str(threads), "TENON_CPU_DEVICES": "2"}
    output = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [float(rate) for rate in re.findall(r"(\d+) images/s", output)[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--batch", type=int, default=128, help="images in a step, over all replicas")
    parser.add_argument("--rounds", type=int, default=3, help="how often each takes its turn")
    options = parser.parse_args()
    examples = options.build.resolve() / "examples"
    program, mpirun = str(examples / "data_parallel"), ["mpirun", "--oversubscribe", "--bind-to", "none", "-n"]
    ways = {
        "One rank": ([*mpirun, "1", program, "mpi"], 1),
        "Two ranks": ([*mpirun, "2", program, "mpi"], 1),
        "Two devices": ([program, "devices"], 2),
        "The demo, one thread": ([str(examples / "fashion_mnist")], 1),
        "The demo, two threads": ([str(examples / "fashion_mnist")], 2),
    }
    flags = ["--data", ".", "--batch", str(options.batch), "--epochs", "3"]
    found: dict[str, list[float]] = {name: [] for name in ways}
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder), "train", STEPS_PER_EPOCH * options.batch)
        write_data(Path(folder), "t10k", 100)
        for _ in range(options.rounds):
            for name, (command, threads) in ways.items():
                found[name] += rates(command + flags, threads, folder)
    medians = {name: statistics.median(values) for name, values in found.items()}
    print(f"{processor()}, batches of {options.batch}. Medians of epochs of {STEPS_PER_EPOCH} steps.")
    print_heading(["Run", "Images/s", "Speed-up"])
    for name, rate in medians.items():
        print_row(name, f"{rate:.0f}", f"{rate / medians['One rank']:.2f}x")


if __name__ == "__main__":
    main()
