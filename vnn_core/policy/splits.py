"""Which shapes an evaluation scores, and by which protocol, where the user does not say."""

from collections.abc import Container, Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.errors import VnnError
from vnn_core.metrics.protocols import ProtocolName

Split = Literal["test", "val", "train", "all"]
# It leaves a query out of its own ranking, and skips classes of one.
FAIR_PROTOCOL: ProtocolName = "modelnet-mvcnn"


def default_split(shapes: pa.Table, trained_on: Container[str]) -> Split:
    """Never shapes that the model was trained on. `trained_on` holds its catalogs."""
    if len(in_split(shapes, "test")):
        return "test"
    return "val" if shapes["catalog"][0].as_py() in trained_on else "all"


def in_split(shapes: pa.Table, split: Split) -> pa.Table:
    """The labelled shapes of a split."""
    shapes = shapes.filter(pc.is_valid(shapes["label"]))
    if split == "all":
        return shapes
    return shapes.filter(
        shapes["validation"] if split == "val" else pc.equal(shapes["split"], split)
    )


def require_split(shapes: pa.Table, split: Split) -> pa.Table:
    if not len(chosen := in_split(shapes, split)):
        raise VnnError(f"there are no labelled shapes to evaluate (split: {split})")
    return chosen


def which_modelnet(labels: Iterable[str | None]) -> Literal["ModelNet10", "ModelNet40"] | None:
    """The benchmark itself, known by its classes, and not a catalog that is laid out like it."""
    classes = set(labels)
    if not {"night_stand", "toilet"} <= classes or len(classes) not in (10, 40):
        return None
    return "ModelNet10" if len(classes) == 10 else "ModelNet40"
