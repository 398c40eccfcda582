#!/usr/bin/env python
"""Stage: say of each file of a delivery whether the store's other catalogs already hold it."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import numpy as np
from typer import Argument, Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, progress, say, stage
from vnn.pipelines.runtime.tasks import map_blocks, map_files
from vnn_core.catalogs.scanning import Listing, scan
from vnn_core.catalogs.units import unit_named
from vnn_core.duplicates.delivery import Checked, CheckJob, Checks, check_files, check_rows
from vnn_core.duplicates.listing import csv_file
from vnn_core.duplicates.verifier import Verifier
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.settings import fingerprint
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.columns import equal
from vnn_core.store.shape_rows import readable_items
from vnn_core.text import counted

FILES_PER_TASK = 128
SECONDS_PER_FILE = 0.03  # roughly, on one core


@stage
def check(
    run: Run,
    delivery: Annotated[
        str, Argument(help="A catalog of the store; or a folder, archive or manifest of meshes.")
    ],
    store: options.StoreUri,
    out: Annotated[str | None, Option(help="Also write the answers to this CSV file.")] = None,
    unit: options.Unit = None,
) -> Checks:
    """Say for each file of a delivery whether it is new or already held, and as what."""
    delivery, sheet, unit = os.fspath(delivery), out and csv_file(out), unit and unit_named(unit)
    name, listing, given_unit = _identify(run, delivery)
    items = readable_items(run.store)
    job = CheckJob(
        name, Verifier(run.store, items), ~equal(items["catalog"], name), unit or given_unit
    )
    measured = job.verifier.held.places >= 0
    if not (job.others & measured).any():
        raise VnnError(
            "no other catalog has measured meshes to check against: `vnn embed` adds one"
        )
    if count := int((job.others & ~measured).sum()):
        say(counted(count, "stored shape[s] [has|have] no surface, and [is|are] not compared"))
    with run.phase("check"):
        batches = _from_source(listing, job) if listing else _from_store(run, job)
        checks = Checks(sorted((file for batch in batches for file in batch), key=lambda f: f.id))
    run.store.checks.replace(name, [asdict(file) for file in checks])
    run.counts.update(file.status for file in checks)
    say(f"table: {run.store.checks.folder}, catalog {name!r}")
    if sheet:
        sheet.write_bytes(checks.to_csv())
        say(f"spreadsheet: {sheet}")
    return checks


def _identify(run: Run, delivery: str) -> tuple[str, Listing | None, str | None]:
    """Its name, its files unless it is given as a catalog, and the unit that is kept for it."""
    catalogs = read_catalogs(run.store)
    if delivery in catalogs:
        return delivery, None, None
    uri = Location.parse(delivery).uri
    if entry := next((entry for entry in catalogs.values() if entry.source == uri), None):
        return entry.catalog, scan(uri, entry.labels), entry.unit
    listing = scan(uri)
    suffix = f"-{fingerprint(uri)[:6]}" if listing.name in catalogs else ""
    return listing.name + suffix, listing, None


def _from_source(listing: Listing, job: CheckJob) -> Iterator[list[Checked]]:
    with progress("check", len(listing.records), "file") as bar:
        for result in map_files(check_files, listing.records, listing.source, job):
            if not isinstance(result, list):
                result = [Checked(job.catalog, result.id, "unchecked", note="it ended its worker")]
            bar.update(len(result))
            yield result


def _from_store(run: Run, job: CheckJob) -> Iterator[list[Checked]]:
    rows = np.flatnonzero(~job.others & job.verifier.is_file).tolist()
    seconds = SECONDS_PER_FILE * len(rows)
    with progress("check", len(rows), "file") as bar:
        for result in map_blocks(check_rows, rows, job, most=FILES_PER_TASK, cpu_seconds=seconds):
            bar.update(len(result))
            yield result
    unread = run.store.shapes.read(job.catalog, ["id", "status", "error"])
    unread = unread.filter(~equal(unread["status"], "ok")).to_pylist()
    yield [Checked(job.catalog, row["id"], "unchecked", note=row["error"]) for row in unread]


if __name__ == "__main__":
    run_as_script(check)
