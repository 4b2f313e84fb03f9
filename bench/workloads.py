"""The programs that against_jax.py times, written as a JAX user would. Each builder gives a function and its inputs."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = Any
Workload = tuple[Callable[..., Any], tuple[Any, ...]]
WORKLOADS: dict[str, Callable[["Data"], Workload]] = {}


class Data:
    """Seeded inputs."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(7)

    def normal(self, *shape: int, scale: float = 1) -> Array:
        return (self.generator.standard_normal(shape) * scale).astype(np.float32)

    def weight(self, inputs: int, outputs: int) -> Array:
        return self.normal(inputs, outputs, scale=inputs**-0.5)

    def integers(self, limit: int, *shape: int) -> Array:
        return self.generator.integers(limit, size=shape, dtype=np.int32)


def workload(builder: Callable[[Data], Workload]) -> Callable[[Data], Workload]:
    WORKLOADS[builder.__name__] = builder
    return builder


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def training_step(loss: Callable[..., Array], params: Any, *batch: Array) -> Workload:
    """One step of RMSProp with momentum. The momentum starts at zero, so its result shows the gradient."""

    def step(params: Any, momentum: Any, square: Any, *batch: Array) -> Any:
        value, grads = jax.value_and_grad(loss)(params, *batch)
        square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, square, grads)
        momentum = jax.tree.map(lambda m, s, g: 0.9 * m + g * lax.rsqrt(s + 1e-8), momentum, square, grads)
        return value, jax.tree.map(lambda p, m: p - 1e-3 * m, params, momentum), momentum, square

    return step, (params, jax.tree.map(np.zeros_like, params), jax.tree.map(np.ones_like, params), *batch)


@workload
def mlp_step(data: Data) -> Workload:
    def loss(layers: Any, x: Array, labels: Array) -> Array:
        for weight, bias in layers[:-1]:
            x = jax.nn.silu(x @ weight + bias)
        return cross_entropy(x @ layers[-1][0] + layers[-1][1], labels)

    layers = [(data.weight(m, n), data.normal(n, scale=0.1)) for m, n in pairwise([301, 700, 333, 333, 47])]
    return training_step(loss, layers, data.normal(200, 301), data.integers(47, 200))


@workload
def transformer_step(data: Data) -> Workload:
    """Three blocks with RMS normalisation, rotary positions and gated feed-forward layers."""
    batch, length, heads, depth, hidden, vocabulary = 6, 75, 5, 32, 432, 1013
    width = heads * depth

    def normalise(x: Array, scale: Array) -> Array:
        return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * scale

    def rotate(x: Array) -> Array:
        angles = jnp.arange(length)[:, None, None] * 0.6 ** jnp.arange(depth // 2)
        (first, second), cos, sin = jnp.split(x, 2, -1), jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], -1)

    def loss(params: Any, tokens: Array) -> Array:
        x = params["table"][tokens[:, :-1]]
        for block in params["blocks"]:
            normal = normalise(x, block["before"])
            query, key, value = ((normal @ block[name]).reshape(batch, length, heads, depth) for name in "qkv")
            mixed = jax.nn.dot_product_attention(rotate(query), rotate(key), value, is_causal=True)
            x += mixed.reshape(x.shape) @ block["o"]
            normal = normalise(x, block["between"])
            x += (jax.nn.silu(normal @ block["gate"]) * (normal @ block["up"])) @ block["down"]
        return cross_entropy(x @ params["table"].T, tokens[:, 1:])

    def new_block() -> dict[str, Array]:
        sizes = dict.fromkeys("qkvo", (width, width))
        sizes |= {"gate": (width, hidden), "up": (width, hidden), "down": (hidden, width)}
        scales = {name: 1 + data.normal(width, scale=0.1) for name in ("before", "between")}
        return {name: data.weight(*size) for name, size in sizes.items()} | scales

    params = {"table": data.normal(vocabulary, width, scale=0.1), "blocks": [new_block() for _ in range(3)]}
    return training_step(loss, params, data.integers(vocabulary, batch, length + 1))


def nchw_network(data: Data) -> tuple[Callable[..., Array], Any, Array]:
    def network(params: Any, x: Array) -> Array:
        for (kernel, bias), stride in zip(params["convolutions"], (2, 1, 2, 1), strict=True):
            x = jax.nn.relu(lax.conv(x, kernel, (stride, stride), "SAME") + bias[:, None, None])
        return x.mean((2, 3)) @ params["head"]

    shapes = [(24, 3, 5, 5), (40, 24, 3, 3), (72, 40, 3, 3), (100, 72, 1, 1)]
    layers = [(data.normal(*s, scale=(2 / np.prod(s[1:])) ** 0.5), data.normal(s[0], scale=0.1)) for s in shapes]
    return network, {"convolutions": layers, "head": data.weight(100, 21)}, data.normal(12, 3, 61, 61)


@workload
def nchw_forward(data: Data) -> Workload:
    network, params, images = nchw_network(data)
    return network, (params, images)


@workload
def nchw_gradient(data: Data) -> Workload:
    network, params, images = nchw_network(data)
    gradient = jax.value_and_grad(lambda params, x, labels: cross_entropy(network(params, x), labels))
    return gradient, (params, images, data.integers(21, len(images)))


@workload
def depthwise_block(data: Data) -> Workload:
    """Two inverted residual blocks in NHWC, the second with a 5 x 5 window and a stride."""

    def convolve(x: Array, layer: Any, stride: int = 1) -> Array:
        kernel, scale, shift = layer
        layout, groups = ("NHWC", "HWIO", "NHWC"), x.shape[-1] // kernel.shape[2]
        return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", None, None, layout, groups) * scale + shift

    def block(x: Array, layers: Any, stride: int) -> Array:
        wide = jax.nn.relu6(convolve(x, layers[0]))
        return convolve(jax.nn.relu6(convolve(wide, layers[1], stride)), layers[2])

    def new_block(side: int, outputs: int) -> Any:
        shapes = [(1, 1, 24, 144), (side, side, 1, 144), (1, 1, 144, outputs)]
        return [(data.normal(*s, scale=0.2), data.normal(s[-1]), data.normal(s[-1])) for s in shapes]

    inputs = data.normal(3, 45, 45, 24), new_block(3, 24), new_block(5, 40)
    return lambda x, first, second: block(x + block(x, first, 1), second, 2), inputs


@workload
def transposed_weights(data: Data) -> Workload:
    """A few rows through weights stored as [outputs, inputs]."""

    def network(weights: Any, x: Array) -> Array:
        for weight in weights:
            x = jax.nn.gelu(x @ weight.T, approximate=False)
        return x

    sizes = [1100, 2900, 1100, 2900, 1100, 517]
    return network, ([data.weight(m, n).T.copy() for m, n in pairwise(sizes)], data.normal(5, sizes[0]))


@workload
def gru_scan(data: Data) -> Workload:
    def run(input_weight: Array, state_weight: Array, first: Array, sequence: Array) -> Any:
        def step(state: Array, x: Array) -> tuple[Array, Array]:
            given, kept = jnp.split(x @ input_weight, 3, -1), jnp.split(state @ state_weight, 3, -1)
            reset, update = (jax.nn.sigmoid(given[i] + kept[i]) for i in range(2))
            state = update * state + (1 - update) * jnp.tanh(given[2] + reset * kept[2])
            return state, state

        return lax.scan(step, first, sequence)

    return run, (data.weight(13, 120), data.weight(40, 120), data.normal(3, 40), data.normal(1500, 3, 13))


@workload
def kalman_filter(data: Data) -> Workload:
    """Six states, and three readings a step that are taken in one at a time."""

    def run(motion: Array, sensors: Array, readings: Array) -> Any:
        def step(belief: Any, reading: Array) -> tuple[Any, Array]:
            mean, covariance = motion @ belief[0], motion @ belief[1] @ motion.T + 0.1 * jnp.eye(6)
            for sensor, value in zip(sensors, reading, strict=True):
                spread = covariance @ sensor
                gain = spread / (sensor @ spread + 0.5)
                mean, covariance = mean + gain * (value - sensor @ mean), covariance - jnp.outer(gain, spread)
            return (mean, covariance), mean

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), readings)

    return run, (0.9 * np.linalg.qr(data.normal(6, 6))[0].copy(), data.normal(3, 6), data.normal(5000, 3))


@workload
def rolled_stencil(data: Data) -> Workload:
    """Waves on a torus."""

    def step(_: Array, field: Any) -> Any:
        before, now = field
        curvature = sum(jnp.roll(now, shift, axis) for shift in (-1, 1) for axis in (0, 1)) - 4 * now
        return now, 2 * now - before + 0.2 * curvature

    return lambda *field: lax.fori_loop(0, 60, step, field), (data.normal(301, 403), data.normal(301, 403))


@workload
def padded_stencil(data: Data) -> Workload:
    """Jacobi sweeps for Poisson's equation in three dimensions."""

    def solve(first: Array, source: Array) -> Array:
        def sweep(_: Array, field: Array) -> Array:
            p = jnp.pad(field, 1)
            sides = p[:-2, 1:-1, 1:-1] + p[2:, 1:-1, 1:-1] + p[1:-1, :-2, 1:-1] + p[1:-1, 2:, 1:-1]
            return (sides + p[1:-1, 1:-1, :-2] + p[1:-1, 1:-1, 2:] - source) * (1 / 6)

        return lax.fori_loop(0, 25, sweep, first)

    return solve, (data.normal(53, 59, 67), data.normal(53, 59, 67))


@workload
def pairwise_distances(data: Data) -> Workload:
    """Each point's kernel density, and the distance to its nearest neighbour."""

    def summarise(points: Array, others: Array) -> Any:
        squares = ((points[:, None] - others) ** 2).sum(-1)
        return jnp.exp(-0.5 * squares).mean(1), jnp.sqrt(squares.min(1))

    return summarise, (data.normal(1501, 7), data.normal(1777, 7))


@workload
def top_k_and_sort(data: Data) -> Workload:
    def rank(scores: Array, table: Array) -> Any:
        return lax.top_k(scores, 17), jnp.argsort(table), jnp.sort(table, 0)

    return rank, (data.normal(37, 20011), data.normal(97, 1009))


@workload
def cross_attention(data: Data) -> Workload:
    """Heads before positions, with keys of different lengths."""

    def attend(query: Array, key: Array, value: Array, lengths: Array) -> Array:
        scores = jnp.einsum("bhqd,bhkd->bhqk", query, key) * query.shape[-1] ** -0.5
        present = jnp.arange(key.shape[2]) <= lengths[:, None, None, None]
        return jax.nn.softmax(jnp.where(present, scores, -jnp.inf)) @ value

    return attend, (*(data.normal(3, 7, length, 40) for length in (197, 577, 577)), data.integers(577, 3))


@workload
def random_sampling(data: Data) -> Workload:
    """Draws from a mixture of normal distributions, and sums the draws of each component."""

    def draw(key: Array, logits: Array, centres: Array) -> Any:
        choice_key, noise_key = jax.random.split(key)
        choices = jax.random.categorical(choice_key, logits, shape=(50021,))
        points = centres[choices] + jax.random.normal(noise_key, (50021, 5))
        return points, jax.ops.segment_sum(points, choices, len(logits))

    return draw, (np.array([3, 5], np.uint32), data.normal(11), data.normal(11, 5, scale=4))
