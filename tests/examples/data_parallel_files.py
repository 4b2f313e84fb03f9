"""What data_parallel.sh cannot do in the shell: write a data set, compare checkpoints and nearly fill a pipe."""

import array
import fcntl
import json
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
    """Each step moves a weight by up to 3e-3, so one wrong gradient would be far past the tolerance."""
    expected, actual = parameters(expected_path), parameters(actual_path)
    assert len(expected) == 8 and expected.keys() == actual.keys()
    worst = max(abs(a - b) for name in expected for a, b in zip(expected[name], actual[name], strict=True))
    print("the parameters differ by at most", worst)
    assert worst < 1e-5


def fill(pipe_path):
    pipe = os.open(pipe_path, os.O_RDWR)
    room_for_two_reports = 160
    os.write(pipe, bytes(fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1) - room_for_two_reports))


{"write": write, "compare": compare, "fill": fill}[sys.argv[1]](*sys.argv[2:])
