"""Fetches or exports the benchmark models into .cache/models/, in ONNX's backend-test layout."""

import argparse
import sys

import onnx

from zoo import cache, catalog, graphs, tensors


def describe(model: catalog.Model) -> None:
    proto = onnx.load(model.file, load_external_data=False)
    opsets = ", ".join(f"{s.domain or 'ai.onnx'} {s.version}" for s in proto.opset_import)
    size = sum(file.stat().st_size for file in model.folder.glob("model.onnx*"))
    print(f"{model.name}: {model.title}; {model.weights} weights; {size / 1e6:.1f} MB")
    print(f"  IR version {proto.ir_version}; opsets {opsets}")
    roles: dict[tensors.Role, list[onnx.ValueInfoProto]] = {
        "input": list(proto.graph.input),
        "output": list(proto.graph.output),
    }
    for role, values in roles.items():
        declared = {value.name: onnx.helper.printable_type(value.type) for value in values}
        for name, array in tensors.read(model.data, role).items():
            print(f"  {role} {name} [{declared[name]}], here {list(array.shape)}")
    counts = graphs.operator_counts(model.file)
    print(f"  {counts.total()} nodes, Constant aside: {graphs.format_counts(counts)}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_filter(parser)
    parser.add_argument("--force", action="store_true", help="replace what is already cached")
    parser.add_argument("--describe", action="store_true", help="list inputs, opsets and operators")
    arguments = parser.parse_args()
    status = 0
    for model in catalog.selected(arguments):
        try:
            cache.fetch(model, arguments.force)
        except cache.FetchError as error:
            print(error, file=sys.stderr)
            status = 1
        else:
            if arguments.describe:
                describe(model)
    return status


if __name__ == "__main__":
    sys.exit(main())
