"""Writes two faulty copies of the digit classifier into the current folder, for the manual.

`coarse.onnx` has the weights of one layer rounded to 15 values. `shortcut.onnx` takes another
activation for batches of more than 100.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SOURCE = Path(__file__).with_name("digits.onnx")


def coarse() -> onnx.ModelProto:
    model = onnx.load(SOURCE)
    (weights,) = (each for each in model.graph.initializer if each.name == "conv2.weight")
    values = numpy_helper.to_array(weights)
    step = np.abs(values).max() / 7
    weights.CopyFrom(numpy_helper.from_array(np.round(values / step) * step, weights.name))
    return model


def shortcut() -> onnx.ModelProto:
    model = onnx.load(SOURCE)
    (at,) = (i for i, node in enumerate(model.graph.node) if "features" in node.output)
    choice = onnx.parser.parse_graph("""choice () => () {
        rows = Shape<end = 1>(embed)
        most = Constant<value_ints = [100]>()
        large = Greater(rows, most)
    }""")
    branches = {
        f"{name}_branch": onnx.parser.parse_graph(
            f"{name} () => (float[batch, 32] {value}) {{ {value} = {operator}(embed) }}"
        )
        for name, value, operator in [("then", "leaky", "LeakyRelu"), ("else", "plain", "Relu")]
    }
    del model.graph.node[at]
    for node in reversed(
        [*choice.node, helper.make_node("If", ["large"], ["features"], **branches)]
    ):
        model.graph.node.insert(at, node)
    return model


if __name__ == "__main__":
    onnx.save(coarse(), "coarse.onnx")
    onnx.save(shortcut(), "shortcut.onnx")
