"""This folder holds a package named onnxruntime. Standing in puts it first on the search path.

So it is found in every way that the real one is, and by the workers of `multiprocessing` too.
Its version is in an egg-info file, since a dist-info folder here does not survive installation.
"""

import sys
from pathlib import Path

from isonnx._errors import Error

FOLDER = Path(__file__).parent


def stand_in() -> None:
    """From here on, `import onnxruntime` gives isonnx, whether or not the real one is installed."""
    present = sys.modules.get("onnxruntime")
    if present is not None and not hasattr(present, "numerics_version"):
        raise Error(
            f"onnxruntime has been imported already, from {getattr(present, '__file__', None)}; "
            "call isonnx.stand_in() before the imports that lead to it, "
            "or run the program with 'python -m isonnx stand-in'",
            "invalid_argument",
        )
    sys.path[:] = [str(FOLDER), *(each for each in sys.path if each != str(FOLDER))]
    # Now, since the program may put other folders in front.
    __import__("onnxruntime")
