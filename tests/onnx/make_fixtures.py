"""Writes fixtures/. It needs torch, onnxscript and onnxruntime, which the tests do not.

cases.npz has each model of cases.py as bytes, with its inputs and with the outputs of ONNX Runtime, or of the onnx
package's reference implementation where ONNX Runtime lacks the operator. The other models are exported from PyTorch,
with its own outputs and gradients.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from cases import CASES
from onnx.reference import ReferenceEvaluator
from torch import nn

SEEDS = [
    "dequantised_0",
    "branches_0",
    "loops_0",
    "scans_0",
    "sequences_0",
    "functions_0",
    "Conv_0",
    "Resize_7",
    "LSTM_0",
    "Attention_0",
]


def outputs_of(name, model, inputs):
    try:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    except Exception as error:
        print(name, "is from the reference implementation:", str(error)[:100])
        return ReferenceEvaluator(model).run(None, inputs)


def write_cases():
    stored = {}
    for name, (model, inputs) in CASES.items():
        outputs = zip(model.graph.output, outputs_of(name, model, inputs), strict=True)
        stored[f"{name} model"] = np.frombuffer(model.SerializeToString(), np.uint8)
        stored |= {f"{name} in {key}": value for key, value in inputs.items()}
        stored |= {f"{name} out {declared.name}": value for declared, value in outputs}
    np.savez_compressed("cases.npz", **stored)
    for name in SEEDS:
        onnx.save(CASES[name][0], f"../../../fuzz/seeds/onnx/{name[:-2].lower()}.onnx")


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.TransformerEncoderLayer(8, 2, 40, 0.0, "gelu", batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, pictures):
        return self.head(self.block(self.stem(pictures).flatten(2).transpose(1, 2)).mean(1))


class Encoder(nn.Module):
    """With the inputs of a BERT model, for the example."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(16, 4)

    def forward(self, input_ids, attention_mask, token_type_ids):
        return self.words(input_ids + token_type_ids) + (1 - attention_mask[..., None])


def drop_notes(path):
    """The exporter records where each node came from."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.initializer:
        del part.metadata_props[:]
    del graph.value_info[:]
    Path(path).write_bytes(model.SerializeToString())


def write_classifier():
    model, pictures, labels = Classifier(), torch.randn(3, 2, 4, 4), torch.tensor([2, 0, 1])
    model(pictures + 1)  # to move the running statistics
    model.eval()
    names = {"input_names": ["pictures"], "output_names": ["logits"], "verbose": False}
    torch.onnx.export(model, (pictures,), "classifier.onnx", dynamic_shapes=({0: "batch"},), optimize=False, **names)
    drop_notes("classifier.onnx")
    stored = {"pictures": pictures, "labels": labels, "logits": model(pictures)}
    optimiser, losses = torch.optim.SGD(model.parameters(), 0.1), []
    for step in range(5):
        optimiser.zero_grad()
        losses.append(nn.functional.cross_entropy(model(pictures), labels))
        losses[-1].backward()
        if not step:
            stored |= {f"gradient {name}": weight.grad.clone() for name, weight in model.named_parameters()}
        optimiser.step()
    stored |= {"losses": torch.stack(losses), "tuned logits": model(pictures)}
    np.savez_compressed("classifier.npz", **{name: value.detach().numpy() for name, value in stored.items()})


def write_encoder():
    model, names = Encoder().eval(), ["input_ids", "attention_mask", "token_type_ids"]
    example = tuple(torch.ones(2, 3, dtype=torch.long) for _ in names)
    sizes = ({0: "batch", 1: "length"},) * 3
    torch.onnx.export(model, example, "encoder.onnx", dynamic_shapes=sizes, external_data=False, verbose=False)
    drop_notes("encoder.onnx")
    with torch.no_grad():
        first, *others = (
            model.words(torch.tensor(ids)).mean(0) for ids in ([2, 4, 5, 6, 3], [2, 7, 8, 1, 9, 9, 3], [2, 3])
        )
        print(
            "similarities for tests/examples/embed.sh:", [float(torch.cosine_similarity(first, x, 0)) for x in others]
        )


if __name__ == "__main__":
    os.chdir(Path(__file__).parent / "fixtures")
    onnxruntime.set_default_logger_severity(4)
    torch.manual_seed(0)
    write_cases()
    write_classifier()
    write_encoder()
