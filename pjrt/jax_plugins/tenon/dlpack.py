"""DLPack, which JAX allows only on platforms that it knows. To other libraries, Tenon's arrays are on the CPU."""

import ctypes
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax._src import array, config, dlpack, xla_bridge
from jax._src.lib import _jax

from . import PLATFORM
from .patching import wraps_attribute

# DLPack's codes for the types that NumPy cannot export.
TYPE_CODES = {
    "bfloat16": 4,
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
# The capsule's name, and the offset of the code in its struct: without a version, and with one.
TYPE_CODE_PLACES = (b"dltensor", 20), (b"dltensor_versioned", 52)

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule_of(elements: np.ndarray, max_version: tuple[int, int] | None) -> Any:
    code = TYPE_CODES.get(elements.dtype.name)
    if code is None and elements.dtype.kind not in "biufc":
        raise BufferError(f"DLPack has no type for {elements.dtype}")
    # The older struct cannot say that memory is read-only, so NumPy makes one only of an array that seems writable.
    is_versioned = max_version is not None and max_version >= (1, 0)
    is_read_only = is_versioned and not elements.flags.writeable
    interface = elements.__array_interface__ | {"data": (elements.ctypes.data, is_read_only)}
    if code is not None:
        interface["typestr"] = np.dtype(f"u{elements.itemsize}").str
    alias = np.asarray(SimpleNamespace(__array_interface__=interface, owner=elements))
    capsule = alias.__dlpack__(max_version=max_version) if is_versioned else alias.__dlpack__()
    if code is not None:
        name, offset = TYPE_CODE_PLACES[is_versioned]
        ctypes.c_uint8.from_address(capsule_pointer(capsule, name) + offset).value = code
    return capsule


def is_on_tenon(x: Any) -> bool:
    return any(device.platform == PLATFORM for device in x.devices())


def share_memory(first: Any, second: Any) -> bool:
    return first is not None and {first.platform, second.platform} <= {"cpu", PLATFORM}


def default_platform() -> str:
    chosen = config.default_device.value or xla_bridge.default_backend()
    return str(getattr(chosen, "platform", chosen))


def install_export() -> None:
    @wraps_attribute(array.ArrayImpl, "__dlpack_device__")
    def device_of(original: Callable[..., Any], x: Any) -> Any:
        return (dlpack.DLDeviceType.kDLCPU, 0) if is_on_tenon(x) else original(x)

    @wraps_attribute(dlpack, "_to_dlpack")
    def export(original: Callable[..., Any], x: Any, **options: Any) -> Any:
        target = options.get("device")
        if not is_on_tenon(x) or (target is not None and not share_memory(target, x.device)):
            return original(x, **options)
        return capsule_of(np.array(x) if options.get("copy") else np.asarray(x), options.get("max_version"))


def install_import() -> None:
    """JAX would commit each array to its own CPU device, and so run all that follows from it on XLA."""

    @wraps_attribute(_jax, "dlpack_managed_tensor_to_buffer")
    def unpack(original: Callable[..., Any], capsule: Any, device: Any, stream: Any, copy: Any, *rest: Any) -> Any:
        if device.platform != "cpu" or default_platform() != PLATFORM:
            return original(capsule, device, stream, copy, *rest)
        shared = original(capsule, jax.devices(PLATFORM)[0], stream, None, *rest)
        return shared.copy() if copy else shared

    @wraps_attribute(dlpack, "_check_device")
    def check_device(original: Callable[..., Any], device: Any, source: Any, copy: Any) -> None:
        if not share_memory(device, source) or device.platform == source.platform:
            original(device, source, copy)

    @wraps_attribute(dlpack, "_place_array")
    def place(original: Callable[..., Any], x: Any, device: Any, _source: Any, *rest: Any) -> Any:
        if share_memory(device, x.device) and device.platform != x.device.platform:
            x = jax.device_put(np.asarray(x), device)
        return original(x, device, x.device, *rest)


def install() -> None:
    install_export()
    install_import()
