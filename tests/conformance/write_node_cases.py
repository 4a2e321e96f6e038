"""Writes ONNX's node tests, which its package holds as code, as folders for `isonnx test`.

python write_node_cases.py FOLDER
"""

import json
import shutil
import sys
import warnings
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests


def message_for(value, port):
    if isinstance(value, onnx.TensorProto):
        return value
    convert = {
        "tensor_type": numpy_helper.from_array,
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
    }[port.type.WhichOneof("value")]
    return convert(value, port.name)


def write(case, folder):
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    graph = case.model.graph
    # ONNX's own runner allows bfloat16 this much.
    types = {port.type.tensor_type.elem_type for port in graph.output}
    rtol = max(case.rtol, 2**-6) if types == {onnx.TensorProto.BFLOAT16} else case.rtol
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": case.atol}))
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for role, values, ports in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for index, value in enumerate(values):
                contents = message_for(value, ports[index]).SerializeToString()
                (data_set / f"{role}_{index}.pb").write_bytes(contents)


def main(root):
    # The cases compute their expected values as they load, some of them from infinities.
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    for stale in root.glob("test_*"):
        shutil.rmtree(stale)
    for case in cases:
        write(case, root / case.name)
    print(f"{len(cases)} cases of ONNX {onnx.__version__}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
