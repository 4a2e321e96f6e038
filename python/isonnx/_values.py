"""Python's values to the library's and back: arrays, lists of arrays, and None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isonnx import _core
from isonnx._element_types import ELEMENT_TYPES, FLOAT, STRING, dtype_of, number_of
from isonnx._errors import InvalidArgument

Datum = _core.Tensor | tuple[int, list[_core.Tensor]] | None


def to_inputs(
    feed: Mapping[str, Any], declared: Mapping[str, _core.ValueType]
) -> list[tuple[str, Datum]]:
    if not isinstance(feed, Mapping):
        raise InvalidArgument(f"the inputs must be a dict by name, got {type(feed).__name__}")
    inputs = []
    for name, value in feed.items():
        try:
            inputs.append((name, to_datum(value, declared.get(name))))
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgument(f"input {name!r}: {error}", "invalid_input") from None
    return inputs


def to_datum(value: object, declared: _core.ValueType | None = None) -> Datum:
    """A list is a sequence where one is declared, or where nothing is and it holds arrays."""
    if isinstance(value, np.ndarray):
        return _to_tensor(value)
    if value is None:
        return None
    if declared is not None and declared.kind == "optional":
        declared = declared.element
    if isinstance(value, list | tuple):
        if declared is None or declared.kind == "unknown":
            if all(isinstance(each, np.ndarray) for each in value):
                return _to_sequence(value, None)
        elif declared.kind == "sequence":
            return _to_sequence(value, declared.element)
    return _to_tensor(_to_array(value, declared))


def to_buffer(name: str, array: NDArray[Any]) -> _core.Tensor:
    """A view of an array that an output is to be written into."""
    if not (isinstance(array, np.ndarray) and array.flags.carray and array.dtype.isnative):
        raise InvalidArgument(
            f"the buffer of output {name!r} must be a writable, aligned, C-contiguous array"
        )
    number = number_of(array.dtype)
    if number is None or number == STRING or ELEMENT_TYPES[number].carrier:
        raise InvalidArgument(f"the buffer of output {name!r} cannot be of {array.dtype}")
    return _core.Tensor.view(array, number)


def from_datum(datum: Datum) -> NDArray[Any] | list[NDArray[Any]] | None:
    if isinstance(datum, _core.Tensor):
        return _from_tensor(datum)
    return None if datum is None else [_from_tensor(tensor) for tensor in datum[1]]


def _to_array(value: object, declared: _core.ValueType | None) -> NDArray[Any]:
    """Python's own numbers have no dtype, so they take the declared one. Nothing else does."""
    array = np.asarray(value)
    if hasattr(value, "__array__") or declared is None or declared.type not in ELEMENT_TYPES:
        return array
    dtype = dtype_of(declared.type)
    is_numeric = array.dtype.kind in "biufc" and declared.type != STRING
    is_whole = dtype.kind in "biu" or ELEMENT_TYPES[declared.type].carrier
    drops_fractions = array.dtype.kind in "fc" and is_whole
    drops_values = dtype.kind == "b" and is_numeric and not np.isin(array, (0, 1)).all()
    if array.size == 0 or (is_numeric and not drops_fractions and not drops_values):
        return np.asarray(value, dtype)
    return array


def _to_tensor(array: NDArray[Any]) -> _core.Tensor:
    number = number_of(array.dtype)
    if number is None:
        raise TypeError(f"ONNX has no element type for {array.dtype}")
    if number == STRING:
        return _core.Tensor.of_strings(np.asarray(array).ravel().tolist(), array.shape)
    if carrier := ELEMENT_TYPES[number].carrier:
        array = array.astype(carrier)
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return _core.Tensor.view(array, number)


def _to_sequence(
    values: list[Any] | tuple[Any, ...], element: _core.ValueType | None
) -> tuple[int, list[_core.Tensor]]:
    tensors = [_to_tensor(_to_array(value, element)) for value in values]
    if tensors:
        return tensors[0].type, tensors
    return (element.type if element and element.type in ELEMENT_TYPES else FLOAT), tensors


def _from_tensor(tensor: _core.Tensor) -> NDArray[Any]:
    number = tensor.type
    if number == STRING:
        return np.array(tensor.strings(), object).reshape(tensor.shape)
    if carrier := ELEMENT_TYPES[number].carrier:
        return np.ndarray(tensor.shape, carrier, memoryview(tensor)).astype(dtype_of(number))
    return np.ndarray(tensor.shape, dtype_of(number), memoryview(tensor))
