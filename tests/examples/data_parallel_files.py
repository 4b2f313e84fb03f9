"""What data_parallel.sh cannot do in the shell: write a data set, compare checkpoints and nearly fill a pipe."""

import array
import fcntl
import json
import math
import os
import random
import struct
import sys
from pathlib import Path


def write():
    generator = random.Random(1)
    for part in ("train", "t10k"):
        Path(f"{part}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 0x803, 16, 28, 28) + generator.randbytes(16 * 784)
        )
        Path(f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 16) + bytes(i % 10 for i in range(16)))


def parameters(path):
    data = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    body = data[8 + length :]
    entries = json.loads(data[8 : 8 + length]).items()
    return {
        name: array.array("f", body[slice(*entry["data_offsets"])])
        for name, entry in entries
        if name.startswith("params")
    }


def compare(expected_path, actual_path):
    """A step moves weights by up to 3e-3. Adam magnifies the rounding in the few gradients that are nearly zero, so the
    measure is each tensor's root mean square."""
    expected, actual = parameters(expected_path), parameters(actual_path)
    assert len(expected) == 8 and expected.keys() == actual.keys()
    worst = max(math.dist(expected[name], actual[name]) / math.sqrt(len(actual[name])) for name in expected)
    print("the parameters differ by a root mean square of at most", worst)
    assert worst < 1e-6


def fill(pipe_path):
    pipe = os.open(pipe_path, os.O_RDWR)
    room_for_two_reports = 160
    os.write(pipe, bytes(fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1) - room_for_two_reports))


{"write": write, "compare": compare, "fill": fill}[sys.argv[1]](*sys.argv[2:])
