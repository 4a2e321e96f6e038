"""ONNX Runtime's inner modules, which programs import for its exceptions. Each is all of isonnx."""

import sys

from . import _pybind_state

onnxruntime_inference_collection = onnxruntime_pybind11_state = _pybind_state
for _name in ("onnxruntime_inference_collection", "onnxruntime_pybind11_state"):
    sys.modules[f"{__name__}.{_name}"] = _pybind_state
