"""Formats of under a byte an element, beside ONNX's own encoders and decoders."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import isonnx
from small_models import model_of

WITH_CODEBOOKS = [
    name for name in GGUF_FORMATS if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3"))
]


def dequantizing(name, blocks):
    """The model, and random bytes for it."""
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    graph = f"""g (uint8[N] x) => (float[A,B] y) {{
        y = DequantizePacked<format = "{name}", shape = [{blocks}, {elements}]>(x)
    }}"""
    return model_of(graph, 29), {
        "x": np.random.default_rng(0).integers(0, 256, blocks * size, np.uint8)
    }


@pytest.mark.parametrize("name", sorted(GGUF_FORMATS.keys() - WITH_CODEBOOKS))
def test_a_gguf_format_has_the_bits_of_the_reference(name):
    model, feed = dequantizing(name, 200)
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, feed)
    (actual,) = isonnx.InferenceSession(model.SerializeToString()).run(None, feed)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )


@pytest.mark.parametrize("name", WITH_CODEBOOKS)
def test_a_gguf_format_with_a_codebook_is_refused_by_name(name):
    with pytest.raises(isonnx.Error, match=name):
        isonnx.InferenceSession(dequantizing(name, 1)[0].SerializeToString())


@pytest.mark.parametrize("dtype", [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn])
@pytest.mark.parametrize("count", [1, 2, 3, 64])
@pytest.mark.parametrize("raw", [True, False])
def test_six_bit_floats_are_read_and_written(dtype, count, raw):
    codes = (np.arange(count) * 37 + 63).astype(np.uint8) % 64
    values = codes.view(dtype)
    tensor = numpy_helper.from_array(values, "w")
    if not raw:
        tensor.ClearField("raw_data")
        tensor.int32_data.extend(codes)
    ports = [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [count])]
    graph = helper.make_graph(
        [helper.make_node("Cast", ["w"], ["y"], to=1)], "g", [], ports, [tensor]
    )
    model = helper.make_model(graph)
    (actual,) = isonnx.InferenceSession(model.SerializeToString()).run(None, {})
    np.testing.assert_array_equal(actual, values.astype(np.float32))
    (saved,) = isonnx.optimize(model, []).graph.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(saved).view(np.uint8), codes)
