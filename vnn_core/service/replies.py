"""The JSON that the API returns."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from vnn_core.duplicates.comparison import Side
from vnn_core.geometry.records import Relation
from vnn_core.search.results import Match, Part, Use


class Problem(BaseModel):
    detail: str = Field(description="The cause, written for a person.")


class Health(BaseModel):
    status: Literal["ok", "empty", "stale"] = Field(
        description="`empty`: no release yet. `stale`: the store's current one cannot be loaded."
    )
    release: int | None


class CatalogSummary(BaseModel):
    name: str
    multimodal: bool = Field(description="Whether words also match what its shapes look like.")
    shapes: int = 0
    labels: dict[str, int] = Field({}, description="The number of shapes with each label.")


class Overview(BaseModel):
    release: int | None = None
    model: str | None = None
    catalogs: list[CatalogSummary] = []
    fields: list[str] = Field([], description="Those that `where` and `/api/counts` take.")
    measures: list[str] = Field([], description="Those of the fields that cannot be counted.")
    can_search_photos: bool = False
    can_search_text: bool = False
    failures: int
    max_upload_bytes: int
    max_upload_files: int
    mesh_suffixes: list[str]
    photo_suffixes: list[str]


class Shape(BaseModel):
    id: str
    catalog: str
    label: str | None
    name: str = Field(description="Of its file.")
    part: str | None = Field(description="Its name within that file, unless it is all of it.")
    count: int = Field(description="How many times the file holds the part.")
    size_mm: list[float] | None = Field(description="The sides of its own box, longest first.")
    size_assumed: bool | None = Field(description="Whether its unit is only assumed.")
    attributes: dict[str, str]
    thumbnail: str = Field(description="The path of a PNG on this server.")


class Result(Shape):
    score: float
    files: list[str] = Field(description="All ids of this model; `CATALOG:ID` in another catalog.")
    match: Match | None = Field(description="For a query by mesh or stored shape.")
    scale: float | None = Field(description="Of a match: its size over the query's.")
    deviation_mm: float | None = Field(description="Of a match: the largest distance found.")
    match_note: str | None


class Results(BaseModel):
    release: int
    kind: str = Field(description="`mesh`, `shape`, `photo`, `words` or `mixed`.")
    good_match: bool | None = Field(description="Whether anything fits; null if it is not known.")
    notes: list[str] = Field(description="What a person should know about these results.")
    by_name_only: list[str] = Field(description="Catalogs in which words matched names alone.")
    not_searched: list[str] = Field(description="Catalogs that a photo cannot search.")
    used_in: list[Use] = Field(description="The assemblies and plates that hold the query.")
    parts: list[Part] = Field(description="The query's own parts.")
    results: list[Result]


class Upload(BaseModel):
    id: str
    name: str
    kind: Literal["mesh", "photo"]
    size_mm: list[float] | None
    size_assumed: bool | None
    thumbnail: str
    expires: datetime = Field(description="It goes sooner if the server restarts or needs room.")


class Differences(BaseModel):
    match: Relation | None = Field(description="Null if B cannot stand in for A.")
    scale: float | None
    deviation_mm: float
    note: str | None
    a: Side
    b: Side
    legend: str
    pictures: list[str] = Field(
        description="PNGs in base 64, from opposite corners. What only A has is red; B, blue."
    )


class Counts(BaseModel):
    field: str
    values: int = Field(description="How many different ones there are.")
    counts: dict[str, int] = Field(description='The commonest first. "" stands for no value.')


class Details(Shape):
    split: str | None
    up: str | None
    path: str
    format: str
    dimensions: list[float] | None = Field(description="`size_mm` in the file's own unit.")
    volume_mm3: float | None
    left_out: list[str] | None = Field(description="What the file holds, but is not searched.")
    faces: int | None
    views: list[str] = Field(description="The path of each view's PNG.")
    other_files: list[Shape] = Field(description="The same model in other formats, and copies.")
    parts: list[Shape] = Field(description="Those of an assembly.")
    used_in: list[Use] = Field(description="The assemblies and plates that hold it.")


class Shapes(BaseModel):
    total: int
    shapes: list[Shape]


class Failure(BaseModel):
    catalog: str
    id: str
    status: str = Field(description="`refused` until the file changes; `failed` is tried again.")
    error: str | None


class Failures(BaseModel):
    total: int
    failures: list[Failure]
