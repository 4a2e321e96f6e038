import copy

import numpy as np
import onnx.parser
import pytest

import isonnx

HISTORY = """<ir_version: 9, opset_import: ["" : 18]>
g (float[N, 1] x, float[N, T] past) => (float[N, 1] total, float[N, U] present) {
  present = Concat <axis = 1> (past, x)
  axes = Constant <value_ints = [1]> ()
  total = ReduceSum(present, axes)
}"""


@pytest.fixture
def session():
    model = onnx.parser.parse_model(HISTORY).SerializeToString()
    return isonnx.InferenceSession(model, isonnx.SessionOptions(ties={"present": "past"}))


def feed(session, state, number):
    x = np.array([[number], [-number]], np.float32)
    return session.run(None, {"x": x}, state=state)[0][0, 0]


def test_a_state_carries_a_stream(session):
    assert [each.name for each in session.get_inputs() + session.get_outputs()] == ["x", "total"]
    state = session.new_state()
    assert state["past"] is None
    assert [feed(session, state, number) for number in (1, 2, 4)] == [1, 3, 7]
    assert state["past"].tolist() == [[1, 2, 4], [-1, -2, -4]]


def test_a_state_is_copied_cut_back_and_set(session):
    state = session.new_state()
    state["past"] = np.array([[1, 2], [3, 4]], np.float32)
    other = copy.copy(state)
    state.truncate(1)
    assert (feed(session, state, 10), feed(session, other, 20)) == (11, 23)
    state.reset()
    assert feed(session, state, 5) == 5


def test_a_tied_input_is_not_fed(session):
    column = np.ones((2, 1), np.float32)
    with pytest.raises(isonnx.Error, match="set it in the state"):
        session.run(None, {"x": column, "past": column})
