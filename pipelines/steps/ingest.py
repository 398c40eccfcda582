"""Step: bring a catalog's shapes and views up to date with its source. No other changes one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.runs import Run, progress, say
from vnn.pipelines.runtime.tasks import map_files, seconds_per_file
from vnn.pipelines.steps.conventions import say_conventions, with_conventions
from vnn_core.axes import Axis
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.scanning import Listing
from vnn_core.catalogs.units import unit_named
from vnn_core.errors import VnnError
from vnn_core.policy.sources import list_catalog, photo_catalog, shape_catalog
from vnn_core.rendering.recipe import PICTURES, Pictures, RenderRecipe
from vnn_core.store.archives import save_zips
from vnn_core.store.catalogs import Catalog, LabelSource, save_catalog
from vnn_core.store.columns import equal
from vnn_core.store.held import Held
from vnn_core.store.key_lists import KeySet
from vnn_core.store.keys import views_partition
from vnn_core.store.shape_rows import part_count
from vnn_core.store.shapes import Outcome, ShapeUpdate, conflicts, unreadable
from vnn_core.text import counted

if TYPE_CHECKING:
    from vnn_core.ingest import Rendered, RenderJob

LINES_SHOWN = 10


def open_catalog(
    run: Run,
    source: str,
    name: str | None = None,
    up: Axis | None = None,
    labels: LabelSource | None = None,
    confirm: bool = False,
    multimodal: bool | None = None,
    unit: str | None = None,
    parts: bool | None = None,
) -> tuple[Catalog, Listing]:
    """List a source. What is not given stays as it was at the last update."""
    unit = None if unit is None else unit_named(unit)
    with run.phase("scan"):
        entry, listing = shape_catalog(run.store, source, name, labels, confirm)
    given: dict[str, Any] = {"up": up, "multimodal": multimodal, "unit": unit, "parts": parts}
    return replace(entry, **{k: v for k, v in given.items() if v is not None}), listing


def ingest_photos(
    run: Run, source: str, train: bool, reserved: str = "", confirm: bool = False
) -> str:
    """Add or update a catalog of photos, to learn from or as queries, and return its name."""
    with run.phase("scan"):
        entry, listing = photo_catalog(run.store, source, train, reserved)
    ingest(run, entry, PICTURES, listing, confirm or not entry.train)  # queries may come and go
    return entry.catalog


def ingest(
    run: Run,
    entry: Catalog,
    recipe: RenderRecipe | Pictures,
    listing: Listing | None = None,
    confirm: bool = False,
) -> int:
    """Returns how many of the catalog's shapes can be read."""
    store, recipe = run.store, PICTURES if entry.kind == "photos" else recipe
    part, colour = views_partition(recipe), isinstance(recipe, RenderRecipe) and recipe.colour
    with run.phase("scan"):
        listing = listing or list_catalog(store, entry)
        records, source = listing.records, listing.source
        if entry.kind == "photos" and not entry.train and not any(r.split for r in records):
            records = [replace(record, split="test") for record in records]  # all are queries
        update = ShapeUpdate(store, entry, records, source, part, confirm)
        held = Held.of(store, part)
    skipped = ", ".join(f"{count} {reason}" for reason, count in listing.skipped_in_words)
    found = counted(len(records), "photo[s]" if entry.kind == "photos" else "shape[s]")
    say(f"{entry.catalog}: {found}; layout: {listing.layout}; skipped: {skipped or 0}")
    with run.phase("render"):
        # Only a read for a colour recipe gives keys that tell colours apart.
        stale = update.stale(held, same_recipe=colour)
        if not entry.up and entry.kind == "shapes" and (stale or entry.up_sample is None):
            entry = update.entry = with_conventions(entry, records, source)
            stale = update.stale(held, same_recipe=colour)
        run.counts.update(listed=len(records), read=len(stale), rendered=0, removed=update.removed)
        save_catalog(store, replace(entry, layout=listing.layout, skipped=listing.skipped_in_words))
        save_zips(store, entry.catalog, listing.zips)
        if stale:
            from vnn_core.ingest import RenderJob

            known = KeySet(held.views), KeySet(held.geometries)
            job = RenderJob(store, recipe, part, entry.conventions, *known, bool(entry.parts))
            _render(run, stale, update, job)
        update.save()
    _report(run, update.rows, entry)
    if not (count := int(equal(update.rows["status"], "ok").sum())):
        raise VnnError(f"none of the files of {source.uri} could be read")
    return count


def _render(run: Run, records: list[ShapeRecord], update: ShapeUpdate, job: "RenderJob") -> None:
    from vnn_core.ingest import Rendered, render_batch

    lost = f"its worker crashed, ran out of memory or took over {seconds_per_file():g} seconds"
    results = (
        Rendered({result.id: Outcome("failed", result.paths, lost)}, [], {})
        if isinstance(result, ShapeRecord)
        else result
        for result in map_files(render_batch, records, update.source, job)
    )

    def commit(batches: list["Rendered"]) -> None:
        run.store.views.append([file for batch in batches for file in batch.files])
        run.store.signatures.append([file for batch in batches for file in batch.signatures])
        run.store.surfaces.append([file for batch in batches for file in batch.surfaces])
        update.add({k: v for batch in batches for k, v in batch.outcomes.items()})
        update.save_gains()

    with progress("render", len(records), "photo" if job.recipe == PICTURES else "shape") as bar:
        for batch in committing(results, commit):
            bar.update(len(batch.outcomes))
            run.counts["rendered"] += sum(file.rows for file in batch.files) - batch.looks
            if batch.looks:
                run.counts["coloured"] += batch.looks
            run.phase.add({f"workers' {name}": value for name, value in batch.seconds.items()})


def _report(run: Run, rows: pa.Table, entry: Catalog) -> None:
    say_conventions(entry, rows)
    run.counts.update(rows["status"].filter(~equal(rows["status"], "ok")).to_pylist())
    if parts := part_count(rows):
        run.counts["parts"] += parts
    if assumed := pc.sum(rows["size_assumed"]).as_py():
        shapes = counted(assumed, "shape[s] that declare[s|] none")
        say(f"unit: mm or the format's default, assumed for the {shapes} (--unit overrides it)")
    if trimmed := pc.sum(pc.greater(pc.list_value_length(rows["left_out"]), 0)).as_py():
        say(f"something is left out of {counted(trimmed, 'shape[s]')}: `vnn report` says what")
    for lines in unreadable(rows), conflicts(rows):
        for line in lines[:LINES_SHOWN]:
            say(line)
        if len(lines) > LINES_SHOWN:
            say(f"... and {len(lines) - LINES_SHOWN} more: `vnn status --problems` lists them")
