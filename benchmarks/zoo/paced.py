"""An engine in a process of its own, which runs only when it is given a turn."""

import contextlib
import json
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from typing import Self

from zoo import ROOT, process

Report = dict[str, float]


class Paced:
    """Starts a command that speaks as `isonnx bench --paced --json` does."""

    def __init__(self, command: Sequence[object]) -> None:
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [str(word) for word in command],
            cwd=ROOT / "benchmarks",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._errors.close()

    def turn(self, seconds: float) -> Report:
        """The process is stopped afterwards, since some engines' threads spin on after a run."""
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(seconds, file=self._process.stdin, flush=True)
        report = self._read()
        self._process.send_signal(signal.SIGSTOP)
        return report

    def finish(self) -> Report:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        self._process.stdin.close()
        return self._read()

    def _read(self) -> Report:
        assert self._process.stdout
        for line in self._process.stdout:
            if line.startswith("{"):
                return dict(json.loads(line))
        status = self._process.wait()
        self._errors.seek(0)
        raise process.failure(self._errors.read().splitlines(), status)
