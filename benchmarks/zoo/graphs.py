"""Looking into ONNX files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import onnx


def with_subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from with_subgraphs(attribute.g)


def operator_counts(file: Path) -> Counter[str]:
    """Counts the nodes of each operator, in subgraphs and functions too, Constant aside."""
    model = onnx.load(file, load_external_data=False)
    roots = [model.graph, *(onnx.GraphProto(node=function.node) for function in model.functions)]
    return Counter(
        f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for root in roots
        for graph in with_subgraphs(root)
        for node in graph.node
        if node.op_type != "Constant"
    )


def format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{operator} {count}" for operator, count in counts.most_common())


def dequantization_scales(file: Path) -> dict[str, float]:
    """The size of one quantization step, for each output that a DequantizeLinear makes."""
    graph = onnx.load(file).graph
    outputs = {output.name for output in graph.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    return {
        node.output[0]: float(onnx.numpy_helper.to_array(constants[node.input[1]]).max())
        for node in graph.node
        if node.op_type == "DequantizeLinear" and node.output[0] in outputs
    }
