"""What a session says about its model, in ONNX Runtime's words."""

from dataclasses import dataclass, field

from isonnx import _core
from isonnx._element_types import ELEMENT_TYPES


@dataclass(frozen=True)
class NodeArg:
    """An input as the model declares it, or an output with what inference adds."""

    name: str
    # Such as "tensor(float)" or "seq(tensor(int64))".
    type: str
    # A size, a name or None for each axis. Empty for a scalar, and where the rank is unknown.
    shape: list[int | str | None] = field(hash=False)


@dataclass(frozen=True)
class ModelMetadata:
    """The model's own description of itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    # The largest int64 if the model has none, as in ONNX Runtime.
    version: int
    custom_metadata_map: dict[str, str] = field(hash=False)


def describe(port: _core.Port) -> NodeArg:
    declared = port.type
    if declared.kind == "optional" and declared.element:
        declared = declared.element
    return NodeArg(port.name, _type_text(port.type), declared.shape or [])


def _type_text(declared: _core.ValueType | None) -> str:
    if declared is None:
        return "unknown"
    element = ELEMENT_TYPES[declared.type].onnx_name if declared.type else "unknown"
    match declared.kind:
        case "tensor" | "sparse_tensor":
            return f"{declared.kind}({element})"
        case "sequence":
            return f"seq({_type_text(declared.element)})"
        case "optional":
            return f"optional({_type_text(declared.element)})"
        case "map":
            return f"map({element},{_type_text(declared.element)})"
    return declared.kind
