"""The exceptions that the library's failures become, under ONNX Runtime's names."""

from isonnx import _core


class Error(RuntimeError):
    """A failure, with a message that names the place, what was expected and what came.

    `code` is one of invalid_argument, invalid_model, invalid_input, unsupported, io,
    limit_exceeded, cancelled and internal.
    """

    __module__ = "isonnx"

    def __init__(self, message: str = "", code: str = "internal") -> None:
        super().__init__(message)
        self.code = code


class InvalidArgument(Error, ValueError):
    """The call is wrong, or the data does not fit the model."""

    __module__ = "isonnx"

    def __init__(self, message: str = "", code: str = "invalid_argument") -> None:
        super().__init__(message, code)


class Fail(Error):
    """What no other class stands for, such as a cancelled run."""


class NoSuchFile(Error):
    """A model's file cannot be read."""


class InvalidProtobuf(Error):
    """What was read is no model."""


class InvalidGraph(Error):
    """The model breaks the ONNX specification."""


class NotImplemented(Error):
    """Valid, but not supported."""


# isonnx never raises the rest. They are here for the programs that catch them.
class DeviceReset(Error): ...


class EngineError(Error): ...


class EPFail(Error): ...


class ModelLoadCanceled(Error): ...


class ModelLoaded(Error): ...


class ModelRequiresCompilation(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...


class RuntimeException(Error): ...


_BY_CODE = {
    "invalid_argument": InvalidArgument,
    "invalid_input": InvalidArgument,
    "invalid_model": InvalidGraph,
    "unsupported": NotImplemented,
}


def error_of(message: str, code: str) -> Error:
    """The exception for an `isonnx::Error`. The extension module calls this."""
    option = f"the session config entry {_core.external_data_entry}, or give the model's path"
    message = message.replace("LoadOptions::external_data_folder", option)
    return _BY_CODE.get(code, Fail)(message, code)
