"""Times isonnx, ONNX Runtime and OpenVINO side by side, and writes speed.md and speed.svg.

For a first look, in about a minute: --engines isonnx,onnxruntime --rounds 3
"""

import argparse
import contextlib
import statistics
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

from zoo import CACHE, cache, catalog, chart, command, machine, process, table
from zoo.catalog import Model
from zoo.paced import Paced, Report

ENGINES = {"isonnx": "isonnx", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
DEFAULT_MODELS = [
    "squeezenet",
    "mobilenetv2",
    "resnet50",
    "vit_small",
    "minilm",
    "minilm_int8",
    "ppocr_det",
    "ppocr_rec",
    "distilgpt2",
    "magika",
    "resnet50_qdq",
    "mobilenetv2_qdq",
]
FASTER = "the faster"
MEAN = "Geometric mean"


def level(model: Model) -> str:
    """A QDQ graph runs in integers only at relaxed. It stays out of the mean."""
    return "relaxed" if "_qdq" in model.name else "exact"


def title(model: Model) -> str:
    return model.title if level(model) == "exact" else f"{model.title} (relaxed)"


def threads_title(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def number(value: float | None) -> str:
    """Three significant digits or more, without an exponent."""
    if value is None:
        return "-"
    return f"{value:.{sum(value < limit for limit in (1, 10, 100))}f}"


class Comparison:
    def __init__(self, arguments: argparse.Namespace, models: list[Model]) -> None:
        self.arguments = arguments
        self.models = models
        self.isonnx: command.Isonnx = arguments.isonnx
        self.engines: list[str] = arguments.engines
        self.peers = [name for name in self.engines if name != "isonnx"]
        self.compares = bool(self.peers) and "isonnx" in self.engines
        # The timings of each round; then load_ms and peak_rss_mb, with our gflop or a peer's error.
        self.turns: dict[tuple[Model, int, str], list[Report]] = defaultdict(list)
        self.totals: dict[tuple[Model, int, str], Report] = defaultdict(dict)
        self.faults: dict[tuple[Model, str], str] = {}
        self.peak_gflops: float | None = None

    def measure(self) -> None:
        if "isonnx" in self.engines:
            self.peak_gflops = self.isonnx.report("bench", "--peak")["fma_peak_gflops"]
        for model in self.models:
            print(f"timing {model.name}", file=sys.stderr, flush=True)
            for threads in self.arguments.threads:
                self._take_turns(model, threads)
            self._load_again(model, self.arguments.threads[0])

    def _take_turns(self, model: Model, threads: int) -> None:
        """A shared host drifts within seconds, so turns are short, and their order rotates."""
        with contextlib.ExitStack() as stack:
            started: list[tuple[str, Paced]] = []
            for engine in self.engines:
                try:
                    paced = stack.enter_context(Paced(self._command(model, threads, engine)))
                    paced.turn(self.arguments.seconds)  # waits for it to load
                    started.append((engine, paced))
                except process.CommandError as error:
                    self.faults[model, engine] = str(error)
            for _ in range(self.arguments.rounds):
                for engine, paced in started:
                    self.turns[model, threads, engine].append(paced.turn(self.arguments.seconds))
                started = started[1:] + started[:1]
            for engine, paced in started:
                self.totals[model, threads, engine] = paced.finish()

    def _load_again(self, model: Model, threads: int) -> None:
        """The first to touch a file, or a virtual machine's memory, pays for it."""
        for engine in 2 * self.engines:
            if totals := self.totals[model, threads, engine]:
                with Paced(self._command(model, threads, engine)) as paced:
                    totals["load_ms"] = min(totals["load_ms"], paced.finish()["load_ms"])

    def _command(self, model: Model, threads: int, engine: str) -> list[object]:
        if engine != "isonnx":
            peer = (sys.executable, "-m", "zoo.peer_engine", engine)
            return [*peer, model.file, model.data, threads]
        chosen = "relaxed" if self.arguments.relaxed else level(model)
        return self.isonnx.paced_bench(model, threads, chosen)

    def figure(self, model: Model, threads: int, engine: str, field: str) -> float | None:
        return self.totals[model, threads, engine].get(field)

    def milliseconds(self, model: Model, threads: int, engine: str) -> float | None:
        turns = self.turns[model, threads, engine]
        if not turns:
            return None
        if self.arguments.best:
            return min(turn["min_ms"] for turn in turns)
        return statistics.median(turn["median_ms"] for turn in turns)

    def ratio(self, model: Model, threads: int, peer: str) -> float | None:
        if peer == FASTER:
            return min(
                filter(None, (self.ratio(model, threads, each) for each in self.peers)),
                default=None,
            )
        ours, theirs = (self.milliseconds(model, threads, engine) for engine in ("isonnx", peer))
        if not ours or not theirs:
            return None
        if self.arguments.best:
            return theirs / ours
        rounds = zip(
            *(self.turns[model, threads, engine] for engine in (peer, "isonnx")), strict=True
        )
        ratios: list[float] = [a["median_ms"] / b["median_ms"] for a, b in rounds]
        return statistics.median(ratios)

    def ratios(self, threads: int, peer: str) -> dict[str, float]:
        """The peer's time over ours, by row title, for the models that both run."""
        ratios = {
            model: ratio for model in self.models if (ratio := self.ratio(model, threads, peer))
        }
        exact = [ratio for model, ratio in ratios.items() if level(model) == "exact"]
        mean = {MEAN: statistics.geometric_mean(exact)} if exact else {}
        return {title(model): ratio for model, ratio in ratios.items()} | mean

    def row_titles(self) -> list[str]:
        exact = [title(model) for model in self.models if level(model) == "exact"]
        relaxed = [title(model) for model in self.models if level(model) != "exact"]
        return exact + ([MEAN] if exact and self.compares else []) + relaxed


def markdown_table(comparison: Comparison, columns: dict[str, dict[str, str]]) -> str:
    """From cells by column heading, then by row title. Leaves out a mean that no column has."""
    rows = [
        [row, *(cells.get(row, "" if row == MEAN else "-") for cells in columns.values())]
        for row in comparison.row_titles()
    ]
    return table.markdown(["Model", *columns], [row for row in rows if any(row[1:])])


def peak_shares(comparison: Comparison, threads: int) -> dict[str, str]:
    """For float models; integer products have another peak."""
    return {
        title(model): f"{1e3 * gflop / ms / (comparison.peak_gflops * threads):.0%}"
        for model in comparison.models
        if comparison.peak_gflops
        and not model.quantized
        and (gflop := comparison.figure(model, threads, "isonnx", "gflop"))
        and (ms := comparison.milliseconds(model, threads, "isonnx"))
    }


def speed_table(comparison: Comparison, threads: int) -> str:
    columns = {
        f"{ENGINES[engine]}, ms": {
            title(model): number(comparison.milliseconds(model, threads, engine))
            for model in comparison.models
        }
        for engine in comparison.engines
    }
    peers = [*comparison.peers, FASTER] if len(comparison.peers) > 1 else comparison.peers
    for peer in peers if comparison.compares else []:
        ratios = comparison.ratios(threads, peer)
        columns[f"vs {ENGINES.get(peer, peer)}"] = {
            row: f"{ratio:.2f}x" for row, ratio in ratios.items()
        }
    if shares := peak_shares(comparison, threads):
        columns["Share of FMA peak"] = shares
    return markdown_table(comparison, columns)


def cost_table(comparison: Comparison, threads: int) -> str:
    columns = {
        f"{ENGINES[engine]}, {unit}": {
            title(model): number(comparison.figure(model, threads, engine, field))
            for model in comparison.models
        }
        for field, unit in (("load_ms", "ms"), ("peak_rss_mb", "MiB"))
        for engine in comparison.engines
    }
    return markdown_table(comparison, columns)


def method(comparison: Comparison) -> str:
    arguments = comparison.arguments
    peak = comparison.peak_gflops
    peers = "".join(f"; {ENGINES[peer]} {version(peer)}" for peer in comparison.peers)
    statistic = "the fastest run" if arguments.best else "the median of the turns' medians"
    pairing = "" if arguments.best else ", as a median over the rounds"
    return (
        f"{machine.cpu_name()}{f', FMA peak {peak:.0f} GFLOP/s a core' if peak else ''}{peers}.\n"
        f"Batch 1. Each engine has a process of its own. They take {arguments.rounds} turns of "
        f"{arguments.seconds:g} s each, and are stopped between them; a time is {statistic}.\n"
        "ONNX Runtime has every optimization on. OpenVINO is held to float32 and given fixed "
        "shapes. Both are called from Python, which adds some microseconds to a run.\n"
        f"A ratio is their time over ours{pairing}. "
        "Its mean leaves out the QDQ models."
    )


def remarks(comparison: Comparison) -> list[str]:
    lines = [
        f"- {ENGINES[engine]} does not run {model.title}: {fault}"
        for (model, engine), fault in comparison.faults.items()
    ]
    for model in comparison.models:
        for peer in comparison.peers:
            error = comparison.figure(model, comparison.arguments.threads[0], peer, "error")
            if error and error > model.tolerance:
                lines.append(
                    f"- {ENGINES[peer]}'s output for {model.title} is off by {error:.1e} of the "
                    "largest expected value."
                )
    return ["\n".join(lines)] if lines else []


def markdown(comparison: Comparison) -> str:
    thread_counts = comparison.arguments.threads
    parts = [method(comparison)]
    for threads in thread_counts:
        parts += [f"### {threads_title(threads)}", speed_table(comparison, threads)]
    parts += [
        f"### Load time and peak memory, {threads_title(thread_counts[0])}",
        "A load time is the best of three. Our memory is the whole process. "
        "The peers' figures leave out the Python interpreter and "
        "the import of their library.",
        cost_table(comparison, thread_counts[0]),
        *remarks(comparison),
    ]
    return "\n\n".join(parts) + "\n"


def positive_integer(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    catalog.add_filter(parser, default=", ".join(DEFAULT_MODELS))
    command.add_option(parser)
    add = parser.add_argument
    add(
        "--engines",
        type=command.names_from(list(ENGINES)),
        default=list(ENGINES),
        metavar="NAME,...",
        help=f"some of {', '.join(ENGINES)} (default: all)",
    )
    add(
        "--threads",
        type=lambda text: [positive_integer(word) for word in text.split(",")],
        default=[1, 2],
        metavar="N,...",
        help="default: 1,2",
    )
    add("--rounds", type=positive_integer, default=15, help="default: 15")
    add("--seconds", type=float, default=0.05, help="for each turn (default: 0.05)")
    add("--relaxed", action="store_true", help="run every model at level relaxed")
    add("--best", action="store_true", help="report the fastest run; steadier on a busy machine")
    add(
        "--output",
        type=Path,
        default=CACHE / "results",
        metavar="DIR",
        help="default: .cache/results",
    )
    arguments = parser.parse_args()
    if "isonnx" in arguments.engines:
        arguments.isonnx.require(parser)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    models = catalog.selected(arguments, [catalog.BY_NAME[name] for name in DEFAULT_MODELS])
    comparison = Comparison(arguments, cache.fetched(models))
    try:
        comparison.measure()
    except process.CommandError as error:
        sys.exit(f"an engine failed: {error}")

    text = markdown(comparison)
    print(text, end="")
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "speed.md").write_text(text)
    if comparison.compares:
        panels = {
            threads_title(threads): {
                f"against {ENGINES[peer]}": comparison.ratios(threads, peer)
                for peer in comparison.peers
            }
            for threads in arguments.threads
        }
        caption = "Speed of isonnx: their time over ours (above 1, isonnx is faster)"
        chart.save_ratios(panels, comparison.row_titles(), caption, arguments.output / "speed.svg")
    return int(any(engine == "isonnx" for _, engine in comparison.faults))


if __name__ == "__main__":
    sys.exit(main())
