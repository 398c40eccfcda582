"""A training run's metrics per epoch, in the `epochs` table and for TensorBoard."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from vnn_core.store.store import Store


class History:
    def __init__(self, store: Store, model_id: str) -> None:
        self._store, self._model_id = store, model_id
        self._points: list[tuple[int, str, float]] = []

    def add(self, epoch: int, trained: Mapping[str, float], validated: Mapping[str, float]) -> None:
        for split, metrics in (("train", trained), ("validation", validated)):
            self._points += [(epoch, f"{split}/{name}", value) for name, value in metrics.items()]

    def to_bytes(self) -> bytes:
        return json.dumps(self._points).encode()

    def load(self, data: bytes) -> None:
        self._points = json.loads(data)

    def publish(self) -> None:
        """Write the whole history, so that a resumed run leaves no epoch twice."""
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.summary import scalar

        rows = [
            {"model": self._model_id, "epoch": epoch, "metric": metric, "value": value}
            for epoch, metric, value in self._points
        ]
        self._store.epochs.replace(self._model_id, rows)
        with tempfile.TemporaryDirectory() as folder:
            writer = EventsWriter(str(Path(folder, "events")))
            for epoch, metric, value in self._points:
                writer.write_event(Event(step=epoch, summary=scalar(metric, value)))
            writer.close()
            [events] = Path(folder).iterdir()
            target = self._store.root / "tensorboard" / self._model_id / "events.out.tfevents.vnn"
            target.write_bytes(events.read_bytes())
