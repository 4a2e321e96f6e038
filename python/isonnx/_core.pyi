# The types of the extension module, which python/binding defines.

import enum
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Path: TypeAlias = str | os.PathLike[str]
_Datum: TypeAlias = Tensor | tuple[int, list[Tensor]] | Maps | None
_NamedData: TypeAlias = list[tuple[str, _Datum]]

version: str
numerics_version: int
onnxruntime_version: str
external_data_entry: str

class Tensor:
    @staticmethod
    def view(array: NDArray[Any], type: int, /) -> Tensor: ...
    @staticmethod
    def of_strings(texts: Iterable[str | bytes], shape: Sequence[int], /) -> Tensor: ...
    type: int
    shape: list[int]
    def strings(self) -> list[str]: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Maps:
    def __init__(self, keys: Tensor, values: Tensor) -> None: ...
    @property
    def keys(self) -> Tensor: ...
    @property
    def values(self) -> Tensor: ...

class ValueType:
    kind: str
    type: int
    shape: list[int | str | None] | None
    element: ValueType | None

class Port:
    name: str
    type: ValueType
    has_default: bool

class Report:
    applied: list[tuple[str, str, str, bool]]
    declined: list[tuple[str, str, str, bool]]

class ReadFiles:
    def require_unchanged(self) -> None: ...

class Model:
    @staticmethod
    def load(
        source: _Path | bytes,
        folder: _Path | None,
        memory: int,
        read: ReadFiles,
        shares_transposes: bool,
        initializers: _NamedData,
    ) -> Model: ...
    def copy(self) -> Model: ...
    def serialize(self) -> bytes: ...
    def save(
        self, path: _Path, external_data: bool, source: _Path | None, read: ReadFiles
    ) -> None: ...
    def metadata(self) -> dict[str, Any]: ...
    def inputs(self) -> list[Port]: ...
    def inferred_outputs(self, options: SessionOptions, /) -> list[Port]: ...
    def unsupported_operators(self) -> list[str]: ...
    def fix_dimension(self, name: str, size: int, is_denotation: bool, /) -> None: ...
    def optimize(self, passes: list[str], skip: list[str], level: str, /) -> Report: ...

class CancelFlag:
    is_set: bool

class SessionOptions:
    @property
    def level(self) -> str: ...
    @staticmethod
    def of(
        level: str,
        threads: int,
        isa: str | None,
        seed: int,
        extra_outputs: list[str],
        memory: int,
        ties: list[tuple[str, str]],
    ) -> SessionOptions: ...

class State:
    def get(self, name: str, /) -> _NamedData: ...
    def set(self, values: _NamedData, /) -> None: ...
    def copy(self) -> State: ...
    def truncate(self, length: int, /) -> None: ...
    def reset(self) -> None: ...

class Session:
    @staticmethod
    def take(model: Model, options: SessionOptions, /) -> Session: ...
    def inputs(self) -> list[Port]: ...
    def outputs(self) -> list[Port]: ...
    def run(
        self,
        inputs: _NamedData,
        outputs: list[str],
        buffers: _NamedData,
        run_number: int | None,
        cancel: CancelFlag | None,
        profile: list[tuple[str, str, str, float, float]] | None,
        state: State | None,
    ) -> _NamedData: ...
    def new_state(self) -> State: ...

class Generator:
    @staticmethod
    def open(path: _Path, session: SessionOptions, context: int | None) -> Generator: ...
    @staticmethod
    def step(sequences: list[Generator], tokens: list[int], /) -> list[Tensor]: ...
    def copy(self) -> Generator: ...
    def feed(self, tokens: list[int], /) -> Tensor: ...
    def resume(self, tokens: list[int], /) -> Tensor: ...
    def rewind(self, length: int, /) -> None: ...
    def sample(
        self, penalty: float, temperature: float, top_k: int, top_p: float, seed: int, /
    ) -> int: ...
    def tokens(self) -> list[int]: ...
    def length(self) -> int: ...
    def context(self) -> int | None: ...
    def end_tokens(self) -> list[int]: ...

class InputKind(enum.Enum):
    given = ...
    ordinary = ...
    negative = ...
    ties = ...
    extremes = ...
    zeros = ...
    not_finite = ...
    repeated_indices = ...
    aimed = ...

class VerifyOptions:
    @staticmethod
    def of(
        tolerance: tuple[float, float] | None,
        inputs: _NamedData,
        shapes: list[tuple[str, list[int]]],
        kinds: list[InputKind],
        rounds: int,
        empty_axes: bool,
        mixes_samples: bool,
        timeout_ms: int,
        session: SessionOptions,
        samples: list[_NamedData],
        steps: int,
        effort_ms: int,
    ) -> VerifyOptions: ...

class Divergence:
    value_a: str
    value_b: str
    within: list[str]
    nodes_a: list[str]
    nodes_b: list[str]
    message: str

class Counterexample:
    kind: InputKind
    sample: int
    step: int
    setting: str
    divergence: Divergence | None
    inputs: _NamedData
    output: str
    message: str

class Verdict:
    trials: int
    invalid_trials: int
    proved: bool
    excepts_empty_tensors: bool
    rules: list[str]
    largest_error: float
    unmatched_a: list[str]
    unmatched_b: list[str]
    unreached: list[str]
    counterexample: Counterexample | None
    def text(self) -> str: ...
    def save_repro(self, folder: _Path, read: ReadFiles, /) -> None: ...

_Measures: TypeAlias = tuple[float, float, float]

class LayerErrors:
    layers: list[tuple[str, str, str, str, int, bool, _Measures, _Measures]]
    unmatched: int
    def save_chart(self, path: _Path, read: ReadFiles, /) -> None: ...

def compare_layers(
    a: Model, b: Model, samples: list[_NamedData], session: SessionOptions, /
) -> LayerErrors: ...
def supported_isas() -> list[str]:
    """The instruction sets that this CPU runs, the fastest last."""

def default_passes() -> list[str]: ...
def pass_levels() -> dict[str, str]: ...
def verify(a: Model, b: Model, options: VerifyOptions, /) -> Verdict: ...
def verify_determinism(model: Model, options: VerifyOptions, /) -> Verdict: ...
def verify_backend(
    model: Model,
    prepare: Callable[[Model, list[str]], Callable[[_NamedData], _NamedData]],
    options: VerifyOptions,
    /,
) -> Verdict: ...
def with_environment(options: SessionOptions, /) -> SessionOptions: ...
def check_session_entries(entries: dict[str, str], rewrites_show: bool, /) -> None: ...
def check_run_entry(key: str, /) -> None: ...
def announce(session: Session, options: SessionOptions, model: str, /) -> None: ...
