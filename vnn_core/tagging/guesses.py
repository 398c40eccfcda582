"""What every way of tagging gives."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Guesses(NamedTuple):
    best: np.ndarray  # each shape's likeliest class, by number
    confidence: np.ndarray  # the chance that it is right


class Tagger(Protocol):
    """Fitted once, and then sent to each worker."""

    @property
    def classes(self) -> Sequence[str]: ...

    def __call__(self, keys: list[str]) -> Guesses: ...


def best_two(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's highest score and its next, which is 0 if there is one class."""
    if scores.shape[1] == 1:
        return scores[:, 0], np.zeros_like(scores[:, 0])
    second, first = np.partition(scores, -2)[:, -2:].T
    return first, second
