"""Networks of 3x3 convolutions, with seeded random weights."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


class _Network:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.channels = {"image": 3}

    def op(
        self, kind: str, inputs: list[str], channels: int = 0, **attributes: int | list[int]
    ) -> str:
        name = f"{kind}_{len(self.nodes)}"
        node = helper.make_node(kind, inputs, [name])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def draw(self, *shape: int) -> str:
        spread = np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.05
        values = (spread * self.random.standard_normal(shape)).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, f"weights_{len(self.weights)}"))
        return str(self.weights[-1].name)

    def conv(self, x: str, filters: int, size: int = 3, stride: int = 1) -> str:
        inputs = [x, self.draw(filters, self.channels[x], size, size), self.draw(filters)]
        return self.op("Conv", inputs, filters, strides=[stride] * 2, pads=[size // 2] * 4)

    def relu(self, x: str) -> str:
        return self.op("Relu", [x])

    def save(self, result: str, side: int, out: Path) -> None:
        image = helper.make_tensor_value_info(
            "image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224]
        )
        shape: list[str | int] = ["batch", self.channels[result], side, side]
        output = helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, shape)
        graph = helper.make_graph(self.nodes, "network", [image], [output], self.weights)
        opsets = [helper.make_opsetid("", 18)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), out)


def resnet18(out: Path) -> None:
    net = _Network()
    x = net.relu(net.conv("image", 64, 7, 2))
    x = net.op("MaxPool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // net.channels[x]
        inner = net.conv(net.relu(net.conv(x, filters, 3, stride)), filters)
        x = net.relu(net.op("Add", [inner, x if stride == 1 else net.conv(x, filters, 1, stride)]))
    net.save(net.conv(net.op("GlobalAveragePool", [x]), 1000, 1), 1, out)


def unet(out: Path) -> None:
    net = _Network()

    def twice(x: str, filters: int) -> str:
        return net.relu(net.conv(net.relu(net.conv(x, filters)), filters))

    def level(x: str, filters: int) -> str:
        skip = twice(x, filters)
        if filters == 256:
            return skip
        low = level(net.op("MaxPool", [skip], kernel_shape=[2, 2], strides=[2, 2]), 2 * filters)
        weights = net.draw(2 * filters, filters, 2, 2)
        up = net.op("ConvTranspose", [low, weights], filters, strides=[2, 2])
        return twice(net.op("Concat", [skip, up], 2 * filters, axis=1), filters)

    net.save(net.conv(level("image", 32), 2, 1), 224, out)
