"""isonnx, under the name of ONNX Runtime."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

import isonnx
from isonnx import *  # noqa: F403

__version__ = version = isonnx.get_version_string()
package_name = "onnxruntime"
cuda_version = ""

# ONNX Runtime's tools, such as its quantizer, are plain Python. Where it is installed they are
# found behind our own modules, and so run on isonnx.
_real = PathFinder.find_spec(
    "onnxruntime", [each for each in sys.path if each != str(Path(__file__).parents[1])]
)
sys.modules[__name__].__path__ += (_real and _real.submodule_search_locations) or []

from . import capi as capi  # noqa: E402
