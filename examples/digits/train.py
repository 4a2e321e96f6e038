"""Trains the demo's digit classifier, and writes digits.onnx and the sample images beside it.

    scripts/python-env export && .cache/export-env/bin/python examples/digits/train.py

The graph is written node by node, because an exporter would tidy away some of the patterns that
the demo is there to show.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

Array = NDArray[Any]

FOLDER = Path(__file__).parent
HELD_OUT = 360  # the last images of the data set, never trained on
SAMPLE_DIGITS = (3, 7)
FEATURES = 32


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 24, 3, padding=1)
        self.conv2 = nn.Conv2d(24, 48, 3, padding=1)
        self.embed = nn.Linear(48 * 2 * 2, FEATURES)
        self.head = nn.Linear(FEATURES, 10)

    def features(self, images: torch.Tensor) -> torch.Tensor:
        border = (1, 1, 1, 1)
        x = functional.avg_pool2d(functional.pad(self.conv1(images).relu(), border), 3, stride=2)
        x = functional.max_pool2d(functional.pad(self.conv2(x), border), 3, stride=2)
        return self.embed(x.flatten(1)).relu()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images))


def jitter(images: torch.Tensor) -> torch.Tensor:
    """Shifts, turns and scales each image a little."""
    transforms = torch.eye(2, 3) + 0.07 * torch.randn(len(images), 2, 3)
    grid = functional.affine_grid(transforms, images.shape, align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def train(images: Array, labels: Array, epochs: int = 60) -> dict[str, Array]:
    """The trained weights by name, and as `centres` the mean features of each digit."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    x, y = torch.from_numpy(images), torch.from_numpy(labels)
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            scores = model(jitter(x[batch]))
            functional.cross_entropy(scores, y[batch], label_smoothing=0.05).backward()
            optimizer.step()
        schedule.step()
    features = model.features(x).detach().numpy()
    centres = np.stack([features[labels == digit].mean(axis=0) for digit in range(10)])
    return {name: value.numpy() for name, value in model.state_dict().items()} | {
        "centres": centres
    }


def node(name: str, operator: str, inputs: list[str], **attributes: object) -> onnx.NodeProto:
    """A node with one output, which shares its name."""
    result = helper.make_node(operator, inputs, [name], name=name)
    result.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    return result


def to_onnx(weights: dict[str, Array]) -> onnx.ModelProto:
    window = {"kernel_shape": [3, 3], "strides": [2, 2]}
    nodes = [
        node("conv1", "Conv", ["image", "conv1.weight", "conv1.bias"], pads=[1] * 4),
        node("relu1", "Relu", ["conv1"]),
        # Zeros add nothing to a sum, so this Pad can move into its pool.
        node("pad1", "Pad", ["relu1", "pad1.pads"]),
        node("average_pool", "AveragePool", ["pad1"], **window),
        node("conv2", "Conv", ["average_pool", "conv2.weight", "conv2.bias"], pads=[1] * 4),
        # This one cannot: conv2 may be negative, and then a padded zero is the maximum.
        node("pad2", "Pad", ["conv2", "pad2.pads"]),
        node("max_pool", "MaxPool", ["pad2"], **window),
        node("flatten", "Flatten", ["max_pool"]),
        node("embed", "Gemm", ["flatten", "embed.weight", "embed.bias"], transB=1),
        node("features", "Relu", ["embed"]),
        node("scores", "Gemm", ["features", "head.weight", "head.bias"], transB=1),
        # Softmax can round two scores to one value, so dropping it could change the label.
        node("softmax", "Softmax", ["scores"], axis=1),
        node("label", "ArgMax", ["softmax"], axis=1, keepdims=0),
        node("row", "Unsqueeze", ["features", "row.axes"]),
        node("offset", "Sub", ["row", "centres"]),
        node("square", "Mul", ["offset", "offset"]),
        node("distance", "ReduceSum", ["square", "distance.axes"], keepdims=0),
        # Neg keeps every tie, so these two are exactly ArgMin.
        node("closeness", "Neg", ["distance"]),
        node("nearest", "ArgMax", ["closeness"], axis=1, keepdims=0),
    ]
    # The two paddings are equal, but one is stored in raw_data and the other in int64_data.
    border = [0, 0, 1, 1, 0, 0, 1, 1]
    constants = [
        numpy_helper.from_array(np.array(border, np.int64), "pad1.pads"),
        helper.make_tensor("pad2.pads", TensorProto.INT64, [8], border),
        # These two differ, though a comparison of their empty raw_data would merge them.
        helper.make_tensor("row.axes", TensorProto.INT64, [1], [1]),
        helper.make_tensor("distance.axes", TensorProto.INT64, [1], [2]),
        *(numpy_helper.from_array(array, name) for name, array in weights.items()),
    ]
    inputs = [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])]
    outputs = [
        helper.make_tensor_value_info("label", TensorProto.INT64, ["batch"]),
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", 10]),
        helper.make_tensor_value_info("nearest", TensorProto.INT64, ["batch"]),
    ]
    return helper.make_model(
        helper.make_graph(nodes, "digits", inputs, outputs, constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 19)],
        producer_name="isonnx examples",
        doc_string="Reads an 8x8 image of a digit. Trained on E. Alpaydin and C. Kaynak's "
        "Optical Recognition of Handwritten Digits (UCI Machine Learning Repository).",
    )


def main() -> None:
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)[:, None]
    labels = digits.target
    model = to_onnx(train(images[:-HELD_OUT], labels[:-HELD_OUT]))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, FOLDER / "digits.onnx")

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    for output in ("label", "nearest"):
        (answers,) = ReferenceEvaluator(model).run([output], {"image": images})
        print(f"{output}: {np.sum(answers == labels)} of {HELD_OUT} held-out images right")
    for digit in SAMPLE_DIGITS:
        np.save(FOLDER / f"sample_{digit}.npy", images[labels == digit][:1])


if __name__ == "__main__":
    main()
