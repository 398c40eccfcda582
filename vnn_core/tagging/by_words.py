"""Classes from a list of words, by what SigLIP sees in each shape."""

from collections.abc import Callable, Sequence

import numpy as np

from vnn_core.errors import Refused, UsageError
from vnn_core.models.statistics import unit
from vnn_core.photos.calibration import WORDS_COSINE, logistic
from vnn_core.store.columns import Column
from vnn_core.store.samples import sample_of
from vnn_core.tagging.guesses import Guesses, best_two

# Some words suit every picture a little. All of that cannot be taken off, since a catalog may
# really be of one kind.
CENTRING = 0.5
# The log odds of being right, from the best word's cosine and its lead: a logistic regression on
# two benchmarks, with some classes left out of the list.
COSINE, LEAD, BIAS = 55, 46, -0.4
MOST_LEAD = 0.06  # A long lead over unsuitable words does not make a word suitable.


class ByWords:
    """`features_of` gives SigLIP's features (N, V, D) of shapes by their keys."""

    def __init__(
        self,
        classes: Sequence[str],
        words: np.ndarray,
        keys: Column,
        features_of: Callable[[list[str]], np.ndarray],
    ) -> None:
        self.classes, self._words, self._features_of = classes, words, features_of
        self._usual = self._cosines(sample_of(keys)).mean(0)

    def __call__(self, keys: list[str]) -> Guesses:
        cosines = self._cosines(keys)
        scores = cosines - CENTRING * self._usual
        best, (first, second) = scores.argmax(1), best_two(scores)
        fit = cosines[np.arange(len(best)), best] - WORDS_COSINE
        lead = np.minimum(first - second, MOST_LEAD) if len(self.classes) > 1 else 0
        return Guesses(best, logistic(COSINE * fit + LEAD * lead + BIAS))

    def _cosines(self, keys: list[str]) -> np.ndarray:
        return unit(self._features_of(keys).mean(1, dtype=np.float32)) @ self._words.T


def word_vectors(classes: Sequence[str], embed: Callable[[str], np.ndarray]) -> np.ndarray:
    vectors = []
    for name in classes:
        try:
            vectors.append(embed(name))
        except Refused as cause:
            raise UsageError(f"cannot tag with {name[:80]!r}: {cause}") from None
    return np.stack(vectors)
