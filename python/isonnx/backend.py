"""The `onnx.backend` interface, which ONNX's test runner and other tools call. It needs onnx.

The module itself is a backend: `onnx.backend.test.BackendTest(isonnx.backend)`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.defs
import onnx.helper
from onnx.backend import base

from isonnx._errors import Error, InvalidArgument
from isonnx._options import RunOptions, SessionOptions
from isonnx._session import InferenceSession
from isonnx._source import ModelLike, Source

# ONNX's test runner hands the first two on, and `run_node` reads the third.
_KEYWORDS_OF_OTHERS = ("rtol", "atol", "opset_version")


class BackendRep(base.BackendRep):
    """A model made ready to run."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._input_names = [each.name for each in session.get_inputs()]
        self._outputs = base.namedtupledict(
            "Outputs", [each.name for each in session.get_outputs()]
        )

    def run(self, inputs: object, **kwargs: object) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or one array.

        The outputs can be read by position or by name. Keywords are fields of `RunOptions`.
        """
        options = RunOptions()
        _set_fields(options, kwargs)
        return self._outputs(*self.session.run(None, _by_name(self._input_names, inputs), options))


class Backend(base.Backend):
    """Keyword arguments are fields of `SessionOptions`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelLike, device: str = "CPU", **kwargs: object) -> bool:
        """Whether the device and every operator of the model are supported."""
        return cls.supports_device(device) and not Source.of(model).load().unsupported_operators()

    @classmethod
    def prepare(cls, model: ModelLike, device: str = "CPU", **kwargs: object) -> BackendRep:
        if not cls.supports_device(device):
            raise Error(f"the device must be 'CPU', got {device!r}", "unsupported")
        options = SessionOptions()
        _set_fields(options, kwargs)
        return BackendRep(InferenceSession(model, options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: object,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: object,
    ) -> tuple[Any, ...]:
        """Runs one node, at `opset_version` or else the newest. `outputs_info` is not needed."""
        feed = _by_name([name for name in node.input if name], inputs)
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [onnx.helper.make_value_info(name, _type_of(value)) for name, value in feed.items()],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        if not isinstance(version, int):
            raise InvalidArgument(f"opset_version must be an integer, got {version!r}")
        opsets = [onnx.helper.make_opsetid(node.domain, version)]
        model = onnx.helper.make_model(graph, opset_imports=opsets)
        return cls.prepare(model, device, **kwargs).run(feed)


def _set_fields(options: SessionOptions | RunOptions, keywords: Mapping[str, object]) -> None:
    for name, value in keywords.items():
        if hasattr(options, name):
            setattr(options, name, value)
        elif name not in _KEYWORDS_OF_OTHERS:
            raise InvalidArgument(f"{type(options).__name__} has no field {name!r}")


def _by_name(names: list[str], inputs: object) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InvalidArgument(f"expected the inputs {names}, got {len(values)}", "invalid_input")
    return dict(zip(names, values, strict=True))


def _type_of(value: object) -> onnx.TypeProto:
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        element = _type_of(value[0])
        element.tensor_type.ClearField("shape")
        return onnx.helper.make_sequence_type_proto(element)
    array = np.asarray(value)
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_type_proto(element_type, array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
