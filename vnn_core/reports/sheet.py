"""A contact sheet: each query beside its results, as one PNG."""

import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.names import is_image
from vnn_core.errors import VnnError
from vnn_core.images import decode_image, fit_image
from vnn_core.rendering.recipe import THUMBNAIL_VIEW, RenderRecipe
from vnn_core.reports.shortening import short_names
from vnn_core.reports.thumbnails import SIZE, Thumbnails, thumbnail
from vnn_core.search.arguments import find, is_file
from vnn_core.search.filters import Several, listed
from vnn_core.search.results import Hit
from vnn_core.searcher import Searcher
from vnn_core.text import one_line

COLUMNS, MOST_LINES = 10, 100
MARGIN, LINE = 12, 17
CELL_WIDTH, CELL_HEIGHT = SIZE + MARGIN, SIZE + 3 * LINE + 2 * MARGIN
INK, FAINT, QUERY_GROUND = "#1b2330", "#647084", "#e8eefb"


class _Cell(NamedTuple):
    picture: Image.Image
    name: str
    note: str
    about: str = ""


def contact_sheet(
    searcher: Searcher,
    answers: Mapping[str, Sequence[Hit]],
    catalog: Several = None,
    up: Axis | None = None,
) -> bytes:
    """`answers` maps each query, which is a file, a stored id or words, to its results."""
    lines = [
        (query, start, hits[start : start + COLUMNS])
        for query, hits in answers.items()
        for start in range(0, max(len(hits), 1), COLUMNS)
    ]
    if len(lines) > MOST_LINES:
        raise VnnError(
            f"a sheet holds {MOST_LINES} lines of {COLUMNS} results, and these need {len(lines)}"
        )
    columns = 1 + max(len(hits) for _, _, hits in lines)
    sheet = Image.new("RGB", (columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT), "white")
    sheet.paste(QUERY_GROUND, (0, 0, CELL_WIDTH + MARGIN, sheet.height))
    thumbnails, found = Thumbnails(searcher.store), [*chain(*answers.values())]
    asked, names, abouts = map(_fitted, (answers, map(_name, found), map(_about, found)))
    for line, (query, start, hits) in enumerate(lines):
        top = line * CELL_HEIGHT + MARGIN
        if not start:
            picture = _query_picture(searcher, thumbnails, query, catalog, up)
            _draw(sheet, MARGIN, top, _Cell(picture, asked[query], "query"))
        for column, hit in enumerate(hits, 1):
            note = f"{start + column}.  {hit['score']:.3f}  {hit['match'] or ''}"
            picture = thumbnails.image(hit["catalog"], hit["id"], hit["part"])
            cell = _Cell(picture, names[_name(hit)], note, abouts[_about(hit)])
            _draw(sheet, column * CELL_WIDTH + 2 * MARGIN, top, cell)
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return png.getvalue()


def _name(hit: Hit) -> str:
    return f"{hit['id']}: {hit['part']}" if hit["part"] else hit["id"]


def _about(hit: Hit) -> str:
    return hit["label"] or hit["catalog"]


def _fitted(texts: Iterable[str]) -> dict[str, str]:
    lines = {text: one_line(text) for text in texts}
    shorts = short_names(lines.values(), SIZE, ImageFont.load_default(12).getlength)
    return {text: shorts[line] for text, line in lines.items()}


def _query_picture(
    searcher: Searcher, thumbnails: Thumbnails, query: str, catalog: Several, up: Axis | None
) -> Image.Image:
    if not is_file(query):
        with suppress(VnnError):  # words that are also an id in several catalogs
            if (row := find(searcher, query, listed(catalog))) is not None:
                [item] = searcher.items([row])
                return thumbnails.image(item["catalog"], item["id"], item["part"])
        return _words(query)
    if is_image(query):
        return fit_image(decode_image(fetch_file(query).data), SIZE, SIZE)
    from vnn_core.poses.stances import Stances

    stances, recipe = Stances(fetch_file(query).mesh()), RenderRecipe(size=SIZE, colour=True)
    stance = stances.named(up) if up else stances.alone()
    return thumbnail(stance.views(stances.mesh, recipe, [THUMBNAIL_VIEW])[0])


def _words(words: str) -> Image.Image:
    picture, lines = thumbnail(None), textwrap.fill(one_line(words), 15, max_lines=6)
    font = ImageFont.load_default(16)
    ImageDraw.Draw(picture).text((SIZE / 2, SIZE / 2), lines, INK, font, "mm", align="center")
    return picture


def _draw(sheet: Image.Image, left: int, top: int, cell: _Cell) -> None:
    sheet.paste(cell.picture, (left, top))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for line, (text, ink) in enumerate([(cell.name, INK), (cell.note, FAINT), (cell.about, FAINT)]):
        pen.text((left, top + SIZE + 4 + line * LINE), text, ink, font)
