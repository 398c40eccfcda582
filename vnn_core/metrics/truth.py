"""The labels of an evaluation, checked against its protocol."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.metrics.protocols import Protocol
from vnn_core.metrics.ranking import Distances, distance_rows, hit_ranks

Labels = Iterable[Hashable]  # None marks an item that has no label
UNLABELLED = -1


def encode(labels: Labels, codes: dict[Hashable, int]) -> np.ndarray:
    """Number the labels, adding new ones to `codes`."""
    numbers = [
        UNLABELLED if label is None else codes.setdefault(label, len(codes)) for label in labels
    ]
    return np.array(numbers, dtype=np.int32)


class Truth:
    """An unlabelled item stays in the gallery, but is never a hit and never scored as a query."""

    def __init__(
        self, protocol: Protocol, queries: Labels, gallery: Labels, sub_labels: Labels | None = None
    ) -> None:
        codes: dict[Hashable, int] = {}
        self.protocol = protocol
        self.gallery = encode(gallery, codes)
        self.queries = encode(queries, codes)
        self.classes = list(codes)
        # The gallery's finer labels. One that only repeats the class is none.
        self.sub_classes = np.full_like(self.gallery, UNLABELLED)
        if sub_labels is not None:
            self.sub_classes = encode(sub_labels, codes)
            if len(self.sub_classes) != len(self.gallery):
                raise VnnError(f"{len(self.sub_classes)} sub-labels for {len(self.gallery)} labels")
            self.sub_classes[self.sub_classes == self.gallery] = UNLABELLED
        # The spare last count stays 0 and is what UNLABELLED indexes.
        sizes = np.bincount(self.gallery[self.gallery != UNLABELLED], minlength=len(codes) + 1)
        if protocol.miscellaneous in codes:
            sizes[codes[protocol.miscellaneous]] = 0
        self.class_size = sizes[self.queries]  # per query, counted in the gallery
        self.scored = self.class_size >= protocol.smallest_class
        self._check()

    def _check(self) -> None:
        protocol = self.protocol
        if len(self.gallery) < protocol.smallest_gallery:
            raise VnnError(
                f"{protocol.name} needs a gallery of at least {protocol.smallest_gallery} shapes, "
                f"and this one has {len(self.gallery)}"
            )
        if protocol.same_set:
            if not np.array_equal(self.queries, self.gallery):
                raise VnnError(f"{protocol.name} needs the same shapes as queries and as gallery")
            needed = max(2, protocol.smallest_class)
            if self.class_size.max() < needed:
                raise VnnError(f"{protocol.name} needs a class of at least {needed} shapes")
        elif not self.scored.any():
            raise VnnError("no query has a label that is also in the gallery")

    def rows(self, distances: Distances) -> Iterator[tuple[int, np.ndarray]]:
        """Each scored query with its distances."""
        rows = distance_rows(distances, len(self.queries), len(self.gallery))
        return ((query, row) for query, row in enumerate(rows) if self.scored[query])

    def hits(self, distances: Distances) -> Iterator[tuple[int, np.ndarray]]:
        """Each scored query with the ranks of its class."""
        for query, row in self.rows(distances):
            without = query if self.protocol.removes_query else None
            yield query, hit_ranks(row, self.gallery == self.queries[query], without)
