"""A store of very many made-up shapes, grown from a real one and served as it is."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa

from vnn_core.models.statistics import unit
from vnn_core.retrieval.segments import write_segment
from vnn_core.retrieval.texts import update_texts
from vnn_core.searcher import Searcher
from vnn_core.store.columns import with_columns
from vnn_core.store.manifests import Space, TextSpace, manifest_file, write_manifest
from vnn_core.store.releases import switch
from vnn_core.store.shape_rows import write_small_files
from vnn_core.store.store import Store

NAME = "enlarged"
DISTINCT_VIEWS, ROWS_AT_ONCE = 1024, 4096
UNUSED = shutil.ignore_patterns("features", "descriptors")


def enlarged(source: Path, work: Path, size: int) -> Path:
    """Shapes `0.off` and so on. Each has a real one's surface, and a noisy blend of two vectors."""
    if (target := work / str(size)).exists():
        if manifest_file(Store.open(target), NAME).is_file():
            return target
        raise SystemExit(f"{target} was not finished: delete it")
    store = Store.open(shutil.copytree(source, target, ignore=UNUSED))
    real, rng = Searcher(store), np.random.default_rng(0)
    parents = rng.choice(np.flatnonzero(real.is_file), (size, 2))
    looks = _share_views(store, real.release.recipe, min(256, size // 8))
    ids, keys = [f"{n}.off" for n in range(size)], [looks[n % len(looks)] for n in range(size)]
    hashes = [f"{n:064x}" for n in range(size)]
    items = real.index.items.take(parents[:, 0])
    items = with_columns(items, id=ids, path=ids, content_hash=hashes, key=keys, look=keys)

    schema = store.shapes.spec.schema
    rows = pa.table([pa.nulls(size, field.type) for field in schema], schema=schema)
    columns = {name: items[name] for name in items.column_names if name in schema.names}
    files = write_small_files(store.shapes, "", with_columns(rows, **columns, status=["ok"] * size))
    segment = write_segment(store, items, _blends(real, parents, rng))
    changes = {
        "shapes": tuple(file.name for file in files),
        "spaces": {"search": Space(key=NAME, segments=(segment,))},
        "texts": update_texts(store, TextSpace(), items),
        "photos": None,
    }
    write_manifest(store, NAME, real.index.manifest.model_copy(update=changes))
    release = real.release
    switch(store, release, model=release.model, recipe=release.recipe, index=NAME, shapes=size)
    return target


def _blends(real: Searcher, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    known = real.index.vectors.vectors(np.arange(len(real.is_file)))
    vectors = np.empty((len(parents), known.shape[1]), np.float32)
    for start in range(0, len(parents), ROWS_AT_ONCE):
        first, second = known[parents[start : start + ROWS_AT_ONCE].T]
        noise = unit(rng.standard_normal(first.shape, np.float32))
        vectors[start : start + ROWS_AT_ONCE] = unit(first + 0.5 * second + 0.3 * noise)
    return vectors


def _share_views(store: Store, recipe: str, per_file: int) -> list[str]:
    """The keys of copies of real views, in files as rendering on two cores writes them."""
    keys = [f"{n:032x}" for n in range(DISTINCT_VIEWS)]
    refs = list(store.views.locate(recipe).values())
    for start in range(0, len(keys), per_file):
        part = keys[start : start + per_file]
        rows = store.views.take([refs[(start + n) % len(refs)] for n in range(len(part))])
        store.views.append(store.views.write_file(recipe, [with_columns(rows, key=part)]))
    return keys
