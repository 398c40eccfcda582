"""Which stored shapes a model trains on, and which it is validated on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.store.columns import among, equal
from vnn_core.store.shape_rows import identities


class Example(NamedTuple):
    key: str
    label: str


@dataclass(frozen=True)
class Examples:
    train_rows: pa.Table
    validation_rows: pa.Table

    @cached_property
    def train(self) -> list[Example]:
        """In the order of their keys, whatever the files are called."""
        return _distinct(self.train_rows)

    @cached_property
    def validation(self) -> list[Example]:
        return _distinct(self.validation_rows)

    @cached_property
    def rows(self) -> pa.Table:
        return pa.concat_tables([self.train_rows, self.validation_rows])

    @property
    def catalogs(self) -> list[str]:
        return sorted(self.rows["catalog"].unique().to_pylist())

    @cached_property
    def classes(self) -> list[str]:
        return sorted(self.train_rows["label"].unique().to_pylist())

    @property
    def can_train(self) -> bool:
        return len(self.classes) > 1


def examples_of(shapes: pa.Table) -> Examples:
    """A copy of a test shape is never used, and a copy of a validation shape never trained on."""

    hashes, keys = identities(shapes), shapes["key"]

    def copies_of(rows: np.ndarray) -> np.ndarray:
        return among(hashes, hashes.filter(rows)) | among(keys, keys.filter(rows))

    labels, validating = shapes["label"], np.asarray(shapes["validation"].fill_null(False), bool)
    usable = ~copies_of(equal(shapes["split"], "test")) & np.asarray(labels.is_valid(), bool)
    train = shapes.filter(usable & ~copies_of(validating))
    return Examples(train, shapes.filter(usable & validating & among(labels, train["label"])))


def _distinct(rows: pa.Table) -> list[Example]:
    return sorted(set(map(Example, rows["key"].to_pylist(), rows["label"].to_pylist())))
