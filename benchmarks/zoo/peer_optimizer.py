"""Runs another optimizer at its defaults, and prints its time and memory as JSON.

python -m zoo.peer_optimizer onnxslim|onnxoptimizer IN OUT
"""

import importlib
import json
import sys
import time

import onnx

from zoo import machine

ENTRY_POINTS = {"onnxslim": "slim", "onnxoptimizer": "optimize"}


def main() -> None:
    package, source, target = sys.argv[1:]
    optimize = getattr(importlib.import_module(package), ENTRY_POINTS[package])
    importlib.import_module("onnxruntime")  # OnnxSlim imports it late; keep that off the clock
    baseline_mb, start = machine.resident_mb(), time.perf_counter()
    onnx.save(optimize(onnx.load(source)), target)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "peak_mb": machine.peak_resident_mb() - baseline_mb}))


if __name__ == "__main__":
    main()
