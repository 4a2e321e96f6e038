"""Python's values to the library's and back: arrays, dicts, lists of either, and None."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isonnx import _core
from isonnx._element_types import ELEMENT_TYPES, FLOAT, STRING, dtype_of, number_of
from isonnx._errors import InvalidArgument
from isonnx._ort_value import OrtValue

Datum = _core.Tensor | tuple[int, list[_core.Tensor]] | _core.Maps | None
Samples = Mapping[str, Any] | Iterable[Mapping[str, Any]]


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


def to_samples(samples: Samples, model: _core.Model) -> list[list[tuple[str, Datum]]]:
    """One dict of inputs, or any number but none."""
    declared = {port.name: port.type for port in model.inputs()}
    is_many = isinstance(samples, Iterable) and not isinstance(samples, Mapping)
    feeds: list[Any] = list(samples) if is_many else [samples]
    if not feeds:
        raise InvalidArgument("the list of samples is empty")
    return [to_inputs(feed, declared) for feed in feeds]


def to_datum(value: object, declared: _core.ValueType | None = None) -> Datum:
    """A list is a sequence where one is declared, or where nothing is and it holds arrays."""
    if isinstance(value, np.ndarray):
        return _to_tensor(value)
    if isinstance(value, OrtValue):
        return to_datum(value._contents, declared)
    if value is None:
        return None
    if declared is not None and declared.kind == "optional":
        declared = declared.element
    if isinstance(value, Mapping):
        return _to_maps([value], declared, is_sequence=False)
    if isinstance(value, list | tuple):
        element = declared.element if declared is not None else None
        has_maps = bool(value) and all(isinstance(each, Mapping) for each in value)
        if declared is not None and declared.kind == "map" and has_maps:
            if len(value) > 1:
                raise ValueError(f"the model takes one dict for each run, got {len(value)}")
            return _to_maps(value, declared, is_sequence=False)
        if has_maps or (not value and element is not None and element.kind == "map"):
            return _to_maps(value, element, is_sequence=True)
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


def from_datum(datum: Datum) -> NDArray[Any] | list[Any] | dict[Any, Any] | None:
    if isinstance(datum, _core.Maps):
        keys, values = _from_tensor(datum.keys).tolist(), _from_tensor(datum.values)
        if values.ndim == 1:
            return dict(zip(keys, values.tolist(), strict=True))
        return [dict(zip(keys, row, strict=True)) for row in values.tolist()]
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


def _to_maps(
    maps: Sequence[Mapping[Any, Any]], declared: _core.ValueType | None, is_sequence: bool
) -> _core.Maps:
    """Keys and values take the declared types. Undeclared floats are float32, as ZipMap's are."""
    if declared is not None and declared.kind != "map":
        declared = None
    keys = list(maps[0]) if maps else []
    if any(each.keys() != maps[0].keys() for each in maps):
        raise ValueError("the dicts of a list must all have the same keys")
    rows = [[_to_plain(each[key]) for key in keys] for each in maps]
    values = _to_elements(rows if is_sequence else rows[0], declared.element if declared else None)
    if declared is None and values.dtype == np.float64:
        values = values.astype(np.float32)
    if is_sequence and not maps:
        values = values.reshape(0, 0)
    key_array = _to_elements([_to_plain(key) for key in keys], declared)
    if declared is None and not keys:
        key_array = key_array.astype(np.int64)
    return _core.Maps(_to_tensor(key_array), _to_tensor(values))


def _to_plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def _to_elements(values: list[Any], declared: _core.ValueType | None) -> NDArray[Any]:
    """NumPy would turn the numbers among strings into text, and drop a text's trailing NULs."""
    array = _to_array(values, declared)
    return np.array(values, object) if array.dtype.kind in "US" else array


def _from_tensor(tensor: _core.Tensor) -> NDArray[Any]:
    number = tensor.type
    if number == STRING:
        return np.array(tensor.strings(), object).reshape(tensor.shape)
    if carrier := ELEMENT_TYPES[number].carrier:
        return np.ndarray(tensor.shape, carrier, memoryview(tensor)).astype(dtype_of(number))
    return np.ndarray(tensor.shape, dtype_of(number), memoryview(tensor))
