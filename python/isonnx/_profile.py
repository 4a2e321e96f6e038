"""The times of a session's steps, as a Chrome trace."""

import json
import os
import threading
import time
from datetime import datetime
from pathlib import Path

# The operators, the first output's name, its type and shape, and the start and length in µs.
Step = tuple[str, str, str, float, float]


class Profile:
    def __init__(self, prefix: str) -> None:
        self._path = Path(f"{prefix}_{datetime.now().astimezone():%Y-%m-%d_%H-%M-%S_%f}.json")
        self.start_ns = time.time_ns()
        self._origin = time.perf_counter()
        self._events: list[dict[str, object]] = []

    def now(self) -> float:
        """Microseconds since the profile began."""
        return 1e6 * (time.perf_counter() - self._origin)

    def add_run(self, start: float, steps: list[Step]) -> None:
        """Records a run that has just ended on this thread."""
        self._add("Session", "model_run", start, self.now() - start, {})
        for operator, name, output, offset, duration in steps:
            self._add(
                "Node", name, start + offset, duration, {"op_name": operator, "output": output}
            )

    def write(self) -> str:
        self._path.write_text(json.dumps(self._events))
        return str(self._path)

    def _add(self, kind: str, name: str, start: float, length: float, args: dict[str, str]) -> None:
        place = {"pid": os.getpid(), "tid": threading.get_native_id()}
        span = {"ph": "X", "ts": start, "dur": length}
        self._events.append({"cat": kind, "name": name, **place, **span, "args": args})
