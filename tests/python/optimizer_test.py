import numpy as np
import onnx
import pytest

import isonnx
from small_models import DIGITS, SEVEN, model_of, operators_of, save_with_external_data

CHAIN = model_of("""
    g (float[2, 3] x) => (float[2, 3] y) {
        a = Identity(x) b = Cast<to = 1>(a) c = Softmax(b) y = Log(c)
    }""")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, ["Softmax", "Log"]),
        ({"passes": []}, ["Identity", "Cast", "Softmax", "Log"]),
        ({"passes": ["eliminate_identity"], "fixed_point": True}, ["Cast", "Softmax", "Log"]),
        ({"skip": ["eliminate_identity"]}, ["Identity", "Softmax", "Log"]),
        ({"level": "relaxed"}, ["LogSoftmax"]),
    ],
)
def test_runs_the_passes_that_are_chosen(arguments, expected):
    assert operators_of(isonnx.optimize(CHAIN, **arguments)) == expected


def test_leaves_its_argument_alone():
    before = CHAIN.SerializeToString()
    isonnx.optimize(CHAIN)
    assert CHAIN.SerializeToString() == before


def test_gives_one_valid_model_for_a_path_bytes_and_a_proto():
    from_path = isonnx.optimize(DIGITS)
    onnx.checker.check_model(from_path, full_check=True)
    assert len(from_path.graph.node) < len(onnx.load(DIGITS).graph.node)
    assert isonnx.optimize(onnx.load(DIGITS)) == from_path
    assert onnx.load_model_from_string(isonnx.optimize(DIGITS.read_bytes())) == from_path


def test_the_fuse_and_elimination_passes_are_the_default_ones():
    passes = isonnx.get_fuse_and_elimination_passes()
    assert set(passes) < set(isonnx.get_available_passes())
    assert isonnx.optimize(DIGITS, passes, level="relaxed") == isonnx.optimize(
        DIGITS, level="relaxed"
    )


def test_warns_of_a_named_pass_that_needs_relaxed():
    with pytest.warns(UserWarning, match="fuse_consecutive_log_softmax; pass level='relaxed'"):
        optimized = isonnx.optimize(CHAIN, ["fuse_consecutive_log_softmax"])
    assert operators_of(optimized) == operators_of(CHAIN)


def test_explains_what_it_applies_and_what_it_declines():
    assert [entry.pass_name for entry in isonnx.explain(CHAIN).applied] == [
        "eliminate_identity",
        "eliminate_nop_cast",
    ]
    (refusal,) = isonnx.explain(DIGITS, ["eliminate_nop_monotone_argmax"]).declined
    assert refusal.needs_relaxed
    assert "ArgMax" in refusal.place


def test_optimizes_a_file_with_external_data(tmp_path):
    source, destination = save_with_external_data(tmp_path / "in.onnx"), tmp_path / "out.onnx"
    report = isonnx.optimize_file(source, destination, external_data=True)
    assert "fuse_pad_into_pool" in [entry.pass_name for entry in report.applied]
    assert destination.stat().st_size < (tmp_path / "out.onnx.data").stat().st_size
    assert isonnx.InferenceSession(destination).run(["label"], {"image": SEVEN})[0] == 7


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((CHAIN, ["fuse_all"]), isonnx.InvalidArgument, "there is no pass 'fuse_all'"),
        ((CHAIN, "nop"), isonnx.InvalidArgument, "passes must be a list of names"),
        ((CHAIN.graph,), TypeError, "a path, bytes or a ModelProto, got GraphProto"),
        ((model_of("g (float x) => (float y) { y = Add(x) }"),), isonnx.Error, "Add"),
    ],
)
def test_says_what_is_wrong(arguments, error, message):
    with pytest.raises(error, match=message):
        isonnx.optimize(*arguments)


def test_only_naming_it_gives_each_sample_its_own_scale():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        quantized (float[batch, 2] x) => (float[batch, 1] y) <int8[2, 1] w = {3, -5}> {
            bytes, scale, zero = DynamicQuantizeLinear(x)
            sums = MatMulInteger(bytes, w, zero)
            reals = Cast<to = 1>(sums)
            y = Mul(reals, scale)
        }""").SerializeToString()
    batch = np.array([[0.3, -0.7], [90, 11]], np.float32)

    def run(content, x):
        return isonnx.InferenceSession(content).run(None, {"x": x})[0].tobytes()

    alone = run(model, batch[:1]) + run(model, batch[1:])
    assert run(model, batch) != alone
    assert run(isonnx.optimize(model, ["quantize_per_sample"]), batch) == alone
    assert "quantize_per_sample" not in isonnx.get_available_passes()
    assert isonnx.numerics_version == 2
