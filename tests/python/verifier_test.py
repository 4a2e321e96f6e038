import os
import signal
import threading
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import isonnx
from small_models import DIGITS, SEVEN, model_of, operators_of

ZERO_PADDED = model_of("""
    g (float[1, 1, 4] x) => (float[1, 1, 4] y) <int64[6] pads = {0, 0, 1, 0, 0, 1}> {
        padded = Pad(x, pads) pooled = MaxPool<kernel_shape = [3]>(padded) y = Neg(pooled)
    }""")
WRONGLY_FUSED = model_of("""
    g (float[1, 1, 4] x) => (float[1, 1, 4] y) {
        pooled = MaxPool<kernel_shape = [3], pads = [1, 1]>(x) y = Neg(pooled)
    }""")
CHAIN = model_of("""
    g (float[n] x) => (float[n] y) { a = Neg(x) b = Floor(a) c = Add(b, x) y = Tanh(c) }""")


def engine_that_rounds_up(contents):
    model = onnx.load_model_from_string(contents)
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Floor", "Ceil")
    return isonnx.InferenceSession(model)


def test_finds_no_difference_from_the_optimized_model():
    verdict = isonnx.verify(DIGITS, isonnx.optimize(DIGITS), rounds=1)
    assert verdict
    assert not verdict.differs
    assert str(verdict).endswith(f"no difference found in {verdict.trials} trials")


def test_finds_the_input_and_the_nodes_of_a_wrong_rewrite(tmp_path):
    verdict = isonnx.verify(ZERO_PADDED, WRONGLY_FUSED)
    assert not verdict
    found = verdict.counterexample
    assert (found.output, found.divergence.value_a) == ("y", "pooled")
    a, b = (
        isonnx.InferenceSession(m).run(None, found.inputs) for m in (ZERO_PADDED, WRONGLY_FUSED)
    )
    assert not np.array_equal(a, b)
    verdict.save_repro(tmp_path)
    assert operators_of(onnx.load(tmp_path / "a/model.onnx")) == ["Pad", "MaxPool"]


def test_keeps_to_the_inputs_and_kinds_and_tolerance_that_are_given():
    assert isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, inputs={"x": [[[1, 2, 3, 4]]]}).trials == 1
    verdict = isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, kinds=["negative"])
    assert verdict.counterexample.kind == "negative"
    inputs = {"x": [[[-1, -1, -1, -1]]]}  # the ends differ by 1
    assert isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, inputs=inputs, atol=0.9).differs
    assert isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, inputs=inputs, atol=1.1)


def test_checks_one_model_against_itself():
    assert isonnx.verify(DIGITS, inputs={"image": SEVEN})
    mixing = model_of("g (float[batch, 3] x) => (float[batch, 3] y) { y = Softmax<axis = 0>(x) }")
    assert isonnx.verify(mixing).differs
    assert isonnx.verify(mixing, mixes_samples=True)


def test_finds_the_node_where_an_engine_departs():
    found = isonnx.verify(CHAIN, engine_that_rounds_up, shapes={"x": [5]}).counterexample
    assert found.divergence.nodes_a == ["b = Floor(a)"]
    assert found.inputs["x"].shape == (5,)


@pytest.mark.parametrize("outputs_of", [lambda y: [y], lambda y: {"y": y}])
def test_an_engine_may_be_a_plain_function(outputs_of):
    model = model_of("g (float[n] x) => (float[n] y) { y = Abs(x) }")
    assert isonnx.verify(model, lambda _: lambda feed: outputs_of(np.abs(feed["x"])))


def test_an_engines_exception_is_a_difference():
    verdict = isonnx.verify(CHAIN, lambda _: lambda feed: 1 / 0)
    assert "B fails: ZeroDivisionError: division by zero" in str(verdict)


def test_an_interrupt_in_the_engine_ends_the_search():
    def engine(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        isonnx.verify(CHAIN, engine)


def test_ctrl_c_ends_the_search():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        isonnx.verify(DIGITS, rounds=10**5)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kinds": ["odd"]}, "kinds takes 'all' or some of .*'not-finite'"),
        ({"rtol": -1}, "rtol and atol must be zero or more"),
        ({"rounds": 0}, "rounds must be from 1"),
        ({"level": "fast"}, "level must be one of"),
        ({"shapes": {"x": [-1]}}, "a size of 'x' must be from 0"),
    ],
)
def test_names_a_bad_argument(arguments, message):
    with pytest.raises(isonnx.InvalidArgument, match=message):
        isonnx.verify(CHAIN, **arguments)


def test_a_proof_lists_its_rules_and_what_is_short_of_one_its_nodes():
    verdict = isonnx.verify(DIGITS, isonnx.optimize(DIGITS))
    assert verdict.proved and verdict.rules
    samples = [{"x": np.ones((1, 1, 4), np.float32) * scale} for scale in (1, 2)]
    verdict = isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, inputs=samples)
    assert verdict and not verdict.proved and verdict.trials == 2
    assert "Pad" in verdict.unmatched_a[0]
    samples.append({"x": -samples[0]["x"]})
    assert isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, inputs=samples).counterexample.sample == 3


def test_outputs_are_fed_back():
    start = {"x": np.ones((1, 1, 4), np.float32)}
    verdict = isonnx.verify(ZERO_PADDED, WRONGLY_FUSED, inputs=start, ties={"y": "x"})
    assert verdict.counterexample.step == 2


def test_compare_puts_the_coarse_layer_first(tmp_path):
    model = onnx.load(DIGITS)
    node = [each for each in model.graph.node if each.op_type == "Conv"][1]
    (weights,) = (each for each in model.graph.initializer if each.name == node.input[1])
    coarse = np.round(onnx.numpy_helper.to_array(weights) * 4) / 4
    weights.CopyFrom(onnx.numpy_helper.from_array(coarse, weights.name))
    errors = isonnx.compare(DIGITS, model, inputs=[{"image": SEVEN}, {"image": SEVEN / 2}])
    assert errors.layers[0].value_a == node.output[0]
    assert errors.layers[1].own.largest == 0
    errors.save_chart(tmp_path / "chart.svg")
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")
