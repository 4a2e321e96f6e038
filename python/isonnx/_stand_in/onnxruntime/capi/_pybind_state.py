from isonnx import *  # noqa: F403
from isonnx import NotImplemented as NotImplemented
