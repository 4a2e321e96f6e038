"""The forms in which a model is given: a path, the bytes of a file, or an onnx.ModelProto."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from isonnx import _core
from isonnx._errors import Error

if TYPE_CHECKING:
    import onnx

PathLike: TypeAlias = str | os.PathLike[str]
Bytes: TypeAlias = bytes | bytearray | memoryview
ModelLike: TypeAlias = "PathLike | Bytes | onnx.ModelProto"


@dataclass(frozen=True)
class Source:
    """Where a model can be loaded from, now or later."""

    contents: Path | bytes
    # For a file: what tells whether it is still the same one.
    stamp: tuple[int, int, int] | None = None
    # For bytes: where their external data lies.
    folder: Path | None = None

    @staticmethod
    def of(model: ModelLike, folder: Path | None = None) -> "Source":
        if isinstance(model, str | os.PathLike):
            path = Path(model).absolute()
            return Source(path, stamp=_stamp_of(path))
        if isinstance(model, Bytes):
            return Source(bytes(model), folder=folder)
        # By name, so that onnx need not be installed.
        if type(model).__name__ == "ModelProto":
            return Source(model.SerializeToString(), folder=folder)
        raise TypeError(
            f"a model must be a path, bytes or a ModelProto, got {type(model).__name__}"
        )

    def load(self, memory_limit: int = 0) -> _core.Model:
        if isinstance(self.contents, Path):
            return _core.Model.load_file(self.contents, memory_limit)
        return _core.Model.load_bytes(self.contents, self.folder, memory_limit)

    def in_memory(self) -> "Source":
        """The same model with its external data inside, so that it needs no file."""
        if isinstance(self.contents, bytes) and self.folder is None:
            return self
        if isinstance(self.contents, Path) and _stamp_of(self.contents) != self.stamp:
            raise Error(
                f"{self.contents} has changed or gone since the session was made of it; "
                "a session that is made of bytes needs no file",
                "io",
            )
        return Source(self.load().serialize())


def _stamp_of(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
