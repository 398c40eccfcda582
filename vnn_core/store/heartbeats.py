"""Which runs are alive. Nothing waits on this: it only keeps `vnn vacuum` off their work."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from vnn_core.store.store import Store

BEAT_SECONDS = 30
DEAD_AFTER_SECONDS = 600


@contextmanager
def heartbeat(store: Store, run_id: str, started: datetime) -> Iterator[None]:
    file, stop = store.root / "running" / f"{run_id}.json", threading.Event()

    def beat() -> None:
        file.write_bytes(json.dumps({"started": started.timestamp(), "seen": time.time()}).encode())

    def keep_beating() -> None:
        while not stop.wait(BEAT_SECONDS):
            with suppress(OSError):
                beat()

    beat()
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        with suppress(OSError):
            file.delete()


def live_runs(store: Store) -> dict[str, float]:
    """When each run that has been heard from lately began, by its id."""
    folder, runs = store.root / "running", {}
    for file in folder.walk():
        if file.path.endswith(".json"):
            with suppress(FileNotFoundError):  # it has just ended
                beat = json.loads((folder / file.path).read_bytes())
                if time.time() - beat["seen"] < DEAD_AFTER_SECONDS:
                    runs[file.path.removesuffix(".json")] = beat["started"]
    return runs
