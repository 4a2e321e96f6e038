"""The models and inputs that the tests run."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
SEVEN = np.load(DIGITS.with_name("sample_7.npy"))


def model_of(graph, opset=21):
    """A ModelProto from a graph in ONNX's text syntax."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.example": 1]>'
    return onnx.parser.parse_model(header + graph)


def images(count, seed=0):
    return np.random.default_rng(seed).random((count, 1, 8, 8), np.float32)


def operators_of(model):
    return [node.op_type for node in model.graph.node]


def endless_loop():
    """Runs until it is stopped."""
    return model_of("""
        g (float x) => (float y) <bool yes = {1}> {
            y = Loop("", yes, x) <body = b (int64 i, bool on, float v) => (bool next, float w) {
                next = Identity(on)
                w = Neg(v)
            }>
        }""")


def save_with_external_data(path):
    onnx.save(onnx.load(DIGITS), path, save_as_external_data=True, location="weights.bin")
    return path
