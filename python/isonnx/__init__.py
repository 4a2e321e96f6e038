"""Loads, optimizes and runs ONNX models on the CPU: the same bits, at full speed.

`InferenceSession` takes ONNX Runtime's calls, and `optimize` takes onnxoptimizer's. `stand_in`
serves the libraries that import ONNX Runtime themselves. `verify` proves two models equal, or finds
an input that tells them apart.
"""

from isonnx._core import numerics_version, supported_isas
from isonnx._core import version as __version__
from isonnx._descriptions import ModelMetadata, NodeArg
from isonnx._devices import OrtAllocatorType, OrtArenaCfg, OrtDevice, OrtMemoryInfo, OrtMemType
from isonnx._environment import (
    create_and_register_allocator,
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_ep_devices,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from isonnx._errors import (
    DeviceReset,
    EngineError,
    EPFail,
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    ModelLoaded,
    ModelRequiresCompilation,
    NoModel,
    NoSuchFile,
    NotFound,
    RuntimeException,
)
from isonnx._errors import NotImplemented as NotImplemented  # not in __all__: Python has its own
from isonnx._generator import Generator, Sampling
from isonnx._io_binding import IOBinding
from isonnx._layers import ErrorMeasures, LayerError, LayerErrors, compare
from isonnx._optimizer import (
    Report,
    ReportEntry,
    explain,
    get_available_passes,
    get_fuse_and_elimination_passes,
    optimize,
    optimize_file,
)
from isonnx._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from isonnx._ort_value import OrtValue
from isonnx._session import InferenceSession
from isonnx._stand_in import stand_in
from isonnx._state import State
from isonnx._verdict import Counterexample, Divergence, Verdict
from isonnx._verifier import verify

SessionIOBinding = IOBinding

__all__ = [
    "Counterexample",
    "DeviceReset",
    "Divergence",
    "EPFail",
    "EngineError",
    "Error",
    "ErrorMeasures",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "Generator",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "LayerError",
    "LayerErrors",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelMetadata",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NodeArg",
    "NotFound",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "Report",
    "ReportEntry",
    "RunOptions",
    "RuntimeException",
    "Sampling",
    "SessionIOBinding",
    "SessionOptions",
    "State",
    "Verdict",
    "__version__",
    "compare",
    "create_and_register_allocator",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "explain",
    "get_all_providers",
    "get_available_passes",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_fuse_and_elimination_passes",
    "get_version_string",
    "numerics_version",
    "optimize",
    "optimize_file",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
    "stand_in",
    "supported_isas",
    "verify",
]
