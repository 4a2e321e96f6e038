"""Times another engine on one model, and speaks as `isonnx bench --paced --json` does.

python -m zoo.peer_engine onnxruntime|openvino MODEL INPUTS THREADS
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from zoo import machine, tensors
from zoo.tensors import Array, Tensors

MIN_RUNS = 3
WARM_UP_RUNS = 5

Call = Callable[[], list[Array]]  # runs the model once, with as little Python as can be


def load_onnxruntime(model: Path, inputs: Tensors, threads: int) -> Call:
    from zoo import reference

    session = reference.open_session(model, threads)
    names = [output.name for output in session.get_outputs()]
    return lambda: session.run(names, inputs)


def load_openvino(model: Path, inputs: Tensors, threads: int) -> Call:
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    # OpenVINO is at its best with fixed shapes.
    graph.reshape({name: openvino.PartialShape(array.shape) for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # By default it computes in bfloat16 or int8 where the CPU can.
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.get_tensor(name).data[...] = array
    return lambda: list(request.infer(share_outputs=True).values())


LOADERS = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}


def time_calls(call: Call, seconds: float) -> list[float]:
    """In milliseconds."""
    call()  # brings the weights back into the caches
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < MIN_RUNS:
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def main() -> None:
    engine, model, folder, threads = sys.argv[1:]
    inputs = tensors.read(Path(folder), "input")
    importlib.import_module(engine)  # before the clock starts and the baseline is taken
    baseline_mb, start = machine.resident_mb(), time.perf_counter()
    call = LOADERS[engine](Path(model), inputs, int(threads))
    load_ms = 1e3 * (time.perf_counter() - start)
    for _ in range(WARM_UP_RUNS):
        call()
    for seconds in sys.stdin:
        times = time_calls(call, float(seconds))
        print(json.dumps({"median_ms": statistics.median(times), "min_ms": min(times)}), flush=True)
    peak_mb = machine.peak_resident_mb() - baseline_mb
    expected = tensors.read(Path(folder), "output")
    report = {
        "load_ms": load_ms,
        "peak_rss_mb": peak_mb,
        "error": tensors.relative_error(dict(zip(expected, call(), strict=True)), expected),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
