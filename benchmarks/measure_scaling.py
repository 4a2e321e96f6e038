"""Measures what more threads gain on each model, beside what the machine allows.

A shared host may at any moment give two virtual cores one real one, or lend a part of one to
another guest. So one thread, several threads, and as many one-thread processes side by side take
short turns, and each figure is the median of the ratios between neighbouring turns.
"""

import argparse
import contextlib
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from compare_speed import DEFAULT_MODELS, level, number, positive_integer, title
from zoo import cache, catalog, command, machine, process, table
from zoo.catalog import Model
from zoo.paced import Paced

HEADER = ["Model", "1 thread, ms", "Threads", "Processes", "Threads, for each busy core"]
TURN_SECONDS = 0.05


class Round(NamedTuple):
    """Runs in a millisecond."""

    alone: float
    threads: float
    processes: float


def take_turns(isonnx: command.Isonnx, model: Model, threads: int, rounds: int) -> list[Round]:
    def speed(paced: Paced) -> float:
        return 1 / paced.turn(TURN_SECONDS)["median_ms"]

    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(threads))
        shared, *singles = (
            stack.enter_context(Paced(isonnx.paced_bench(model, count, level(model))))
            for count in (threads, *[1] * threads)
        )
        for paced in (shared, *singles):
            speed(paced)  # waits for it to load
        return [
            Round(speed(singles[i % threads]), speed(shared), sum(pool.map(speed, singles)))
            for i in range(rounds)
        ]


def row(model: Model, threads: int, rounds: list[Round]) -> list[str]:
    gains = (
        [each.threads / each.alone for each in rounds],
        [each.processes / each.alone for each in rounds],
        [threads * each.threads / each.processes for each in rounds],
    )
    time = number(1 / statistics.median(each.alone for each in rounds))
    return [title(model), time, *(f"{statistics.median(gain):.2f}" for gain in gains)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_filter(parser, default=", ".join(DEFAULT_MODELS))
    command.add_option(parser)
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: 2")
    parser.add_argument("--rounds", type=positive_integer, default=80, help="default: 80")
    arguments = parser.parse_args()
    arguments.isonnx.require(parser)
    models = catalog.selected(arguments, [catalog.BY_NAME[name] for name in DEFAULT_MODELS])
    threads = arguments.threads
    try:
        rows = [
            row(model, threads, take_turns(arguments.isonnx, model, threads, arguments.rounds))
            for model in cache.fetched(models)
        ]
    except process.CommandError as error:
        sys.exit(f"isonnx failed: {error}")
    print(f"{machine.cpu_name()}. The speed of {threads} threads, and of {threads} processes,")
    print("over that of one thread. The last column takes one of those processes for the one.\n")
    print(table.markdown(HEADER, rows))


if __name__ == "__main__":
    main()
