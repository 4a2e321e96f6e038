"""Measures what more threads gain on each model, beside what the machine allows.

A run on several threads is as slow as the most disturbed of its cores, so a shared host hides
the gain. Each round therefore times every step, and each step's best time is kept.
"""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from compare_speed import DEFAULT_MODELS, level, number, positive_integer, title
from zoo import cache, catalog, command, machine, process, table
from zoo.catalog import Model

Profile = dict[str, Any]
HEADER = ["Model", "1 thread, ms", "Best steps", "Whole runs", "Separate processes"]


def best_of_each_step(profiles: list[Profile]) -> float:
    """In milliseconds."""
    times = zip(*([step["us"] for step in each["steps"]] for each in profiles), strict=True)
    return float(sum(map(min, times)) / 1e3)


def measure(isonnx: command.Isonnx, model: Model, threads: int, rounds: int) -> list[str]:
    def profile(count: int) -> Profile:
        flags = {"inputs": model.data, "level": level(model), "threads": count, "runs": 10}
        return isonnx.report("bench", model.file, "--profile", **flags)

    alone, shared, whole, separate = [], [], [], []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(rounds):
            alone.append(profile(1))
            shared.append(profile(threads))
            time = alone[-1]["median_ms"]
            whole.append(time / shared[-1]["median_ms"])
            separate.append(
                sum(time / each["median_ms"] for each in pool.map(profile, [1] * threads))
            )
    best = best_of_each_step(alone)
    gains = best / best_of_each_step(shared), statistics.median(whole), statistics.median(separate)
    return [title(model), number(best), *(f"{gain:.2f}" for gain in gains)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_filter(parser, default=", ".join(DEFAULT_MODELS))
    command.add_option(parser)
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: 2")
    parser.add_argument("--rounds", type=positive_integer, default=15, help="default: 15")
    arguments = parser.parse_args()
    arguments.isonnx.require(parser)
    models = catalog.selected(arguments, [catalog.BY_NAME[name] for name in DEFAULT_MODELS])
    try:
        rows = [
            measure(arguments.isonnx, model, arguments.threads, arguments.rounds)
            for model in cache.fetched(models)
        ]
    except process.CommandError as error:
        sys.exit(f"isonnx failed: {error}")
    print(f"{machine.cpu_name()}. Speed on {arguments.threads} threads over that on one.")
    print("The last column is the work of as many one-thread processes, side by side.\n")
    print(table.markdown(HEADER, rows))


if __name__ == "__main__":
    main()
