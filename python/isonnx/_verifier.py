"""Proving two models equal, or finding an input that tells them, or two engines, apart."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from isonnx import _core
from isonnx._arguments import names, whole_number
from isonnx._errors import InvalidArgument
from isonnx._optimizer import Level
from isonnx._options import MOST_THREADS, RunOptions
from isonnx._session import InferenceSession
from isonnx._source import ModelLike, Source
from isonnx._values import Datum, Samples, from_datum, to_datum, to_samples
from isonnx._verdict import Verdict

Engine = Callable[[bytes], Any]
_NamedData = list[tuple[str, Datum]]

# By the words of the command's --kinds.
_KINDS = {
    kind.name.replace("_", "-"): kind for kind in _core.InputKind if kind != _core.InputKind.given
}


def verify(
    model: ModelLike,
    other: "ModelLike | Engine | None" = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    inputs: Samples | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    kinds: Iterable[str] | None = None,
    rounds: int | None = None,
    level: Level = "none",
    threads: int = 0,
    seed: int = 0,
    empty_axes: bool = False,
    mixes_samples: bool = False,
    timeout: float = 120,
    ties: Mapping[str, str] | None = None,
    steps: int = 8,
    effort: float = 20,
) -> Verdict:
    """Compares `model` with another model, with another engine, or else with itself.

    An engine is a callable that takes a model's bytes, as `onnxruntime.InferenceSession` does. It
    returns an object with `run(None, inputs)`, or a function of the inputs. Either gives the
    outputs in the model's order, or in a dict by name. To find the first node where the engine
    departs, it is handed parts of the model too. With no `other`, the model runs at each level, on
    each instruction set and several thread counts, and a batch is compared with its samples.

    Without `rtol` or `atol` every bit counts. `inputs`, a dict or a list of them, are used as they
    are, and the rest are made up. `ties` gives the input for each output that is fed back. The
    other arguments are the flags of `isonnx verify`.
    """
    if not 0 < timeout <= 1e9:
        raise InvalidArgument(f"timeout must be a positive number of seconds, got {timeout}")
    if not 0 <= effort <= 1e9:
        raise InvalidArgument(f"effort must be zero or more seconds, got {effort}")
    if rounds is None:
        rounds = 3 if other is None else 8
    source = Source.of(model)
    loaded = source.load()
    samples = to_samples({} if inputs is None else inputs, loaded)
    is_single = inputs is None or isinstance(inputs, Mapping)
    options = _core.VerifyOptions.of(
        tolerance=_tolerance(rtol, atol),
        inputs=samples[0] if is_single else [],
        samples=[] if is_single else samples,
        steps=whole_number("steps", steps, least=1),
        effort_ms=round(1000 * effort),
        shapes=[
            (name, [whole_number(f"a size of {name!r}", size) for size in shape])
            for name, shape in (shapes or {}).items()
        ],
        kinds=[] if kinds is None else _kinds(kinds),
        rounds=whole_number("rounds", rounds, least=1),
        empty_axes=bool(empty_axes),
        mixes_samples=bool(mixes_samples),
        timeout_ms=round(1000 * timeout),
        session=_core.SessionOptions.of(
            level=str(level),
            threads=whole_number("threads", threads, most=MOST_THREADS),
            isa=None,
            seed=whole_number("seed", seed, most=2**64 - 1),
            extra_outputs=[],
            memory=0,
            ties=list(dict(ties or {}).items()),
        ),
    )
    if other is None:
        return Verdict(_core.verify_determinism(loaded, options), source.read)
    if callable(other):
        return Verdict(_core.verify_backend(loaded, _backend_of(other), options), source.read)
    second = replace(Source.of(other), read=source.read).load()
    return Verdict(_core.verify(loaded, second, options), source.read)


def _tolerance(rtol: float | None, atol: float | None) -> tuple[float, float] | None:
    if rtol is None and atol is None:
        return None
    bounds = float(rtol or 0), float(atol or 0)
    if not all(bound >= 0 for bound in bounds):
        raise InvalidArgument(f"rtol and atol must be zero or more, got {rtol} and {atol}")
    return bounds


def _kinds(kinds: Iterable[str]) -> list[_core.InputKind]:
    words = list(_KINDS) if kinds == "all" else names("kinds", kinds)
    if unknown := [word for word in words if word not in _KINDS]:
        raise InvalidArgument(f"kinds takes 'all' or some of {list(_KINDS)}, got {unknown}")
    return [_KINDS[word] for word in words]


def _backend_of(
    engine: Engine,
) -> Callable[[_core.Model, list[str]], Callable[[_NamedData], _NamedData]]:
    def prepare(model: _core.Model, outputs: list[str]) -> Callable[[_NamedData], _NamedData]:
        prepared = engine(model.serialize())

        def run(inputs: _NamedData) -> _NamedData:
            feed = {name: from_datum(datum) for name, datum in inputs}
            if isinstance(prepared, InferenceSession):  # draws what the other side does
                results: Any = prepared.run(None, feed, RunOptions(run_number=0))
            else:
                results = prepared.run(None, feed) if hasattr(prepared, "run") else prepared(feed)
            if isinstance(results, Mapping):
                results = [results[name] for name in outputs]
            if not isinstance(results, list | tuple) or len(results) != len(outputs):
                raise TypeError(f"the engine must return a list or a dict of the outputs {outputs}")
            return [(name, to_datum(each)) for name, each in zip(outputs, results, strict=True)]

        return run

    return prepare
