"""The neural networks of workloads.py as a PyTorch user would write them, on the same arguments.

Each builder takes those as tensors, and `wrap`, which may compile a function. It gives a call, which returns the
workload's first result.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map

Tensor = Any
Wrap = Callable[[Callable[..., Tensor]], Callable[..., Tensor]]
Call = Callable[[], Tensor]
TWINS: dict[str, Callable[..., Call]] = {}


def twin(builder: Callable[..., Call]) -> Callable[..., Call]:
    TWINS[builder.__name__] = builder
    return builder


def inference(function: Callable[..., Tensor], *arguments: Any) -> Call:
    def call() -> Tensor:
        with torch.no_grad():
            return function(*arguments)

    return call


def gradient(loss: Callable[..., Tensor], params: Any, *batch: Tensor) -> Call:
    leaves = [leaf.requires_grad_() for leaf in tree_leaves(params)]

    def call() -> Tensor:
        for leaf in leaves:
            leaf.grad = None
        value = loss(params, *batch)
        value.backward()
        return value.detach()

    return call


def training_step(loss: Callable[..., Tensor], params: Any, *batch: Tensor) -> Call:
    """The optimiser is Adam, which reads and writes as much as the workload's and has a fused kernel."""
    differentiate = gradient(loss, params, *batch)
    optimiser = torch.optim.Adam(tree_leaves(params), 1e-9, fused=True)

    def call() -> Tensor:
        value = differentiate()
        optimiser.step()
        return value

    return call


@twin
def mlp_step(wrap: Wrap, layers: Any, _momentum: Any, _square: Any, x: Tensor, labels: Tensor) -> Call:
    def loss(layers: Any, x: Tensor, labels: Tensor) -> Tensor:
        for weight, bias in layers[:-1]:
            x = functional.silu(torch.addmm(bias, x, weight))
        return functional.cross_entropy(torch.addmm(layers[-1][1], x, layers[-1][0]), labels)

    return training_step(wrap(loss), layers, x, labels.long())


@twin
def transformer_step(wrap: Wrap, params: Any, _momentum: Any, _square: Any, tokens: Tensor) -> Call:
    depth = 32
    angles = torch.arange(tokens.shape[1] - 1)[:, None] * 0.6 ** torch.arange(depth // 2)
    cos, sin = angles.cos(), angles.sin()

    def rotate(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)

    def loss(params: Any, tokens: Tensor) -> Tensor:
        x = functional.embedding(tokens[:, :-1], params["table"])
        for block in params["blocks"]:
            normal = functional.rms_norm(x, x.shape[-1:], block["before"], 1e-6)
            query, key, value = ((normal @ block[name]).unflatten(-1, (-1, depth)).transpose(1, 2) for name in "qkv")
            mixed = functional.scaled_dot_product_attention(rotate(query), rotate(key), value, is_causal=True)
            x = x + mixed.transpose(1, 2).flatten(2) @ block["o"]
            normal = functional.rms_norm(x, x.shape[-1:], block["between"], 1e-6)
            x = x + (functional.silu(normal @ block["gate"]) * (normal @ block["up"])) @ block["down"]
        return functional.cross_entropy(functional.linear(x, params["table"]).flatten(0, 1), tokens[:, 1:].flatten())

    return training_step(wrap(loss), params, tokens.long())


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x


def convolve(x: Tensor, kernel: Tensor, bias: Tensor, stride: int) -> Tensor:
    """The workloads' images are odd in size, so SAME pads both sides alike."""
    return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2, groups=x.shape[1] // kernel.shape[1])


def nchw_network(params: Any, x: Tensor) -> Tensor:
    for (kernel, bias), stride in zip(params["convolutions"], (2, 1, 2, 1), strict=True):
        x = convolve(x, kernel, bias, stride).relu()
    return x.mean((2, 3)) @ params["head"]


@twin
def nchw_forward(wrap: Wrap, params: Any, images: Tensor) -> Call:
    return inference(wrap(nchw_network), *tree_map(channels_last, (params, images)))


@twin
def nchw_gradient(wrap: Wrap, params: Any, images: Tensor, labels: Tensor) -> Call:
    loss = wrap(lambda params, x, labels: functional.cross_entropy(nchw_network(params, x), labels))
    return gradient(loss, *tree_map(channels_last, (params, images, labels.long())))


@twin
def depthwise_block(wrap: Wrap, x: Tensor, *blocks: Any) -> Call:
    """The scales are folded into the kernels ahead of time."""

    def block(x: Tensor, layers: Any, stride: int) -> Tensor:
        wide = functional.relu6(convolve(x, layers[0][0], layers[0][1], 1))
        return convolve(
            functional.relu6(convolve(wide, layers[1][0], layers[1][1], stride)), layers[2][0], layers[2][1], 1
        )

    def network(x: Tensor, first: Any, second: Any) -> Tensor:
        return block(x + block(x, first, 1), second, 2).permute(0, 2, 3, 1)

    folded = [[(channels_last((k * scale).permute(3, 2, 0, 1)), shift) for k, scale, shift in each] for each in blocks]
    return inference(wrap(network), x.permute(0, 3, 1, 2), *folded)


@twin
def transposed_weights(wrap: Wrap, weights: Any, x: Tensor) -> Call:
    def network(weights: Any, x: Tensor) -> Tensor:
        for weight in weights:
            x = functional.gelu(functional.linear(x, weight))
        return x

    return inference(wrap(network), weights, x)


@twin
def cross_attention(wrap: Wrap, *arguments: Tensor) -> Call:
    def attend(query: Tensor, key: Tensor, value: Tensor, lengths: Tensor) -> Tensor:
        present = torch.arange(key.shape[2]) <= lengths[:, None, None, None]
        return functional.scaled_dot_product_attention(query, key, value, present)

    return inference(wrap(attend), *arguments)
