"""Maps cross as dicts and lists of dicts, as they do in ONNX Runtime."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import isonnx

MODEL = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["ai.onnx.ml": 3]>
    g (map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["b", "a"]> (x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 3]> (row)
    }""").SerializeToString()


@pytest.mark.parametrize("engine", [isonnx, onnxruntime])
def test_dicts_go_in_and_come_out(engine):
    session = engine.InferenceSession(MODEL)
    assert session.get_inputs()[0].type == "map(string,tensor(float))"
    assert session.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    [[scores]] = session.run(None, {"x": {"a": 0.5, "b": np.float32(2), "other": 1.0}})
    assert list(scores.items()) == [(3, 0.5), (7, 2.0)]
    assert {type(each) for pair in scores.items() for each in pair} == {int, float}


def test_a_dict_may_be_empty_hold_integers_or_be_alone_in_a_list():
    session = isonnx.InferenceSession(MODEL)
    assert session.run(None, {"x": {}}) == [[{3: 0, 7: 0}]]
    assert session.run(None, {"x": [{"a": 1}]}) == [[{3: 1, 7: 0}]]


@pytest.mark.parametrize(
    "wrong", [{1: 1.0}, {"a": "1"}, {"a": 1.0, 2: 1.0}, {"a": [1.0, 2.0]}, [{"a": 1.0}, {"a": 2.0}]]
)
def test_other_keys_and_values_are_refused(wrong):
    with pytest.raises(isonnx.Error):
        isonnx.InferenceSession(MODEL).run(None, {"x": wrong})
