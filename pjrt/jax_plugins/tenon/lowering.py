"""Has JAX lower for Tenon as it does for its CPU.

That brings linear algebra, donation and callbacks, which JAX gives only to platforms that it knows. It also serves the
CPU rules of other libraries, `lax.platform_dependent`, and functions that were exported for the CPU.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from jax import lax
from jax._src.interpreters import mlir, pxla
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import chlo, func, hlo

from . import PLATFORM
from .patching import wraps_attribute


def is_for_tenon(context: mlir.ModuleContext) -> bool:
    return context.backend is not None and context.backend.platform == PLATFORM and tuple(context.platforms) == ("cpu",)


def lowering_platform(platform: str) -> str:
    return "cpu" if platform == PLATFORM else platform


def keep_whole(primitive: Any, name: str) -> None:
    """jaxlib spells out most CHLO operations for a plugin, but not the composites that stand for them."""
    rules = mlir._platform_specific_lowerings["cpu"]
    rules = rules if primitive in rules else mlir._lowerings
    usual = rules[primitive].rule

    def lower(context: mlir.LoweringRuleContext, x: Any, **parameters: Any) -> Any:
        module, aval = context.module_context, context.avals_out[0]
        if not is_for_tenon(module) or module.lowering_parameters.for_export or aval.dtype.itemsize > 4:
            return usual(context, x, **parameters)
        with module.ip:
            decomposition = func.FuncOp(name, ir.FunctionType.get([x.type], [x.type]), visibility="private")
        symbol = module.symbol_table.insert(decomposition)
        with ir.InsertionPoint(decomposition.add_entry_block()):
            func.return_([getattr(chlo, name)(decomposition.arguments[0])])
        return hlo.CompositeOp([x.type], [x], f"chlo.{name}", symbol.value).results

    rules[primitive] = dataclasses.replace(rules[primitive], rule=lower)


def install() -> None:
    # In 32 bits and fewer, Tenon's own are faster than jaxlib's formulas.
    for name in "atan", "erfc", "erf_inv":
        keep_whole(getattr(lax, f"{name}_p"), name)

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
