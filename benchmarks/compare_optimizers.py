"""Compares isonnx's optimizer with OnnxSlim and onnxoptimizer: nodes left, time and memory.

Every result must pass onnx.checker and give the original's outputs in ONNX Runtime; ours at level
exact must also keep every output bit. The exit status is 1 if one of ours does not.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import onnx

from zoo import cache, catalog, command, graphs, machine, process, reference, table, tensors
from zoo.catalog import Model

LEVELS = ["exact", "relaxed"]
PEERS = ["onnxslim", "onnxoptimizer"]


@dataclass(frozen=True)
class Result:
    counts: Counter[str]
    seconds: float
    peak_mb: float


Results = dict[Model, dict[str, Result]]  # an optimizer that failed on a model has no entry


def optimize(isonnx: command.Isonnx, optimizer: str, model: Model, out: Path) -> Result:
    if optimizer in LEVELS:
        finished = isonnx.call("optimize", model.file, out, level=optimizer)
        return Result(graphs.operator_counts(out), finished.seconds, finished.peak_mb)
    finished = process.run(sys.executable, "-m", "zoo.peer_optimizer", optimizer, model.file, out)
    return Result(graphs.operator_counts(out), **json.loads(finished.output.splitlines()[-1]))


def find_fault(isonnx: command.Isonnx, optimizer: str, model: Model, out: Path) -> str | None:
    try:
        onnx.checker.check_model(out)
        outputs = reference.open_model(out)(tensors.read(model.data, "input"))
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        return f"the result is invalid: {str(error).splitlines()[0]}"
    expected = tensors.read(model.data, "output")
    if list(outputs) != list(expected):
        return "the outputs were renamed or reordered"
    difference = tensors.relative_error(outputs, expected)
    if difference > model.tolerance:
        return f"in ONNX Runtime the outputs move by {difference:.1e} of their largest value"
    if optimizer == "exact":
        before, after = (isonnx.run(model, file=file, level="none") for file in (model.file, out))
        if names := tensors.differing(before, after):
            return f"the bits of {', '.join(names)} changed"
    return None


def label(optimizer: str) -> str:
    if optimizer in LEVELS:
        return f"isonnx {optimizer}"
    return f"{optimizer} {version(optimizer)}"


def tabulate(
    results: Results, optimizers: list[str], cell: Callable[[Result], str], first: dict[Model, str]
) -> str:
    """One row for each model: its `first` cell if it has one, then a cell for each optimizer."""
    rows = [
        [model.name, *([first[model]] if first else [])]
        + [cell(row[name]) if name in row else "fails" for name in optimizers]
        for model, row in results.items()
    ]
    return table.markdown(["Model", *(["Before"] if first else []), *map(label, optimizers)], rows)


def conclusions(results: Results) -> list[str]:
    lines = []
    if rows := [row for row in results.values() if {"relaxed", "onnxslim"} <= row.keys()]:
        ours, slim = (sum(row[name].seconds for row in rows) for name in ("relaxed", "onnxslim"))
        lines.append(
            f"Over {len(rows)} models, isonnx at relaxed takes {ours:.2f} s and OnnxSlim "
            f"{slim:.2f} s, {slim / ours:.1f} times as long."
        )
    for model, row in results.items():
        for peer in (peer for peer in PEERS if {"relaxed", peer} <= row.keys()):
            mine, theirs = row["relaxed"].counts, row[peer].counts
            if mine.total() > theirs.total():
                lines.append(
                    f"On {model.name}, {peer} leaves {theirs.total()} nodes to our {mine.total()}."
                    f" We keep more of: {graphs.format_counts(mine - theirs)}."
                )
    return lines


def report(results: Results, optimizers: list[str], histograms: bool) -> str:
    before = {model: graphs.operator_counts(model.file) for model in results}
    totals = {model: str(counts.total()) for model, counts in before.items()}
    parts = [
        "### Nodes left",
        "Subgraphs are included; Constant nodes are not.",
        tabulate(results, optimizers, lambda result: str(result.counts.total()), totals),
        "### Seconds to load, optimize and save",
        f"On {machine.cpu_name()}. Our time and memory are those of the whole process. The "
        "peers' leave out the Python interpreter and its imports.",
        tabulate(results, optimizers, lambda result: f"{result.seconds:.3f}", {}),
        "### Peak memory, MiB",
        tabulate(results, optimizers, lambda result: f"{result.peak_mb:.0f}", {}),
        *conclusions(results),
    ]
    for model, row in results.items() if histograms else ():
        stages = {"before": before[model]} | {name: result.counts for name, result in row.items()}
        lines = (f"- {name}, {c.total()}: {graphs.format_counts(c)}" for name, c in stages.items())
        parts += [f"### Operators of {model.name}", "\n".join(lines)]
    return "\n\n".join(parts)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_filter(parser)
    command.add_option(parser)
    parser.add_argument(
        "--optimizers",
        type=command.names_from(LEVELS + PEERS),
        default=LEVELS + PEERS,
        metavar="NAME,...",
        help=f"some of {', '.join(LEVELS + PEERS)} (default: all)",
    )
    parser.add_argument("--histograms", action="store_true", help="count each operator too")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the results, as DIR/MODEL.OPTIMIZER.onnx"
    )
    arguments = parser.parse_args()
    if set(LEVELS) & set(arguments.optimizers):
        arguments.isonnx.require(parser)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    results: Results = {}
    faults: dict[tuple[Model, str], str] = {}
    for model in cache.fetched(catalog.selected(arguments)):
        print(f"optimizing {model.name}", file=sys.stderr, flush=True)
        results[model] = {}
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            for optimizer in arguments.optimizers:
                job = (
                    arguments.isonnx,
                    optimizer,
                    model,
                    folder / f"{model.name}.{optimizer}.onnx",
                )
                try:
                    results[model][optimizer] = optimize(*job)
                    fault = find_fault(*job)
                except process.CommandError as error:
                    fault = str(error)
                if fault:
                    faults[model, optimizer] = fault

    print(report(results, arguments.optimizers, arguments.histograms))
    if faults:
        print("\n### Faults\n")
    for (model, optimizer), fault in faults.items():
        print(f"- {label(optimizer)} on {model.name}: {fault}")
    return int(any(optimizer in LEVELS for _, optimizer in faults))


if __name__ == "__main__":
    sys.exit(main())
