"""Has JAX lower for Tenon as it does for its CPU.

That brings linear algebra, donation and callbacks, which JAX gives only to platforms that it knows. It also serves the
CPU rules of other libraries, `lax.platform_dependent`, and functions that were exported for the CPU.
"""

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.interpreters import mlir, pxla
from jax._src.lib import xla_client

from . import PLATFORM
from .patching import wraps_attribute


def is_for_tenon(context: mlir.ModuleContext) -> bool:
    return context.backend is not None and context.backend.platform == PLATFORM and tuple(context.platforms) == ("cpu",)


def lowering_platform(platform: str) -> str:
    return "cpu" if platform == PLATFORM else platform


def install() -> None:
    # JAX lowers for this platform of the client's, unless it is told one.
    client: Any = xla_client.Client
    raw_platform = client._raw_platform
    client._raw_platform = property(lambda self: lowering_platform(raw_platform.__get__(self)))

    @wraps_attribute(pxla, "lower_sharding_computation")
    def lower(
        original: Callable[..., Any], *arguments: Any, lowering_platforms: Sequence[str] | None, **keywords: Any
    ) -> Any:
        platforms = lowering_platforms and tuple(dict.fromkeys(map(lowering_platform, lowering_platforms)))
        return original(*arguments, lowering_platforms=platforms, **keywords)

    @wraps_attribute(mlir.ModuleContext, "get_backend")
    def get_backend(original: Callable[..., Any], context: mlir.ModuleContext, optional: bool = False) -> Any:
        return context.backend if is_for_tenon(context) else original(context, optional)
