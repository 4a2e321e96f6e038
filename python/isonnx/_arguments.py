"""Checks of arguments, whose messages name the argument as the caller knows it."""

import operator
from collections.abc import Iterable

from isonnx._errors import InvalidArgument


def whole_number(what: str, value: int, least: int = 0, most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidArgument(f"{what} must be an integer, got {value!r}") from None
    if not least <= number <= most:
        raise InvalidArgument(f"{what} must be from {least} to {most}, got {number}")
    return number


def names(what: str, values: Iterable[str]) -> list[str]:
    """A lone string is refused: it would pass for a list of its letters."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        listed = list(values)
        if all(isinstance(value, str) for value in listed):
            return listed
    raise InvalidArgument(f"{what} must be a list of names, got {values!r}")
