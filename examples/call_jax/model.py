"""Prints model.mlir, the StableHLO text of a small JAX function."""

import jax
import jax.numpy as jnp


def predict(weights: jax.Array, x: jax.Array) -> jax.Array:
    return jax.nn.softmax(jnp.tanh(x @ weights))


weights, x = jax.ShapeDtypeStruct((2, 3), jnp.float32), jax.ShapeDtypeStruct((2,), jnp.float32)
print(jax.jit(predict, keep_unused=True).lower(weights, x).as_text(), end="")
