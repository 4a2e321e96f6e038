"""ONNX Runtime, as the source of expected outputs."""

from collections.abc import Callable
from pathlib import Path

import onnxruntime

from zoo.tensors import Tensors

Runner = Callable[[Tensors], Tensors]


def open_session(model: Path, threads: int = 1) -> onnxruntime.InferenceSession:
    """A session with every optimization on."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_model(model: Path) -> Runner:
    session = open_session(model)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))
