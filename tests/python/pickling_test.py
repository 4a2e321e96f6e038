import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import isonnx
from isonnx import InferenceSession, SessionOptions
from small_models import DIGITS, SEVEN, images, model_of, save_with_external_data


def test_shards_in_other_processes_give_the_bits_of_one_batch():
    session, batch = InferenceSession(DIGITS), images(30)
    feeds = [{"image": shard} for shard in np.split(batch, [1, 8])]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        shards = [outputs[0] for outputs in pool.map(session.run, [["scores"]] * 3, feeds)]
    assert (
        np.concatenate(shards).tobytes() == session.run(["scores"], {"image": batch})[0].tobytes()
    )


def test_a_pickle_holds_the_model_and_its_external_data(tmp_path):
    pickled = pickle.dumps(InferenceSession(save_with_external_data(tmp_path / "model.onnx")))
    shutil.rmtree(tmp_path)
    assert pickle.loads(pickled).run(["label"], {"image": SEVEN})[0] == 7


def test_a_pickle_holds_the_options_as_they_were():
    model = model_of("g () => (float[8] y) { draws = RandomUniform<shape = [8]>() y = Neg(draws) }")
    options = SessionOptions(seed=5, extra_outputs=["draws"])
    session = InferenceSession(model, options)
    options.seed = 6
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(session)).run(["draws"], {}), session.run(["draws"], {})
    )


def test_refuses_to_pickle_another_model_than_it_runs(tmp_path):
    path = tmp_path / "model.onnx"
    shutil.copy(DIGITS, path)
    session = InferenceSession(path)
    isonnx.optimize_file(path, path)
    with pytest.raises(isonnx.Error, match="has changed or gone"):
        pickle.dumps(session)


def test_an_error_pickles_with_its_code():
    with pytest.raises(isonnx.InvalidArgument) as caught:
        InferenceSession(DIGITS).run(None, {})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.code) == (caught.type, str(caught.value), "invalid_input")
