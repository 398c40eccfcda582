"""What a store remembers about each catalog."""

from dataclasses import asdict, dataclass
from typing import Literal

from vnn_core.axes import Axis
from vnn_core.errors import VnnError
from vnn_core.poses.conventions import Convention, Conventions
from vnn_core.store.store import Store

LabelSource = Literal["auto", "folders", "none"]
Kind = Literal["shapes", "photos"]


@dataclass(frozen=True)
class Catalog:
    catalog: str
    source: str
    layout: str = ""
    labels: LabelSource = "auto"
    up: Axis | None = None  # as the user gave it
    estimated_up: Convention | None = None  # of most of the files that declare none
    train: bool = False  # whether its labels are trained on
    kind: Kind = "shapes"
    multimodal: bool = False  # whether its shapes have vision-language features
    up_sample: list[str] | None = None  # the files that the axis was estimated from
    unit: str | None = None  # as the user gave it, for files that declare none
    parts: bool | None = None  # whether scenes and an STL's bodies are taken apart too
    up_groups: list[tuple[str, Convention]] | None = None  # the formats and folders that differ
    skipped: list[tuple[str, int]] | None = None  # what the last scan passed over, in words

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.estimated_up or "z", self.up_groups or ())


def read_catalogs(store: Store, kind: Kind | None = "shapes") -> dict[str, Catalog]:
    """The catalogs of one kind, or of both."""
    rows = store.catalogs.read().sort_by("catalog").to_pylist()
    return {row["catalog"]: Catalog(**row) for row in rows if kind in (None, row["kind"])}


def save_catalog(store: Store, catalog: Catalog) -> None:
    if store.catalogs.rows(catalog.catalog) != [asdict(catalog)]:
        store.catalogs.replace(catalog.catalog, [asdict(catalog)])


def choose_catalog(store: Store, name: str | None, kind: Kind | None = "shapes") -> str:
    """A catalog needs no name if it is the only one."""
    known = list(read_catalogs(store, kind))
    if name is None and len(known) == 1:
        return known[0]
    if name is None or name not in known:
        problem = "choose a catalog with --catalog" if name is None else f"no catalog {name!r}"
        raise VnnError(f"{problem}; this store has: {', '.join(known) or 'none'}")
    return name
