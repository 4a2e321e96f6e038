"""ONNX Runtime's values, bindings and exceptions. Each script must pass on the real one too."""

import pickle
import queue

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state

import isonnx
from small_models import DIGITS, model_of, save_with_external_data

DOUBLE = model_of("g (float[n, 2] x) => (float[n, 2] y) <float[2] w = {2, 2}> { y = Mul(x, w) }")
X = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture(params=[isonnx, onnxruntime], ids=["isonnx", "onnxruntime"])
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    return ort.InferenceSession(DOUBLE.SerializeToString(), an_unknown_keyword=1)


def test_a_value_shares_its_array(ort, session):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([3, 2], "tensor(float)", 1)
    assert (value.device_name(), value.data_ptr()) == ("cpu", array.ctypes.data)
    value.update_inplace(X + 1)
    assert np.array_equal(session.run(None, {"x": value})[0], 2 * array)
    (result,) = session.run_with_ort_values(["y"], {"x": value})
    assert result.is_tensor() and np.array_equal(result.numpy(), 2 * X + 2)
    assert ort.OrtValue.ortvalue_from_shape_and_type([2, 5], 7).data_type() == "tensor(int64)"


def test_a_binding_runs_again_with_other_shapes(session):
    binding = session.io_binding()
    for rows in (3, 1):
        binding.bind_cpu_input("x", X[:rows])
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert np.array_equal(binding.copy_outputs_to_cpu()[0], 2 * X[:rows])


def test_a_binding_writes_to_an_address_and_over_its_input(ort, session):
    binding, x, y = session.io_binding(), X.copy(), np.zeros_like(X)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert np.array_equal(y, 2 * X)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(x))
    for _ in range(2):
        session.run_with_iobinding(binding)
    assert np.array_equal(binding.get_outputs()[0].numpy(), 4 * X)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(x[:2]))
    with pytest.raises(Exception, match=r"buffer is|[Ss]hape"):
        session.run_with_iobinding(binding)


def test_an_asynchronous_run_calls_back_with_outputs_or_a_message(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, calls = ort.InferenceSession(DOUBLE.SerializeToString(), options), queue.Queue()
    session.run_async(None, {"x": X}, lambda *call: calls.put(call), "mine")
    outputs, data, message = calls.get(timeout=60)
    assert np.array_equal(outputs[0], 2 * X) and (data, message) == ("mine", "")
    session.run_async(None, {"x": X[0]}, lambda *call: calls.put(call), None)
    assert "x" in calls.get(timeout=60)[2]


def test_an_added_initializer_takes_the_place_of_the_stored_one(ort):
    options = ort.SessionOptions()
    value = ort.OrtValue.ortvalue_from_numpy(np.float32([3, 3]))
    options.add_initializer("w", value)
    session = ort.InferenceSession(DOUBLE.SerializeToString(), options)
    assert np.array_equal(session.run(None, {"x": X})[0], 3 * X)


def test_external_initializers_need_no_file_and_are_pickled(tmp_path):
    model = save_with_external_data(tmp_path / "model.onnx").read_bytes()
    with pytest.raises(isonnx.InvalidArgument, match="set the session config entry"):
        isonnx.InferenceSession(model)
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in onnx.load(DIGITS).graph.initializer}
    options = isonnx.SessionOptions()
    options.add_external_initializers([*stored], [*map(isonnx.OrtValue, stored.values())])
    session = pickle.loads(pickle.dumps(isonnx.InferenceSession(model, options)))
    feed = {"image": np.ones((1, 1, 8, 8), np.float32)}
    np.testing.assert_equal(
        session.run(None, feed), isonnx.InferenceSession(DIGITS).run(None, feed)
    )
    options = isonnx.SessionOptions()
    options.add_initializer("head.bias", isonnx.OrtValue(X))
    with pytest.raises(isonnx.InvalidArgument, match=r"'head.bias': it is given as float32\[3, 2"):
        isonnx.InferenceSession(DIGITS, options)


def test_outputs_have_inferred_shapes_and_are_hashable(ort):
    model = model_of("""g (float[n, 2] x) => (float[] y, float[?, m] z) {
        y = Transpose(x)
        z = Concat<axis = 1>(x, x) }""")
    outputs = ort.InferenceSession(model.SerializeToString()).get_outputs()
    assert [output.shape for output in outputs] == [[2, "n"], ["n", 4]]
    assert len(set(outputs)) == 2


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("NoSuchFile", "absent.onnx"),
        ("InvalidProtobuf", b"no model"),
        (
            "InvalidGraph",
            model_of("g (float x) => (float y) { y = Neg(x, x) }").SerializeToString(),
        ),
    ],
    ids=["file", "bytes", "graph"],
)
def test_raises_the_same_class(ort, name, model):
    with pytest.raises(getattr(ort if ort is isonnx else onnxruntime_pybind11_state, name)) as info:
        ort.InferenceSession(model)
    assert type(pickle.loads(pickle.dumps(info.value))) is info.type


def test_has_every_class_of_exception():
    for name, kind in vars(onnxruntime_pybind11_state).items():
        if isinstance(kind, type) and issubclass(kind, Exception):
            assert issubclass(getattr(isonnx, name), isonnx.Error)


def test_set_seed_decides_the_draws_of_later_sessions():
    model = model_of("g () => (float[4] y) { y = RandomUniform<shape = [4]>() }")

    def draws(seed):
        isonnx.set_seed(seed)
        return isonnx.InferenceSession(model).run(None, {})[0].tolist()

    assert draws(5) == draws(5) != draws(0)
