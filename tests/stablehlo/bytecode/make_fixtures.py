"""Writes the files beside this script. Run it under JAX 0.4.31 and under 0.12.2, with flatbuffers and absl-py."""

import dataclasses
import io
from pathlib import Path

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
from jax._src import core, effects
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

HERE = Path(__file__).parent
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
VECTOR = jax.ShapeDtypeStruct((2,), np.float32)
# These are written in versions 0, 1, 3, 4 and 6 of MLIR's bytecode.
VERSIONS = ("0.9.0", "0.10.0", "0.12.0", "0.14.0", "1.27.0")


@dataclasses.dataclass(frozen=True)
class Ordered(effects.Effect):
    pass


for kinds in (effects.ordered_effects, effects.lowerable_effects):
    kinds.add_type(Ordered)


def pass_token(context, x):
    tokens = mlir.TokenSet({Ordered(): context.tokens_in.get(Ordered())})
    context.set_tokens_out(tokens)
    return [x]


in_order = core.Primitive("in_order")
in_order.def_effectful_abstract_eval(lambda x: (x, {Ordered()}))
mlir.register_lowering(in_order, pass_token)


def conventions(unused, x, key, y):
    """Drops two arguments, has a token, and for the TPU makes a custom call that we lack."""

    def step(_, total):
        return jax.lax.platform_dependent(total, cpu=lambda t: t + x, default=lambda t: t - x)

    values = jnp.linalg.eigvalsh(jnp.diag(y))
    return {"sum": jax.lax.fori_loop(0, 3, step, in_order.bind(y)), "values": values}


def save(name, function, *arguments, **options):
    exported = jax.export.export(jax.jit(function), **options)(*arguments)
    (HERE / f"{name}.exported").write_bytes(exported.serialize())


def sharded(x):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("x",))
    return jax.lax.with_sharding_constraint(x + 1, jax.sharding.NamedSharding(mesh, jax.P("x"))) * 2


def foreign(x):
    return jax.ffi.ffi_call("foreign", VECTOR)(x)


def save_texts():
    text = (HERE.parent / "programs" / "attributes.mlir").read_text()
    for version in VERSIONS:
        (HERE / f"attributes_{version}.mlirbc").write_bytes(stablehlo.serialize_portable_artifact_str(text, version))
    resource = """func.func @main() -> tensor<2xi16> {
      %0 = stablehlo.constant dense_resource<pair> : tensor<2xi16>
      return %0 : tensor<2xi16>
    }
    {-# dialect_resources: {builtin: {pair: "0x400000000700FEFF"}} #-}"""
    with mlir.make_ir_context():
        module, native = ir.Module.parse(resource), io.BytesIO()
        module.operation.write_bytecode(native)
        (HERE / "native.refused").write_bytes(native.getvalue())
        (HERE / "resource.mlirbc").write_bytes(stablehlo.serialize_portable_artifact(module, VERSIONS[-1], True))


is_recent = jax.__version_info__ >= (0, 12)
key = jax.random.key(0) if is_recent else np.zeros(2, np.uint32)
unused = np.zeros((3, 1), np.int8)
save(f"conventions_{jax.__version__}", conventions, unused, VECTOR, key, VECTOR, platforms=["tpu", "cpu"])
if is_recent:
    save("sharded", sharded, VECTOR)
    save("symbolic", jnp.sin, jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32))
    save("foreign", foreign, VECTOR, disabled_checks=[jax.export.DisabledSafetyCheck.custom_call("foreign")])
    for name in ("symbolic", "foreign"):
        (HERE / f"{name}.exported").rename(HERE / f"{name}.refused")
    save_texts()
