"""Follow a store: a new release is loaded and warmed beside the old one, then takes its place."""

import gc
import logging
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.errors import VnnError
from vnn_core.service.config import ServiceConfig
from vnn_core.service.edition import Edition
from vnn_core.service.kept import Kept
from vnn_core.service.memory import release_unused
from vnn_core.store.releases import current_release
from vnn_core.store.store import Store

FAILURE_COLUMNS = ["catalog", "id", "status", "error"]
RETRY_POLLS = 15  # a release that cannot be loaded is tried this much less often

log = logging.getLogger(__name__)


class NotReady(VnnError):
    """The store has no release."""


class Live:
    def __init__(self, store: Store, config: ServiceConfig) -> None:
        self.store, self.config = store, config
        self.edition: Edition | None = None
        self.kept = Kept()
        self.failures: pa.Table = store.shapes.to_arrow([]).select(FAILURE_COLUMNS)
        self.is_current = True
        self._shapes_version: int | None = None
        self._retired = weakref.WeakSet[Edition]()
        self.refresh()

    def require_edition(self) -> Edition:
        if self.edition is None:
            raise NotReady("there is nothing to search yet: run `vnn run` or `vnn embed`")
        return self.edition

    def refresh(self) -> None:
        version = self.store.shapes.version()
        if version != self._shapes_version:  # a file can fail with no new release
            shapes = self.store.shapes.read(columns=FAILURE_COLUMNS)
            self.failures = shapes.filter(pc.field("status") != "ok").sort_by(
                [("catalog", "ascending"), ("id", "ascending")]
            )
            self._shapes_version = version
        release = current_release(self.store)
        if release and release != (self.edition and self.edition.release):
            edition = Edition(self.store, release, self.config)
            self._retired.update([self.edition] if self.edition else [])
            self.edition = edition
            log.info(
                "release %d: model %s, %d shapes", release.release, release.model, release.shapes
            )
        if self._retired:  # a cycle of references would keep its index and workers alive
            gc.collect()
        release_unused()

    @contextmanager
    def following(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._follow, args=(stop,), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _follow(self, stop: threading.Event) -> None:
        while not stop.wait(self.config.poll_seconds * (1 if self.is_current else RETRY_POLLS)):
            self.kept.forget_old()
            try:
                self.refresh()
                self.is_current = True
            except Exception:  # whatever the store's libraries raise, the last release serves on
                log.exception("the store's current release could not be loaded")
                self.is_current = False
