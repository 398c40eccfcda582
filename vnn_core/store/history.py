"""A training run's metrics per epoch, in the `epochs` table and for TensorBoard."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from vnn_core.store.store import Store


class History:
    def __init__(self, store: Store, model_id: str, epochs_done: int) -> None:
        self._store, self._model_id = store, model_id
        self._rows = [row for row in store.epochs.rows(model_id) if row["epoch"] <= epochs_done]

    def add(self, epoch: int, trained: Mapping[str, float], validated: Mapping[str, float]) -> None:
        self._rows += [
            {"model": self._model_id, "epoch": epoch, "metric": f"{split}/{name}", "value": value}
            for split, metrics in (("train", trained), ("validation", validated))
            for name, value in metrics.items()
        ]

    def publish(self) -> None:
        """Write the whole history, so that a resumed run leaves no epoch twice."""
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.summary import scalar

        self._store.epochs.replace(self._model_id, self._rows)
        with tempfile.TemporaryDirectory() as folder:
            writer = EventsWriter(str(Path(folder, "events")))
            for row in self._rows:
                summary = scalar(row["metric"], row["value"])
                writer.write_event(Event(step=row["epoch"], summary=summary))
            writer.close()
            [events] = Path(folder).iterdir()
            target = self._store.root / "tensorboard" / self._model_id / "events.out.tfevents.vnn"
            target.write_bytes(events.read_bytes())
