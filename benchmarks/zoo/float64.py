"""Turns a float32 model into the same computation in float64."""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from zoo import graphs
from zoo.tensors import Tensors


def widen_tensors(tensors: Tensors) -> Tensors:
    return {
        name: array.astype(np.float64) if array.dtype == np.float32 else array
        for name, array in tensors.items()
    }


def widen_model(model: onnx.ModelProto) -> None:
    for graph in list(graphs.with_subgraphs(model.graph)):
        del graph.value_info[:]
        for value in (*graph.input, *graph.output):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                value.type.tensor_type.elem_type = TensorProto.DOUBLE
        for tensor in graph.initializer:
            _widen_tensor(tensor)
        for node in graph.node:
            _widen_node(node)
        _narrow_resize_scales(graph)


def _widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT:
        wide = numpy_helper.to_array(tensor).astype(np.float64)
        tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))


def _widen_node(node: onnx.NodeProto) -> None:
    # Two defaults mean float32. Spell them out, for the loop below to widen.
    names = {attribute.name for attribute in node.attribute}
    if node.op_type == "ConstantOfShape" and "value" not in names:
        zero = numpy_helper.from_array(np.zeros(1, np.float32))
        node.attribute.append(helper.make_attribute("value", zero))
    if node.op_type == "LayerNormalization" and "stash_type" not in names:
        node.attribute.append(helper.make_attribute("stash_type", TensorProto.FLOAT))

    for attribute in node.attribute:
        if attribute.type == AttributeProto.TENSOR:
            _widen_tensor(attribute.t)
        elif attribute.name in ("to", "dtype", "stash_type") and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
        elif node.op_type == "Constant" and attribute.name in ("value_float", "value_floats"):
            wide = np.array(helper.get_attribute_value(attribute), np.float64)
            attribute.CopyFrom(helper.make_attribute("value", numpy_helper.from_array(wide)))


def _narrow_resize_scales(graph: onnx.GraphProto) -> None:
    """Resize takes its scales in float32, whatever the type of its data."""
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Resize" and len(node.input) > 2 and node.input[2]:
            wide, node.input[2] = node.input[2], f"{node.output[0]}.scales"
            cast = helper.make_node("Cast", [wide], [node.input[2]], to=TensorProto.FLOAT)
            graph.node.insert(index, cast)
