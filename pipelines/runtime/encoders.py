"""Spread encoding and describing over actors, on GPUs where there are any."""

import math
from collections.abc import Iterator
from functools import partial

from vnn.pipelines.runtime.cluster import connect, is_quick
from vnn.pipelines.runtime.runs import Run
from vnn_core.embedding import Chunk, Embedder, Job, Written
from vnn_core.store.parquet import RowRef

VIEWS_PER_FILE = {"cpu": 1536, "cuda": 24576}  # some seconds of an actor's work
FEWEST_ROUNDS = 3
DESCRIPTORS_PER_FILE = 2048
SECONDS_PER_VIEW, SECONDS_PER_DESCRIPTOR = 0.025, 0.002  # roughly, on one core


def embed_on_actors(
    run: Run, to_encode: dict[str, RowRef], to_describe: dict[str, RowRef], job: Job
) -> Iterator[Written]:
    store = run.store
    cost = len(job.encoding.views) * job.encoding.encoder.cost

    def chunks(device: str, slots: int) -> list[Chunk]:
        """Of equal size, in whole rounds, so that all the actors end together."""
        rounds = math.ceil(cost * len(to_encode) / VIEWS_PER_FILE[device] / slots)
        size = math.ceil(len(to_encode) / max(FEWEST_ROUNDS, rounds) / slots) or 1
        return [*_chunks(True, to_encode, size), *_chunks(False, to_describe, DESCRIPTORS_PER_FILE)]

    seconds = SECONDS_PER_VIEW * cost * len(to_encode) + SECONDS_PER_DESCRIPTOR * len(to_describe)
    if is_quick(seconds):
        here = Embedder(store, job, "cpu", threads=None)
        if to_encode:
            here.keep_encoder()
        return map(here, chunks("cpu", 1))
    capacity = connect()
    from vnn.pipelines.runtime.actors import map_on_actors

    device = "cuda" if capacity.gpus and to_encode else "cpu"
    slots = capacity.gpus if device == "cuda" else capacity.cpus
    embedder = partial(Embedder, store, job, device, threads=1)
    if to_encode:
        embedder().keep_encoder()
    return map_on_actors(embedder, chunks(device, slots), slots, int(device == "cuda"))


def _chunks(encode: bool, refs: dict[str, RowRef], size: int) -> Iterator[Chunk]:
    keys = sorted(refs, key=refs.__getitem__)
    for start in range(0, len(keys), size):
        chunk = keys[start : start + size]
        yield Chunk(encode, chunk, [refs[key] for key in chunk])
