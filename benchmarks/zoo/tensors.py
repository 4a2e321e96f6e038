"""Named tensors in ONNX's backend-test layout: input_0.pb, input_1.pb, ..., output_0.pb, ..."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]
Tensors = dict[str, Array]
Role = Literal["input", "output"]


def write(folder: Path, role: Role, tensors: Tensors) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, (name, array) in enumerate(tensors.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{role}_{index}.pb")


def read(folder: Path, role: Role) -> Tensors:
    tensors = {}
    for index in range(len(list(folder.glob(f"{role}_*.pb")))):
        proto = onnx.load_tensor(folder / f"{role}_{index}.pb")
        tensors[proto.name or f"{role}_{index}"] = numpy_helper.to_array(proto)
    return tensors


def same_bits(a: Array, b: Array) -> bool:
    """Tells 0 from -0, and counts all NaNs as one value."""
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    if a.dtype.kind == "f":
        a, b = (np.where(np.isnan(x), np.nan, x) for x in (a, b))
    return a.tobytes() == b.tobytes()


def differing(a: Tensors, b: Tensors) -> list[str]:
    """The names of the tensors whose bits differ, or that only one side has."""
    return [
        name for name in a | b if name not in a or name not in b or not same_bits(a[name], b[name])
    ]


def largest_error(actual: Array, expected: Array) -> float:
    """Infinite when the shapes differ or a NaN is involved."""
    if actual.shape != expected.shape:
        return np.inf
    error = np.abs(actual.astype(np.float64) - expected).max(initial=0)
    return np.inf if np.isnan(error) else float(error)


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The worst output's largest error, as a share of that output's largest value."""
    return max(
        largest_error(actual[name], array) / (float(np.abs(array).max(initial=0)) or 1)
        for name, array in expected.items()
    )
