"""How long a store's runs took."""

import json
from collections import Counter
from typing import NamedTuple

from vnn_core.store.store import Store
from vnn_core.store.table import Row

RUNS_READ, RUNS_SHOWN = 100, 4


class Timing(NamedTuple):
    command: str
    started: str
    outcome: str
    seconds: dict[str, float]  # longest first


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
