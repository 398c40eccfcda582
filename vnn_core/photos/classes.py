"""Photos' classes, as the shapes spell them."""

import re

import pyarrow as pa


def class_key(label: str) -> str:
    """Classes match by name, whatever its case and separators: "Night Stand", "nightstand"."""
    return re.sub(r"[\s_-]+", "", label).casefold()


def labels_as_spelt_in(shapes: pa.Table, photos: pa.Table) -> list[str | None]:
    """Each photo's class among the shapes' classes, if it is one."""
    spelling = {class_key(label): label for label in shapes["label"].unique().to_pylist() if label}
    return [label and spelling.get(class_key(label)) for label in photos["label"].to_pylist()]
