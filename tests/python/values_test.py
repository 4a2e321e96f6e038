import gc
import tracemalloc

import ml_dtypes
import numpy as np
import onnx.helper
import pytest

import isonnx
from isonnx import InferenceSession
from small_models import model_of

NUMERIC_TYPES = sorted(set(onnx.helper.get_all_tensor_dtypes()) - {onnx.TensorProto.STRING})


def run(graph, x, opset=21):
    return InferenceSession(model_of(graph, opset)).run(None, {"x": x})[0]


def negated(x):
    return run("g (float[] x) => (float[] y) { y = Neg(x) }", x)


@pytest.mark.parametrize("number", NUMERIC_TYPES, ids=onnx.TensorProto.DataType.Name)
def test_each_element_type_goes_in_and_comes_out(number):
    name = onnx.TensorProto.DataType.Name(number).lower()
    x = np.array([[1, 1], [0.5, 1]]).astype(onnx.helper.tensor_dtype_to_np_dtype(number))
    y = run(f"g ({name}[2, 2] x) => ({name}[2, 2] y) {{ y = Transpose(x) }}", x, opset=25)
    assert y.dtype == x.dtype
    assert y.tobytes() == x.T.tobytes()


def test_a_narrow_integer_keeps_its_sign():
    x = np.array([-8, -1, 7], ml_dtypes.int4)
    assert run("g (int4[3] x) => (float[3] y) { y = Cast<to = 1>(x) }", x).tolist() == [-8, -1, 7]
    y = run("g (float[3] x) => (int4[3] y) { y = Cast<to = 22>(x) }", [-8, -1, 7])
    assert y.tobytes() == x.tobytes()


GRID = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    "x",
    [
        pytest.param(GRID.T, id="transposed"),
        pytest.param(GRID[::-1, ::2], id="strided"),
        pytest.param(np.broadcast_to(GRID[0], (5, 4)), id="broadcast"),
        pytest.param(GRID.astype(">f4"), id="big-endian"),
        pytest.param(np.frombuffer(b"." + GRID.tobytes(), np.float32, offset=1), id="misaligned"),
        pytest.param(np.frombuffer(GRID.tobytes(), np.float32), id="read-only"),
        pytest.param(GRID[:0], id="empty"),
        pytest.param(np.array(3, np.float32), id="rank 0"),
        pytest.param(np.float32(3), id="scalar"),
    ],
)
def test_takes_an_array_in_any_layout(x):
    np.testing.assert_array_equal(negated(x), np.asarray(-x, np.float32), strict=True)


def test_python_numbers_take_the_declared_type():
    np.testing.assert_array_equal(negated([[1, 2.5]]), np.float32([[-1, -2.5]]), strict=True)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1.5], "must be uint8.*got float64"),
        ([256], "input 'x': .*out of bounds"),
        ([[1], [1, 2]], "input 'x': .*inhomogeneous"),
        (["1"], "must be uint8.*got string"),
        (np.zeros(1, "datetime64[s]"), "input 'x': ONNX has no element type for datetime64"),
        (np.array([{}]), "input 'x': expected a str, got dict"),
        (None, "must be uint8.*got an empty optional"),
    ],
)
def test_converts_nothing_at_a_loss(x, message):
    with pytest.raises(isonnx.InvalidArgument, match=message):
        run("g (uint8[n] x) => (uint8[n] y) { y = Abs(x) }", x)


def test_only_0_and_1_become_bools():
    graph = "g (bool[n] x) => (bool[n] y) { y = Not(x) }"
    assert run(graph, [0, 1]).tolist() == [True, False]
    with pytest.raises(isonnx.InvalidArgument, match=r"must be bool.*got int64"):
        run(graph, [2])


@pytest.mark.parametrize(
    "make",
    [
        list,
        np.array,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, np.dtypes.StringDType()),
        lambda texts: np.array([text.encode() for text in texts]),
    ],
)
def test_strings_come_out_as_an_object_array(make):
    y = run("g (string[n] x) => (string[n] y) { y = StringConcat(x, x) }", make(["é", "", "ab"]))
    assert (y.dtype, y.tolist()) == (object, ["éé", "", "abab"])


def test_text_that_is_not_utf8_survives():
    graph = "g (string[n] x) => (string[n] y) { y = Identity(x) }"
    y = run(graph, run(graph, [b"\xff"]))
    assert y[0].encode(errors="surrogateescape") == b"\xff"


@pytest.mark.parametrize("x", [[], [np.int64([1]), np.int64([2, 3])], [[1], [2, 3]]])
def test_a_sequence_is_a_list(x):
    y = run(
        """g (seq(int64[]) x) => (seq(int64[]) y) <int64[1] last = {9}> {
            y = SequenceInsert(x, last)
        }""",
        x,
    )
    assert [each.tolist() for each in y] == [*map(list, x), [9]]


def test_an_empty_optional_is_none():
    graph = "g (optional(float[1]) x) => (optional(float[1]) y) { y = Identity(x) }"
    assert run(graph, None) is None
    assert run(graph, [2]).tolist() == [2]


def peak_memory_of_a_run(x):
    """As NumPy reports it. The library's own memory is not traced."""
    session = InferenceSession(model_of("g (float[] x) => (float[] y) { y = Neg(x) }"))
    tracemalloc.start()
    try:
        session.run(None, {"x": x})
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_numpy_copies_neither_a_contiguous_input_nor_an_output():
    x = np.ones((1000, 1000), np.float32)
    assert peak_memory_of_a_run(x) < x.nbytes / 100
    assert peak_memory_of_a_run(x.T) > x.nbytes


def test_the_library_is_handed_the_arrays_own_memory():
    x = GRID.copy()
    assert np.shares_memory(np.frombuffer(isonnx._values.to_datum(x), np.float32), x)


def test_an_output_outlives_its_session_its_input_and_later_runs():
    session = InferenceSession(model_of("g (float[] x) => (float[] y) { y = Neg(x) }"))
    view = session.run(None, {"x": GRID.copy()})[0][1:]
    session.run(None, {"x": GRID + 1})
    del session
    gc.collect()
    np.testing.assert_array_equal(view, -GRID[1:])


def test_writing_to_an_output_changes_nothing_else():
    model = model_of("""
        g (float[2] x) => (float[2] same, float[2] weight, float[2] a, float[1, 2] b)
        <float[2] w = {5, 6}> {
            same = Identity(x) weight = Identity(w) a = Neg(x) b = Flatten<axis = 0>(a)
        }""")
    session, x = InferenceSession(model), np.float32([1, 2])
    expected = [[1, 2], [5, 6], [-1, -2], [[-1, -2]]]
    for _ in range(2):
        for output, values in zip(session.run(None, {"x": x}), expected, strict=True):
            assert output.tolist() == values
            output[...] = 0
