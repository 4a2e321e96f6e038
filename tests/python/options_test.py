"""A setting does what it says, cannot change a result or a file, or is refused by name."""

import numpy as np
import onnx
import pytest

import isonnx
import isonnx.backend
from isonnx import InferenceSession, InvalidArgument, RunOptions, SessionOptions
from small_models import DIGITS, SEVEN, model_of, operators_of


def with_entry(key, value, **fields):
    options = SessionOptions(**fields)
    options.add_session_config_entry(key, value)
    return options


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("session.intra_op.allow_spinning", "0"),
        ("session.use_env_allocators", "1"),
        ("session.set_denormal_as_zero", "0"),
        ("session.load_model_format", "ONNX"),
        ("session.disable_quant_qdq", "1"),
    ],
)
def test_passes_over_an_entry_that_changes_nothing(key, value):
    assert InferenceSession(DIGITS, with_entry(key, value)).run(["label"], {"image": SEVEN})[0] == 7


@pytest.mark.parametrize(
    ("key", "value", "fields"),
    [
        ("session.set_denormal_as_zero", "1", {}),
        ("session.save_model_format", "ORT", {}),
        ("session.optimized_model_external_initializers_file_name", "weights", {}),
        ("session.misspelt", "1", {}),
        ("session.disable_quant_qdq", "1", {"relaxed": True}),
    ],
)
def test_refuses_any_other_entry(key, value, fields):
    with pytest.raises(InvalidArgument, match=key):
        InferenceSession(DIGITS, with_entry(key, value, **fields))


def test_refuses_a_run_entry_that_tunes_no_machinery():
    RunOptions().add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    with pytest.raises(InvalidArgument, match="'misspelt'"):
        RunOptions().add_run_config_entry("misspelt", "1")


def test_refuses_an_option_of_the_cpu_provider_that_tunes_no_arena():
    cpu = "CPUExecutionProvider"
    InferenceSession(DIGITS, providers=[(cpu, {"arena_extend_strategy": "kSameAsRequested"})])
    for providers, options in [([(cpu, {"odd": 1})], None), ([cpu], [{"odd": 1}])]:
        with pytest.raises(InvalidArgument, match="'odd'"):
            InferenceSession(DIGITS, None, providers, options)


def test_a_disabled_optimizer_stays_out_of_the_saved_model(tmp_path):
    options = SessionOptions(optimized_model_filepath=tmp_path / "saved.onnx")
    InferenceSession(DIGITS, options, disabled_optimizers=["fuse_pad_into_pool"])
    kept = operators_of(onnx.load(tmp_path / "saved.onnx")).count("Pad")
    assert kept > operators_of(isonnx.optimize(DIGITS)).count("Pad")
    with pytest.raises(InvalidArgument, match="ConstantFolding"):
        InferenceSession(DIGITS, options, disabled_optimizers=["ConstantFolding"])
    with pytest.raises(InvalidArgument, match="disabled_optimizers"):
        InferenceSession(DIGITS, SessionOptions(relaxed=True), disabled_optimizers=["fuse_gelu"])


def test_fixes_a_free_dimension_by_its_denotation():
    model = model_of("g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = SessionOptions()
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 3)
    assert InferenceSession(model, options).get_inputs()[0].shape == [3, "m"]


def test_passes_change_the_inputs_only_where_they_are_named():
    model = model_of("g (int64[2] x) => (int64[2] y) { y = Neg(x) }")
    changed = isonnx.optimize(model, ["rename_input_output", "rewrite_input_dtype"])
    feed = {"input_0": np.array([1, -2], np.int32)}
    assert InferenceSession(changed).run(["output_0"], feed)[0].tolist() == [-1, 2]
    kept = isonnx.optimize(model, isonnx.get_available_passes(), level="relaxed")
    assert kept.graph.input == model.graph.input


def test_the_backend_uses_or_refuses_each_keyword():
    model = model_of("g () => (float[8] y) { y = RandomUniform<shape = [8]>() }")
    prepared = isonnx.backend.prepare(model, rtol=0.1)
    assert np.array_equal(prepared.run([])[0], prepared.run([], run_number=0)[0])
    with pytest.raises(InvalidArgument, match="'threads'"):
        isonnx.backend.prepare(model, threads=2)
