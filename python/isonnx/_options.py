"""The settings of a session and of a run, under ONNX Runtime's names."""

import enum
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from isonnx import _core
from isonnx._arguments import names, whole_number
from isonnx._errors import InvalidArgument, error_of
from isonnx._ort_value import OrtValue
from isonnx._source import PathLike

MOST_THREADS = 4096


class GraphOptimizationLevel(enum.IntEnum):
    """ORT_DISABLE_ALL is level `none`, and every other is `exact`. All give the same bits."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Has no effect: nodes run one after another, each on all of the session's threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Has no effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(frozen=True)
class Denotation:
    """What a dimension stands for, as opposed to its name."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """How a session runs its model. Of these only `relaxed` and `seed` can change an output."""

    # At most the cores that the process may use. Zero stands for all, within its CPU quota.
    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    # Where to save the model, as standard ONNX, once the passes have run.
    optimized_model_filepath: PathLike = ""
    # Time every step, until `InferenceSession.end_profiling`.
    enable_profiling: bool = False
    profile_file_prefix: str = "isonnx_profile"

    # ONNX Runtime lacks the next six.
    # Also allow the rewrites that change rounding.
    relaxed: bool = False
    # One of `supported_isas()`; by default the fastest.
    isa: str | None = None
    # The seed of random operators that have none of their own.
    seed: int = 0
    # Names of values inside the main graph, to be returned after the model's own outputs.
    extra_outputs: Sequence[str] = ()
    # The most bytes of tensors that the load or a run may hold. Zero stands for all the memory.
    memory_limit: int = 0
    # For each output that becomes an input of the next run, that input. A `State` carries them.
    ties: dict[str, str] = field(default_factory=dict)

    # These tune ONNX Runtime's machinery, and have no effect here.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _dimensions: dict[str | Denotation, int] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, NDArray[Any]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def add_session_config_entry(self, key: str, value: str) -> None:
        """A session refuses each entry that it cannot honour, unless that only tunes machinery."""
        self._entries[str(key)] = str(value)

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidArgument(f"the session's options have no entry {key!r}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes each dimension of the inputs and outputs that has this name."""
        self._dimensions[name] = whole_number(f"the size of {name!r}", size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The same for a denotation, such as DATA_BATCH."""
        self._dimensions[Denotation(denotation)] = whole_number(f"the size of {denotation!r}", size)

    def add_initializer(self, name: str, ort_value: OrtValue) -> None:
        """The initializer of that name, if the model has one, holds this instead."""
        if not isinstance(ort_value, OrtValue):
            raise TypeError(f"expected an isonnx.OrtValue, got {type(ort_value).__name__}")
        if name in self._initializers:
            raise InvalidArgument(f"the initializer {name!r} has been added already")
        self._initializers[name] = ort_value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """The same for several. The files that they are stored in need not be there."""
        if len(names) != len(values):
            raise InvalidArgument(f"there are {len(names)} names, but {len(values)} values")
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def register_custom_ops_library(self, library_name: str) -> None:
        message = f"{library_name}: libraries of custom operators are not supported"
        raise error_of(message, "unsupported")

    def has_providers(self) -> bool:
        return False

    def _level(self) -> str:
        if self.graph_optimization_level not in list(GraphOptimizationLevel):
            raise InvalidArgument(
                "graph_optimization_level must be one of isonnx.GraphOptimizationLevel, "
                f"got {self.graph_optimization_level!r}"
            )
        if self.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL:
            return "none"
        return "relaxed" if self.relaxed else "exact"

    def _to_core(self) -> _core.SessionOptions:
        # ONNX Runtime takes a negative count for its default too.
        threads = whole_number("intra_op_num_threads", self.intra_op_num_threads, -1, MOST_THREADS)
        options = _core.SessionOptions.of(
            level=self._level(),
            # More would get no workers, but would still cut each loop into as many shares.
            threads=min(max(threads, 0), len(os.sched_getaffinity(0))),
            isa=None if self.isa is None else str(self.isa),
            seed=whole_number("seed", self.seed, most=2**64 - 1),
            extra_outputs=names("extra_outputs", self.extra_outputs),
            memory=whole_number("memory_limit", self.memory_limit),
            ties=list(dict(self.ties).items()),
        )
        return _core.with_environment(options)


class RunOptions:
    """What can differ from run to run. Several runs may share one."""

    __slots__ = (
        "_cancel",
        "_entries",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
        "run_number",
    )

    def __init__(self, *, run_number: int | None = None) -> None:
        # Pins the draws of random operators. None stands for the session's count of runs.
        self.run_number = run_number
        self._cancel = _core.CancelFlag()
        self._entries: dict[str, str] = {}
        # These have no effect: nothing is logged, and a run computes only what it is asked for.
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False

    @property
    def terminate(self) -> bool:
        """Set it, from any thread, and runs with these options soon raise `Error`."""
        return self._cancel.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._cancel.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Passes over the entries that tune allocators and devices, and refuses the others."""
        _core.check_run_entry(key)
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidArgument(f"the run's options have no entry {key!r}")
        return self._entries[key]

    def _number(self) -> int | None:
        if self.run_number is None:
            return None
        return whole_number("run_number", self.run_number, most=2**64 - 1)
