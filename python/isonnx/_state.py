"""What a stream of runs carries from each to the next."""

from typing import Any, Self, cast

from numpy.typing import NDArray

from isonnx import _core
from isonnx._values import from_datum, to_inputs


class State:
    """A value for each of a session's ties, by the input's name. `new_state` makes one.

    `copy.copy` copies no elements, and the two states go their own ways from there.
    """

    def __init__(self, core: _core.State) -> None:
        self._core = core

    def __getitem__(self, name: str) -> NDArray[Any] | None:
        """What that input gets next; None until it has been set or a run has ended."""
        return cast("NDArray[Any] | None", from_datum(self._core.get(name)[0][1]))

    def __setitem__(self, name: str, value: NDArray[Any]) -> None:
        self._core.set(to_inputs({name: value}, {}))

    def __copy__(self) -> Self:
        return type(self)(self._core.copy())

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def truncate(self, length: int) -> None:
        """Keeps only the first `length` entries of each value that the model appends to."""
        self._core.truncate(length)

    def reset(self) -> None:
        """Starts the stream again."""
        self._core.reset()
