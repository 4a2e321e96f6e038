"""Inputs and outputs that stay attached to a session from run to run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from isonnx._errors import Fail, InvalidArgument
from isonnx._options import RunOptions
from isonnx._ort_value import ElementTypeLike, OrtValue, array_at, require_cpu

if TYPE_CHECKING:
    from isonnx._session import InferenceSession


class IOBinding:
    """A bound input is read in place at each run, and a bound buffer is written in place."""

    def __init__(self, session: "InferenceSession") -> None:
        defaults = session.get_overridable_initializers()
        self._names = {
            "input": {each.name for each in [*session.get_inputs(), *defaults]},
            "output": {each.name for each in session.get_outputs()},
        }
        self._inputs: dict[str, object] = {}
        # None for an output whose memory is left to the run.
        self._targets: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        self._inputs[self._known("input", name)] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | None) -> None:
        self._targets[self._known("output", name)] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument("buffer_ptr needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        values = [target or self._results.get(name) for name, target in self._targets.items()]
        if None in values:
            raise Fail("the binding has not been run since its outputs were bound")
        return [value for value in values if value]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [v.numpy().copy() if v.is_tensor() else v._contents for v in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._targets, self._results = {}, {}

    def synchronize_inputs(self) -> None:
        """Has no effect on the CPU."""

    def synchronize_outputs(self) -> None:
        """Has no effect on the CPU."""

    def _known(self, side: str, name: str) -> str:
        if name not in self._names[side]:
            raise InvalidArgument(f"the model has no {side} {name!r}")
        return name

    def _run(self, session: "InferenceSession", options: RunOptions | None) -> None:
        if not self._targets:
            raise InvalidArgument("no output is bound")
        arrays = {name: value.numpy() for name, value in self._targets.items() if value}
        names = list(self._targets)
        results = session.run(names, self._inputs, options, output_buffers=self._apart(arrays))
        for name, result in zip(names, results, strict=True):
            if name in arrays and arrays[name] is not result:
                _copy_into(name, arrays[name], np.asarray(result))
        self._results = {name: OrtValue(x) for name, x in zip(names, results, strict=True)}

    def _apart(self, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """An output that shares memory with an input, as a cache may, is copied there later."""
        given = (x._contents if isinstance(x, OrtValue) else x for x in self._inputs.values())
        taken = [each for each in given if isinstance(each, np.ndarray)]
        buffers = {}
        for name, array in arrays.items():
            if not array.dtype.hasobject and not any(np.may_share_memory(array, x) for x in taken):
                taken.append(array)
                buffers[name] = array
        return buffers


def _copy_into(name: str, buffer: NDArray[Any], result: NDArray[Any]) -> None:
    if (buffer.dtype, buffer.shape) != (result.dtype, result.shape):
        raise InvalidArgument(
            f"output {name!r} is {result.dtype}{list(result.shape)}, "
            f"but its buffer is {buffer.dtype}{list(buffer.shape)}"
        )
    buffer[...] = result
