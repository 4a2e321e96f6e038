"""ONNX Runtime's operators for language models mean what they mean there."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import isonnx

DRAWS = np.random.default_rng(0)


def normal(*shape):
    return DRAWS.standard_normal(shape, np.float32)


def codes(*shape):
    return DRAWS.integers(0, 256, shape, np.uint8)


def int32(values):
    return np.array(values, np.int32)


def check(operator, inputs, outputs=1, tolerance=2e-5, part=np.s_[...], **attributes):
    """`outputs` is a count, or names with gaps. `part` is what counts of the first."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    feed = {name: value for name, value in zip(names, inputs, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, domain="com.microsoft", **attributes)],
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results if name],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    ours, theirs = (ort.InferenceSession(model).run(None, feed) for ort in (isonnx, onnxruntime))
    ours[0], theirs[0] = ours[0][part], theirs[0][part]
    for mine, expected in zip(ours, theirs, strict=True):
        limit = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(mine, expected, rtol=0, atol=limit, strict=True)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", ["none", "packed"])
def test_matmul_nbits(bits, zero_points):
    zeros = codes(10, (3 * bits + 7) // 8) if zero_points == "packed" else None
    inputs = [normal(2, 3, 80), codes(10, 3, 4 * bits), normal(10, 3), zeros, None, normal(10)]
    check("MatMulNBits", inputs, K=80, N=10, bits=bits, block_size=32)
    check("MatMulNBits", inputs, 1, 2e-2, K=80, N=10, bits=bits, block_size=32, accuracy_level=4)


def test_matmul_nbits_with_float_zero_points_or_groups():
    inputs = [normal(3, 64), codes(10, 2, 16), normal(10, 2)]
    check("MatMulNBits", [*inputs, normal(10, 2)], K=64, N=10, block_size=32)
    groups = int32(DRAWS.permutation(64) // 32)
    check("MatMulNBits", [*inputs, None, groups], K=64, N=10, block_size=32)


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize("depth", [64, 21])
def test_matmul_bnb4(kind, depth):
    inputs = [normal(3, depth), codes((depth * 7 + 1) // 2), normal((depth * 7 + 31) // 32)]
    check("MatMulBnb4", inputs, K=depth, N=7, block_size=32, quant_type=kind)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("shape", [(9, 64), (9, 48), (9, 2, 64)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_gather_block_quantized(bits, shape, has_zero_points):
    zeros = codes(*shape[:-1], (2 * bits + 7) // 8) if has_zero_points else None
    table = codes(*shape[:-1], shape[-1] * bits // 8)
    inputs = [table, np.array([[0, 8], [-2, 3]]), normal(*shape[:-1], 2), zeros]
    check("GatherBlockQuantized", inputs, bits=bits, block_size=32, quantize_axis=len(shape) - 1)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    tables = [normal(12, 8), normal(12, 8)]
    places = DRAWS.integers(0, 12, (2, 3))
    check("RotaryEmbedding", [normal(2, 3, 32), places, *tables], interleaved=interleaved)
    check("RotaryEmbedding", [normal(2, 4, 3, 16), np.array([5]), *tables], interleaved=interleaved)
    partly = {"num_heads": 2, "rotary_embedding_dim": 16, "interleaved": interleaved}
    check("RotaryEmbedding", [normal(2, 3, 48), places, *tables], **partly)


def test_skip_simplified_layer_normalization():
    inputs = [normal(2, 3, 16), normal(2, 3, 16), normal(16), normal(16)]
    check("SkipSimplifiedLayerNormalization", inputs, ["y", "", "", "sum"], epsilon=1e-3)


@pytest.mark.parametrize(("past", "fresh"), [(0, 5), (6, 1), (6, 3)])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.3},
        {"local_window_size": 3},
        {"softcap": 0.5},
        {"smooth_softmax": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("extra", ["none", "packed", "positions", "bias", "sinks"])
def test_group_query_attention(past, fresh, attributes, extra):
    batch, total = 1 if past and fresh > 1 else 2, past + fresh
    parts = [normal(batch, fresh, 16 * heads) for heads in (4, 2, 2)]
    inputs = [
        *([np.concatenate(parts, 2), None, None] if extra == "packed" else parts),
        *(normal(batch, 2, past, 16) for _ in range(2)),
        int32([total - 1] * batch),
        int32(total),
        *(normal(20, 8) if "do_rotary" in attributes else None for _ in range(2)),
        np.tile(np.arange(past, total) + 2, (batch, 1)) if extra == "positions" else None,
        normal(batch, 1, fresh, total) if extra == "bias" else None,
        normal(4) if extra == "sinks" else None,
    ]
    check("GroupQueryAttention", inputs, 3, num_heads=4, kv_num_heads=2, **attributes)


def test_group_query_attention_with_samples_of_other_lengths():
    heads = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    tables = [normal(20, 8), normal(20, 8)]
    step = [normal(2, 1, 128), None, None, normal(2, 2, 9, 16), normal(2, 2, 9, 16)]
    for cache in step[3:]:  # what lies past a sample's end is not defined
        cache[0, :, 3:] = cache[1, :, 6:] = 0
    check("GroupQueryAttention", [*step, int32([3, 6]), int32(7), *tables], 3, **heads)
    prompt = [normal(2, 5, 128), None, None, None, None, int32([2, 4]), int32(5), *tables]
    check("GroupQueryAttention", prompt, part=np.s_[:, :3], **heads)


@pytest.mark.parametrize("has_beams", [False, True])
def test_multi_head_attention_with_a_shared_cache(has_beams):
    beams = int32(DRAWS.integers(0, 2, (1, 2, 8))) if has_beams else None
    fresh = [normal(2, 1, 32) for _ in range(3)]
    cache = [normal(2, 2, 8, 16), normal(2, 2, 8, 16), int32([5]), beams]
    check("MultiHeadAttention", [*fresh, None, None, None, *cache], ["y", "k", "v"], num_heads=2)
