"""How alike two shapes' colours are. It decides between shapes that are otherwise the same."""

from collections.abc import Sequence

import numpy as np

from vnn_core.store.arrays import read_views
from vnn_core.store.store import Store

SIDE = 32  # pixels of a view that are enough to tell its colours
# Brightness counts least, since it changes with the pose.
AXES = np.array([[0.1, 0.1, 0.1], [1, -1, 0], [0, 1, -1], [-1, 0, 1]], np.float32).T
SHARES = (np.arange(16) + 0.5) / 16


def palette_of(views: np.ndarray) -> np.ndarray:
    """Quantiles of the colours in RGB views, whose distance is that of moving one to the other."""
    step = max(1, views.shape[1] // SIDE)
    pixels = views[:, ::step, ::step].reshape(-1, 3)
    shown = pixels[pixels.min(1) < 255]
    return np.quantile((shown if len(shown) else pixels) @ AXES, SHARES, axis=0)


class Palettes:
    """Those of stored shapes, by their `look`. Each is read once."""

    def __init__(self, store: Store, recipe: str) -> None:
        self._store, self._recipe = store, recipe
        self._known: dict[str, np.ndarray | None] = {}

    def of(self, looks: Sequence[str]) -> list[np.ndarray | None]:
        """None for a look that the store has no colour views of."""
        if unread := [look for look in looks if look not in self._known]:
            for look, ref in self._store.views.locate(self._recipe, unread).items():
                views = read_views(self._store, [ref])[0]
                self._known[look] = palette_of(views) if views.ndim == 4 else None
        return [self._known.get(look) for look in looks]
