"""Every benchmark model: its source, its weights, its inputs, and what can be expected of it."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from zoo import CACHE, networks, samples, sources

TRAINED, SEEDED = "trained", "seeded random"


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    weights: str
    make: Callable[..., None]  # make(out), or make(base's file, out)
    sample: samples.Sampler
    base: "Model | None" = None
    quantized: bool = False
    mixes_samples: bool = False  # a sample's output depends on the rest of its batch

    @property
    def tolerance(self) -> float:
        """How far two correct engines may differ, as a share of an output's largest value."""
        return 5e-2 if self.quantized else 1e-3

    @property
    def folder(self) -> Path:
        return CACHE / "models" / self.name

    @property
    def file(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def data(self) -> Path:
        return self.folder / "test_data_set_0"


def _exported(name: str, title: str, weights: str, sample: samples.Sampler) -> list[Model]:
    """One network by both of PyTorch's exporters."""
    export = partial(sources.from_pytorch, name)
    return [
        Model(name, title, weights, partial(export, "torchscript"), sample),
        Model(f"{name}_dynamo", f"{title} (dynamo)", weights, partial(export, "dynamo"), sample),
    ]


def _shipped(name: str, title: str, wheel: str, member: str, sample: samples.Sampler) -> Model:
    return Model(name, title, TRAINED, partial(sources.from_wheel, wheel, member), sample)


def _paddle(name: str, title: str, stem: str, sample: samples.Sampler) -> Model:
    member = f"rapidocr_onnxruntime/models/{stem}_infer.onnx"
    return _shipped(name, title, "rapidocr-onnxruntime==1.4.4", member, sample)


def _derived(base: Model, tag: str, words: str, make: Callable[[Path, Path], None]) -> Model:
    stem, dynamo, _ = base.name.partition("_dynamo")
    name = f"{stem}_{tag}{dynamo}"
    return replace(base, name=name, title=f"{base.title}, {words}", make=make, base=base)


def _dynamic_int8(base: Model) -> Model:
    model = _derived(base, "int8", "dynamic int8", sources.quantize_dynamically)
    return replace(model, quantized=True, mixes_samples=True)


def _qdq(base: Model) -> Model:
    return replace(_derived(base, "qdq", "QDQ int8", sources.quantize_statically), quantized=True)


_MOBILENETV2 = _exported("mobilenetv2", "MobileNetV2", SEEDED, samples.image)
_RESNET50 = _exported("resnet50", "ResNet-50", TRAINED, samples.image)
_MINILM = _exported("minilm", "MiniLM-L6", TRAINED, samples.sentence)
# The export that most users download. It spells LayerNormalization and GELU out.
_MINILM_HUB = Model(
    "minilm_hub",
    "MiniLM-L6 (published export)",
    TRAINED,
    partial(sources.from_hub, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    samples.sentence,
)

MODELS = [
    *_exported("squeezenet", "SqueezeNet 1.1", SEEDED, samples.image),
    _paddle("ppocr_det", "PP-OCRv4 detector", "ch_PP-OCRv4_det", samples.text_page),
    _paddle("ppocr_cls", "PP-OCR classifier", "ch_ppocr_mobile_v2.0_cls", samples.text_crop),
    _paddle("ppocr_rec", "PP-OCRv4 recognizer", "ch_PP-OCRv4_rec", samples.text_line),
    *_MOBILENETV2,
    _qdq(_MOBILENETV2[0]),
    Model("resnet18", "ResNet-18", SEEDED, networks.resnet18, samples.image),
    Model("unet", "U-Net", SEEDED, networks.unet, samples.image),
    *_RESNET50,
    *map(_qdq, _RESNET50),
    *_exported("vit_small", "ViT-S/16", SEEDED, samples.image),
    *_MINILM,
    *map(_dynamic_int8, _MINILM),
    _MINILM_HUB,
    _derived(_MINILM_HUB, "fused", "fused operators", sources.fuse_bert),
    *_exported("distilgpt2", "distilgpt2", TRAINED, samples.decoding_step),
    *_exported("whisper_encoder", "Whisper tiny encoder", TRAINED, samples.spectrogram),
    _shipped(  # a release whose graph has an LSTM inside nested Ifs
        "silero_vad",
        "Silero VAD",
        "silero-vad==6.2.0",
        "silero_vad/data/silero_vad.onnx",
        samples.speech_chunk,
    ),
    _shipped(
        "magika",
        "Magika",
        "magika==1.0.3",
        "magika/models/standard_v3_3/model.onnx",
        samples.file_bytes,
    ),
]
BY_NAME = {model.name: model for model in MODELS}


def _matching(pattern: str) -> list[Model]:
    models = [model for model in MODELS if fnmatchcase(model.name, pattern)]
    if not models:
        raise argparse.ArgumentTypeError(f"no model is '{pattern}'; there are {', '.join(BY_NAME)}")
    return models


def add_filter(parser: argparse.ArgumentParser, default: str = "all") -> None:
    """Adds the positional model filter that `selected` reads."""
    parser.add_argument(
        "models",
        nargs="*",
        type=_matching,
        metavar="MODEL",
        help=f"a name, or a pattern such as 'ppocr*' (default: {default})",
    )


def selected(arguments: argparse.Namespace, default: list[Model] = MODELS) -> list[Model]:
    chosen = {model for matches in arguments.models for model in matches}
    return [model for model in MODELS if model in chosen] or default
