"""python -m isonnx stand-in: runs a program as Python would, with isonnx for ONNX Runtime."""

import argparse
import os
import sys
from typing import NoReturn

from isonnx._stand_in import FOLDER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SCRIPT [ARGUMENT ...]\n       %(prog)s -m MODULE [ARGUMENT ...]"
    parser.add_argument("script", metavar="SCRIPT", help="what follows it goes to Python unchanged")


def run(words: list[str]) -> NoReturn:
    """The search path goes by the environment, so that the program's children get it too."""
    paths = [str(FOLDER), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    os.execve(sys.executable, [sys.executable, *words], environment)
