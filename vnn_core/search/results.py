"""What a search returns, the same in Python, on the command line and over HTTP."""

from collections.abc import Iterable
from typing import Any, Literal

from typing_extensions import TypedDict  # pydantic needs it before Python 3.12

from vnn_core.catalogs.names import file_name
from vnn_core.store.table import Row

Match = Literal["same", "mirrored", "rescaled"]


class Shape(TypedDict):
    id: str
    catalog: str
    label: str | None
    name: str  # of its file
    part: str | None
    count: int  # how many times the file holds the part
    size_mm: list[float] | None
    size_assumed: bool | None
    attributes: dict[str, str]


class Hit(Shape):
    score: float
    files: list[str]
    match: Match | None
    scale: float | None
    deviation_mm: float | None
    match_note: str | None


class Name(TypedDict):
    id: str
    catalog: str


class Use(Name):
    """An assembly or plate that holds the query."""

    part: str
    count: int


class Part(TypedDict):
    """One of the query's own parts."""

    part: str
    count: int
    size_mm: list[float] | None
    alone: list[Name]  # the files that hold it and nothing else


class Results(list[Hit]):
    """The hits, best first, and what there is to say about them as a whole."""

    def __init__(self, hits: Iterable[Hit] = (), kind: str = "", rows: Iterable[int] = ()) -> None:
        super().__init__(hits)
        self.kind, self.rows = kind, list(rows)
        self.good_match: bool | None = None  # None if this kind of query cannot tell
        self.by_name_only: list[str] = []
        self.not_searched: list[str] = []
        self.used_in: list[Use] = []
        self.parts: list[Part] = []
        self.notes: list[str] = []

    def as_json(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name != "rows"} | {"results": self}


def shape_of(item: Row) -> Shape:
    return Shape(
        id=item["id"],
        catalog=item["catalog"],
        label=item["label"],
        name=file_name(item["path"]),
        part=item["part"],
        count=item["count"],
        size_mm=rounded_size(item["size_mm"]),
        size_assumed=item["size_assumed"],
        attributes=dict(item["attributes"] or ()),
    )


def rounded_size(sides: Iterable[float] | None) -> list[float] | None:
    return None if sides is None else [rounded(side) for side in sides]


def rounded(value: float) -> float:
    """To the digits that a mesh's coordinates hold."""
    return float(f"{value:.6g}")
