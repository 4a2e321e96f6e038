"""Has `isonnx verify` find and shrink faults of onnxoptimizer, each hidden in a graph of 200 nodes.

The exit status is 1 unless each is found with no inputs given, and shrinks to 5 nodes or fewer on
both sides together.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxoptimizer
from onnx import TensorProto, helper, numpy_helper

NODES = 200
SHAPE = [1, 4, 8, 8]


class Network:
    """Residual blocks of convolutions, with one suspicious part in the middle."""

    def __init__(self, part: Callable[["Network", str], str]) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        x = self.blocks("x", until=NODES // 2)
        x = self.blocks(part(self, x), until=NODES)
        inputs, outputs = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, SHAPE)] for name in ("x", x)
        ]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, self.constants)
        self.model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8
        )

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:  # noqa: ANN401
        name = f"{op_type.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, values: np.typing.ArrayLike, dtype: type = np.float32) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}")
        )
        return str(self.constants[-1].name)

    def blocks(self, x: str, until: int) -> str:
        while len(self.nodes) + 4 <= until:
            y = self.op(
                "Conv", x, self.constant(self.random.normal(0, 0.03, (4, 4, 3, 3))), pads=[1] * 4
            )
            x = self.op("Add", x, self.op("Identity", self.op("LeakyRelu", y)))
        while len(self.nodes) < until:
            x = self.op("Neg", x)
        return x


def padded_max_pool(net: Network, x: str) -> str:
    return net.op(
        "MaxPool", net.op("Pad", x, net.constant([0, 0, 1, 1] * 2, np.int64)), kernel_shape=[3, 3]
    )


def arg_max_of_exp(net: Network, x: str) -> str:
    return net.op(
        "Add", x, net.op("Cast", net.op("ArgMax", net.op("Exp", x), axis=1), to=TensorProto.FLOAT)
    )


def two_biases(net: Network, x: str) -> str:
    first, second = (net.constant(net.random.normal(size=(4, 1, 1))) for _ in range(2))
    return net.op("Mul", net.op("Add", x, first), second)


def merge_biases(model: onnx.ModelProto) -> onnx.ModelProto:
    """Does what OnnxSlim did to constants whose bytes it could not see."""
    add, mul = next((a, b) for a, b in pairwise(model.graph.node) if b.op_type == "Mul")
    mul.input[1] = add.input[1]
    return model


def rename_values(model: onnx.ModelProto) -> onnx.ModelProto:
    names = {node.output[0]: f"t{number}" for number, node in enumerate(model.graph.node[:-1])}
    for node in model.graph.node:
        for values in (node.input, node.output):
            values[:] = [names.get(name, name) for name in values]
    return model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isonnx", default="build/release/bin/isonnx")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(".cache/peer_faults"),
        help="where the models and repros go",
    )
    arguments = parser.parse_args()
    faults = {
        "fuse_pad_into_pool": padded_max_pool,
        "eliminate_nop_monotone_argmax": arg_max_of_exp,
        "merged_constants": two_biases,
    }
    passed = True
    for name, part in faults.items():
        folder = arguments.out / name
        folder.mkdir(parents=True, exist_ok=True)
        original = Network(part).model
        passes = ["eliminate_identity"] + ([] if part is two_biases else [name])
        wrong = onnxoptimizer.optimize(original, passes)
        onnx.save(original, folder / "model.onnx")
        onnx.save(
            rename_values(merge_biases(wrong) if part is two_biases else wrong),
            folder / "optimized.onnx",
        )
        command = [
            arguments.isonnx,
            "verify",
            folder / "model.onnx",
            folder / "optimized.onnx",
            "--json",
        ]
        result = subprocess.run(
            [*command, "--repro", folder / "repro"], stdout=subprocess.PIPE, check=False
        )
        verdict = json.loads(result.stdout)
        left = sum(verdict.get("repro", {"nodes": NODES}).values())
        trial = f"trial {verdict['trials']} ({verdict.get('input_kind')})"
        print(f"{name}: {verdict['verdict']} at {trial}, {left} nodes left")
        passed &= verdict["verdict"] == "differs" and left <= 5
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
