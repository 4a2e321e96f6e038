"""Exports one PyTorch network. Runs in the export environment, as

python -m zoo.export NETWORK torchscript|dynamo OUT.onnx
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
import transformers
from torch import nn

from zoo import samples
from zoo.tensors import Tensors

TORCHSCRIPT_OPSET = 17  # the dynamo exporter keeps its default

Axes = dict[int, str]
BATCH: Axes = {0: "batch"}
TOKENS: Axes = {0: "batch", 1: "sequence"}


@dataclass
class Network:
    """A module with positional inputs, and the names and dynamic axes of its inputs and outputs.

    The example has no dynamic axis of size 0 or 1, which an exporter would treat as fixed.
    """

    module: nn.Module
    example: Tensors
    inputs: dict[str, Axes]
    outputs: dict[str, Axes]


def photos(count: int) -> Tensors:
    return {"image": np.concatenate([samples.photo(100 + seed) for seed in range(count)])}


def classifier(module: nn.Module) -> Network:
    return Network(module, photos(2), {"image": BATCH}, {"logits": BATCH})


def as_if_trained(module: nn.Module) -> nn.Module:
    """Gives a new module what training would: distinct biases and scales, fitting statistics.

    Fresh biases are all 0 and scales all 1, which would flatter an optimizer and hide mistakes.
    """
    for parameter in module.parameters():
        if parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    module.train()(torch.from_numpy(photos(8)["image"]))
    return module


def squeezenet() -> Network:
    return classifier(as_if_trained(torchvision.models.squeezenet1_1()))


def mobilenetv2() -> Network:
    return classifier(as_if_trained(torchvision.models.mobilenet_v2()))


def resnet50() -> Network:
    return classifier(timm.create_model("resnet50.a1_in1k", pretrained=True))


def vit_small() -> Network:
    return classifier(as_if_trained(timm.create_model("vit_small_patch16_224")))


class Encoder(nn.Module):
    """Calls a Transformers encoder with positional inputs, for its last hidden state."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True))).last_hidden_state


def encoder(model: nn.Module, sampler: samples.Sampler, axes: Axes) -> Network:
    example = samples.batched([sampler(Path(), seed) for seed in range(2)])
    inputs = dict.fromkeys(example, axes)
    return Network(Encoder(model, list(example)), example, inputs, {"last_hidden_state": axes})


def minilm() -> Network:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return encoder(model, samples.sentence, TOKENS)


def whisper_encoder() -> Network:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny")
    return encoder(model.encoder, samples.spectrogram, BATCH)


class Decoder(nn.Module):
    """Calls a Transformers language model with its key-value cache as flat tensors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, mask, positions, *past = inputs
        cache = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        result = self.model(
            tokens, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        return result.logits, *(kv for layer in cache.layers for kv in (layer.keys, layer.values))


def distilgpt2() -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    cached = np.zeros((2, samples.GPT2_HEADS, 5, samples.GPT2_HEAD_SIZE), np.float32)
    present = [f"present.{slot}" for slot in samples.GPT2_CACHE_SLOTS]
    tokens = samples.gpt2_tokens(0, 6).reshape(2, 3)
    example = samples.gpt2_step(tokens, dict.fromkeys(present, cached))
    inputs = dict.fromkeys(example, BATCH | {2: "past"})
    inputs.update(input_ids=TOKENS, attention_mask=BATCH | {1: "total"}, position_ids=TOKENS)
    outputs = {"logits": TOKENS} | dict.fromkeys(present, BATCH | {2: "total"})
    return Network(Decoder(model), example, inputs, outputs)


NETWORKS: dict[str, Callable[[], Network]] = {
    make.__name__: make
    for make in (squeezenet, mobilenetv2, resnet50, vit_small, minilm, whisper_encoder, distilgpt2)
}


def export(network: Network, dynamo: bool, path: Path) -> None:
    options: dict[str, object]
    if dynamo:
        shapes = tuple(network.inputs.values())
        variadic = isinstance(network.module, Encoder | Decoder)
        options = {"dynamic_shapes": (shapes,) if variadic else shapes}
    else:
        axes = network.inputs | network.outputs
        options = {"dynamic_axes": axes, "opset_version": TORCHSCRIPT_OPSET}
    torch.onnx.export(
        network.module.eval(),
        tuple(torch.tensor(array) for array in network.example.values()),
        path,
        input_names=list(network.inputs),
        output_names=list(network.outputs),
        dynamo=dynamo,
        **options,
    )


def main() -> None:
    name, exporter, path = sys.argv[1:]
    torch.manual_seed(0)
    with torch.no_grad():
        export(NETWORKS[name](), exporter == "dynamo", Path(path))


if __name__ == "__main__":
    main()
