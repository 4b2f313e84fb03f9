"""What the tests of the language models share. Matrices are lists of rows."""

import json
import struct

VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
LETTERS = [chr(byte if byte in VISIBLE else 256 + HIDDEN.index(byte)) for byte in range(256)]


def safetensors(weights, prefix="", code="f"):
    header, data = {}, b""
    for name, rows in weights.items():
        matrix = isinstance(rows[0], list)
        flat = [x for row in rows for x in row] if matrix else rows
        packed = struct.pack(f"<{len(flat)}{code}", *flat)
        shape, offsets = [len(rows), len(rows[0])] if matrix else [len(rows)], [len(data), len(data) + len(packed)]
        header[prefix + name] = {"dtype": {"f": "F32", "e": "F16"}[code], "shape": shape, "data_offsets": offsets}
        data += packed
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def dot(xs, ys):
    return sum(x * y for x, y in zip(xs, ys, strict=True))


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys, strict=True)]


def read_floats(path, count):
    """The last floats of an .npy."""
    return struct.unpack(f"<{count}f", path.read_bytes()[-4 * count :])
