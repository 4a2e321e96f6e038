import json
import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import isonnx
from isonnx import GraphOptimizationLevel, InferenceSession, RunOptions, SessionOptions
from small_models import (
    DIGITS,
    SEVEN,
    endless_loop,
    images,
    model_of,
    operators_of,
    save_with_external_data,
)

TWO_OUTPUTS = model_of("""
    g (float[n] x) => (float[n] a, float[n] b) { inner = Abs(x) a = Neg(inner) b = Sqrt(inner) }""")
X = np.array([-4, 9], np.float32)


def scores(session, batch):
    return session.run(["scores"], {"image": batch})[0].tobytes()


@pytest.mark.parametrize(
    "form", [str, Path, Path.read_bytes, lambda path: bytearray(path.read_bytes()), onnx.load]
)
def test_takes_a_model_in_each_form(form):
    assert InferenceSession(form(DIGITS)).run(["label"], {"image": SEVEN})[0].tolist() == [7]


def test_no_level_thread_count_or_instruction_set_changes_a_bit():
    batch = images(64)
    expected = scores(InferenceSession(DIGITS), batch)
    for level in GraphOptimizationLevel:
        for threads, isa in enumerate(isonnx.supported_isas(), 1):
            options = SessionOptions(
                graph_optimization_level=level, intra_op_num_threads=threads, isa=isa
            )
            assert scores(InferenceSession(DIGITS, options), batch) == expected


def test_relaxed_must_be_asked_for_by_name():
    model = model_of("""
        g (float[n] x) => (float[n] y) <float c = {0.1}, float d = {0.7}> {
            t = Mul(x, c) y = Mul(t, d)
        }""")
    x = images(4).ravel()
    as_written = (x * np.float32(0.1) * np.float32(0.7)).tobytes()
    for level in GraphOptimizationLevel:
        session = InferenceSession(model, SessionOptions(graph_optimization_level=level))
        assert session.run(None, {"x": x})[0].tobytes() == as_written
    relaxed = InferenceSession(model, SessionOptions(relaxed=True))
    assert relaxed.run(None, {"x": x})[0].tobytes() != as_written


@pytest.mark.parametrize(
    ("names", "expected"),
    [(None, [[-4, -9], [2, 3]]), ([], [[-4, -9], [2, 3]]), (("b", "a"), [[2, 3], [-4, -9]])],
)
def test_returns_the_outputs_that_are_named(names, expected):
    assert [y.tolist() for y in InferenceSession(TWO_OUTPUTS).run(names, {"x": X})] == expected


def test_returns_an_inner_value():
    session = InferenceSession(TWO_OUTPUTS, SessionOptions(extra_outputs=["inner"]))
    assert session.run(["inner"], {"x": X})[0].tolist() == [4, 9]


def test_writes_an_output_into_a_buffer():
    buffer = np.zeros(2, np.float32)
    a, b = InferenceSession(TWO_OUTPUTS).run(None, {"x": X}, output_buffers={"b": buffer})
    assert b is buffer
    assert (a.tolist(), buffer.tolist()) == ([-4, -9], [2, 3])


@pytest.mark.parametrize(
    ("buffers", "message"),
    [
        ({"a": np.zeros(4, np.float32)[::2]}, "C-contiguous"),
        ({"a": np.frombuffer(bytes(8), np.float32)}, "writable"),
        ({"a": np.zeros(3, np.float32)}, r"its buffer is float32\[3\]"),
        ({"a": X}, "overlaps 'x'"),
        (dict.fromkeys("ab", np.zeros(2, np.float32)), "overlaps 'a'"),
    ],
)
def test_refuses_a_buffer_that_does_not_fit(buffers, message):
    with pytest.raises(isonnx.InvalidArgument, match=message):
        InferenceSession(TWO_OUTPUTS).run(None, {"x": X}, output_buffers=buffers)


def test_threads_may_share_a_session():
    session = InferenceSession(DIGITS)
    batches = [images(1 + seed % 9, seed) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: scores(session, batch), batches))
    assert results == [scores(session, batch) for batch in batches]


def test_another_thread_runs_meanwhile_and_can_terminate_the_run():
    session = InferenceSession(endless_loop())
    options = RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(isonnx.Error, match="cancelled") as caught:
        session.run(None, {"x": 1.0}, options)
    assert caught.value.code == "cancelled"


def test_more_threads_than_cores_print_nothing():
    program = f"""if True:
        import isonnx, numpy
        options = isonnx.SessionOptions(intra_op_num_threads=4096)
        images = numpy.zeros((999, 1, 8, 8), numpy.float32)
        isonnx.InferenceSession("{DIGITS}", options).run(None, {{"image": images}})
        assert isonnx.verify("{DIGITS}", inputs={{"image": images}})"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_forked_child_can_run_its_parents_session():
    session, batch = InferenceSession(DIGITS, SessionOptions(intra_op_num_threads=2)), images(512)
    expected = scores(session, batch)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(scores(session, batch)), daemon=True)
    child.start()
    assert results.get(timeout=60) == expected
    child.join()


def test_random_draws_follow_the_seed_and_the_run_number():
    model = model_of("g () => (float[8] y) { y = RandomUniform<shape = [8]>() }")

    def draw(seed, run_number):
        session = InferenceSession(model, SessionOptions(seed=seed))
        return session.run(None, {}, RunOptions(run_number=run_number))[0].tobytes()

    assert draw(0, 0) == draw(0, 0)
    assert len({draw(0, 0), draw(0, 1), draw(1, 0)}) == 3


def test_each_run_draws_afresh_and_each_session_the_same_series():
    model = model_of("g () => (float[8] y) { y = RandomUniform<shape = [8]>() }")
    session, other = InferenceSession(model), InferenceSession(model)
    series = [session.run(None, {}, RunOptions())[0].tobytes() for _ in range(3)]
    assert len(set(series)) == 3
    assert [other.run(None, {})[0].tobytes() for _ in range(3)] == series
    assert session.run(None, {}, RunOptions(run_number=1))[0].tobytes() == series[1]


def test_the_verifier_compares_like_draws():
    model = model_of("g (float[n, 4] x) => (float[n, 4] y) { y = RandomUniformLike(x) }")
    assert isonnx.verify(model, isonnx.optimize(model))
    assert isonnx.verify(model, InferenceSession)


def test_fixes_a_free_dimension():
    options = SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = InferenceSession(DIGITS, options)
    assert session.get_inputs()[0].shape == [2, 1, 8, 8]
    with pytest.raises(isonnx.InvalidArgument, match=r"must be float32\[2, 1, 8, 8\]"):
        session.run(None, {"image": SEVEN})


def test_saves_the_optimized_model(tmp_path):
    path = tmp_path / "optimized.onnx"
    session = InferenceSession(DIGITS, SessionOptions(optimized_model_filepath=path))
    assert "Pad" in operators_of(onnx.load(DIGITS))
    assert operators_of(onnx.load(path)) == operators_of(isonnx.optimize(DIGITS))
    assert scores(InferenceSession(path), SEVEN) == scores(session, SEVEN)


def test_writes_a_profile(tmp_path):
    options = SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "times"))
    options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    session = InferenceSession(TWO_OUTPUTS, options)
    session.run(None, {"x": X})
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["name"] for event in events] == ["model_run", "inner", "a", "b"]
    assert events[1]["args"]["op_name"] == "Abs"
    assert session.end_profiling() == ""


def test_bytes_find_their_external_data_in_the_folder_that_is_named(tmp_path):
    contents = save_with_external_data(tmp_path / "model.onnx").read_bytes()
    with pytest.raises(isonnx.Error, match="external"):
        InferenceSession(contents)
    options = SessionOptions()
    entry = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(entry, str(tmp_path))
    assert InferenceSession(contents, options).run(["label"], {"image": SEVEN})[0] == 7


def test_warns_of_a_provider_that_it_lacks():
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        session = InferenceSession(DIGITS, providers=providers)
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_a_misspelt_option_is_an_error():
    with pytest.raises(AttributeError, match="intra_op_threads"):
        SessionOptions().intra_op_threads = 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intra_op_num_threads": 10**6}, "intra_op_num_threads must be from"),
        ({"intra_op_num_threads": "2"}, "intra_op_num_threads must be an integer"),
        ({"graph_optimization_level": 7}, "graph_optimization_level must be one of"),
        ({"isa": "mmx"}, "instruction set must be one of .*scalar.*got 'mmx'"),
        ({"extra_outputs": "inner"}, "extra_outputs must be a list of names"),
        ({"extra_outputs": ["absent"]}, "no value 'absent'"),
    ],
)
def test_names_a_bad_option(options, message):
    with pytest.raises(isonnx.InvalidArgument, match=message):
        InferenceSession(TWO_OUTPUTS, SessionOptions(**options))


@pytest.mark.parametrize(
    ("model", "code", "message"),
    [
        ("absent.onnx", "io", r"absent\.onnx"),
        (b"<html></html>", "invalid_model", "HTML"),
        (model_of("g (float x) => (float y) { y = com.example.Odd(x) }"), "unsupported", "Odd"),
    ],
)
def test_says_what_is_wrong_with_a_model(model, code, message):
    with pytest.raises(isonnx.Error, match=message) as caught:
        InferenceSession(model)
    assert caught.value.code == code


def test_keeps_to_the_memory_limit():
    model = model_of("g (int64[1] size) => (float[n] y) { y = ConstantOfShape(size) }")
    session = InferenceSession(model, SessionOptions(memory_limit=2**20))
    with pytest.raises(isonnx.Error) as caught:
        session.run(None, {"size": [2**20]})
    assert caught.value.code == "limit_exceeded"


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, "input 'x' .* is missing"),
        (None, {"x": X, "z": X}, "no input 'z'"),
        (None, {"x": X.astype(np.float64)}, r"astype\('float32'\)"),
        (None, {"x": X[None]}, r"must be float32\[n\], got float32\[1, 2\]"),
        (None, [X], "must be a dict"),
        (["z"], {"x": X}, "no output 'z'"),
        ("a", {"x": X}, "output_names must be a list of names"),
    ],
)
def test_says_what_is_wrong_with_a_run(names, feed, message):
    with pytest.raises(ValueError, match=message):
        InferenceSession(TWO_OUTPUTS).run(names, feed)
