"""The forms in which a model is given: a path, the bytes of a file, or an onnx.ModelProto."""

import os
from dataclasses import dataclass, field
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
    # Where its external data lies. For a file, that is its own folder by default.
    folder: Path | None = None
    # Every file that loading has opened, as it was then.
    read: _core.ReadFiles = field(default_factory=_core.ReadFiles)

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
        if isinstance(self.contents, Path):
            return _core.Model.load_file(
                self.contents, self.folder, memory_limit, self.read, shares_transposes
            )
        return _core.Model.load_bytes(
            self.contents, self.folder, memory_limit, self.read, shares_transposes
        )

    def save(self, model: _core.Model, destination: PathLike, external_data: bool = False) -> None:
        """Writes what was loaded from here. It may replace the model's file, but not its data."""
        path = self.contents if isinstance(self.contents, Path) else None
        model.save(destination, external_data, path, self.read)

    def __getstate__(self) -> dict[str, bytes]:
        """The model as it was loaded, with its external data inside, so that it needs no file."""
        if isinstance(self.contents, bytes) and self.folder is None:
            return {"contents": self.contents}
        self._require_unchanged()
        contents = Source(self.contents, self.folder).load().serialize()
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
