"""Steps: write the features and the descriptors that stored shapes lack."""

from concurrent.futures import Executor, ThreadPoolExecutor

import pyarrow as pa

from vnn.pipelines.runtime.cluster import on_exit
from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.encoders import embed_on_actors
from vnn.pipelines.runtime.pools import new_child
from vnn.pipelines.runtime.runs import Run, progress, say
from vnn.pipelines.steps.draw import draw_missing
from vnn_core.cache import is_cached
from vnn_core.embedding import Job, Written
from vnn_core.models.config import EncoderSpec
from vnn_core.models.encoders import graph_part, keep_encoder
from vnn_core.rendering.recipe import PICTURES
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.keys import Encoding, views_partition
from vnn_core.store.registry import StoredModel


def prepare_encoder(run: Run, spec: EncoderSpec) -> None:
    """Begin to fetch it while files are read. If that fails, `encode` tries again and says why."""
    shelf = StoreShelf(run.store.root)
    path = shelf.path(graph_part(spec, None))
    if (run.store.root / path).is_file():
        return
    if is_cached(path):
        worker: Executor = ThreadPoolExecutor(1)
        on_exit(worker.shutdown)
        shelf = StoreShelf(run.store.root, writer=True)
    else:
        say(f"{spec.name} is new to this machine: it is downloaded and converted once")
        worker = new_child()  # which can be stopped, and gives its memory back
    worker.submit(keep_encoder, spec, None, shelf, on_torch=False)


def encode(run: Run, shapes: pa.Table, encoding: Encoding, model_id: str | None = None) -> None:
    """The model is needed if it holds the encoder's weights."""
    missing = run.store.features.lacking(encoding.partition, shapes)
    _fill(run, missing, Job(encoding, model_id, descriptors=None))


def describe(run: Run, shapes: pa.Table, model: StoredModel) -> None:
    missing = run.store.descriptors.lacking(model.descriptors, shapes)
    _fill(run, missing, Job(model.encoding, model.id, model.descriptors))


def _fill(run: Run, shapes: pa.Table, job: Job) -> None:
    store, (recipe, _), part = run.store, job.encoding, job.encoding.partition
    run.counts.update(encoded=0)
    if not len(shapes):
        return
    draw_missing(run, unencoded := store.features.lacking(part, shapes), recipe)
    to_describe = store.features.locate(part, shapes["key"])
    to_encode = store.views.locate(views_partition(recipe), unencoded["key"])

    def commit(results: list[Written]) -> None:
        store.features.append([file for result in results for file in result.features])
        store.descriptors.append([file for result in results for file in result.descriptors])

    phase = "encode" if to_encode else "describe"
    unit = "photo" if recipe == PICTURES else "shape"
    with run.phase(phase), progress(phase, len(to_encode) + len(to_describe), unit) as bar:
        for written in committing(embed_on_actors(run, to_encode, to_describe, job), commit):
            bar.update(written.shapes)
            run.counts["encoded"] += sum(file.rows for file in written.features)
            run.counts["described"] += sum(file.rows for file in written.descriptors)
