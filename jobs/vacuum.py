#!/usr/bin/env python
"""Job: give back the space that nothing needs, and merge small files."""

import time
from collections import defaultdict
from typing import Annotated

from typer import Option

from vnn.jobs.manage import model_lineage
from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.runtime.runs import Summary, current_run, say, stage
from vnn_core.duplicates.records import METHOD, TABLES, keys_in_use
from vnn_core.retrieval.index import Index
from vnn_core.store import upkeep
from vnn_core.store.heartbeats import live_runs
from vnn_core.store.registry import Release, dependencies, releases
from vnn_core.store.store import Store


@stage
def vacuum(
    store: options.StoreUri,
    keep_hours: Annotated[
        int, Option(min=0, help="Leave files that were written or in use this recently.")
    ] = 24,
) -> Summary:
    """Merge small files; delete orphans, and data that neither search nor a rollback needs."""
    run = current_run()
    opened, cutoff = run.store, time.time() - 3600 * keep_hours
    others = [started for name, started in live_runs(opened).items() if name != run.id]
    cutoff = min([cutoff, *others])
    kept = _kept_releases(opened, cutoff)
    with run.phase("compact"):
        if others:
            say("another job is running, so only files from before it are deleted")
        else:
            run.counts.update(merged=_shrink_tables(opened, kept, cutoff))
    with run.phase("delete"):
        for table in opened.tables:
            run.counts.update(deleted=upkeep.delete_unlisted_files(table, cutoff))
        in_use = {release.index for release in kept}
        in_use |= {row["folder"] for row in opened.models.rows()}
        run.counts.update(deleted=upkeep.delete_unused_artefacts(opened, in_use, cutoff))
    return run.summary(f"merged {run.counts['merged']} files, deleted {run.counts['deleted']}")


def _kept_releases(store: Store, cutoff: float) -> list[Release]:
    """Those in use since the cutoff, and the last one of the model that a rollback returns to."""
    history = releases(store)
    recent = [
        release
        for release, successor in zip(history, [*history[1:], None], strict=False)
        if successor is None or successor.created.timestamp() >= cutoff
    ]
    last_of = {release.model: release for release in history}
    return [*recent, *(last_of[model] for model in model_lineage(store)[-2:])]


def _shrink_tables(store: Store, kept: list[Release], cutoff: float) -> int:
    needed: dict[str, set[str]] = defaultdict(set, {name: {METHOD} for name in TABLES})
    shapes = store.shapes.read(columns=["key", "content_hash"]).to_pydict()
    keys = {*shapes["key"], *keys_in_use(store, shapes["content_hash"])}
    for release in kept:
        for name, parts in dependencies(store, release).items():
            needed[name] |= parts
        if (index := Index(store, release.index)).exists():
            keys.update(index.items["key"].to_pylist())
    for row in store.models.rows():
        unused = row["model"] not in needed["models"] and row["created"].timestamp() < cutoff
        if unused and row["folder"]:  # the row stays, or the same model would be trained again
            verdict = row["verdict"] or "not judged"
            store.models.replace(row["model"], [row | {"folder": None, "verdict": verdict}])
    merged = upkeep.compact(store.runs)
    for table in (table for table in store.tables if table.spec.keyed):
        if kept:  # before the first release, all work so far is on its way to one
            upkeep.drop_partitions(table, needed[table.spec.name], cutoff)
        merged += upkeep.compact(table, keys)
    return merged


if __name__ == "__main__":
    run_as_script(vacuum)
