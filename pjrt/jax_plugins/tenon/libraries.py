"""Libraries that refuse a platform which they do not know, and would run on it."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax

from . import PLATFORM
from .patching import when_imported, wraps_attribute


def adapt_mjx(module: ModuleType) -> None:
    if not hasattr(module, "_resolve_impl"):
        return

    @wraps_attribute(module, "_resolve_impl")
    def implementation_for(original: Callable[..., Any], device: Any) -> Any:
        return original(jax.devices("cpu")[0] if device.platform == PLATFORM else device)


def install() -> None:
    when_imported("mujoco.mjx._src.io", adapt_mjx)
