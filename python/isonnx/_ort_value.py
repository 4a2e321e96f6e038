"""ONNX Runtime's holder of a value. Here it holds the array itself."""

import ctypes
import math
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from isonnx._element_types import ELEMENT_TYPES, dtype_of, number_of
from isonnx._errors import Fail, InvalidArgument

# A NumPy type, or ONNX's number for one.
ElementTypeLike = int | DTypeLike


class OrtValue:
    """A tensor, a sequence or a map. It shares the memory of the array that it is made from."""

    def __init__(self, contents: object) -> None:
        self._contents = contents

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray) or number_of(numpy_obj.dtype) is None:
            kind = getattr(numpy_obj, "dtype", type(numpy_obj).__name__)
            raise InvalidArgument(f"expected an array of a type that ONNX has, got {kind}")
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], onnx_element_type: int) -> Self:
        """Takes the elements' bits for another type of their size, such as bfloat16."""
        dtype = to_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize or dtype.hasobject or 21 <= onnx_element_type <= 23:
            raise InvalidArgument(f"an array of {data.dtype} cannot be read as {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, to_dtype(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: NDArray[Any], /) -> Self:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._contents, np.ndarray):
            raise InvalidArgument(f"the value is no tensor, but {self.data_type()}")
        return self._contents

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        own, new = self.numpy(), np.asarray(data)
        if (new.dtype, new.size) != (own.dtype, own.size):
            raise InvalidArgument(
                f"the value is {own.dtype}{list(own.shape)}, got {new.dtype}{list(new.shape)}"
            )
        own[...] = new.reshape(own.shape)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return number_of(self.numpy().dtype) or 0

    def data_type(self) -> str:
        return _type_text(self._contents)

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        contents = self._contents
        return isinstance(contents, list) and all(isinstance(x, np.ndarray) for x in contents)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> object:  # noqa: ANN401
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise Fail(f"the device must be 'cpu', got {device_type!r}", "unsupported")


def to_dtype(element_type: ElementTypeLike) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in ELEMENT_TYPES:
        raise InvalidArgument(f"ONNX has no element type {element_type}")
    return dtype_of(element_type)


def array_at(address: int, element_type: ElementTypeLike, shape: Sequence[int]) -> NDArray[Any]:
    """A view of memory that the caller keeps alive."""
    dtype, sizes = to_dtype(element_type), [operator.index(size) for size in shape]
    length = math.prod(sizes) * dtype.itemsize
    if dtype.hasobject or min(sizes, default=0) < 0 or (length > 0 and not address):
        raise InvalidArgument(f"there can be no {dtype}{sizes} at the address {address}")
    memory = (ctypes.c_char * length).from_address(address) if length else bytearray()
    return np.frombuffer(memoryview(memory), dtype).reshape(sizes)


def _type_text(contents: object) -> str:
    if isinstance(contents, np.ndarray):
        return f"tensor({ELEMENT_TYPES[number_of(contents.dtype) or 0].onnx_name})"
    if isinstance(contents, list):
        return f"seq({_type_text(contents[0]) if contents else 'unknown'})"
    return "map" if isinstance(contents, dict) else "an empty optional"
