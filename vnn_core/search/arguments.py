"""What a plain argument is: a file, a stored shape's id, or words."""

import os
import re

import pyarrow.compute as pc

from vnn_core.catalogs.names import is_3d, is_image, spellings
from vnn_core.errors import VnnError
from vnn_core.location import S3_SCHEME, Location
from vnn_core.search.library import Library

LONGEST_PATH = 4096
_ROOTED = re.compile(r"(\.{0,2}|~\w*|[A-Za-z]:|\w+:/)[/\\]")


class NotFound(VnnError):
    """A request names something that is not there."""


def is_file(text: str) -> bool:
    """Words may hold anything, so only what could be a path is looked for."""
    if text.lower().startswith(S3_SCHEME):
        return Location.parse(text).is_file()
    return os.path.isfile(os.path.expanduser(text))


def is_path(text: str) -> bool:
    """Whether this can only be meant as a path. `1/4 inch bolt` can be words."""
    folder, name = os.path.split(text.replace("\\", "/"))
    return bool(
        _ROOTED.match(text) or (folder and (has_file_ending(name) or os.path.isdir(folder)))
    )


def has_file_ending(text: str) -> bool:
    return is_3d(text) or is_image(text)


def row_of(library: Library, shape_id: str, catalog: str | None, part: str | None) -> int:
    """A shape needs no catalog if only one has its id."""
    owners = _owners(library, shape_id, part)
    if not (owners := {name: row for name, row in owners.items() if catalog in (None, name)}):
        raise NotFound("no shape with this id" + " has this part" * (part is not None))
    if len(owners) > 1:
        raise VnnError(f"several catalogs have this id: name one of {', '.join(owners)}")
    return next(iter(owners.values()))


def find(library: Library, text: str, preferred: list[str]) -> int | None:
    """The row of `ID`, `CATALOG:ID` or either with `#PART`. Of several, a preferred catalog's."""
    named, _, rest = text.partition(":")
    readings = [(None, text)] + [(named, rest)] * (named in library.index.catalogs)
    for catalog, name in readings:
        marks = [mark.start() for mark in re.finditer("#", name[:LONGEST_PATH])][:8]
        for shape_id, part in [(name, None), *((name[:at], name[at + 1 :]) for at in marks)]:
            owners = _owners(library, shape_id, part)
            owners = {own: row for own, row in owners.items() if catalog in (None, own)}
            owners = {own: row for own, row in owners.items() if own in preferred} or owners
            if len(owners) > 1:
                choices = " or ".join(f"{own}:{text}" for own in owners)
                raise VnnError(f"several catalogs have this id: ask for {choices}")
            if owners:
                return next(iter(owners.values()))
    return None


def _owners(library: Library, shape_id: str, part: str | None) -> dict[str, int]:
    items, typed = library.index.items, shape_id.encode(errors="replace").decode()
    for spelling in spellings(typed):
        if rows := pc.indices_nonzero(pc.equal(items["id"], spelling)).to_pylist():
            return {
                items["catalog"][r].as_py(): r for r in rows if items["part"][r].as_py() == part
            }
    return {}
