"""sherpa-onnx's programs, on their own ONNX Runtime and on ours. Run with scripts/test-installs."""

import json
import re
import shutil
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest

from shell import run

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
METADATA = {"comment": "piper", "language": "English", "n_speakers": "1"}
METADATA |= {"sample_rate": "22050", "add_blank": "1"}
RATE = 16000


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds the programs, a voice with its lexicon, and Silero's detector."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pip = python, "-m", "pip", "install", "--quiet", "--no-compile"
    run(*pip, "sherpa-onnx-bin==2.0.1", "sherpa-onnx-core==2.0.1", "huggingface_hub")
    run(*pip, "--no-deps", "silero-vad")
    shutil.copy(next((tmp_path / "venv").rglob("silero_vad.onnx")), tmp_path)
    fetch = (
        "from huggingface_hub import hf_hub_download as get; import sys; print(get(*sys.argv[1:]))"
    )
    voice, config = (
        run(python, "-c", fetch, "rhasspy/piper-voices", name).strip()
        for name in (VOICE, f"{VOICE}.json")
    )
    model = onnx.load(voice)
    onnx.helper.set_model_props(model, METADATA)
    onnx.save(model, tmp_path / "voice.onnx")
    symbols = json.loads(Path(config).read_text())["phoneme_id_map"]
    (tmp_path / "tokens.txt").write_text("".join(f"{s} {ids[0]}\n" for s, ids in symbols.items()))
    lexicon = "hello h \u0259 l \u02c8 o \u028a\nworld w \u02c8 \u025c \u02d0 l d\n"
    (tmp_path / "lexicon.txt").write_text(lexicon)
    return tmp_path


def speak(folder, **environment):
    flags = ["model=voice.onnx", "tokens=tokens.txt", "lexicon=lexicon.txt"]
    flags += ["noise-scale=0", "noise-scale-w=0"]
    words = [*(f"--vits-{flag}" for flag in flags), "--output-filename=a.wav", "hello world"]
    run(folder / "venv/bin/sherpa-onnx-offline-tts", *words, cwd=folder, **environment)
    with wave.open(str(folder / "a.wav")) as sound:
        return np.frombuffer(sound.readframes(sound.getnframes()), np.int16)


def segments(folder, speech, **environment):
    resampled = np.interp(np.arange(0, len(speech), 22050 / RATE), np.arange(len(speech)), speech)
    pause = np.zeros(RATE * 3 // 2)
    with wave.open(str(folder / "in.wav"), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(np.concatenate([pause, resampled] * 2 + [pause]).astype(np.int16))
    command = "venv/bin/sherpa-onnx-vad --silero-vad-model=silero_vad.onnx in.wav out.wav 2>&1"
    printed = run("sh", "-c", command, cwd=folder, ISONNX_VERBOSE=1, **environment)
    return "isonnx: silero_vad.onnx" in printed, re.findall(r"[\d.]+ -- [\d.]+", printed)


def test_speaks_and_listens_as_on_its_own_library(folder, build):
    ours = build / "compat/libonnxruntime.so"
    expected = speak(folder)
    spans = ["1.470 -- 2.316", "3.742 -- 4.620"]
    assert segments(folder, expected) == (False, spans)
    assert segments(folder, expected, LD_PRELOAD=ours) == (True, spans)
    for bundled in list((folder / "venv/lib").rglob("libonnxruntime.so")):
        shutil.copy(ours, bundled)
    speech = speak(folder, ISONNX_THREADS=1)
    assert len(speech) == len(expected) == 17152
    assert np.abs(speech - expected.astype(int)).max() < 32768 / 1000
    assert np.array_equal(speak(folder, ISONNX_THREADS=3, ISONNX_ISA="scalar"), speech)
    assert segments(folder, speech) == (True, spans)
