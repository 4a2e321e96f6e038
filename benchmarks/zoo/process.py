"""Runs a command in a process of its own, and measures it."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass

from zoo import ROOT

# Linux starts a child's peak memory at its parent's, and this process holds whole models. So a
# bare interpreter starts the command, and appends the measurements to its standard error.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
ending = os.waitstatus_to_exitcode(status)
print(f"\\n{ending} {time.perf_counter() - start} {usage.ru_maxrss}", file=sys.stderr)
"""


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_mb: float


def failure(messages: list[str], status: int) -> CommandError:
    """From the lines of standard error. A negative status is a signal."""
    ending = f"signal {-status}" if status < 0 else f"exit status {status}"
    message = next((line for line in reversed(messages) if line.strip()), "no message")
    return CommandError(f"{textwrap.shorten(message, 400)} ({ending})")


def run(*command: object) -> Finished:
    """Raises CommandError, with the last line of standard error, if the command fails."""
    launch = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *map(str, command)]
    result = subprocess.run(
        launch, cwd=ROOT / "benchmarks", capture_output=True, text=True, errors="replace"
    )
    *messages, last = result.stderr.strip().splitlines() or [""]
    if result.returncode != 0:
        raise CommandError(f"cannot start {command[0]}: {last}")
    status, seconds, peak_kb = last.split()
    if status != "0":
        raise failure(messages, int(status))
    return Finished(result.stdout, float(seconds), int(peak_kb) / 1024)
