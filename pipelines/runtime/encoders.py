"""Spread encoding and describing over actors, on GPUs where there are any."""

import math
from collections.abc import Iterator
from functools import partial

from vnn.pipelines.runtime.cluster import connect, has_only_own_cpus, is_quick, own_cpus
from vnn.pipelines.runtime.runs import Run
from vnn_core.embedding import Chunk, Embedder, Job, Written
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store

VIEWS_PER_FILE = {"cpu": 1536, "cuda": 24576}  # some seconds of an actor's work
FEWEST_ROUNDS = 3
DESCRIPTORS_PER_FILE = 2048
SECONDS_PER_VIEW, SECONDS_PER_DESCRIPTOR = 0.025, 0.002  # roughly, on one core


def embed_on_actors(
    run: Run, to_encode: dict[str, RowRef], to_describe: dict[str, RowRef], job: Job
) -> Iterator[Written]:
    for written in _embed(run.store, to_encode, to_describe, job):
        run.note_device("encode" if to_encode else "describe", written.device)
        yield written


def _embed(
    store: Store, to_encode: dict[str, RowRef], to_describe: dict[str, RowRef], job: Job
) -> Iterator[Written]:
    views = len(to_encode) * len(job.encoding.views) * job.encoding.encoder.cost

    def chunks(files: float, actors: int) -> list[Chunk]:
        """Of equal size, in whole rounds, so that all the actors end together."""
        rounds = max(FEWEST_ROUNDS if actors > 1 else 1, math.ceil(files / actors))
        size = math.ceil(len(to_encode) / rounds / actors) or 1
        return [*_chunks(True, to_encode, size), *_chunks(False, to_describe, DESCRIPTORS_PER_FILE)]

    seconds = SECONDS_PER_VIEW * views + SECONDS_PER_DESCRIPTOR * len(to_describe)
    # On one machine's CPUs, threads are as fast as actors, start at once and share the weights.
    capacity = None if is_quick(seconds) or has_only_own_cpus() else connect()
    gpu = bool(capacity and to_encode and capacity.most_gpus)
    here = Embedder(store, job, threads=own_cpus())
    if to_encode:
        here.keep_encoder(for_gpu=gpu)
    if not capacity:
        return map(here, chunks(views / VIEWS_PER_FILE["cpu"], 1))
    from vnn.pipelines.runtime.actors import map_on_actors

    running = capacity.gpus if gpu else capacity.cpus
    most = capacity.most_gpus if gpu else capacity.most_cpus
    files = views / VIEWS_PER_FILE["cuda" if gpu else "cpu"]
    # All that is running, and a further node only for whole files of work.
    worth = math.ceil(files + len(to_describe) / DESCRIPTORS_PER_FILE)
    actors = min(most, max(1, running, worth))
    embedder = partial(Embedder, store, job, gpu, threads=1)
    return map_on_actors(embedder, chunks(files, actors), actors, int(gpu))


def _chunks(encode: bool, refs: dict[str, RowRef], size: int) -> Iterator[Chunk]:
    keys = sorted(refs, key=refs.__getitem__)
    for start in range(0, len(keys), size):
        chunk = keys[start : start + size]
        yield Chunk(encode, chunk, [refs[key] for key in chunk])
