"""The parameters that several routes take."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request

from vnn_core.axes import Axis
from vnn_core.catalogs.units import UNIT_CHOICES
from vnn_core.search.arguments import NotFound, find, row_of
from vnn_core.search.filters import conditions
from vnn_core.searcher import millimetres
from vnn_core.service.edition import Edition
from vnn_core.service.live import Live

MAX_RESULTS = 1000
MAX_REPEATS = 100  # of one parameter


def binary(media_type: str) -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


FILE = binary("application/octet-stream")


def several(description: str, most: int = MAX_REPEATS) -> Any:
    return Query(description=f"{description} It may be repeated.", max_length=most)


async def refuse_unknown(request: Request) -> None:
    """A misspelt filter would otherwise be ignored in silence."""
    route = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    known = [one["name"] for one in route.get("parameters", ()) if one["in"] == "query"]
    if unknown := [name for name in request.query_params if name not in known]:
        takes = ", ".join(known) or "none"
        raise HTTPException(422, f"no parameter {unknown[0]!r}; this route takes: {takes}")


async def _live(request: Request) -> Live:
    return request.app.state.live


async def _filters(
    where: Annotated[list[str] | None, several("A condition, such as `size_mm=10..50`.")] = None,
    catalog: Annotated[list[str] | None, several("Only this catalog.")] = None,
    label: Annotated[list[str] | None, several("Only shapes with this label.")] = None,
) -> tuple[str, ...]:
    return conditions(where, catalog=catalog, label=label)


@dataclass(frozen=True)
class _Stored:
    id: str
    catalog: str | None
    part: str | None

    def row(self, edition: Edition) -> int:
        return row_of(edition.searcher, self.id, self.catalog, self.part)


async def _stored(
    shape_id: Annotated[str, Query(alias="id", description="A stored shape's id.")],
    id_catalog: Annotated[str | None, Query(description="If several catalogs have the id.")] = None,
    part: Annotated[str | None, Query(description="One part of that file.")] = None,
) -> _Stored:
    return _Stored(shape_id, id_catalog, part)


def row_named(edition: Edition, like: str) -> int:
    if (row := find(edition.searcher, like, [])) is None:
        raise NotFound(f"like: no shape with the id {like!r}")
    return row


async def _unit(
    unit: Annotated[str | None, Query(description=f"If it declares none: {UNIT_CHOICES}.")] = None,
) -> float | None:
    return millimetres(unit)


FileName = Annotated[
    str, Query(description="The file's name, for its format. A zip may hold one model.")
]
Up = Annotated[Axis | None, Query(description="The up axis. By default it is worked out.")]
Unit = Annotated[float | None, Depends(_unit)]
Following = Annotated[Live, Depends(_live)]
Filters = Annotated[tuple[str, ...], Depends(_filters)]
Stored = Annotated[_Stored, Depends(_stored)]
Count = Annotated[int, Query(ge=1, le=MAX_RESULTS, description="How many to give.")]
Offset = Annotated[int, Query(ge=0, le=2**31, description="How many to skip.")]
