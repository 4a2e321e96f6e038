"""Which layer of a quantized, float16 or relaxed model does the harm."""

from dataclasses import replace
from typing import NamedTuple

from isonnx import _core
from isonnx._arguments import whole_number
from isonnx._optimizer import Level
from isonnx._options import MOST_THREADS
from isonnx._source import ModelLike, PathLike, Source
from isonnx._values import Samples, to_samples


class ErrorMeasures(NamedTuple):
    """How far B's values lie from A's, over all elements of all samples."""

    # Signal to noise, in decibels. Infinite if the values are equal.
    snr_db: float
    cosine: float
    largest: float


class LayerError(NamedTuple):
    """A value of A and its counterpart in B."""

    value_a: str
    value_b: str
    op_type: str
    node: str
    # Its place among the layers, in the order of A.
    position: int
    is_output: bool
    # As B computes it from A's values for all earlier layers, and from the model's inputs.
    own: ErrorMeasures
    accumulated: ErrorMeasures


class LayerErrors:
    """What `compare` found."""

    def __init__(self, errors: _core.LayerErrors, read: _core.ReadFiles) -> None:
        self._errors = errors
        self._read = read
        # The lowest `own.snr_db` first.
        self.layers = [
            LayerError(*each[:6], ErrorMeasures(*each[6]), ErrorMeasures(*each[7]))
            for each in errors.layers
        ]
        # The values of A that B has no counterpart of.
        self.unmatched = errors.unmatched

    def save_chart(self, path: PathLike) -> None:
        """Draws every layer's signal-to-noise ratio, as SVG."""
        self._errors.save_chart(path, self._read)


def compare(
    model: ModelLike,
    other: "ModelLike | None" = None,
    *,
    inputs: Samples,
    level: Level | None = None,
    threads: int = 0,
) -> LayerErrors:
    """Each layer's error in `other`, over `inputs`: a dict, or a list of them.

    `model` runs as written, and `other` at `level`. That is "none" by default, or with no `other`,
    "relaxed": the model is then compared with itself.
    """
    source = Source.of(model)
    first = source.load()
    second = first if other is None else replace(Source.of(other), read=source.read).load()
    session = _core.SessionOptions.of(
        level=level or ("relaxed" if other is None else "none"),
        threads=whole_number("threads", threads, most=MOST_THREADS),
        isa=None,
        seed=0,
        extra_outputs=[],
        memory=0,
        ties=[],
    )
    errors = _core.compare_layers(first, second, to_samples(inputs, first), session)
    return LayerErrors(errors, source.read)
