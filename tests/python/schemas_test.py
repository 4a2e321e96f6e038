"""Each standard operator, at each opset, takes just the attributes that ONNX's schema gives it."""

import re

import pytest
from onnx import AttributeProto, TensorProto, defs, helper

import isonnx

SCHEMAS = [schema for schema in defs.get_all_schemas_with_history() if schema.domain == ""]
# The loader reads a Constant's attribute, in any of its forms at any opset, as ONNX Runtime does.
OPERATORS = sorted({schema.name for schema in SCHEMAS} - {"Constant", "ImageDecoder"})
ALL_ATTRIBUTES = {name for schema in SCHEMAS for name in schema.attributes}

BY_TYPE = {
    AttributeProto.INT: 1,
    AttributeProto.FLOAT: 1.0,
    AttributeProto.STRING: "a",
    AttributeProto.INTS: [1],
    AttributeProto.FLOATS: [1.0],
    AttributeProto.STRINGS: ["a"],
    AttributeProto.TENSOR: helper.make_tensor("", TensorProto.FLOAT, [1], [0]),
    AttributeProto.TYPE_PROTO: helper.make_tensor_type_proto(TensorProto.FLOAT, []),
}
# Where neither the default nor the value above will do.
VALUES = {
    "pads": [0, 0],
    "perm": [0],
    "pooled_shape": [1, 1],
    "equation": "i->i",
    "activations": ["Tanh"] * 2,
    "BitShift.direction": "LEFT",
    "DequantizePacked.format": "gguf:q4_0",
    "DequantizePacked.shape": [32],
    "GRU.direction": "forward",  # the first version's default is misspelt
    "LSTM.activations": ["Tanh"] * 3,
    "LinearAttention.update_rule": "linear",
    "TfIdfVectorizer.mode": "TF",
    "TfIdfVectorizer.ngram_counts": [0],
    "radix": 2,
}
# What the schemas call optional, and a node cannot do without.
NEEDED = {
    "Concat": ["axis"],
    "LinearAttention": ["update_rule"],
    "LpPool": ["kernel_shape"],
    "Optional": ["type"],
    "Pack": ["radix", "group_size"],
    "RegexFullMatch": ["pattern"],
    "Reshape": ["shape"],
    "TfIdfVectorizer": ["pool_int64s"],
    "Unpack": ["radix", "group_size"],
}
# Those that take the place of the needed ones.
ALTERNATIVES = {"bits"}


def body_for(operator):
    inputs = {"If": [], "Loop": ["i", "go", "item"]}.get(operator, ["item"])
    outputs = ["go", "result"] if operator == "Loop" else ["result"]
    return helper.make_graph(
        [helper.make_node("Identity", ["x"], ["result"])],
        "body",
        [helper.make_empty_tensor_value_info(name) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )


def value_for(schema, name):
    attribute = schema.attributes[name]
    if attribute.type == AttributeProto.GRAPH:
        return body_for(schema.name)
    if (schema.name, name, attribute.type) == ("Cast", "to", AttributeProto.STRING):
        return "FLOAT"
    if given := VALUES.get(f"{schema.name}.{name}", VALUES.get(name)):
        return given
    if attribute.default_value.name:
        return helper.get_attribute_value(attribute.default_value)
    return BY_TYPE[attribute.type]


def complaint(schema, opset, names, strays=(), optional_inputs=False):
    """What is wrong with the node. It lies in a function, where nothing is known of its inputs."""
    count = min(schema.max_input, len(schema.inputs)) if optional_inputs else schema.min_input
    if schema.name == "Loop" or (schema.name == "Resize" and opset >= 11):
        count = max(count, 3)
    outputs = [f"y{i}" for i in range(max(schema.min_output, 1))]
    attributes = {name: value_for(schema, name) for name in names} | dict.fromkeys(strays, 1)
    node = helper.make_node(schema.name, ["x"] * count, outputs, **attributes)
    opsets = [helper.make_opsetid("", opset)]
    function = helper.make_function("local", "F", ["x"], outputs, [node], opsets)
    port = helper.make_tensor_value_info("x", TensorProto.FLOAT, [])
    graph = helper.make_graph([], "g", [port], [port])
    try:
        isonnx.optimize(helper.make_model(graph, functions=[function], opset_imports=opsets), [])
    except isonnx.Error as error:
        return str(error)
    return ""


def versions_of(operator):
    """Each opset that has the operator, its schema there, and the attributes that a node needs."""
    first = min(schema.since_version for schema in SCHEMAS if schema.name == operator)
    for opset in range(first, defs.onnx_opset_version() + 1):
        schema = defs.get_schema(operator, opset)
        needed = {
            name
            for name, attribute in schema.attributes.items()
            if attribute.required or name in NEEDED.get(operator, [])
        }
        yield opset, schema, needed


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_attribute_of_the_schema_is_taken(operator):
    for opset, schema, needed in versions_of(operator):
        for name in schema.attributes:
            names = {name} if name in ALTERNATIVES else needed | {name}
            assert complaint(schema, opset, names) == "", (opset, name)
        # An input may conflict with an attribute, but must not hide it.
        everything = set(schema.attributes) - ALTERNATIVES
        assert "no attribute" not in complaint(schema, opset, everything, optional_inputs=True)


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_other_attribute_is_refused_by_name(operator):
    for opset, schema, needed in versions_of(operator):
        strays = ALL_ATTRIBUTES - set(schema.attributes)
        _, _, listed = complaint(schema, opset, needed, strays).partition("has no attribute")
        assert set(re.findall(r"'(\w+)'", listed)) == strays, opset
