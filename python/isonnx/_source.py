"""The forms in which a model is given: a path, the bytes of a file, or an onnx.ModelProto."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

from isonnx import _core
from isonnx._errors import Error, InvalidProtobuf, NoSuchFile
from isonnx._values import to_inputs

if TYPE_CHECKING:
    import onnx

PathLike: TypeAlias = str | os.PathLike[str]
Bytes: TypeAlias = bytes | bytearray | memoryview
ModelLike: TypeAlias = "PathLike | Bytes | onnx.ModelProto"


@dataclass(frozen=True)
class Source:
    """Where a model can be loaded from, now or later."""

    contents: Path | bytes
    # Where its external data lies. For a file, that is its own folder by default.
    folder: Path | None = None
    # Every file that loading has opened, as it was then.
    read: _core.ReadFiles = field(default_factory=_core.ReadFiles)
    # What initializers hold in place of their stored contents.
    initializers: dict[str, NDArray[Any]] = field(default_factory=dict)

    @staticmethod
    def of(model: ModelLike, folder: Path | None = None) -> "Source":
        if isinstance(model, str | os.PathLike):
            return Source(Path(model).absolute(), folder)
        if isinstance(model, Bytes):
            return Source(bytes(model), folder)
        # By name, so that onnx need not be installed.
        if type(model).__name__ == "ModelProto":
            return Source(model.SerializeToString(), folder)
        raise TypeError(
            f"a model must be a path, bytes or a ModelProto, got {type(model).__name__}"
        )

    def load(self, memory_limit: int = 0, shares_transposes: bool = False) -> _core.Model:
        given = to_inputs(self.initializers, {})
        try:
            return _core.Model.load(
                self.contents, self.folder, memory_limit, self.read, shares_transposes, given
            )
        except Error as error:
            kind = {"io": NoSuchFile, "invalid_model": InvalidProtobuf}.get(error.code, type(error))
            raise kind(str(error), error.code) from None

    def save(self, model: _core.Model, destination: PathLike, external_data: bool = False) -> None:
        """Writes what was loaded from here. It may replace the model's file, but not its data."""
        path = self.contents if isinstance(self.contents, Path) else None
        model.save(destination, external_data, path, self.read)

    def __getstate__(self) -> dict[str, bytes]:
        """The model as it was loaded, with its external data inside, so that it needs no file."""
        if isinstance(self.contents, bytes) and self.folder is None and not self.initializers:
            return {"contents": self.contents}
        self._require_unchanged()
        contents = replace(self, read=_core.ReadFiles()).load().serialize()
        self._require_unchanged()
        return {"contents": contents}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        vars(self).update(vars(Source(state["contents"])))

    def _require_unchanged(self) -> None:
        try:
            self.read.require_unchanged()
        except Error as error:
            advice = "a session that is made of bytes, with its weights inside, needs no file"
            raise Error(f"{error}; {advice}", "io") from None
