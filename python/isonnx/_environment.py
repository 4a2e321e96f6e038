"""ONNX Runtime's calls that concern the whole process. Its only device is the CPU."""

import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from isonnx import _core
from isonnx._errors import InvalidArgument

CPU_PROVIDER = "CPUExecutionProvider"
# These only size its memory, or pick among devices that are one.
_PROVIDER_TUNING = {"arena_extend_strategy", "device_id", "enable_cpu_mem_arena", "use_arena"}
_seed = 0

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def get_ep_devices() -> list[object]:
    """There are no providers to choose among."""
    return []


def get_build_info() -> str:
    return f"ORT Build Info: isonnx {_core.version}, standing in for ONNX Runtime"


def get_version_string() -> str:
    """The release of ONNX Runtime that isonnx stands in for."""
    return _core.onnxruntime_version


def set_seed(seed: int) -> None:
    """For the sessions that are made from now on, unless `SessionOptions.seed` gives another."""
    global _seed
    _seed = operator.index(seed) % 2**64


def default_seed() -> int:
    return _seed


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: object = None
) -> None:
    """Has no effect: the CPU needs none of these libraries."""


def create_and_register_allocator(mem_info: object, arena_cfg: object) -> None:
    """Has no effect: each session sizes its own memory."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect: the library logs nothing."""


def enable_telemetry_events() -> None:
    """Has no effect: the library reports nothing to anyone."""


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: the library logs nothing."""


def disable_telemetry_events() -> None:
    """Has no effect: the library reports nothing to anyone."""


def check_providers(providers: Providers | None, options: ProviderOptions | None) -> None:
    """Warns of each provider but the CPU's, as ONNX Runtime does of one that it lacks."""
    if providers is None:
        _check_cpu_options(key for each in options or () for key in each)
        return
    if isinstance(providers, str) or not isinstance(providers, Sequence):
        raise InvalidArgument(f"providers must be a list, got {providers!r}")
    if options is not None and len(options) != len(providers):
        raise InvalidArgument(
            f"there are {len(providers)} providers, but provider_options for {len(options)}"
        )
    for provider, listed in zip(providers, options or [{}] * len(providers), strict=True):
        is_pair = isinstance(provider, tuple) and len(provider) == 2
        name, own = (provider[0], provider[1]) if is_pair else (provider, {})
        if not isinstance(name, str):
            raise InvalidArgument(f"a provider must be a name or (name, options), got {provider!r}")
        if name != CPU_PROVIDER:
            warnings.warn(f"{name} is not available; isonnx runs on the CPU", stacklevel=3)
        else:
            _check_cpu_options([*own, *listed])


def _check_cpu_options(keys: Iterable[object]) -> None:
    for key in keys:
        if key not in _PROVIDER_TUNING:
            raise InvalidArgument(f"the CPU provider's option {key!r} is not supported")
