"""Step: draw views that stored shapes lack, as for another recipe. Their rows stay as they are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.runs import Run
from vnn.pipelines.runtime.tasks import map_files
from vnn_core.errors import VnnError
from vnn_core.policy.sources import list_catalog
from vnn_core.rendering.recipe import Pictures, RenderRecipe
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.columns import among, equal
from vnn_core.store.keys import views_partition
from vnn_core.text import counted


def draw_missing(run: Run, shapes: pa.Table, recipe: RenderRecipe | Pictures) -> None:
    views, part = run.store.views, views_partition(recipe)
    if len(missing := views.lacking(part, shapes)):
        draw(run, missing, recipe, dict.fromkeys(missing["key"].to_pylist(), (0,)))
        if len(missing := views.lacking(part, missing)):
            [example] = missing[:1].to_pylist()
            raise VnnError(
                f"{counted(len(missing), 'shape[s]')}, such as {example['id']} of "
                f"{example['catalog']!r}, must be drawn again, and the files have changed or gone. "
                "Run `vnn nightly` first"
            )


def draw_looks(run: Run, shapes: pa.Table, recipe: RenderRecipe) -> None:
    """Views in colour, for a model of another recipe. Search does without those that fail."""
    if len(missing := shapes.filter(_lacks_look(run, shapes, recipe))):
        with suppress(VnnError):
            draw(run, missing, recipe, {})


def draw(
    run: Run, shapes: pa.Table, recipe: RenderRecipe | Pictures, groups: Mapping[str, Sequence[int]]
) -> None:
    """`groups` gives, by key, which groups of views to draw. A shape's own are group 0."""
    from vnn_core.redrawing import RedrawJob, Wanted, redraw_batch

    store, catalogs = run.store, read_catalogs(run.store, None)
    shapes = shapes.append_column("lacks_look", pa.array(_lacks_look(run, shapes, recipe)))
    for catalog in shapes["catalog"].unique().to_pylist():
        wanted = defaultdict(list)
        for row in shapes.filter(equal(shapes["catalog"], catalog)).to_pylist():
            wanted[row["id"]].append(
                Wanted(
                    **{name: row[name] for name in ("key", "geometry", "content_hash", "up")},
                    is_part=row["part"] is not None,
                    groups=groups.get(row["key"], ()),
                    look=row["look"] if row["lacks_look"] else None,
                )
            )
        with run.phase("scan"):
            listing = list_catalog(store, catalogs[catalog])
        records = [record for record in listing.records if record.id in wanted]
        job = RedrawJob(store, recipe, views_partition(recipe), wanted)
        with run.phase("render"):
            results = map_files(redraw_batch, records, listing.source, job) if records else ()
            files = (file for result in results if isinstance(result, list) for file in result)
            run.counts["rendered"] += sum(f.rows for f in committing(files, store.views.append))


def _lacks_look(run: Run, shapes: pa.Table, recipe: RenderRecipe | Pictures) -> np.ndarray:
    if (coloured := ~equal(shapes["look"], shapes["key"])).any():
        coloured &= ~among(shapes["look"], run.store.views.keys(views_partition(recipe)))
    return coloured
