"""Train a network of three layers with JAX as train.c does with Tenon, and print its losses and timings as JSON."""

import json
import math
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

ROUNDS, STEPS_PER_ROUND, CALLS_PER_ROUND = 5, 60, 1000


def loss(weights: list[Any], inputs: Any, targets: Any) -> Any:
    for layer in weights:
        inputs = jnp.tanh(jnp.matmul(inputs, layer, precision="highest"))  # which is what Tenon asks for
    return jnp.mean(jnp.square(inputs - targets))


def descend(weights: list[Any], inputs: Any, targets: Any) -> tuple[list[Any], Any]:
    value, grads = jax.value_and_grad(loss)(weights, inputs, targets)
    return [layer - grad * 0.5 for layer, grad in zip(weights, grads, strict=True)], value


def main() -> None:
    data = {name: jax.device_put(array) for name, array in np.load(sys.argv[1]).items()}
    batch, small = (data["inputs"], data["targets"]), jnp.zeros(8, jnp.float32)
    step, call = jax.jit(descend, donate_argnums=0), jax.jit(lambda x: x + 1)
    weights, value = step([data["first"], data["second"], data["third"]], *batch)
    report = {"first_loss": float(value), "step_us": math.inf, "call_us": math.inf}
    call(small).block_until_ready()
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(STEPS_PER_ROUND):
            weights, value = step(weights, *batch)
        report["last_loss"] = float(value)
        middle = time.perf_counter()
        for _ in range(CALLS_PER_ROUND):
            call(small).block_until_ready()
        report["call_us"] = min(report["call_us"], 1e6 * (time.perf_counter() - middle) / CALLS_PER_ROUND)
        report["step_us"] = min(report["step_us"], 1e6 * (middle - start) / STEPS_PER_ROUND)
    print(json.dumps(report | {"device": f"{small.device} with JAX {jax.__version__}"}))


if __name__ == "__main__":
    main()
