"""A query that is nothing but its filters."""

import numpy as np

from vnn_core.search.library import Library
from vnn_core.search.signal import Mask, Ranking, Signal


class Listing(Signal):
    """The allowed files, in their catalogs' order."""

    kind = "listing"

    def __init__(self, library: Library) -> None:
        self._library = library

    def rank(self, count: int, allowed: Mask) -> Ranking:
        rows = np.flatnonzero(self._library.files_in(allowed))[:count]
        return Ranking(rows, np.ones(len(rows)))
