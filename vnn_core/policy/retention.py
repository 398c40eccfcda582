"""What a store keeps: all that the manifests of its live releases list, and running jobs' work."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile

from vnn_core.errors import Damaged
from vnn_core.geometry.records import METHOD
from vnn_core.policy.lineage import earlier_models, open_if_whole
from vnn_core.publishing import model_encodings
from vnn_core.store import upkeep
from vnn_core.store.encoders import unneeded_files
from vnn_core.store.heartbeats import heard_from, live_runs
from vnn_core.store.keys import group_key
from vnn_core.store.manifests import INDEXES, Manifest, read_manifest
from vnn_core.store.registry import update_model
from vnn_core.store.releases import releases
from vnn_core.store.shape_rows import with_parts
from vnn_core.store.store import Store

KEEP_HOURS = 24
KEY_COLUMNS = ["key", "look", "geometry"]


class Disturbed(Exception):
    """Another job has begun, and may come to need any row."""


class Retention:
    """`run` is the id of the job that asks. It is no reason to keep anything."""

    def __init__(self, store: Store, run: str, hours: int = KEEP_HOURS) -> None:
        self.store, self._run, self._hours = store, run, hours
        self.counts = Counter(merged=0, deleted=0)

    def shrink_tables(self) -> None:
        """Drop the rows that nothing needs, and merge small files. Raises `Disturbed`."""
        store, state, cutoff = self.store, self._state(), self._cutoff()
        if self._others():
            raise Disturbed

        def check() -> None:
            if self._state() != state:
                raise Disturbed

        live, fallback = self._live(cutoff), self._fallback()
        kept, keys = [*live.values(), *fallback.values()], self._keys(live)
        for row in store.models.rows():
            unused = all(manifest.model != row["model"] for manifest in kept)
            if unused and row["created"].timestamp() < cutoff:
                check()
                update_model(store, row["model"], folder=None)  # its verdict stays
        needed = {
            "views": {part for manifest in kept for part in manifest.views},
            "features": {part for manifest in kept for part in manifest.features},
            "descriptors": {manifest.descriptors for manifest in kept},
        }
        for table in (table for table in store.tables if table.spec.keyed):
            if kept:  # before the first release, all work so far is on its way to one
                upkeep.drop_partitions(table, needed.get(table.spec.name, {METHOD}), cutoff, check)
            self.counts["merged"] += upkeep.compact(table, keys, check)
            table.key_lists.save_only(table.files())
        self.counts["merged"] += upkeep.compact(store.runs)

    def delete_files(self) -> None:
        """Delete what no table, release or model lists."""
        store = self.store
        for table in store.tables:
            cutoff = self._cutoff()  # anew, since a job may have begun
            shown = self._live(cutoff).values() if table is store.shapes else ()
            listed = {name for manifest in shown for name in manifest.shapes}
            self.counts["deleted"] += upkeep.delete_unlisted_files(table, cutoff, listed)
        cutoff, weights = self._cutoff(), {row["folder"] for row in store.models.rows()}
        kept = {
            "weights": weights,
            "encoders": self._encoder_files(),
            "checkpoints": (),
            "running": (),
        }
        for folder, in_use in kept.items():
            self.counts["deleted"] += upkeep.delete_artefacts(store, folder, in_use, cutoff)
        self.delete_indexes()

    def delete_indexes(self) -> None:
        cutoff = self._cutoff()
        live = self._live(cutoff)
        in_use = {f"{name}/manifest.json" for name in live | self._fallback()}
        in_use |= {blob.path for manifest in live.values() for blob in manifest.blobs}
        self.counts["deleted"] += upkeep.delete_artefacts(self.store, INDEXES, in_use, cutoff)

    def _encoder_files(self) -> set[str]:
        """Those that a model with weights may use; all of them while there is no such model."""
        store, folder = self.store, self.store.root / "encoders"
        models = filter(None, (open_if_whole(store, row["model"]) for row in store.models.rows()))
        specs = [encoding.encoder for model in models for encoding in model_encodings(model)]
        siglips = [m.photos.siglip for m in self._live(self._cutoff()).values() if m.photos]
        unneeded = set(unneeded_files(store.root, [*specs, *siglips]) if specs else ())
        return {
            path
            for path in upkeep.files_before(folder, math.inf, True)
            if folder / path not in unneeded
        }

    def _others(self) -> list[float]:
        """When each other running job began."""
        return [started for name, started in live_runs(self.store).items() if name != self._run]

    def _cutoff(self) -> float:
        """What was written or in use since then stays."""
        began = (started - upkeep.SLACK_SECONDS for started in self._others())
        return min([time.time() - 3600 * self._hours, *began])

    def _state(self) -> object:
        """It changes when a job begins, and is never the same again."""
        tables = self.store.runs, self.store.shapes, self.store.releases
        return heard_from(self.store), [table.version() for table in tables]

    def _live(self, cutoff: float) -> dict[str, Manifest]:
        """The current release's, which must be whole, and those in use since the cutoff."""
        history, live = releases(self.store), {}
        for release, successor in zip(history, [*history[1:], None], strict=False):
            if successor is None:
                live[release.index] = read_manifest(self.store, release.index)
            elif successor.created.timestamp() >= cutoff:
                live |= self._if_whole(release.index)
        return live

    def _fallback(self) -> dict[str, Manifest]:
        """The last of the model that a rollback returns to. That needs its tables, but no index."""
        last_of = {release.model: release.index for release in releases(self.store)}
        row = next(earlier_models(self.store), None)
        return self._if_whole(last_of[row["model"]]) if row else {}

    def _if_whole(self, name: str) -> dict[str, Manifest]:
        with suppress(Damaged):
            return {name: read_manifest(self.store, name)}
        return {}

    def _keys(self, live: dict[str, Manifest]) -> set[str]:
        """Of the shapes that the store has or that a live release shows, and of their offspring."""
        store = self.store
        present = store.shapes.files()
        past = {name for manifest in live.values() for name in manifest.shapes} - set(present)
        files = [*present, *(name for name in past if (store.shapes.folder / name).is_file())]
        rows = with_parts(store.shapes.read_files(files, [*KEY_COLUMNS, "parts"]))
        keys = {key for name in KEY_COLUMNS for key in rows[name].drop_null().to_pylist()}
        pairs = store.matches.keys(METHOD).to_pylist()  # each begins with two geometries
        compared = (pair for pair in pairs if keys.issuperset(pair.split(":")[:2]))
        return keys | {*self._view_groups(keys), *compared}

    def _view_groups(self, keys: set[str]) -> Iterator[str]:
        others = set(self.store.views.keys(None).to_pylist()) - keys
        for key in keys if others else ():
            yield from takewhile(others.__contains__, (group_key(key, n) for n in count(1)))
