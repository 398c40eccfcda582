#!/usr/bin/env python
"""Stage: list a source, and render the views that the store lacks."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

import numpy as np

from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.recipes import resolve_recipe
from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.runs import Summary, current_run, progress, say, stage
from vnn.pipelines.runtime.tasks import map_files, seconds_per_file
from vnn_core.axes import Axis
from vnn_core.catalogs.names import suffix
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.scanning import Listing, scan, scan_photos
from vnn_core.catalogs.sources import Source
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.photos.config import class_key
from vnn_core.rendering.recipe import PICTURES, Pictures, RenderRecipe
from vnn_core.settings import fingerprint
from vnn_core.store.catalogs import Catalog, LabelSource, read_catalogs, save_catalog
from vnn_core.store.keys import views_partition
from vnn_core.store.shapes import Outcome, ShapeUpdate

if TYPE_CHECKING:
    from vnn_core.ingest import Rendered

UP_SAMPLE = 128
LINES_SHOWN = 10


@stage
def render(
    source: options.Source,
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    up: options.Up = None,
    labels: options.Labels = None,
    preset: options.Preset = None,
    config: options.Config = None,
    confirm: options.Confirm = False,
    multimodal: options.Multimodal = None,
    photos: options.Photos = None,
) -> Summary:
    """Render a source's meshes into the store, as a catalog to train on."""
    recipe = resolve_recipe(preset, config)
    entry, listing = open_catalog(source, catalog, up, labels, confirm, multimodal, photos)
    shapes = render_catalog(replace(entry, train=True), recipe.render, listing, confirm)
    return current_run().summary(f"{entry.catalog}: {shapes} shapes have views", entry.catalog)


def open_catalog(
    source: str,
    name: str | None,
    up: Axis | None,
    labels: LabelSource | None,
    confirm: bool,
    multimodal: bool | None = None,
    photos: str | None = None,
) -> tuple[Catalog, Listing]:
    """List a source, and add its photos. What is not given stays as it was at the last update."""
    run, uri = current_run(), Location.parse(source).uri
    known = read_catalogs(run.store)
    name = name or next((entry.catalog for entry in known.values() if entry.source == uri), None)
    labels = labels or (known[name].labels if name in known else "auto")
    with run.phase("scan"):
        listing = scan(uri, labels)
    name = name or listing.name
    if name in read_catalogs(run.store, "photos"):
        raise VnnError(f"catalog {name!r} holds photos: name this one with --catalog")
    entry = known.get(name, Catalog(name, uri))
    if entry.source != uri and not confirm:
        raise VnnError(
            f"catalog {name!r} comes from {entry.source}. Name this one with --catalog, or run "
            "again with --confirm to replace that source"
        )
    if photos:
        add_photos(photos, train=True, reserved=name, confirm=confirm)
    entry = entry if multimodal is None else replace(entry, multimodal=multimodal)
    return replace(entry, source=uri, labels=labels, up=up or entry.up), listing


def add_photos(source: str, train: bool, reserved: str = "", confirm: bool = False) -> str:
    """Add or update a catalog of photos, to learn from or as queries, and return its name."""
    run, uri = current_run(), Location.parse(source).uri
    with run.phase("scan"):
        listing = scan_photos(uri)
    known = read_catalogs(run.store, None)
    name = listing.name + (f"-{fingerprint(uri)[:6]}" if listing.name in (*known, reserved) else "")
    same = (entry for entry in known.values() if (entry.kind, entry.source) == ("photos", uri))
    entry = next(same, Catalog(name, uri, kind="photos"))
    if train and len({class_key(record.label) for record in listing.records if record.label}) < 2:
        raise VnnError(f"{uri}: --photos needs photos of at least two classes, a folder for each")
    entry = replace(entry, train=train or entry.train)
    render_catalog(entry, PICTURES, listing, confirm or not entry.train)  # queries may come and go
    return entry.catalog


def render_catalog(
    entry: Catalog,
    recipe: RenderRecipe | Pictures,
    listing: Listing | None = None,
    confirm: bool = False,
) -> int:
    """Update a catalog's shapes and views from its source. Returns how many could be read."""
    photos = entry.kind == "photos"
    run, recipe = current_run(), PICTURES if photos else recipe
    part = views_partition(recipe)
    with run.phase("scan"):
        listing = listing or (
            scan_photos(entry.source) if photos else scan(entry.source, entry.labels)
        )
        records = [replace(record, up=record.up or entry.up) for record in listing.records]
        if photos and not entry.train and not any(record.split for record in records):
            records = [replace(record, split="test") for record in records]  # all are queries
        update = ShapeUpdate(run.store, entry.catalog, records, listing.source, part, confirm)
        rendered = run.store.views.locate(part)
        stale = update.stale(rendered)
    skipped = ", ".join(f"{count} {reason}" for reason, count in listing.skipped.most_common())
    found = f"{len(records)} {entry.kind}; layout: {listing.layout}; skipped: {skipped or 0}"
    say(f"{entry.catalog}: {found}")
    run.counts.update(listed=len(records), read=len(stale), rendered=0, removed=update.removed)
    with run.phase("render"):
        estimate = None if photos else entry.estimated_up or _estimate_up(stale, listing.source)
        save_catalog(run.store, replace(entry, layout=listing.layout, estimated_up=estimate))
        if stale:
            _render(stale, update, recipe, estimate or "z", np.sort(np.array([*rendered], "S32")))
        update.save()
    _report(update, entry.up, estimate)
    return len(update.readable())


def _estimate_up(records: list[ShapeRecord], source: Source) -> Axis | None:
    """The up axis of the files that have none given or declared, from a sample of each format."""
    by_format = defaultdict(list)
    for record in sorted(records, key=lambda record: fingerprint(record.id)):
        if not (record.up or record.is_views):
            by_format[suffix(record.paths[0])].append(record)
    if not by_format:
        return None
    from vnn_core.ingest import up_evidence_batch
    from vnn_core.rendering.upright import choose_up

    mixed = filter(None, chain.from_iterable(zip_longest(*by_format.values())))
    results = map_files(up_evidence_batch, list(islice(mixed, UP_SAMPLE)), source, None)
    evidence = [row for result in results if isinstance(result, list) for row in result]
    return choose_up(np.array(sorted(map(tuple, evidence)))) if evidence else None


def _render(
    records: list[ShapeRecord],
    update: ShapeUpdate,
    recipe: RenderRecipe | Pictures,
    up: Axis,
    known: np.ndarray,
) -> None:
    from vnn_core.ingest import Rendered, RenderJob, render_batch

    run = current_run()
    lost = f"its worker crashed, ran out of memory or took over {seconds_per_file():g} seconds"
    results = (
        Rendered({result.id: Outcome("failed", result.paths, lost)}, [], {})
        if isinstance(result, ShapeRecord)
        else result
        for result in map_files(
            render_batch, records, update.source, RenderJob(run.store, recipe, up, known)
        )
    )

    def commit(batches: list["Rendered"]) -> None:
        run.store.views.append([file for batch in batches for file in batch.files])
        for batch in batches:
            update.add(batch.outcomes)
        update.save()

    with progress("render", len(records), "photo" if recipe == PICTURES else "shape") as bar:
        for batch in committing(results, commit):
            bar.update(len(batch.outcomes))
            run.counts["rendered"] += sum(file.rows for file in batch.files)
            run.phase.add({f"workers' {name}": value for name, value in batch.seconds.items()})


def _report(update: ShapeUpdate, given_up: Axis | None, estimated_up: Axis | None) -> None:
    if given_up:
        say(f"up axis: {given_up}, as given")
    elif estimated_up:
        say(f"up axis: {estimated_up}, estimated, where a file declares none (--up overrides it)")
    unreadable = update.unreadable()
    current_run().counts.update(row["status"] for row in unreadable)
    for lines in [f"{row['id']}: {row['error']}" for row in unreadable], update.label_problems():
        for line in lines[:LINES_SHOWN]:
            say(line)
        if len(lines) > LINES_SHOWN:
            say(f"... and {len(lines) - LINES_SHOWN} more: `vnn status --problems` lists them")
    if not update.readable():
        raise VnnError(f"none of the {len(unreadable)} files of {update.source.uri} could be read")


if __name__ == "__main__":
    run_as_script(render)
