"""Times pools, Pad, ArgMax and ScatterND beside ONNX Runtime, one node a model; writes kernels.md.

benchmarks/kernels.cpp has the same models as Google Benchmark cases.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from compare_speed import number, positive_integer, threads_title
from zoo import CACHE, command, machine, peer_engine, process, table, tensors
from zoo.tensors import Array, Tensors

RANDOM = np.random.default_rng(1)


@dataclass
class Case:
    op_type: str
    detail: str
    inputs: Tensors
    attributes: dict[str, Any] = field(default_factory=dict)
    constants: Tensors = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.op_type} {'x'.join(map(str, self.inputs['x'].shape))} {self.detail}".strip()

    def write(self, folder: Path) -> Path:
        """Writes the model and its inputs, and returns the model's path."""
        operands = [*self.inputs, *self.constants]
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        graph = helper.make_graph(
            [helper.make_node(self.op_type, operands, ["y"], **self.attributes)],
            "kernel",
            ports,
            [helper.make_empty_tensor_value_info("y")],
            [numpy_helper.from_array(x, name) for name, x in self.constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
        onnx.save(onnx.shape_inference.infer_shapes(model), folder / "model.onnx")
        tensors.write(folder, "input", self.inputs)
        return folder / "model.onnx"


def floats(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32)


def cases() -> Iterator[Case]:
    for shape in (1, 1000, 13, 13), (1, 2048, 7, 7), (1, 64, 112, 112):
        yield Case("GlobalAveragePool", "", {"x": floats(*shape)})
    for scores in floats(64, 32000), floats(4096, 10), floats(1, 21, 256, 256):
        yield Case("ArgMax", "axis 1", {"x": scores}, {"axis": 1})
    for op_type in "MaxPool", "AveragePool":
        for channels, size, kernel, stride, pad in (
            (64, 112, 3, 2, 1),
            (128, 56, 2, 2, 0),
            (192, 28, 3, 1, 1),
            (512, 14, 3, 1, 1),
            (2048, 7, 7, 1, 0),
            (3, 224, 3, 2, 1),
        ):
            window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
            image = {"x": floats(1, channels, size, size)}
            yield Case(op_type, f"{kernel}x{kernel}/{stride}", image, window)
    for mode in "constant", "reflect", "edge":
        pads = {"pads": np.array([0, 0, 1, 1] * 2, np.int64)}
        yield Case("Pad", mode, {"x": floats(1, 64, 112, 112)}, {"mode": mode}, pads)
    for reduction in "none", "add":
        for data, count in (floats(4096, 256), 8192), (floats(100_000), 200_000):
            indices = RANDOM.integers(len(data), size=(count, 1))
            inputs = {"x": data, "indices": indices, "updates": floats(count, *data.shape[1:])}
            yield Case(
                "ScatterND", f"{count} updates, {reduction}", inputs, {"reduction": reduction}
            )


@dataclass
class Result:
    """Times are in microseconds."""

    ours: float = np.inf
    theirs: float = np.inf
    bytes_moved: int = 0


def measure(case: Case, threads: int, arguments: argparse.Namespace) -> Result:
    """The fastest run of each engine, over alternating rounds."""
    result = Result()
    with tempfile.TemporaryDirectory() as scratch:
        model = case.write(Path(scratch))
        for _ in range(arguments.rounds):
            call = peer_engine.load_onnxruntime(model, case.inputs, threads)
            times = peer_engine.time_calls(call, arguments.seconds)
            result.theirs = min(result.theirs, 1e3 * min(times))
            result.bytes_moved = sum(x.nbytes for x in (*case.inputs.values(), *call()))
            del call  # its idle workers would spin while ours are timed
            flags = {"inputs": scratch, "threads": threads, "runs": len(times)}
            report = arguments.isonnx.report("bench", model, **flags)
            result.ours = min(result.ours, 1e3 * report["min_ms"])
    return result


def copy_speed(bytes_moved: int, seconds: float) -> float:
    """In GB/s, of a copy on one thread that reads and writes this many bytes in all."""
    source = np.ones(bytes_moved // 2, np.uint8)
    target = source.copy()

    def copy() -> list[Array]:
        np.copyto(target, source)
        return []

    return 1e-6 * bytes_moved / min(peer_engine.time_calls(copy, seconds))


def speed_table(chosen: list[Case], threads: int, arguments: argparse.Namespace) -> str:
    call_us = measure(Case("Neg", "", {"x": floats(1)}), threads, arguments).theirs
    rows = []
    for case in chosen:
        print(f"timing {case.title} on {threads_title(threads)}", file=sys.stderr, flush=True)
        result = measure(case, threads, arguments)
        theirs = result.theirs - call_us
        speeds = 1e-3 * result.bytes_moved / result.ours, copy_speed(result.bytes_moved, 0.02)
        times = number(result.ours), number(theirs), f"{theirs / result.ours:.2f}x"
        rows.append([case.title, *times, *map(number, speeds)])
    header = ["Model", "isonnx, µs", "ONNX Runtime, µs", "Ratio", "isonnx, GB/s", "memcpy, GB/s"]
    return table.markdown(header, rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("operators", nargs="*", metavar="OPERATOR", help="such as MaxPool (default: all)")
    command.add_option(parser)
    add("--threads", type=positive_integer, nargs="+", default=[1, 2], help="default: 1 2")
    add("--rounds", type=positive_integer, default=3, help="default: 3")
    add("--seconds", type=float, default=0.2, help="for each measurement (default: 0.2)")
    add("--output", type=Path, default=CACHE / "results", help="default: .cache/results")
    arguments = parser.parse_args()
    arguments.isonnx.require(parser)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    every = list(cases())
    known = {case.op_type for case in every}
    if unknown := set(arguments.operators) - known:
        sys.exit(f"'{unknown.pop()}' is not one of {', '.join(sorted(known))}")
    chosen = [case for case in every if case.op_type in (arguments.operators or known)]
    parts = [
        f"{machine.cpu_name()}; ONNX Runtime {version('onnxruntime')}, every optimization on.\n"
        f"A time is the fastest run of {arguments.rounds} alternating round(s). ONNX Runtime is "
        "called from Python, so its time for a model of one element is taken off.\n"
        "A ratio is its time over ours. GB/s counts inputs and output once; memcpy moves as many "
        "bytes on one thread."
    ]
    try:
        for threads in arguments.threads:
            parts += [f"### {threads_title(threads)}", speed_table(chosen, threads, arguments)]
    except process.CommandError as error:
        sys.exit(f"isonnx bench: {error}")
    text = "\n\n".join(parts) + "\n"
    print(text, end="")
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "kernels.md").write_text(text)


if __name__ == "__main__":
    main()
