"""Times forests of 500 trees beside ONNX Runtime, both from Python; writes forests.md.

PYTHONPATH=build/release/python .venv/bin/python benchmarks/compare_forests.py
"""

import argparse
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

import isonnx
from compare_speed import number, positive_integer
from zoo import CACHE, machine, reference, table
from zoo.tensors import Tensors

TREES = 500
FEATURES = 30
# Long enough for an engine's idle threads to stop spinning.
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Forest:
    title: str
    # A tree splits until this many samples are apart, or down to this depth.
    samples: int
    depth: int
    # None for a regressor.
    classes: int | None
    is_boosted: bool

    def grow(self, tree: int, lists: dict[str, list[Any]], draws: random.Random) -> None:
        """Each split cuts the box of its samples, so uniform rows spread over all leaves."""
        prefix = "class" if self.classes else "target"
        pending = [(self.samples, 0, [(0.0, 1.0)] * FEATURES)]
        for node, (samples, depth, box) in enumerate(pending):
            is_leaf = samples == 1 or depth == self.depth
            feature, share = draws.randrange(FEATURES), draws.uniform(0.05, 0.95)
            low, high = box[feature]
            cut = low + share * (high - low)
            lists["nodes_treeids"].append(tree)
            lists["nodes_nodeids"].append(node)
            lists["nodes_modes"].append("LEAF" if is_leaf else "BRANCH_LEQ")
            lists["nodes_featureids"].append(feature)
            lists["nodes_values"].append(cut)
            lists["nodes_truenodeids"].append(0 if is_leaf else len(pending))
            lists["nodes_falsenodeids"].append(0 if is_leaf else len(pending) + 1)
            if is_leaf:
                for target, weight in self.votes(draws):
                    lists[f"{prefix}_treeids"].append(tree)
                    lists[f"{prefix}_nodeids"].append(node)
                    lists[f"{prefix}_ids"].append(target)
                    lists[f"{prefix}_weights"].append(weight)
                continue
            below = min(max(round(share * samples), 1), samples - 1)
            for count, side in (below, (low, cut)), (samples - below, (cut, high)):
                pending.append((count, depth + 1, [*box[:feature], side, *box[feature + 1 :]]))

    def votes(self, draws: random.Random) -> list[tuple[int, float]]:
        if self.is_boosted or not self.classes:
            return [(0, draws.gauss(0, 0.05))]
        winner = draws.randrange(self.classes)
        return [(target, (target == winner) / TREES) for target in range(self.classes)]

    def model(self) -> onnx.ModelProto:
        lists: dict[str, Any] = defaultdict(list)
        draws = random.Random(1)
        for tree in range(TREES):
            self.grow(tree, lists, draws)
        outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", self.classes or 1])]
        if self.classes:
            outputs.insert(0, helper.make_tensor_value_info("label", TensorProto.INT64, ["n"]))
            lists["classlabels_int64s"] = list(range(self.classes))
            lists["post_transform"] = "LOGISTIC" if self.is_boosted else "NONE"
        else:
            lists["n_targets"] = 1
        node = helper.make_node(
            "TreeEnsembleClassifier" if self.classes else "TreeEnsembleRegressor",
            ["x"],
            [output.name for output in outputs],
            domain="ai.onnx.ml",
            **lists,
        )
        rows = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", FEATURES])
        return helper.make_model(
            helper.make_graph([node], "forest", [rows], outputs),
            opset_imports=[helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("", 18)],
            ir_version=8,
        )


FORESTS = [
    Forest("boosted regressor, depth 3", 10**6, 3, None, is_boosted=True),
    Forest("boosted regressor, depth 6", 10**6, 6, None, is_boosted=True),
    Forest("boosted classifier, depth 6", 10**6, 6, 2, is_boosted=True),
    Forest("random forest regressor, 1,000 leaves", 1000, 64, None, is_boosted=False),
    Forest("random forest, 3 classes, 1,000 leaves", 1000, 64, 3, is_boosted=False),
]


def loads() -> dict[str, list[Tensors]]:
    """A row that repeats teaches the CPU its path, and rows that change do not."""
    rows = np.random.default_rng(1).random((10_000, FEATURES), np.float32)
    return {
        "1, repeated": [{"x": rows[:1]}],
        "1, changing": [{"x": row[None]} for row in rows[:1000]],
        "10,000": [{"x": rows}],
    }


def turn(run: Callable[[None, Tensors], object], feeds: list[Tensors], seconds: float) -> float:
    """The median microseconds of a run."""
    time.sleep(PAUSE_SECONDS)
    times: list[float] = []
    end = time.perf_counter() + seconds
    for feed in itertools.cycle(feeds):
        start = time.perf_counter()
        if start > end and times:
            break
        run(None, feed)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def measure(file: Path, threads: int, arguments: argparse.Namespace) -> list[list[str]]:
    options = isonnx.SessionOptions()
    options.intra_op_num_threads = threads
    ours, theirs = isonnx.InferenceSession(file, options), reference.open_session(file, threads)
    lines = []
    for title, feeds in loads().items():
        if not np.allclose(ours.run(["y"], feeds[0]), theirs.run(["y"], feeds[0]), atol=1e-4):
            sys.exit("the two engines disagree")
        rounds = [
            (turn(ours.run, feeds, arguments.seconds), turn(theirs.run, feeds, arguments.seconds))
            for _ in range(arguments.rounds)
        ]
        times = [number(statistics.median(column)) for column in zip(*rounds, strict=True)]
        ratio = statistics.median(their_time / our_time for our_time, their_time in rounds)
        lines.append([str(threads), title, *times, f"{ratio:.2f}"])
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--threads", type=positive_integer, nargs="+", default=[1, 2], help="default: 1 2")
    add("--rounds", type=positive_integer, default=3, help="default: 3")
    add("--seconds", type=float, default=0.1, help="for each measurement (default: 0.1)")
    add("--output", type=Path, default=CACHE / "results", help="default: .cache/results")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "forest.onnx"
        for forest in FORESTS:
            onnx.save(forest.model(), file)
            for threads in arguments.threads:
                rows += [[forest.title, *line] for line in measure(file, threads, arguments)]
    header = [f"{TREES} trees", "Threads", "Rows", "isonnx, µs", "ONNX Runtime, µs", "Ratio"]
    text = (
        f"{machine.cpu_name()}; ONNX Runtime {version('onnxruntime')}. Both run from Python.\n"
        f"A ratio is its time over ours, as a median of {arguments.rounds} round(s).\n\n"
        f"{table.markdown(header, rows)}\n"
    )
    print(text, end="")
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "forests.md").write_text(text)


if __name__ == "__main__":
    main()
