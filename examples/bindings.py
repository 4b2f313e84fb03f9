"""Tenon from Python, with nothing but ctypes: python3 examples/bindings.py build/libtenon.so

Every operation goes through tn_dispatch, so the binding needs only a few functions that make and read values.
"""

import ctypes as c
import sys
import tempfile
from collections.abc import Callable
from typing import Any

F32 = 12  # TN_F32
Handle = c.c_uint64  # tn_value, tn_function and tn_scope are each one 64-bit word
Callback = c.CFUNCTYPE(Handle, Handle, c.c_void_p)


class Ints(c.Structure):
    _fields_ = (("count", c.c_int), ("at", c.POINTER(c.c_int64)))


class Member(c.Structure):
    _fields_ = (("name", c.c_char_p), ("value", Handle))


class Tenon:
    def __init__(self, path: str) -> None:
        self.library = c.CDLL(path)
        self.library.tn_last_error.restype = c.c_char_p
        self.library.tn_size.restype = c.c_int64

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.tn_last_error().decode())

    def make(self, name: str, *arguments: Any) -> Handle:
        """Calls a C function that gives a handle."""
        function = getattr(self.library, name)
        function.restype = Handle
        result = Handle(function(*arguments))
        self.check(self.library.tn_check(result))
        return result

    def value(self, given: Any) -> Handle:
        """Python's integers and strings become static members, and its lists and dictionaries groups."""
        if isinstance(given, int):
            return self.make("tn_static_int", c.c_int64(given))
        if isinstance(given, str):
            return self.make("tn_static_text", given.encode())
        if isinstance(given, dict):
            members = [Member(name.encode(), self.value(member)) for name, member in given.items()]
            return self.make("tn_group", len(members), (Member * len(members))(*members))
        if isinstance(given, list | tuple):
            return self.make("tn_list", len(given), (Handle * len(given))(*map(self.value, given)))
        return Handle(given.value)

    def members(self, group: Handle) -> list[Handle]:
        return [self.make("tn_at", group, i) for i in range(self.library.tn_length(group))]

    def __call__(self, name: str, *inputs: Handle, **attributes: Any) -> list[Handle]:
        return self.members(self.make("tn_dispatch", name.encode(), self.value(inputs), self.value(attributes)))

    def vector(self, *numbers: float) -> Handle:
        dims = Ints(1, (c.c_int64 * 1)(len(numbers)))
        return self.make("tn_tensor", F32, dims, (c.c_float * len(numbers))(*numbers))

    def read(self, tensor: Handle) -> list[float]:
        numbers = (c.c_float * self.library.tn_size(tensor))()
        self.check(self.library.tn_read(tensor, F32, numbers, c.c_int64(len(numbers))))
        return list(numbers)

    def gradient(self, function: Callable[..., Handle], *arguments: Handle) -> Handle:
        def call(args: int, _data: int) -> int:
            try:
                return function(*self.members(Handle(args))).value
            except Exception as error:  # an exception cannot pass through C, but an error value can
                self.library.tn_error.restype = Handle
                return int(self.library.tn_error(str(error).encode()))

        callback = Callback(call)
        return self.make("tn_call", self.make("tn_grad", self.make("tn_fn", callback, None)), self.value(arguments))


def main() -> None:
    tenon = Tenon(sys.argv[1])
    x = tenon.vector(3, 1, 2)
    largest, positions = tenon("top_k", x, k=2)
    print("top_k", tenon.read(largest), tenon.read(positions))

    def sum_of_squares(v: Handle) -> Handle:
        return tenon("sum", *tenon("mul", v, v), axes=[0])[0]

    print("gradient", tenon.read(tenon.gradient(sum_of_squares, x)))

    with tempfile.TemporaryDirectory() as folder:
        tenon("save", largest, positions, path=f"{folder}/ckpt", names=["largest", "positions"])
        print("restored", tenon.read(*tenon("restore", path=f"{folder}/ckpt", names=["positions"])))

    try:
        tenon.gradient(lambda v: tenon("add", v)[0], x)
    except RuntimeError as error:
        print("error", error)


if __name__ == "__main__":
    main()
