"""ONNX Runtime's questions about devices and providers. The answer is always the CPU."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from isonnx._entries import check_cpu_provider_options
from isonnx._errors import InvalidArgument

CPU_PROVIDER = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]
ProviderOptions = Sequence[Mapping[Any, Any]]


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: the library logs nothing."""


def disable_telemetry_events() -> None:
    """Has no effect: the library reports nothing to anyone."""


def check_providers(providers: Providers | None, options: ProviderOptions | None) -> None:
    """Warns of each provider but the CPU's, as ONNX Runtime does of one that it lacks."""
    if providers is None:
        check_cpu_provider_options(key for each in options or () for key in each)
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
            check_cpu_provider_options([*own, *listed])
