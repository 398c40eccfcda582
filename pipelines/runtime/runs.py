"""One run of a stage or job: its messages, counts and seconds, and its row in `runs`."""

from __future__ import annotations

import inspect
import json
import os
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from tqdm import tqdm

from vnn.pipelines.runtime.cluster import ray_scope
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.migration import open_store
from vnn_core.store.heartbeats import heartbeat
from vnn_core.store.store import MARKER, Store
from vnn_core.text import one_line
from vnn_core.timing import Stopwatch

Params = ParamSpec("Params")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Summary:
    """What a stage did."""

    message: str
    counts: dict[str, int]
    seconds: dict[str, float]
    catalog: str | None = None
    model: str | None = None

    def __str__(self) -> str:
        return one_line(self.message)


class Run:
    def __init__(self, store: Store, command: str, config: dict[str, Any]) -> None:
        self.store, self.command, self.config = store, command, config
        self.id, self.started = uuid.uuid4().hex[:16], datetime.now(UTC)
        self.counts = Counter[str]()
        self.phase = Stopwatch()
        self.versions = store.versions()

    @property
    def seconds(self) -> dict[str, float]:
        return {phase: round(value, 2) for phase, value in self.phase.seconds.items()}

    def summary(
        self, message: str, catalog: str | None = None, model: str | None = None
    ) -> Summary:
        return Summary(message, dict(self.counts), self.seconds, catalog, model)

    def note_device(self, work: str, device: str) -> None:
        """Say where some work ran, and keep that with the run's config."""
        devices = self.config.setdefault("devices", {}).setdefault(work, [])
        if device not in devices:
            devices.append(device)
            say(f"{work} ran on: {device}")

    def record(self, outcome: str, error: str | None = None) -> None:
        row = {
            "run": self.id,
            "command": self.command,
            "started": self.started,
            "outcome": outcome,
            "error": error,
            "config": json.dumps(self.config, default=str),
            "versions": json.dumps(self.versions),
            "counts": json.dumps(self.counts),
            "seconds": json.dumps(self.seconds),
        }
        runs = self.store.runs
        runs.append(runs.write_file(None, [runs.to_arrow([row])]))


def say(message: str) -> None:
    tqdm.write(one_line(message), file=sys.stderr)


def progress(name: str, total: int, unit: str = "shape") -> tqdm:
    """A bar with rate and time left; in a log, a line every ten seconds."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=name, total=total, unit=unit, mininterval=interval, miniters=1, smoothing=0.1)


def stage(function: Callable[Concatenate[Run, Params], Result]) -> Callable[Params, Result]:
    """Give a function, as its first argument, a new run on its `store` argument."""
    whole = inspect.signature(function)
    signature = whole.replace(parameters=list(whole.parameters.values())[1:])

    @wraps(function)
    def run_stage(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        with running(function.__name__, dict(arguments.arguments)) as run:
            return function(run, *args, **kwargs)

    run_stage.__signature__ = signature  # type: ignore[attr-defined]
    return run_stage


@contextmanager
def running(command: str, config: dict[str, Any]) -> Iterator[Run]:
    _refuse_store_in_working_dir(config["store"])
    if "source" in config:
        config["source"] = Location.parse(config["source"])
    run = Run(open_store(config["store"], create="source" in config), command, config)
    (run.store.root / MARKER).require_conditional_writes()
    with heartbeat(run.store, run.id, run.started):  # until it is recorded, so vacuum sees either
        try:
            with run.phase("other"), ray_scope():
                yield run
            for table in run.store.tables:
                table.key_lists.save()
        except BaseException as error:
            # A compiled library that Ctrl-C strikes as it loads raises ImportError.
            is_ctrl_c = isinstance(error.__cause__, KeyboardInterrupt)
            outcome = "failed" if isinstance(error, Exception) and not is_ctrl_c else "interrupted"
            cause = str(error) if isinstance(error, VnnError) else type(error).__name__
            with suppress(Exception):  # a broken store must not hide the first error
                run.record(outcome, cause)
            if is_ctrl_c:
                raise KeyboardInterrupt from None
            raise
        run.record("ok")
    if run.counts:
        say("counts: " + ", ".join(f"{name} {count}" for name, count in run.counts.items()))
    say("seconds: " + ", ".join(f"{name} {value:.1f}" for name, value in run.seconds.items()))


def _refuse_store_in_working_dir(store: str) -> None:
    if "/runtime_resources/working_dir_files/" in Location.parse(store).uri:
        raise VnnError(
            f"{os.fspath(store)} would be written into Ray's temporary copy of the working "
            "directory, and lost: give an absolute path or an s3:// URI"
        )
