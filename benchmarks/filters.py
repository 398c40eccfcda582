"""Filtered queries and queries by name on a million made-up shapes, beside a plain query by id.

python -m benchmarks.filters WORK_FOLDER [--count 1000000]

WORK_FOLDER needs 3 GB, and keeps the store for the next run. The shapes have no surfaces, so the
plain query verifies nothing and is as cheap as it can be. Times are CPU time on one thread.
"""

import time
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import typer
from threadpoolctl import threadpool_limits

from benchmarks.index import CLUSTERS, clustered_descriptors
from benchmarks.turns import take_turns, timed
from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe
from vnn_core.retrieval.segments import write_names
from vnn_core.retrieval.texts import update_texts
from vnn_core.retrieval.vectors import VectorIndex
from vnn_core.searcher import Searcher
from vnn_core.store.manifests import Blob, Manifest, Segment, Space, TextSpace, write_manifest
from vnn_core.store.registry import save_model
from vnn_core.store.releases import current_release, switch
from vnn_core.store.shape_rows import read_items, write_small_files
from vnn_core.store.store import Store

QUERIES, K = 40, 10
SHARES = [0.001, 0.006, 0.01, 0.03, 0.1, 0.3, 0.9]
SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]
MATERIALS = ["steel", "stainless steel", "brass", "aluminium", "nylon", "oak"]


def shape_rows(store: Store, labels: np.ndarray) -> pa.Table:
    """Names as a parts library has them, from 5,000 words of which a few are very common."""
    rng, count = np.random.default_rng(0), len(labels)
    words = ["".join(rng.choice(SYLLABLES, rng.integers(2, 5))) for _ in range(5000)]
    chosen = (len(words) ** rng.random((count, 2)) - 1).astype(int).tolist()
    sizes = rng.integers(1, [37, 61, 1000], (count, 3)).tolist()
    paths = [
        f"{words[label]}/{n // 1000}/{words[a].title()} {words[b]} M{d}x{5 * length} DIN{norm}.stl"
        for n, (label, (a, b), (d, length, norm)) in enumerate(
            zip(labels, chosen, sizes, strict=True)
        )
    ]
    keys, longest = pa.array([f"{n:032x}" for n in range(count)]), 1000 * rng.random(count)
    columns = {field.name: pa.nulls(count, field.type) for field in store.shapes.spec.schema}
    columns |= dict.fromkeys(("key", "look", "content_hash"), keys)
    columns |= {n: pa.repeat(v, count) for n, v in (("catalog", "parts"), ("format", "stl"))}
    columns |= {
        "id": [f"PN-{n:07}" for n in range(count)],
        "path": paths,
        "label": [f"class{label}" for label in labels],
        "status": pa.repeat("ok", count),
        "position": np.arange(count, dtype=float),
        "size_mm": pa.FixedSizeListArray.from_arrays(np.outer(longest, [1, 0.5, 0.2]).ravel(), 3),
        "attributes": [
            [("material", MATERIALS[n % len(MATERIALS)]), ("family", str(label))]
            for n, label in enumerate(labels)
        ],
    }
    return pa.table(columns, store.shapes.spec.schema)


def build(work: Path, count: int) -> Store:
    store = Store.open(work / "store", create=True)
    if current_release(store):
        return store
    if not (work / "labels.npy").is_file():
        vectors, labels = clustered_descriptors(count, seed=0)
        (work / "vectors.faiss").write_bytes(VectorIndex.build(vectors).to_bytes())
        np.save(work / "labels.npy", labels)
    rows = shape_rows(store, np.load(work / "labels.npy"))
    files = tuple(file.name for file in write_small_files(store.shapes, "parts", rows))
    items, recipe = read_items(store, files), Recipe()
    texts, seconds = timed(lambda: update_texts(store, TextSpace(), items))
    size = sum(blob.file(store).entry().size for blob in texts.segments[0].blobs)
    print(f"the text index took {seconds:.0f} CPU s, and holds {size / count:.0f} bytes a shape")
    segment = Segment(
        names=write_names(store, items.select(["catalog", "id", "key"])),
        vectors=Blob.write(store, "vectors.faiss", (work / "vectors.faiss").read_bytes()),
    )
    features = np.random.default_rng(0).standard_normal((8, 12, 8), np.float32)
    save_model(store, "model", Model.untrained(recipe.model_spec(), features), recipe)
    parts = {"shapes": files, "spaces": {"search": Space(key="", segments=(segment,))}}
    manifest = Manifest(model="model", descriptors="", views=(), features=(), texts=texts, **parts)
    write_manifest(store, manifest.name, manifest)
    switch(store, None, model="model", recipe="", index=manifest.name, shapes=count)
    return store


def recall(
    searcher: Searcher, rows: np.ndarray, likeness: np.ndarray, where: Sequence[str]
) -> float:
    """Of the ten nearest allowed shapes, among the candidates that the index gives a search."""
    index, found = searcher.index.vectors, []
    for vector, exact, condition in zip(index.vectors(rows), likeness, where, strict=True):
        allowed = searcher.allowed(where=condition)
        among = np.arange(len(exact)) if allowed is None else np.flatnonzero(allowed)
        best = among[np.argpartition(-exact[among], min(K, len(among) - 1))[:K]]
        [(near, _)] = index.nearest(vector[None], searcher.model.spec.ranking.shortlist, allowed)
        found += np.isin(best, near).tolist()
    return float(np.mean(found))


def main(work: Path, count: int = 1_000_000) -> None:
    searcher, rng = Searcher(build(work, count)), np.random.default_rng(1)
    count, vectors = searcher.release.shapes, searcher.index.vectors.vectors
    rows = rng.choice(count, QUERIES, replace=False)
    blocks = np.array_split(np.arange(count), 1 + count // 4096)
    likeness = np.hstack([vectors(rows) @ vectors(block).T for block in blocks])
    items = searcher.items(rows)

    def report(title: str, query: Callable[[int], object], figure: str) -> None:
        contenders = {"plain": lambda n: searcher.search(items[n]["id"]), "other": query}
        take_turns(contenders, [0], time.process_time)  # warms up
        plain, other = take_turns(contenders, range(1, QUERIES), time.process_time).values()
        times = f"{1e3 * other / (QUERIES - 1):6.1f} ms, plain {1e3 * plain / (QUERIES - 1):.1f}"
        print(f"{title:44}{times}: {other / plain:.2f}x  {figure}", flush=True)

    print(f"no filter: recall {recall(searcher, rows, likeness, [[]] * QUERIES):.3f}")
    # A size is independent of the shape. A family is some clusters, seldom the query's own.
    for (field, top), share in product((("size_mm", 1000), ("family", CLUSTERS)), SHARES):
        if field == "family" and share * top < 1:
            continue
        starts = rng.uniform(-0.5, (1 - share) * top - 0.5, QUERIES).clip(0)
        where = [f"{field}={start:.4f}..{start + share * top:.4f}" for start in starts]
        allowed = np.mean([searcher.allowed(where=one).mean() for one in where])
        figure = f"recall {recall(searcher, rows, likeness, where):.3f}"
        searcher.filters.mask.cache_clear()  # each query brings a filter of its own
        title = f"{field}, {allowed:.2%} allowed"
        report(title, lambda n, w=where: searcher.search(items[n]["id"], where=w[n]), figure)

    names = [item["path"].rpartition("/")[2] for item in items]
    whole = {
        "a file's name": names,
        "its words, in another order": [" ".join(name[:-4].split()[::-1]) for name in names],
        "its name with a typo": [name[:2] + name[3:-4] for name in names],
        "a part number": [item["id"].replace("-", " ").lower() for item in items],
    }
    partial = {
        "one word of it": [name.split()[0] for name in names],
        "a word and a size": [" ".join(name.split()[1:3]) for name in names],
        "a size alone": [name.split()[2] for name in names],
    }
    for title, texts in (whole | partial).items():
        first = [searcher.search_text(text).rows[0] for text in texts]
        figure = f"first in {np.mean(first == rows):.2f}" if title in whole else ""
        report(title, lambda n, texts=texts: searcher.search_text(texts[n]), figure)


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
