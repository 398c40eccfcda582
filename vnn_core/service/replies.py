"""The JSON that the API returns."""

from typing import Literal

from pydantic import BaseModel, Field


class Problem(BaseModel):
    detail: str = Field(description="The cause, written for a person.")


class Health(BaseModel):
    status: Literal["ok", "empty", "stale"] = Field(
        description="`empty`: no release yet. `stale`: the store's current one cannot be loaded."
    )
    release: int | None


class CatalogSummary(BaseModel):
    name: str
    shapes: int
    labels: dict[str, int] = Field(description="The number of shapes with each label.")


class Overview(BaseModel):
    release: int | None = None
    model: str | None = None
    catalogs: list[CatalogSummary] = []
    can_search_photos: bool = False
    can_search_text: bool = False
    failures: int
    max_upload_bytes: int
    mesh_suffixes: list[str]
    photo_suffixes: list[str]


class Shape(BaseModel):
    id: str
    catalog: str
    label: str | None
    thumbnail: str = Field(description="The path of a PNG on this server.")


class Result(Shape):
    score: float


class Results(BaseModel):
    release: int
    results: list[Result]


class Details(Shape):
    split: str | None
    up: str | None
    dimensions: list[float | None] | None = Field(description="X, Y and Z, in the file's units.")
    faces: int | None
    views: list[str] = Field(description="The path of each view's PNG.")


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
