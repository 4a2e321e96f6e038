"""Loads, optimizes and runs ONNX models on the CPU: the same bits, at full speed.

`InferenceSession` takes ONNX Runtime's calls, and `optimize` takes onnxoptimizer's. `verify` looks
for an input that tells two models, or two engines, apart.
"""

from isonnx._core import numerics_version, supported_isas
from isonnx._core import version as __version__
from isonnx._descriptions import ModelMetadata, NodeArg
from isonnx._environment import (
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from isonnx._errors import Error, InvalidArgument
from isonnx._generator import Generator, Sampling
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
from isonnx._session import InferenceSession
from isonnx._state import State
from isonnx._verdict import Counterexample, Divergence, Verdict
from isonnx._verifier import verify

__all__ = [
    "Counterexample",
    "Divergence",
    "Error",
    "ErrorMeasures",
    "ExecutionMode",
    "ExecutionOrder",
    "Generator",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "LayerError",
    "LayerErrors",
    "ModelMetadata",
    "NodeArg",
    "Report",
    "ReportEntry",
    "RunOptions",
    "Sampling",
    "SessionOptions",
    "State",
    "Verdict",
    "__version__",
    "compare",
    "disable_telemetry_events",
    "explain",
    "get_all_providers",
    "get_available_passes",
    "get_available_providers",
    "get_device",
    "get_fuse_and_elimination_passes",
    "numerics_version",
    "optimize",
    "optimize_file",
    "set_default_logger_severity",
    "supported_isas",
    "verify",
]
