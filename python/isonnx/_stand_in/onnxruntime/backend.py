"""`onnx.backend`, as `isonnx.backend` serves it."""

from isonnx.backend import *  # noqa: F403
