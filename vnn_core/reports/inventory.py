"""What a store holds, what it could not read, and how long its runs took."""

import json
from collections import Counter
from typing import NamedTuple

import pyarrow.compute as pc

from vnn_core.store.shape_rows import in_order
from vnn_core.store.shapes import conflicts
from vnn_core.store.store import Store
from vnn_core.store.table import Row

SAMPLES, PROBLEMS_SHOWN = 22, 50
RUNS_READ, RUNS_SHOWN = 100, 4


class Inventory(NamedTuple):
    name: str
    shapes: int
    classes: int
    splits: Counter[str]
    samples: list[Row]
    unreadable: int
    refusals: list[Row]  # the first of them
    conflicts: list[str]


class Timing(NamedTuple):
    command: str
    started: str
    outcome: str
    seconds: dict[str, float]  # longest first


def inventory(store: Store, catalog: str) -> Inventory:
    shapes = in_order(store.shapes.read(catalog))
    ok = pc.equal(shapes["status"], "ok")
    readable, unreadable = shapes.filter(ok), shapes.filter(pc.invert(ok))
    count = len(readable)
    rows = sorted({number * count // SAMPLES for number in range(SAMPLES)})
    return Inventory(
        catalog,
        count,
        pc.count_distinct(readable["label"]).as_py(),
        Counter(readable["split"].drop_null().to_pylist()),
        readable.take(rows).to_pylist() if count else [],
        len(unreadable),
        unreadable.slice(0, PROBLEMS_SHOWN).to_pylist(),
        conflicts(readable),
    )


def timings(store: Store, unfinished: Row | None) -> list[Timing]:
    """The longest of the recent runs, newest first: a rerun with nothing to do says little."""
    runs = store.runs.read_files(store.runs.files()[-RUNS_READ:]).sort_by("started").to_pylist()
    runs = [run | {"seconds": json.loads(run["seconds"])} for run in runs[-RUNS_READ:]]
    found = [_timing(run) for run in [*runs, unfinished] if run]
    longest = sorted(found, key=lambda timing: -sum(timing.seconds.values()))[:RUNS_SHOWN]
    return [timing for timing in reversed(found) if timing in longest and timing.seconds]


def _timing(run: Row) -> Timing:
    """Workers' seconds overlap the driver's, and are left out."""
    phases = Counter({k: v for k, v in run["seconds"].items() if v > 0 and "workers'" not in k})
    started = f"{run['started']:%Y-%m-%d %H:%M} UTC"
    return Timing(run["command"], started, run["outcome"], dict(phases.most_common()))
