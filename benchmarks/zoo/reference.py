"""ONNX Runtime, as the source of expected outputs."""

from collections.abc import Callable
from pathlib import Path

import onnxruntime

from zoo.tensors import Tensors

Runner = Callable[[Tensors], Tensors]


def open_session(
    model: Path, threads: int = 1, may_saturate: bool = True
) -> onnxruntime.InferenceSession:
    """A session with every optimization on. Without VNNI, its fastest 8-bit products saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    if not may_saturate:
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_model(model: Path) -> Runner:
    session = open_session(model, may_saturate=False)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))
