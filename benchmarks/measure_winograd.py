"""Prints the error of direct and Winograd convolution against float64."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import isonnx


def convolve(
    x: NDArray[np.floating], weights: NDArray[np.floating], relaxed: bool
) -> NDArray[np.float64]:
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)],
        "convolution",
        [helper.make_tensor_value_info("x", kind, x.shape)],
        [helper.make_tensor_value_info("y", kind, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    model: onnx.ModelProto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    session = isonnx.InferenceSession(model, isonnx.SessionOptions(relaxed=relaxed))
    return np.asarray(session.run(None, {"x": x})[0], np.float64)


def main() -> None:
    random = np.random.default_rng(0)
    print("| Channels | Direct, RMS | Winograd, RMS | Direct, largest | Winograd, largest |")
    print("|---:|---:|---:|---:|---:|")
    for channels, side in ((64, 56), (256, 14), (512, 7)):
        x = np.maximum(random.standard_normal((1, channels, side, side), np.float32), 0)
        weights = random.standard_normal((channels, channels, 3, 3), np.float32)
        true = convolve(x.astype(np.float64), weights.astype(np.float64), False)
        errors = [(convolve(x, weights, relaxed) - true) / true.std() for relaxed in (False, True)]
        figures = [each.std() for each in errors] + [np.abs(each).max() for each in errors]
        print(f"| {channels} |", " | ".join(f"{figure:.1e}" for figure in figures), "|")


if __name__ == "__main__":
    main()
