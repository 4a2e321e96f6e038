"""What `verify` found."""

from dataclasses import dataclass
from typing import Any

from isonnx import _core
from isonnx._source import PathLike
from isonnx._values import from_datum


@dataclass(frozen=True)
class Divergence:
    """The first value where the two sides part."""

    # Its name on each side.
    value_a: str
    value_b: str
    # The nodes that compute it from values on which the sides agree, one line each.
    nodes_a: list[str]
    nodes_b: list[str]
    # How it differs.
    message: str
    # The branches, iterations and functions that it lies in, the outermost first.
    within: list[str]


@dataclass(frozen=True)
class Counterexample:
    """An input that tells the sides apart, and what is known of the cause."""

    inputs: dict[str, Any]
    # The kind of input, such as "ties"; "given" if none was made up.
    kind: str
    # Where one model was checked against itself: how side B ran.
    setting: str
    # The first output that differs. It is empty if side B fails, and then there is no divergence.
    output: str
    message: str
    divergence: Divergence | None
    # Which of the samples it is, and which step of a stream: from 1, or 0 if there are none.
    sample: int
    step: int


class Verdict:
    """True if no difference was found, so `assert isonnx.verify(...)` is a test. Print it."""

    def __init__(self, verdict: _core.Verdict, read: _core.ReadFiles) -> None:
        self._verdict = verdict
        self._read = read
        # The trials that were compared, and those on which side A itself failed.
        self.trials = verdict.trials
        self.invalid_trials = verdict.invalid_trials
        # Whether B has A's bits for every input on which A succeeds, and by which rules.
        self.proved = verdict.proved
        self.excepts_empty_tensors = verdict.excepts_empty_tensors
        self.rules = verdict.rules
        # Short of a proof: the nodes without a match, and the subgraphs that no trial entered.
        self.unmatched_a = verdict.unmatched_a
        self.unmatched_b = verdict.unmatched_b
        self.unreached = verdict.unreached
        self.largest_error = verdict.largest_error
        found = verdict.counterexample
        self.counterexample = _counterexample_of(found) if found else None

    @property
    def differs(self) -> bool:
        return self.counterexample is not None

    def save_repro(self, folder: PathLike) -> None:
        """Writes the difference, shrunk to the fewest nodes, in ONNX's backend-test layout."""
        self._verdict.save_repro(folder, self._read)

    def __bool__(self) -> bool:
        return not self.differs

    def __str__(self) -> str:
        return self._verdict.text()

    def __repr__(self) -> str:
        return f"<isonnx.Verdict: {self}>"


def _counterexample_of(found: _core.Counterexample) -> Counterexample:
    divergence = None
    if at := found.divergence:
        divergence = Divergence(
            at.value_a, at.value_b, at.nodes_a, at.nodes_b, at.message, at.within
        )
    inputs = {name: from_datum(datum) for name, datum in found.inputs}
    kind = found.kind.name.replace("_", "-")
    return Counterexample(
        inputs,
        kind,
        found.setting,
        found.output,
        found.message,
        divergence,
        found.sample,
        found.step,
    )
