"""ONNX's element types, and the NumPy dtypes that stand for them."""

import functools
import importlib
from typing import Any, NamedTuple

import numpy as np

from isonnx._errors import Error


class ElementType(NamedTuple):
    onnx_name: str
    dtype_name: str
    # What a narrow integer crosses as: the library extends its sign, and ml_dtypes does not.
    carrier: type[np.integer[Any]] | None = None


# By ONNX's number. The dtypes from bfloat16 on are those of ml_dtypes, as in onnx.numpy_helper.
ELEMENT_TYPES = {
    1: ElementType("float", "float32"),
    2: ElementType("uint8", "uint8"),
    3: ElementType("int8", "int8"),
    4: ElementType("uint16", "uint16"),
    5: ElementType("int16", "int16"),
    6: ElementType("int32", "int32"),
    7: ElementType("int64", "int64"),
    8: ElementType("string", "object"),
    9: ElementType("bool", "bool"),
    10: ElementType("float16", "float16"),
    11: ElementType("double", "float64"),
    12: ElementType("uint32", "uint32"),
    13: ElementType("uint64", "uint64"),
    14: ElementType("complex64", "complex64"),
    15: ElementType("complex128", "complex128"),
    16: ElementType("bfloat16", "bfloat16"),
    17: ElementType("float8e4m3fn", "float8_e4m3fn"),
    18: ElementType("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ElementType("float8e5m2", "float8_e5m2"),
    20: ElementType("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ElementType("uint4", "uint4", np.uint8),
    22: ElementType("int4", "int4", np.int8),
    23: ElementType("float4e2m1", "float4_e2m1fn"),
    24: ElementType("float8e8m0", "float8_e8m0fnu"),
    25: ElementType("uint2", "uint2", np.uint8),
    26: ElementType("int2", "int2", np.int8),
    27: ElementType("float6e2m3", "float6_e2m3fn"),
    28: ElementType("float6e3m2", "float6_e3m2fn"),
}
FLOAT = 1
STRING = 8
_FIRST_THAT_NUMPY_LACKS = 16
_NUMBERS = {each.dtype_name: number for number, each in ELEMENT_TYPES.items()}


@functools.cache
def dtype_of(number: int) -> np.dtype[Any]:
    name = ELEMENT_TYPES[number].dtype_name
    if number < _FIRST_THAT_NUMPY_LACKS:
        return np.dtype(name)
    try:
        scalar_type: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        message = f"NumPy has no {name}; run 'pip install --upgrade ml_dtypes'"
        raise Error(message, "unsupported") from None
    return np.dtype(scalar_type)


@functools.lru_cache(maxsize=64)
def number_of(dtype: np.dtype[Any]) -> int | None:
    """None for a dtype that ONNX lacks."""
    return STRING if dtype.kind in "OSUT" else _NUMBERS.get(dtype.name)
