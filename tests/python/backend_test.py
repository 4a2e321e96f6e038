import numpy as np
import onnx.helper
import pytest

import isonnx
import isonnx.backend
from small_models import DIGITS, SEVEN, model_of


@pytest.mark.parametrize("inputs", [SEVEN, [SEVEN], {"image": SEVEN}])
def test_takes_inputs_in_each_form_and_names_the_outputs(inputs):
    outputs = isonnx.backend.run_model(onnx.load(DIGITS), inputs)
    assert outputs["label"] is outputs[0]
    assert outputs["label"] == 7


def test_passes_session_options_on():
    session = isonnx.backend.prepare(DIGITS, intra_op_num_threads=3, rtol=1e-3).session
    assert session.get_session_options().intra_op_num_threads == 3


def test_runs_one_node_at_the_opset_that_is_named():
    x = np.float32([-3, 3])
    newest = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert isonnx.backend.run_node(newest, [x, np.float32(1)])[0].tolist() == [-3, 1]
    old = onnx.helper.make_node("Clip", ["x"], ["y"], min=0.0)
    assert isonnx.backend.run_node(old, [x], opset_version=6)[0].tolist() == [0, 3]


def test_says_what_it_can_run():
    assert isonnx.backend.is_compatible(DIGITS)
    assert not isonnx.backend.is_compatible(DIGITS, "CUDA")
    assert not isonnx.backend.is_compatible(
        model_of("g (float x) => (float y) { y = com.example.Odd(x) }")
    )
    with pytest.raises(isonnx.Error, match="the device must be 'CPU'"):
        isonnx.backend.prepare(DIGITS, "CUDA:0")


def test_counts_the_inputs():
    with pytest.raises(isonnx.InvalidArgument, match=r"expected the inputs \['image'\], got 2"):
        isonnx.backend.run_model(DIGITS, [SEVEN, SEVEN])
