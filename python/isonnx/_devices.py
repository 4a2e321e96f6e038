"""ONNX Runtime's descriptions of devices and memory. Programs only hand them back."""

import enum
from dataclasses import dataclass
from typing import Self

from isonnx._ort_value import require_cpu


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    def __init__(self, *settings: object) -> None:
        """Has no effect: each session sizes its own memory."""


class OrtDevice:
    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        require_cpu(ort_device_name)
        return cls()

    def device_type(self) -> int:
        return 0

    def device_id(self) -> int:
        return 0
