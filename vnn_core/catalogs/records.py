"""What a listing says about one shape."""

from dataclasses import dataclass
from typing import Literal

from vnn_core.axes import Axis
from vnn_core.catalogs.names import is_image

Attributes = tuple[tuple[str, str], ...]  # a manifest's other columns, and their text
Split = Literal["train", "val", "test"]
SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True, slots=True)
class ShapeRecord:
    id: str
    paths: tuple[str, ...]  # one mesh file, or ready-made views in order, as the source names them
    label: str | None = None
    sub_label: str | None = None
    split: Split | None = None  # only what the source gives
    up: Axis | None = None
    error: str | None = None  # a cause that the listing alone shows
    unit: str | None = None  # for a file that declares none
    attributes: Attributes = ()

    @property
    def is_views(self) -> bool:
        return is_image(self.paths[0])
