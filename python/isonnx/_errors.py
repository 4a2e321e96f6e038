"""The exceptions that the library's failures become."""


class Error(RuntimeError):
    """A failure, with a message that names the place, what was expected and what came.

    `code` is one of invalid_argument, invalid_model, invalid_input, unsupported, io,
    limit_exceeded, cancelled and internal.
    """

    __module__ = "isonnx"

    def __init__(self, message: str, code: str = "internal") -> None:
        super().__init__(message)
        self.code = code


class InvalidArgument(Error, ValueError):
    """The call is wrong, or the data does not fit the model."""

    __module__ = "isonnx"

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message, code)


def error_of(message: str, code: str) -> Error:
    """The exception for an `isonnx::Error`. The extension module calls this."""
    is_callers = code in ("invalid_argument", "invalid_input")
    return (InvalidArgument if is_callers else Error)(message, code)
