"""Published architectures as ONNX files, with seeded inputs. Those from timm have random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download


@dataclass
class Model:
    path: Path
    inputs: dict[str, Any]
    tolerance: float = 1e-3


def classifier(architecture: str, batch: int, folder: Path) -> Model:
    model = Model(
        folder / "model.onnx", {"pictures": np.random.default_rng(7).standard_normal((batch, 3, 224, 224), "f4")}
    )
    if not model.path.exists():
        torch.manual_seed(7)
        network, example = timm.create_model(architecture).eval(), torch.from_numpy(model.inputs["pictures"])
        torch.onnx.export(network, (example,), model.path, input_names=list(model.inputs), verbose=False)
    return model


def minilm(file: str, batch: int, length: int, tolerance: float, _folder: Path) -> Model:
    ids = np.random.default_rng(7).integers(1000, 30000, (batch, length))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return Model(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")), inputs, tolerance)


# Each takes a folder of its own.
MODELS: dict[str, Callable[[Path], Model]] = {
    "resnet50": partial(classifier, "resnet50", 1),
    "mobilenet_v2": partial(classifier, "mobilenetv2_100", 1),
    "efficientnet_b0": partial(classifier, "efficientnet_b0", 4),
    "convnext_tiny": partial(classifier, "convnext_tiny", 1),
    "vit_small": partial(classifier, "vit_small_patch16_224", 1),
    "minilm_query": partial(minilm, "model.onnx", 1, 17, 1e-3),
    "minilm_passages": partial(minilm, "model.onnx", 4, 211, 1e-3),
    # A last bit can move an activation to the next of its 256 levels.
    "minilm_int8": partial(minilm, "model_quantized.onnx", 4, 211, 0.15),
}
