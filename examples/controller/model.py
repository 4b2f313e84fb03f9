"""Writes controller.mlir and cost_gradient.mlir: a controller that holds a pendulum upright, and how to improve it."""

from pathlib import Path

import jax
import jax.numpy as jnp

GRAVITY, MOST_TORQUE, SECONDS_PER_STEP, STEPS = 9.81, 12.0, 0.02, 100


def controller(gains: jax.Array, state: jax.Array) -> jax.Array:
    """The torque for an angle from upright and its rate of change."""
    return -MOST_TORQUE * jnp.tanh(gains @ state)


def cost(gains: jax.Array, start: jax.Array) -> jax.Array:
    """Simulates the closed loop, and charges for leaning and for effort."""

    def advance(state: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        torque = controller(gains, state)
        speed = state[1] + SECONDS_PER_STEP * (GRAVITY * jnp.sin(state[0]) + torque)
        angle = state[0] + SECONDS_PER_STEP * speed
        return jnp.stack([angle, speed]), angle**2 + 0.002 * torque**2

    return jax.lax.scan(advance, start, length=STEPS)[1].mean()


def log_mean_cost(gains: jax.Array, starts: jax.Array) -> jax.Array:
    return jnp.log(jax.vmap(cost, (None, 0))(gains, starts).mean())


if __name__ == "__main__":
    pair, pairs = jax.ShapeDtypeStruct((2,), jnp.float32), jax.ShapeDtypeStruct((8, 2), jnp.float32)
    folder = Path(__file__).parent
    (folder / "controller.mlir").write_text(jax.jit(controller).lower(pair, pair).as_text())
    (folder / "cost_gradient.mlir").write_text(jax.jit(jax.value_and_grad(log_mean_cost)).lower(pair, pairs).as_text())
