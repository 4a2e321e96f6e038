"""Checks isonnx on the benchmark models: right answers, and the same bits however it is run."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from zoo import cache, catalog, command, float64, graphs, machine, reference, samples, tensors
from zoo.process import CommandError
from zoo.tensors import Tensors

QUANTIZED_TOLERANCE = 8  # steps; ONNX Runtime differs from itself by 5 with optimizations off
ERROR_RATIO_LIMIT = 1.5  # our distance from the float64 result, over ONNX Runtime's
PROMPT_LENGTH = 6


@dataclass(frozen=True)
class Verdict:
    passed: bool
    cell: str  # a few characters for the table
    reason: str = ""  # of a failure


def same_bits(differences: list[str]) -> Verdict:
    if differences:
        return Verdict(False, "differs", "the bits differ in " + "; ".join(differences))
    return Verdict(True, "same")


def rms_error(actual: Tensors, truth: Tensors) -> float:
    """Over the elements of all outputs, each output scaled by its largest value."""
    errors = [(actual[name] - array).ravel() / np.abs(array).max() for name, array in truth.items()]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


class Checks:
    """The checks on one model. One that does not apply to the model returns None."""

    def __init__(self, isonnx: command.Isonnx, model: catalog.Model) -> None:
        self.isonnx = isonnx
        self.model = model
        self.expected = tensors.read(model.data, "output")

    @cached_property
    def baseline(self) -> Tensors:
        return self.isonnx.run(self.model, level="exact", threads=1)

    def matches_reference(self) -> Verdict:
        if self.model.quantized:
            error, limit = self._error_in_steps(), float(QUANTIZED_TOLERANCE)
            cell = f"{error:.1f} steps"
        else:
            error, limit = (
                tensors.relative_error(self.baseline, self.expected),
                self.model.tolerance,
            )
            cell = f"{error:.1e}"
        return Verdict(error <= limit, cell, f"off by {cell}; the limit is {limit:g}")

    def _error_in_steps(self) -> float:
        """An output that is not itself quantized counts as having 255 steps in its range."""
        scales = graphs.dequantization_scales(self.model.file)
        return max(
            round(tensors.largest_error(self.baseline[name], array) / step, 3)
            for name, array in self.expected.items()
            for step in [scales.get(name, float(np.ptp(array)) / 255)]
        )

    def levels(self) -> Verdict:
        return self._same_under({"level": "none", "threads": 2})

    def threads(self) -> Verdict:
        return self._same_under({"threads": 2}, {"threads": 7})

    def instruction_sets(self) -> Verdict:
        return self._same_under(*({"isa": isa} for isa in machine.vector_instruction_sets()))

    def scalar(self) -> Verdict:
        return self._same_under({"isa": "scalar"})

    def _same_under(self, *settings: Mapping[str, object]) -> Verdict:
        differences = []
        for flags in settings:
            outputs = self.isonnx.run(self.model, None, None, **flags)
            if names := tensors.differing(outputs, self.baseline):
                words = " ".join(f"--{flag} {value}" for flag, value in flags.items())
                differences.append(f"{', '.join(names)} with {words}")
        return same_bits(differences)

    def batch(self) -> Verdict | None:
        if self.model.mixes_samples:
            return None
        outputs = self.isonnx.run(self.model, samples.batched(self._samples(1, 0, 2)))
        return same_bits(tensors.differing(samples.batch_member(outputs, 1), self.baseline))

    def _samples(self, *seeds: int) -> list[Tensors]:
        """Seed 0 is read back, not made again: a font or a library may have changed since."""
        cached = tensors.read(self.model.data, "input")
        return [self.model.sample(self.model.file, seed) if seed else cached for seed in seeds]

    def token_by_token(self) -> Verdict | None:
        if self.model.sample is not samples.decoding_step:
            return None
        tokens = samples.gpt2_tokens(0, PROMPT_LENGTH)
        whole = self.isonnx.run(self.model, samples.gpt2_step(tokens))
        step: Tensors = {}
        logits = []
        for token in np.hsplit(tokens, PROMPT_LENGTH):
            step = self.isonnx.run(self.model, samples.gpt2_step(token, step))
            logits.append(step["logits"])
        return same_bits(tensors.differing(step | {"logits": np.hstack(logits)}, whole))

    def accuracy(self) -> Verdict | None:
        if self.model.quantized:
            return None
        # The errors of a handful of values are luck, so a small output gets more samples. In a
        # confident classifier only one value a sample counts.
        count = 1 if sum(array.size for array in self.expected.values()) >= 1000 else 32
        inputs = samples.batched(self._samples(*range(count)))
        truth = self._run_in_float64(inputs)
        theirs = rms_error(reference.open_model(self.model.file)(inputs), truth)
        if not theirs <= self.model.tolerance:
            return Verdict(False, "wrong", f"the float64 run is {theirs:.1e} from ONNX Runtime")
        ours = rms_error(self.isonnx.run(self.model, inputs), truth)
        reason = f"our error is {ours:.2e}, ONNX Runtime's {theirs:.2e}"
        return Verdict(ours <= ERROR_RATIO_LIMIT * theirs, f"{ours / theirs:.2f}x", reason)

    def _run_in_float64(self, inputs: Tensors) -> Tensors:
        # Fused operators have no float64 form; the model they came from computes the same.
        wide = onnx.load((self.model.base or self.model).file)
        float64.widen_model(wide)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "float64.onnx"
            onnx.save(wide, file)
            return self.isonnx.run(self.model, float64.widen_tensors(inputs), file, level="none")


Check = Callable[[Checks], Verdict | None]
CHECKS: dict[str, Check] = {
    "match": Checks.matches_reference,
    "levels": Checks.levels,
    "threads": Checks.threads,
    "simd": Checks.instruction_sets,
    "scalar": Checks.scalar,
    "batch": Checks.batch,
    "tokens": Checks.token_by_token,
    "float64": Checks.accuracy,
}
LEGEND = """checks:
  match    the largest difference from ONNX Runtime, as a share of the largest value
  levels   the same bits at levels none and exact
  threads  the same bits on 1, 2 and 7 threads
  simd     the same bits on each vector instruction set of this CPU
  scalar   the same bits without vector instructions (slow)
  batch    the same bits alone and in the middle of a batch of three
  tokens   the same bits for a prompt fed whole or token by token
  float64  our root-mean-square error against a float64 run, over ONNX Runtime's
"""


def attempt(check: Check, checks: Checks) -> Verdict | None:
    try:
        return check(checks)
    except CommandError as error:
        return Verdict(False, "error", str(error))


def print_row(first: str, cells: list[str]) -> None:
    print(f"{first:<24}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=LEGEND, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    catalog.add_filter(parser)
    command.add_option(parser)
    names = command.names_from(list(CHECKS))
    parser.add_argument("--only", type=names, default=list(CHECKS), metavar="CHECK,...")
    parser.add_argument("--skip", type=names, default=[], metavar="CHECK,...")
    arguments = parser.parse_args()
    arguments.isonnx.require(parser)
    columns = [name for name in arguments.only if name not in arguments.skip]
    models = cache.fetched(catalog.selected(arguments))

    passed, failures = 0, []
    print_row("model", columns)
    for model in models:
        checks, cells = Checks(arguments.isonnx, model), []
        for name in columns:
            verdict = attempt(CHECKS[name], checks)
            if verdict is None:
                cells.append("-")
            elif verdict.passed:
                cells.append(verdict.cell)
                passed += 1
            else:
                cells.append(f"!{verdict.cell}")
                failures.append(f"FAIL {model.name} {name}: {verdict.reason}")
        print_row(model.name, cells)
    print("", *failures, f"{passed} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
