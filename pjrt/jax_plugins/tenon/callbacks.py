"""Python callbacks: `pure_callback`, `io_callback`, `jax.debug` and all that is built on them.

JAX hands a program's callbacks only to XLA. So each gets a key here, which the program passes as a first operand.
"""

import ctypes
import dataclasses
import secrets
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax._src import core, dtypes, ffi
from jax._src.interpreters import mlir

from .lowering import is_for_tenon
from .patching import wraps_attribute

TARGET = "tenon_python_callback"
XLA_TARGETS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")
KEY_BYTES = 8


class Buffer(ctypes.Structure):
    """tn_buffer"""

    _fields_ = [("dtype", ctypes.c_int), ("dims", ctypes.c_int64 * 2), ("data", ctypes.c_void_p)]


def view(buffer: Buffer, aval: Any) -> np.ndarray:
    if not aval.size:
        return np.empty(aval.shape, aval.dtype)
    memory = (ctypes.c_char * (aval.size * aval.dtype.itemsize)).from_address(buffer.data)
    return np.ndarray(aval.shape, aval.dtype, memory)


def stored_as(avals: Sequence[Any]) -> list[Any]:
    """The arrays that a program has for them. It has none for a token."""
    arrays = [core.physical_aval(aval) for aval in avals if aval is not core.abstract_token]
    return [core.ShapedArray(aval.shape, np.bool_ if aval.dtype == dtypes.float0 else aval.dtype) for aval in arrays]


@dataclasses.dataclass(eq=False)
class Callback:
    function: Callable[..., Sequence[Any]]
    has_token: bool
    operands: list[Any]
    results: list[Any]

    def __call__(self, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        # Copies, since the function may keep them.
        arguments = [view(buffer, aval).copy() for buffer, aval in zip(inputs, self.operands, strict=True)]
        values = self.function(None, *arguments)[1:] if self.has_token else self.function(*arguments)
        for buffer, aval, value in zip(outputs, self.results, values, strict=True):
            if value.dtype != dtypes.float0:
                view(buffer, aval)[...] = value


# Each lasts as long as the executables that can call it.
CALLBACKS: weakref.WeakValueDictionary[bytes, Callback] = weakref.WeakValueDictionary()


def dispatch(input_count: int, input_address: int, output_count: int, output_address: int) -> bytes:
    try:
        key, *inputs = (Buffer * input_count).from_address(input_address)
        callback = CALLBACKS.get(ctypes.string_at(key.data, KEY_BYTES))
        if callback is None:
            return b"it belongs to another process, or to an executable that is gone"
        callback(inputs, list((Buffer * output_count).from_address(output_address)))
    except Exception:
        return traceback.format_exc().encode(errors="backslashreplace")
    return b""


def register(context: mlir.LoweringRuleContext, index: int) -> np.ndarray:
    """Puts a Callback in place of that one among the module's, and gives its key."""
    functions = context.module_context.host_callbacks
    has_token = bool(context.avals_in) and context.avals_in[0] is core.abstract_token
    functions[index] = Callback(functions[index], has_token, stored_as(context.avals_in), stored_as(context.avals_out))
    key = secrets.token_bytes(KEY_BYTES)
    CALLBACKS[key] = functions[index]
    return np.frombuffer(key, np.uint8)


def install(library: ctypes.PyDLL) -> None:
    if library.tenon_attach_python(ctypes.py_object(dispatch), TARGET.encode()):
        raise MemoryError("Tenon cannot register its Python callbacks")

    @wraps_attribute(ffi, "build_ffi_lowering_function")
    def build(original: Callable[..., Any], call_target_name: str, **options: Any) -> Any:
        for_xla = original(call_target_name, **options)

        def lower(context: mlir.LoweringRuleContext, *operands: Any, **parameters: Any) -> Any:
            if not is_for_tenon(context.module_context):
                return for_xla(context, *operands, **parameters)
            if call_target_name not in XLA_TARGETS:
                raise NotImplementedError("Tenon does not support buffer_callback")
            key = register(context, int(parameters["index"]))
            keyed = dataclasses.replace(context, avals_in=[core.ShapedArray(key.shape, key.dtype), *context.avals_in])
            return original(TARGET, **options)(keyed, mlir.ir_constant(key), *operands)

        return lower if call_target_name in (*XLA_TARGETS, "xla_buffer_python_cpu_callback") else for_xla
