"""Which stored shapes a model trains on, and which it is validated on."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa


class Example(NamedTuple):
    key: str
    label: str


@dataclass(frozen=True)
class Examples:
    train: list[Example]  # in the order of their keys, whatever the files are called
    validation: list[Example]
    catalogs: list[str]

    @property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.train})

    @property
    def can_train(self) -> bool:
        return len(self.classes) > 1


def examples_of(shapes: pa.Table) -> Examples:
    """A copy of a test shape is never used, and a copy of a validation shape never trained on."""
    rows = shapes.to_pylist()
    tested = {row["content_hash"] for row in rows if row["split"] == "test"}
    held_out = {row["content_hash"] for row in rows if row["validation"]}
    usable = [row for row in rows if row["label"] and row["content_hash"] not in tested]
    train = {Example(r["key"], r["label"]) for r in usable if r["content_hash"] not in held_out}
    classes = {example.label for example in train}
    validation = {
        Example(r["key"], r["label"]) for r in usable if r["validation"] and r["label"] in classes
    }
    return Examples(sorted(train), sorted(validation), sorted({row["catalog"] for row in usable}))
