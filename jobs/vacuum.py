#!/usr/bin/env python
"""Job: give back the space that nothing needs, and merge small files."""

from typing import Annotated

from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, say, stage
from vnn_core.policy.retention import KEEP_HOURS, Disturbed, Retention
from vnn_core.text import counted


@stage
def vacuum(
    run: Run,
    store: options.StoreUri,
    keep_hours: Annotated[
        int, Option(min=0, help="Leave files that were written or in use this recently.")
    ] = KEEP_HOURS,
) -> Summary:
    """Merge small files; delete orphans, and data that neither search nor a rollback needs."""
    retention = Retention(run.store, run.id, keep_hours)
    with run.phase("compact"):
        try:
            retention.shrink_tables()
        except Disturbed:
            say("another job is running, so only files from before it are deleted")
    with run.phase("delete"):
        retention.delete_files()
    run.counts.update(retention.counts)
    merged = counted(run.counts["merged"], "file[s]")
    return run.summary(f"merged {merged}, deleted {run.counts['deleted']}")


if __name__ == "__main__":
    run_as_script(vacuum)
