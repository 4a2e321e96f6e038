"""The token loop from Python and from the command line, on a decoder with a plain cache."""

import copy
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import isonnx
from isonnx._generate_command import printable
from shell import run
from tiny_language_model import WORDS, write_language_model


@pytest.fixture
def folder(tmp_path):
    return write_language_model(tmp_path / "model")


def generate(*words, status=0):
    return run(sys.executable, "-m", "isonnx", "generate", *words, status=status)


def test_gives_the_logits_of_one_run_however_it_is_fed(folder):
    tokens = np.random.default_rng(0).integers(0, 32, 300)
    feed = {
        "input_ids": tokens[None],
        "attention_mask": np.ones((1, 300), np.int64),
        "position_ids": np.arange(300)[None],
        "past_key_values0": np.zeros((1, 1, 0, 8), np.float32),
    }
    (expected,) = isonnx.InferenceSession(folder / "model.onnx").run(["logits"], feed)[0]
    generator = isonnx.Generator(folder, threads=2)
    for start, end in [(0, 5), (5, 6), (6, 290)]:
        assert generator.feed(tokens[start:end]).tobytes() == expected[end - 1].tobytes()
    other = copy.copy(generator)
    other.rewind(40)
    rows = isonnx.Generator.step([generator, other], tokens[[290, 40]])
    assert np.array(rows).tobytes() == expected[[290, 40]].tobytes()
    assert other.resume(tokens).tobytes() == expected[-1].tobytes()


@pytest.mark.parametrize(
    ("tokens", "message"),
    [([1] * 400, "holds 400 tokens"), ([32], "out of range"), ("a", "list of"), ([1.5], "integer")],
)
def test_a_refusal_leaves_the_sequence(folder, tokens, message):
    generator = isonnx.Generator(folder)
    generator.feed([4])
    with pytest.raises(isonnx.InvalidArgument, match=message):
        generator.feed(tokens)
    assert generator.tokens == [4]


def test_the_command_applies_the_template_and_prints_text_as_text(folder):
    generator = isonnx.Generator(folder)
    generator.feed(WORDS.index(word) for word in ["user", "hello", "é", "assistant"])
    tokens = generator.generate(30, isonnx.Sampling(temperature=2, seed=4))
    answer = [printable(WORDS[token]) for token in tokens if token != 0]
    options = "--max-tokens", 30, "--temperature", 2, "--seed", 4
    assert generate(folder, "hello é", *options).split() == answer != []
    assert printable("a\x1b[2J\n") == "a\\x1b[2J\n"


def test_the_command_names_what_is_wrong(folder):
    assert "holds 400 tokens" in generate(folder, "hello " * 400, status=2)
    (folder / "chat_template.jinja").write_text("{{ messages.__class__.__mro__[1] }}")
    assert "the chat template" in generate(folder, "hello", status=2)
    (folder / "tokenizer.json").unlink()
    assert "tokenizer.json is missing" in generate(folder, "hello", status=2)


def test_the_cpp_example_gives_the_same_tokens(folder):
    generator = isonnx.Generator(folder)
    generator.feed([4, 5])
    tokens = generator.generate(20, isonnx.Sampling(temperature=0.8, seed=1))
    example = Path(os.environ["ISONNX_BUILD_DIR"], "bin/example_generating")
    assert f"0.8: {' '.join(map(str, tokens))}\n" in run(example, folder, 4, 5)
