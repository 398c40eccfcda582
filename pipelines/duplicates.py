#!/usr/bin/env python
"""Stage: group the files that are interchangeable, within and across catalogs."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.runs import Run, progress, say, stage
from vnn.pipelines.runtime.tasks import map_blocks
from vnn_core.duplicates.listing import Groups, csv_file, everyone
from vnn_core.geometry.records import METHOD
from vnn_core.location import Location
from vnn_core.store.catalogs import choose_catalog
from vnn_core.store.table import Row
from vnn_core.text import counted

if TYPE_CHECKING:
    from vnn_core.duplicates.work import PairJob

PAIRS_PER_TASK = 128
SECONDS_PER_PAIR, SECONDS_PER_FACE = 0.004, 4e-6  # roughly, on one core


@stage
def duplicates(
    run: Run,
    store: options.StoreUri,
    catalog: Annotated[
        str | None, Option(help="Only the groups that have a member in this catalog.")
    ] = None,
    html: Annotated[str | None, Option(help="Also write the groups, with pictures, here.")] = None,
    out: Annotated[str | None, Option(help="Also write the groups to this CSV file.")] = None,
    relatives: Annotated[
        bool,
        Option(
            "--relatives", help="Also list rescaled, mirrored, recoloured and simplified files."
        ),
    ] = False,
) -> Groups:
    """Find files that are interchangeable, in any pose or format, and say which to keep."""
    from vnn_core.duplicates.finder import Finder
    from vnn_core.duplicates.holdings import Holdings, mesh_files

    catalog, sheet = catalog and choose_catalog(run.store, catalog), out and csv_file(out)
    with run.phase("group"):
        finder = Finder(Holdings(run.store, mesh_files(run.store), METHOD), partial(_match, run))
        found = finder.groups(relatives)
    if count := sum(map(len, finder.unmeasured.values())):
        what = "file[s] [was|were] compared by [its|their] bytes alone"
        say(counted(count, f"{what}: `vnn nightly` measures [it|them]"))
    found = [g for g in found if not catalog or catalog in {m.catalog for m in everyone(g)}]
    groups = Groups(replace(group, group=number) for number, group in enumerate(found, 1))
    run.counts.update(groups=len(groups))
    if sheet:
        sheet.write_bytes(groups.to_csv())
        say(f"spreadsheet: {sheet}")
    if html:
        from vnn_core.reports.duplicates import duplicates_page

        Location.parse(html).write_bytes(duplicates_page(run.store, groups).encode())
        say(f"pictures: {Location.parse(html)}")
    return groups


def _match(run: Run, jobs: list["PairJob"]) -> list[Row]:
    from vnn_core.duplicates.work import match_batch

    table, rows = run.store.matches, []
    seconds = sum(SECONDS_PER_PAIR + SECONDS_PER_FACE * job.faces for job in jobs)
    done = map_blocks(match_batch, jobs, run.store, most=PAIRS_PER_TASK, cpu_seconds=seconds)

    def append(batches: list[list[Row]]) -> None:
        table.append(table.write_rows(METHOD, [row for batch in batches for row in batch]))

    with run.phase("matches"), progress("matches", len(jobs), "pair") as bar:
        for batch in committing(done, append):
            rows += batch
            bar.update(len(batch))
    run.counts["matches"] += len(rows)
    return rows


if __name__ == "__main__":
    run_as_script(duplicates)
