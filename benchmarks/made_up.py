"""A store of very many shapes, made by the real jobs with drawing and encoding left out."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vnn_core.catalogs.records import ShapeRecord
from vnn_core.ingest import Rendered
from vnn_core.store.keys import shape_key, views_partition
from vnn_core.store.shapes import Outcome

CLASSES, BATCH = 100, 256


def file_of(number: int) -> str:
    return f"class{number % CLASSES:02}/{number // 100_000}/{number:07}.off"


def number_of(path: str) -> int:
    return int(path[-11:-4])


def mesh_of(number: int) -> bytes:
    """A tetrahedron of its own height."""
    corners = f"0 0 0\n1 0 0\n0 1 0\n0 0 {1 + number / 1e6}\n"
    return f"OFF\n4 4 0\n{corners}3 0 2 1\n3 0 1 3\n3 1 2 3\n3 2 0 3\n".encode()


def write_files(folder: Path, numbers: range) -> None:
    for number in numbers:
        if not (file := folder / file_of(number)).parent.exists():
            file.parent.mkdir(parents=True)
        file.write_bytes(mesh_of(number))


def skip_drawing(
    _work: object, records: Sequence[ShapeRecord], _source: object, job: Any
) -> Iterator[Rendered]:
    """In place of `map_files`: the rows and files that rendering writes, with no pixels."""
    views, part = job.store.views, views_partition(job.recipe)
    for start in range(0, len(records), BATCH):
        outcomes = {}
        for record in records[start : start + BATCH]:
            content = hashlib.sha256(mesh_of(number_of(record.id))).hexdigest()
            outcomes[record.id] = Outcome(
                "ok", record.paths, None, shape_key(content, "z"), content, "z"
            )
        rows = views.to_arrow(
            [{"key": outcome.key, "recipe": part} for outcome in outcomes.values()]
        )
        yield Rendered(outcomes, views.write_file(part, [rows]), {})


def build_released(source: str, store: str) -> None:
    """With the code of commit 5b05482. Its night with no change opens neither vectors nor index."""
    from unittest.mock import patch

    import vnn
    from vnn_core.retrieval.index import Index
    from vnn_core.store.store import Store

    def no_index(opened: Any, name: str, *_: object) -> None:
        for file in ("items.parquet", "vectors.faiss"):
            (Index(opened, name).folder / file).write_bytes(b"")

    def judged(model: str, *_: object) -> None:
        Store.open(store).models.replace(model, [{"model": model, "verdict": "rejected"}])

    with (
        patch("vnn.pipelines.train.embed_keys"),
        patch("vnn.pipelines.render.map_files", skip_drawing),
        patch("vnn.pipelines.release.embed_keys"),
        patch.object(Index, "build", no_index),
    ):
        vnn.render(source, store, "parts", "z", "folders", confirm=True)
        with (
            patch("vnn.pipelines.train._run_workers", judged),
            patch("vnn.pipelines.train.with_view_groups"),
        ):
            vnn.nightly(store)


if __name__ == "__main__":
    build_released(*sys.argv[1:])
