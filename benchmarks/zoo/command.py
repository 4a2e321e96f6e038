"""The isonnx command, called from Python."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from zoo import ROOT, process, tensors
from zoo.catalog import Model
from zoo.tensors import Tensors


class Isonnx:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()

    def require(self, parser: argparse.ArgumentParser) -> None:
        if not (self.path.is_file() and os.access(self.path, os.X_OK)):
            parser.error(f"{self.path} is not a program; build it, or name it with --isonnx")

    def call(self, *words: object, **flags: object) -> process.Finished:
        """Passes `output_dir=X` as `--output-dir X`."""
        pairs = ((f"--{name.replace('_', '-')}", value) for name, value in flags.items())
        return process.run(self.path, *words, *(word for pair in pairs for word in pair))

    def report(self, *words: object, **flags: object) -> dict[str, Any]:
        return dict(json.loads(self.call(*words, "--json", **flags).output))

    def paced_bench(self, model: Model, threads: int, level: str) -> list[object]:
        """The command line for a `Paced`."""
        flags = "--inputs", model.data, "--threads", threads, "--level", level
        return [self.path, "bench", model.file, *flags, "--runs", 3, "--paced", "--json"]

    def run(
        self, model: Model, inputs: Tensors | None = None, file: Path | None = None, **flags: object
    ) -> Tensors:
        """Runs the model, or a `file` made from it, on its cached inputs or on `inputs`."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if inputs:
                tensors.write(folder, "input", inputs)
            source, results = folder if inputs else model.data, folder / "results"
            results.mkdir()
            self.call(
                "run", file or model.file, inputs=source, output_dir=results, format="pb", **flags
            )
            outputs = tensors.read(results, "output").values()
        names = tensors.read(model.data, "output")
        if len(outputs) != len(names):
            raise process.CommandError(f"{len(outputs)} outputs, expected {len(names)}")
        return dict(zip(names, outputs, strict=True))


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--isonnx",
        type=Isonnx,
        default=Isonnx(ROOT / "build/release/bin/isonnx"),
        metavar="PATH",
        help="the command to run (default: build/release/bin/isonnx)",
    )


def names_from(choices: list[str]) -> Callable[[str], list[str]]:
    """An argparse type: some of `choices`, separated by commas. Keeps the order of `choices`."""

    def parse(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return [name for name in choices if name in names]

    return parse
