"""The token loop of a language model."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from isonnx import _core
from isonnx._arguments import whole_number
from isonnx._errors import InvalidArgument
from isonnx._optimizer import Level
from isonnx._options import MOST_THREADS
from isonnx._source import PathLike
from isonnx._values import from_datum

Logits = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a token is chosen. The steps apply in this order."""

    # A token that the sequence holds has a positive logit divided by it, a negative one multiplied.
    repetition_penalty: float = 1
    # Zero takes the best token.
    temperature: float = 0
    # Keeps only so many of the best tokens. Zero keeps all.
    top_k: int = 0
    # Keeps only the fewest of the best whose probabilities reach this.
    top_p: float = 1
    seed: int = 0


class Generator:
    """One sequence of tokens, and the model's cache for it.

    A token's logits are the same bits however the sequence got there. `copy.copy` gives a sequence
    that shares the model, and goes its own way from the tokens so far.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        threads: int = 0,
        context: int | None = None,
        level: Level = "exact",
        isa: str | None = None,
    ) -> None:
        """Opens a folder of genai's model builder, or a decoder with past keys and values."""
        session = _core.SessionOptions.of(
            level=str(level),
            threads=whole_number("threads", threads, most=MOST_THREADS),
            isa=isa,
            seed=0,
            extra_outputs=[],
            memory=0,
            ties=[],
        )
        most = None if context is None else whole_number("context", context, least=1)
        self._core = _core.Generator.open(path, session, most)
        self._lock = threading.Lock()

    def feed(self, tokens: Iterable[int]) -> Logits:
        """Appends tokens, and returns the last one's logits. If it raises, nothing has changed."""
        with self._held() as core:
            return _logits(core.feed(_token_list(tokens)))

    def resume(self, tokens: Iterable[int]) -> Logits:
        """Makes these the whole sequence, and computes only what follows the shared prefix."""
        with self._held() as core:
            return _logits(core.resume(_token_list(tokens)))

    def rewind(self, length: int) -> None:
        """Keeps only the first `length` tokens."""
        with self._held() as core:
            core.rewind(whole_number("length", length))

    def reset(self) -> None:
        self.rewind(0)

    @staticmethod
    def step(sequences: Sequence["Generator"], tokens: Iterable[int]) -> list[Logits]:
        """Appends a token to each of several copies of one generator, in one batch."""
        with ExitStack() as stack:
            cores = [stack.enter_context(each._held()) for each in sequences]
            return [_logits(row) for row in _core.Generator.step(cores, _token_list(tokens))]

    def sample(self, sampling: Sampling | None = None) -> int:
        """The token to follow the sequence. It is not appended."""
        chosen = sampling or Sampling()
        with self._held() as core:
            return core.sample(
                float(chosen.repetition_penalty),
                float(chosen.temperature),
                whole_number("top_k", chosen.top_k),
                float(chosen.top_p),
                whole_number("seed", chosen.seed, most=2**64 - 1),
            )

    def generate(self, most: int, sampling: Sampling | None = None) -> Iterator[int]:
        """Appends and yields up to `most` tokens. An end token or a full context ends it."""
        for _ in range(whole_number("most", most)):
            if self._core.length() == self.context:
                return
            token = self.sample(sampling)
            self.feed([token])
            yield token
            if token in self.end_tokens:
                return

    @property
    def tokens(self) -> list[int]:
        with self._held() as core:
            return core.tokens()

    @property
    def context(self) -> int | None:
        """The most tokens of a sequence, if that is known."""
        return self._core.context()

    @property
    def end_tokens(self) -> list[int]:
        return self._core.end_tokens()

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        with self._held() as core:
            other._core, other._lock = core.copy(), threading.Lock()
        return other

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    @contextmanager
    def _held(self) -> Iterator[_core.Generator]:
        """A call lets go of the GIL, and another thread could then reach the same sequence."""
        if not self._lock.acquire(blocking=False):
            raise InvalidArgument("the generator is in use; give each thread and row its own copy")
        try:
            yield self._core
        finally:
            self._lock.release()


def _token_list(tokens: Iterable[int]) -> list[int]:
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InvalidArgument(f"expected a list of token ids, got {type(tokens).__name__}")
    return [whole_number("a token", token) for token in tokens]


def _logits(row: _core.Tensor) -> Logits:
    return cast("Logits", from_datum(row))
