"""Seeded inputs of batch size 1 that look to each model like its real data."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoo import ROOT, reference
from zoo.tensors import Array, Tensors

# Takes the model, which a stateful model needs to reach a realistic state, and a seed.
Sampler = Callable[[Path, int], Tensors]

LINES = (
    "The same bits 2048",
    "at full speed, again",
    "Threads never matter",
    "Order belongs to ops",
    "Measure, then tune",
)
SAMPLE_RATE = 16000
BATCH_AXES = {"state": 1, "stateN": 1}  # Silero VAD's; every other tensor has its batch first
GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE = 6, 12, 64
GPT2_CACHE_SLOTS = [f"{layer}.{part}" for layer in range(GPT2_LAYERS) for part in ("key", "value")]


def batched(members: list[Tensors]) -> Tensors:
    """Joins samples into one batch. They share their scalars."""
    return {
        name: np.concatenate([member[name] for member in members], BATCH_AXES.get(name, 0))
        if array.ndim
        else array
        for name, array in members[0].items()
    }


def batch_member(batch: Tensors, index: int) -> Tensors:
    return {name: array.take([index], BATCH_AXES.get(name, 0)) for name, array in batch.items()}


def photo(seed: int) -> Array:
    """A normalized 224x224 image of noise with a photograph's 1/f spectrum."""
    rng = np.random.default_rng(seed)
    size = 224
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    noise = rng.normal(size=(size, size)) + 0.5 * rng.normal(size=(3, size, size))
    image = np.fft.irfft2(np.fft.rfft2(noise) / np.maximum(frequency, 1 / size))
    return np.asarray(np.clip(image / image.std(), -2.1, 2.6), np.float32)[None]


def image(_: Path, seed: int) -> Tensors:
    return {"image": photo(seed)}


def render_line(text: str, height: int = 48, width: int | None = None) -> Image.Image:
    """Black text on white, as wide as the text unless a width is given."""
    font = ImageFont.load_default(height * 2 // 3)
    margin = height // 6
    line = Image.new("RGB", (width or int(font.getlength(text)) + 2 * margin, height), "white")
    ImageDraw.Draw(line).text((margin, height // 2), text, fill="black", font=font, anchor="lm")
    return line


def _ocr_input(picture: Image.Image) -> Tensors:
    pixels = np.asarray(picture, np.float32).transpose(2, 0, 1)[None]
    return {"x": np.ascontiguousarray(pixels / 127.5 - 1)}


def text_page(_: Path, seed: int) -> Tensors:
    rng = np.random.default_rng(seed)
    page = Image.new("RGB", (480, 320), "white")
    for row, text in enumerate(rng.permutation(LINES)):
        page.paste(render_line(str(text)), (int(rng.integers(120)), 16 + 60 * row))
    return _ocr_input(page)


def text_line(_: Path, seed: int) -> Tensors:
    return _ocr_input(render_line(LINES[seed % len(LINES)], width=320))


def text_crop(_: Path, seed: int) -> Tensors:
    return _ocr_input(render_line(LINES[seed % len(LINES)], width=192))


def sentence(_: Path, seed: int) -> Tensors:
    """128 BERT tokens: common words between [CLS] and [SEP], then a few masked pads."""
    rng = np.random.default_rng(seed)
    words = rng.integers(1996, 6000, int(rng.integers(110, 122)))
    ids = np.zeros((1, 128), np.int64)
    ids[0, : len(words) + 2] = [101, *words, 102]
    return {
        "input_ids": ids,
        "attention_mask": (ids != 0).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def gpt2_tokens(seed: int, count: int) -> Array:
    return np.random.default_rng(seed).integers(257, 5000, (1, count))


def gpt2_step(tokens: Array, previous: Tensors | None = None) -> Tensors:
    """The inputs that feed `tokens` after the step whose outputs are `previous`."""
    batch, count = tokens.shape
    empty = np.zeros((batch, GPT2_HEADS, 0, GPT2_HEAD_SIZE), np.float32)
    cache = [previous[f"present.{slot}"] if previous else empty for slot in GPT2_CACHE_SLOTS]
    past = cache[0].shape[2]
    return {
        "input_ids": tokens,
        "attention_mask": np.ones((batch, past + count), np.int64),
        "position_ids": np.tile(np.arange(past, past + count), (batch, 1)),
    } | {f"past_key_values.{slot}": kv for slot, kv in zip(GPT2_CACHE_SLOTS, cache, strict=True)}


def decoding_step(model: Path, seed: int) -> Tensors:
    """One token after a prompt of 32."""
    tokens = gpt2_tokens(seed, 33)
    return gpt2_step(tokens[:, -1:], reference.open_model(model)(gpt2_step(tokens[:, :-1])))


def _voice(seed: int, length: int) -> Array:
    """A vowel: harmonics of a wavering pitch, shaped by three formants, in syllable-long bursts."""
    rng = np.random.default_rng(seed)
    time = np.arange(length) / SAMPLE_RATE
    pitch = rng.uniform(110, 190)
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.1 * np.sin(2 * np.pi * 2 * time))) / SAMPLE_RATE
    wave = np.zeros(length)
    for harmonic in range(1, 30):
        gain = sum(1 / (1 + ((harmonic * pitch - f) / 90) ** 2) for f in (700, 1200, 2600))
        wave += gain * np.sin(harmonic * phase)
    wave *= 0.1 * np.sin(2 * np.pi * 1.5 * time) ** 2
    return (wave + rng.normal(0, 0.002, length)).astype(np.float32)


def spectrogram(_: Path, seed: int) -> Tensors:
    """30 seconds in 80 mel bands, scaled as Whisper scales them."""
    window, hop, frames, bands = 400, 160, 3000, 80
    wave = _voice(seed, window + hop * (frames - 1))
    windows = np.lib.stride_tricks.sliding_window_view(wave, window)[::hop]
    power = np.abs(np.fft.rfft(windows * np.hanning(window))) ** 2
    mel = np.log1p(np.fft.rfftfreq(window, 1 / SAMPLE_RATE) / 700)
    centres, spacing = np.linspace(0, mel[-1], bands, retstep=True)
    filters = np.maximum(0, 1 - np.abs(mel - centres[:, None]) / (2 * spacing))
    level = np.log10(filters @ power.T / 100 + 1e-10)
    return {"input_features": ((np.maximum(level, level.max() - 8) + 4) / 4).astype("f")[None]}


def speech_chunk(model: Path, seed: int) -> Tensors:
    """512 samples and 64 of context, with the state that four earlier chunks left."""
    run = reference.open_model(model)
    chunks = np.lib.stride_tricks.sliding_window_view(_voice(seed, 64 + 5 * 512), 576)[::512]
    state = np.zeros((2, 1, 128), np.float32)
    for chunk in chunks:
        inputs = {"input": chunk[None].copy(), "state": state, "sr": np.array(SAMPLE_RATE)}
        state = run(inputs)["stateN"]
    return inputs


def file_bytes(_: Path, seed: int) -> Tensors:
    """The first and last 1,024 bytes of a text file."""
    text = (ROOT / "LICENSE").read_bytes()[100 * seed :].strip()
    return {"bytes": np.frombuffer(text[:1024] + text[-1024:], np.uint8).astype(np.int32)[None]}
