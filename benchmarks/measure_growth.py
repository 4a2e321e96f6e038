"""How the command's time and memory grow when a graph gets ten times the nodes."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from zoo import command, table
from zoo.process import Finished


class Graph:
    """A float model from x to the last value that is added."""

    def __init__(self, shape: list[int]) -> None:
        self.input = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: object) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, np.float32), name))
        return name

    def op(self, op_type: str, *inputs: str, **attributes: int | list[int]) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name]))
        self.nodes[-1].attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        return name

    def save(self, path: Path) -> None:
        last = helper.make_tensor_value_info(self.nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "growth", [self.input], [last], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)


def chain(nodes: int) -> Graph:
    """Of every five nodes, an Identity and two Transposes can go."""
    graph, value = Graph([2, 3, 4]), "x"
    for addend in np.random.default_rng(0).integers(-64, 65, (nodes // 5, 4)) / 64:
        value = graph.op(
            "Add", graph.op("Relu", graph.op("Identity", value)), graph.constant(addend)
        )
        value = graph.op("Transpose", graph.op("Transpose", value, perm=[1, 2, 0]), perm=[2, 0, 1])
    return graph


def constants(nodes: int) -> Graph:
    """Addends of 4 KiB. Half are equal, and the others differ in their last element alone."""
    graph, value = Graph([1024]), "x"
    for i in range(nodes):
        value = graph.op("Add", value, graph.constant(np.append(np.ones(1023), i % 2 * i)))
    return graph


def readers(nodes: int) -> Graph:
    """Products of one value, all alive until a Concat joins them."""
    graph = Graph([1, 8])
    shared = graph.op("Identity", "x")
    graph.op(
        "Concat", *(graph.op("Mul", shared, graph.constant(i + 2)) for i in range(nodes)), axis=0
    )
    return graph


GRAPHS: list[tuple[str, Callable[[int], Graph], int]] = [
    ("A chain", chain, 10_000),
    ("Nearly equal constants", constants, 2_000),
    ("Readers of one value", readers, 5_000),
]


def growth(call: Callable[[Path], Finished], small: Path, large: Path, rounds: int) -> list[str]:
    pairs = [(call(small), call(large)) for _ in range(rounds)]
    return [
        f"{statistics.median(a.seconds for a, _ in pairs):.2f}",
        f"{statistics.median(b.seconds for _, b in pairs):.2f}",
        f"{statistics.median(b.seconds / a.seconds for a, b in pairs):.1f}x",
        f"{statistics.median(b.peak_mb / a.peak_mb for a, b in pairs):.1f}x",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    command.add_option(parser)
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    arguments = parser.parse_args()
    isonnx: command.Isonnx = arguments.isonnx
    isonnx.require(parser)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        small, large, result = (
            Path(scratch) / f"{name}.onnx" for name in ("small", "large", "result")
        )
        calls: dict[str, Callable[[Path], Finished]] = {
            "optimize": lambda path: isonnx.call("optimize", path, result),
            "run": lambda path: isonnx.call("run", path, threads=1),
        }
        for title, make, nodes in GRAPHS:
            make(nodes).save(small)
            make(10 * nodes).save(large)
            for name, call in calls.items():
                rows.append(
                    [
                        f"{title}, from {nodes:,}: {name}",
                        *growth(call, small, large, arguments.rounds),
                    ]
                )
    print(table.markdown(["Graph", "Seconds", "At ten times", "Time", "Peak memory"], rows))


if __name__ == "__main__":
    main()
