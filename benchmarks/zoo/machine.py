"""What Linux says about this CPU and this process."""

import platform
import re
from pathlib import Path


def _field(file: str, name: str) -> str:
    match = re.search(rf"^{name}\s*:\s*(.*)$", Path(file).read_text(), re.MULTILINE)
    return match[1] if match else ""


def cpu_name() -> str:
    return _field("/proc/cpuinfo", "model name") or platform.machine()


def vector_instruction_sets() -> list[str]:
    """By the names that `isonnx --isa` takes."""
    if platform.machine() == "aarch64":
        return ["neon"]
    flags = set(_field("/proc/cpuinfo", "flags").split())
    needs = {"avx2": {"avx2", "fma"}, "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}}
    return [name for name, needed in needs.items() if needed <= flags]


def resident_mb() -> float:
    return int(_field("/proc/self/status", "VmRSS").split()[0]) / 1024


def peak_resident_mb() -> float:
    return int(_field("/proc/self/status", "VmHWM").split()[0]) / 1024
