"""Has JAX lower for Tenon as it does for its CPU.

That brings linear algebra, donation and callbacks, which JAX gives only to platforms that it knows. It also serves the
CPU rules of other libraries, `lax.platform_dependent`, and functions that were exported for the CPU.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from jax._src.interpreters import mlir, pxla
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import chlo, func, hlo
from jax._src.numpy import array_constructors

from . import PLATFORM
from .patching import wraps_attribute

# Primitives whose rule for the CPU calls a kernel that only XLA can reach.
CALLS_INTO_JAXLIB = {"bcsr_dot_general"}
# Those that Tenon computes faster than jaxlib's formula does, in 32 bits and fewer.
FASTER_WHOLE = {"atan", "erfc", "erf_inv"}


def is_for_tenon(context: mlir.ModuleContext) -> bool:
    return context.backend is not None and context.backend.platform == PLATFORM and tuple(context.platforms) == ("cpu",)


def lowering_platform(platform: str) -> str:
    return "cpu" if platform == PLATFORM else platform


def lower_as_composite(name: str, context: mlir.LoweringRuleContext, x: Any, **_defaults: None) -> Any:
    """jaxlib spells out most CHLO operations for a plugin, but not the composites that stand for them."""
    module = context.module_context
    # Their stubs lack what jaxlib's Python classes add.
    function_op: Any = func.FuncOp
    composite_op: Any = hlo.CompositeOp
    with module.ip:
        decomposition = function_op(name, ir.FunctionType.get([x.type], [x.type]), visibility="private")
    symbol = module.symbol_table.insert(decomposition)
    with ir.InsertionPoint(decomposition.add_entry_block()):
        func.return_([getattr(chlo, name)(decomposition.arguments[0])])
    return composite_op([x.type], [x], f"chlo.{name}", symbol.value).results


def choose_rules(
    context: mlir.LoweringRuleContext, primitive: str, parameters: dict[str, Any], usual: dict[str, Any]
) -> dict[str, Any]:
    """The rules by platform, which come before the primitive's common rule."""
    if not is_for_tenon(context.module_context) or context.module_context.lowering_parameters.for_export:
        return usual
    if primitive in CALLS_INTO_JAXLIB:
        return {}
    if primitive in FASTER_WHOLE and context.avals_out[0].dtype.itemsize <= 4 and not any(parameters.values()):
        return {"cpu": partial(lower_as_composite, primitive)}
    return usual


def install() -> None:
    @wraps_attribute(mlir, "lower_per_platform")
    def lower_primitive(
        original: Callable[..., Any], context: Any, primitive: str, rules: Any, /, *rest: Any, **parameters: Any
    ) -> Any:
        return original(context, primitive, choose_rules(context, primitive, parameters, rules), *rest, **parameters)

    # jnp.asarray(copy=False) takes NumPy's arrays only on the CPU.
    @wraps_attribute(array_constructors, "_get_platform")
    def platform_of(original: Callable[..., Any], place: Any) -> str:
        return lowering_platform(original(place))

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
