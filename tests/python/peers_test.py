"""The calls that we take over give what ONNX Runtime's and onnxoptimizer's give, in one process."""

import dataclasses

import numpy as np
import onnx
import onnxoptimizer
import onnxruntime
import pytest

import isonnx
from small_models import DIGITS, images, model_of


def script(ort):
    """As it would be written for ONNX Runtime."""
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.inter_op_num_threads = 1
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(
        path_or_bytes=str(DIGITS),
        sess_options=options,
        providers=["CPUExecutionProvider"],
        provider_options=[{}],
    )
    return session.run(
        output_names=[output.name for output in session.get_outputs()],
        input_feed={session.get_inputs()[0].name: images(5)},
        run_options=ort.RunOptions(),
    )


def test_a_script_switches_by_its_import():
    for ours, theirs in zip(script(isonnx), script(onnxruntime), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)


def described_model():
    model = model_of("""
        g (float[batch, 3, ?] x, seq(int64[n]) list, optional(double[2]) maybe, string text,
           bool[] unranked, float16[2] bias)
        => (float[batch, 3, ?] y) <float16[2] bias = {0, 0}> { y = Neg(x) }""")
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 3
    model.doc_string, model.graph.doc_string = "of the model", "of the graph"
    onnx.helper.set_model_props(model, {"labels": "a\né"})
    return model


@pytest.mark.parametrize("model", [onnx.load(DIGITS), described_model()], ids=["digits", "mixed"])
def test_describes_a_model_as_onnxruntime_does(model):
    def description(session):
        ports = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
        fields = [field.name for field in dataclasses.fields(isonnx.ModelMetadata)]
        return (
            [[(port.name, port.type, port.shape) for port in each] for each in ports],
            {name: getattr(session.get_modelmeta(), name) for name in fields},
            session.get_providers(),
            session.get_provider_options(),
        )

    theirs = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    assert description(isonnx.InferenceSession(model)) == description(theirs)


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_has_every_setting_of_onnxruntime(name):
    theirs = getattr(onnxruntime, name)
    settings = {key for key, value in vars(theirs).items() if isinstance(value, property)}
    assert "logid" in settings
    assert settings <= set(dir(getattr(isonnx, name)()))


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_has_the_constants_of_onnxruntime(name):
    theirs = getattr(onnxruntime, name).__members__
    assert getattr(isonnx, name).__members__ == {key: int(value) for key, value in theirs.items()}


def test_points_out_options_that_are_still_onnxruntimes():
    with pytest.raises(TypeError, match=r"must be an isonnx\.SessionOptions, got onnxruntime"):
        isonnx.InferenceSession(DIGITS, onnxruntime.SessionOptions())


def test_onnxruntime_is_an_engine_to_verify():
    assert isonnx.verify(DIGITS, onnxruntime.InferenceSession, rtol=1e-3, atol=1e-4, rounds=2)
    assert isonnx.verify(DIGITS, onnxruntime.InferenceSession).counterexample.divergence.nodes_a


def test_knows_every_pass_of_onnxoptimizer():
    lacking = set(onnxoptimizer.get_available_passes()) - set(isonnx.get_available_passes())
    refused = {"lift_lexical_references", "split_init", "split_predict"}
    assert lacking == refused | {"rename_input_output", "rewrite_input_dtype"}
    theirs = set(onnxoptimizer.get_fuse_and_elimination_passes()) - {"nop"}
    assert theirs <= set(isonnx.get_fuse_and_elimination_passes())


def test_catches_onnxoptimizer_fusing_zero_padding_into_max_pool():
    model = model_of("""
        g (float[1, 1, 4] x) => (float[1, 1, 4] y) <int64[6] pads = {0, 0, 1, 0, 0, 1}> {
            padded = Pad(x, pads) y = MaxPool<kernel_shape = [3]>(padded)
        }""")
    assert isonnx.verify(model, onnxoptimizer.optimize(model, ["fuse_pad_into_pool"])).differs
    assert isonnx.verify(model, isonnx.optimize(model, ["fuse_pad_into_pool"]))
