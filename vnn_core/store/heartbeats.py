"""Which runs are alive. Nothing waits on this: it only keeps `vnn vacuum` off their work."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from vnn_core.store.store import Store
from vnn_core.timing import repeating

BEAT_SECONDS = 30
DEAD_AFTER_SECONDS = 600


@contextmanager
def heartbeat(store: Store, run_id: str, started: datetime) -> Iterator[None]:
    file = store.root / "running" / f"{run_id}.json"

    def beat() -> None:
        file.write_bytes(json.dumps({"started": started.timestamp(), "seen": time.time()}).encode())

    beat()
    try:
        with repeating(beat, BEAT_SECONDS):
            yield
    finally:
        with suppress(OSError):
            file.delete()


def heard_from(store: Store) -> list[str]:
    """The ids of the runs that have begun and not said that they ended."""
    names = (file.path for file in (store.root / "running").walk())
    return sorted(name.removesuffix(".json") for name in names if name.endswith(".json"))


def live_runs(store: Store) -> dict[str, float]:
    """When each run that has been heard from lately began, by its id."""
    runs = {}
    for name in heard_from(store):
        with suppress(FileNotFoundError):  # it has just ended
            beat = json.loads((store.root / "running" / f"{name}.json").read_bytes())
            if time.time() - beat["seen"] < DEAD_AFTER_SECONDS:
                runs[name] = beat["started"]
    return runs
