"""Rewriting a model, with onnxoptimizer's calls."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, overload

from isonnx import _core
from isonnx._arguments import names
from isonnx._source import Bytes, ModelLike, PathLike, Source

if TYPE_CHECKING:
    import onnx

Level = Literal["none", "exact", "relaxed"]


class ReportEntry(NamedTuple):
    """A rewrite, or a match that was left alone."""

    pass_name: str
    # The root of the match.
    place: str
    reason: str
    # For a refusal: whether level "relaxed" would lift it.
    needs_relaxed: bool


@dataclass(frozen=True)
class Report:
    """Every rewrite in order, and every match that is left in the final model."""

    applied: list[ReportEntry]
    declined: list[ReportEntry]


def get_available_passes() -> list[str]:
    """Every pass that keeps what a model computes and how it is called."""
    return list(_core.pass_levels())


def get_fuse_and_elimination_passes() -> list[str]:
    """The passes that run when none is named."""
    return _core.default_passes()


@overload
def optimize(
    model: "PathLike | onnx.ModelProto",
    passes: Iterable[str] | None = None,
    fixed_point: bool = False,
    *,
    level: Level = "exact",
    skip: Iterable[str] = (),
) -> "onnx.ModelProto": ...


@overload
def optimize(
    model: Bytes,
    passes: Iterable[str] | None = None,
    fixed_point: bool = False,
    *,
    level: Level = "exact",
    skip: Iterable[str] = (),
) -> bytes: ...


def optimize(
    model: ModelLike,
    passes: Iterable[str] | None = None,
    fixed_point: bool = False,
    *,
    level: Level = "exact",
    skip: Iterable[str] = (),
) -> "bytes | onnx.ModelProto":
    """The rewritten model: bytes for bytes, and a new ModelProto for a ModelProto or a path.

    Every output keeps its bits unless `level` is "relaxed". The passes always run until none finds
    more to do, whatever `fixed_point` says.
    """
    loaded = Source.of(model).load()
    _rewrite(loaded, passes, level, skip)
    if isinstance(model, Bytes):
        return loaded.serialize()
    try:
        import onnx
    except ImportError as error:
        advice = "run 'pip install onnx', or call isonnx.optimize_file"
        raise ImportError(f"optimize returns a ModelProto for a path; {advice}") from error
    return onnx.load_model_from_string(loaded.serialize())


def optimize_file(
    source: PathLike,
    destination: PathLike,
    passes: Iterable[str] | None = None,
    *,
    level: Level = "exact",
    skip: Iterable[str] = (),
    external_data: bool = False,
) -> Report:
    """Like `optimize`, from file to file, for a model of any size. The two may be one file.

    With `external_data`, and always above 2 GiB, the weights go to `destination` + ".data". No data
    file is ever replaced: if that name has been used, a hash of the contents is added to it.
    """
    origin = Source.of(os.fsdecode(source))
    loaded = origin.load()
    report = _rewrite(loaded, passes, level, skip)
    origin.save(loaded, destination, external_data)
    return report


def explain(
    model: ModelLike,
    passes: Iterable[str] | None = None,
    *,
    level: Level = "exact",
    skip: Iterable[str] = (),
) -> Report:
    """What `optimize` would do, and what it would decline and why."""
    return _rewrite(Source.of(model).load(), passes, level, skip)


def _rewrite(
    model: _core.Model, passes: Iterable[str] | None, level: Level, skip: Iterable[str]
) -> Report:
    skipped = names("skip", skip)
    # To the library an empty list means the default passes; to onnxoptimizer it means none.
    chosen = [] if passes is None else names("passes", passes) or ["nop"]
    report = model.optimize(chosen, skipped, str(level))
    levels = _core.pass_levels()
    idle = [name for name in chosen if levels.get(name) == "relaxed" and name not in skipped]
    if idle and level == "exact":
        message = f"left out, since they change rounding: {', '.join(idle)}; pass level='relaxed'"
        warnings.warn(message, stacklevel=3)
    return Report(
        [ReportEntry(*entry) for entry in report.applied],
        [ReportEntry(*entry) for entry in report.declined],
    )
