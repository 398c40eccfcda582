#!/usr/bin/env python
"""Stage: rank a catalog's labelled shapes, and store the rankings and their scores."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from typer import Option

from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.ranker import NEIGHBOURS, Ranking, rank
from vnn.pipelines.release import prepare_photo_index, rendered_shapes
from vnn.pipelines.render import add_photos
from vnn.pipelines.runtime.runs import current_run, stage
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.protocols import ProtocolName, protocol_named
from vnn_core.models.spaces import Space, resolve_space
from vnn_core.photos.index import PhotoIndex
from vnn_core.rendering.recipe import PICTURES
from vnn_core.retrieval.index import in_catalogs, index_name
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.evaluations import Evaluation, load_evaluation, save_evaluation
from vnn_core.store.keys import photo_encodings
from vnn_core.store.registry import current_release, load_model, model_row, require_release

if TYPE_CHECKING:
    from vnn.pipelines.photo_queries import PhotoBatch

Split = Literal["test", "val", "train", "all"]


@stage
def evaluate(
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    protocol: Annotated[
        ProtocolName | None,
        Option(envvar="VNN_PROTOCOL", help="By default modelnet, or mi3dor with --queries."),
    ] = None,
    split: Annotated[
        Split | None, Option(help="By default test; if there is none, what was not trained on.")
    ] = None,
    space: Annotated[
        Space, Option(help="What search ranks by, or a plain descriptor with no re-ranking.")
    ] = "search",
    rerank: Annotated[bool, Option(help="Re-rank the search space, as search does.")] = True,
    model: Annotated[str | None, Option(help="A model's id; by default the current one.")] = None,
    queries: Annotated[
        str | None, Option(help="A catalog, or a folder of photos, for mi3dor and open-set.")
    ] = None,
    write: Annotated[
        str | None, Option(help="A folder for SHREC's lists, PSB's .matrix or photos' rankings.")
    ] = None,
) -> Evaluation:
    """Score a catalog's rankings under an official protocol."""
    protocol = protocol or ("mi3dor" if queries else "modelnet")
    run, rules = current_run(), protocol_named(protocol)
    if queries and rules.same_set:
        raise VnnError(f"under {protocol} the gallery is its own queries: leave out --queries")
    model = model or require_release(run.store).model
    spec, catalog = load_model(run.store, model).spec, choose_catalog(run.store, catalog)
    if queries and queries not in read_catalogs(run.store):
        if space != "search" or not rerank:
            raise VnnError("photos are ranked as search ranks them: leave out --space, --no-rerank")
        return _evaluate_photos(protocol, catalog, split, model, _photo_catalog(queries), write)
    if write and not (rules.needs_list_lengths or protocol == "psb"):
        raise VnnError("--write is for photos, and for the protocols shrec16, shrec17 and psb")
    space, rerank = resolve_space(space, spec), rerank and space == "search"

    shapes = rendered_shapes(spec.render, [catalog])
    split = split or default_split(shapes, model)
    asked = gallery = _labelled(shapes, split)
    if queries:
        others = rendered_shapes(spec.render, [queries])
        asked = _labelled(others, default_split(others, model))
    elif not rules.same_set:
        gallery = _labelled(shapes.filter(pc.invert(pc.is_in(shapes["id"], asked["id"]))), "all")

    evaluation = Evaluation(protocol, catalog, split, model, space, rerank)
    name = fingerprint(repr(evaluation), index_name(model, asked), index_name(model, gallery))
    if not write and (stored := load_evaluation(run.store, name)):
        return stored
    keys = asked["key"].to_pylist(), gallery["key"].to_pylist()
    embed_keys([*keys[0], *keys[1]], spec, model)
    with run.phase("evaluate"):
        from vnn_core.metrics.scoring import list_lengths, score

        vectors = [read_descriptors(run.store, model, space, side) for side in keys]
        ranking = rank(vectors[0], vectors[1], spec.ranking if rerank else None)
        lengths = None
        if rules.needs_list_lengths and spec.head:
            predicted = read_descriptors(run.store, model, "class_scores", keys[0]).argmax(1)
            lengths = list_lengths(predicted.tolist())
        scores = score(
            protocol,
            ranking.distances,
            asked["label"].to_pylist(),
            gallery["label"].to_pylist(),
            query_sub_labels=asked["sub_label"].to_pylist(),
            gallery_sub_labels=gallery["sub_label"].to_pylist(),
            list_lengths=lengths,
        )
        evaluation = replace(evaluation, evaluation=name, metrics=scores.metrics)
        evaluation = replace(evaluation, queries=scores.queries, gallery=scores.gallery)
        best = ranking.rows[:, :NEIGHBOURS], ranking.scores[:, :NEIGHBOURS]
        save_evaluation(run.store, evaluation, scores, asked, gallery, *best)
        if write:
            _write_official_files(Location.parse(write), protocol, ranking, gallery, lengths)
    return evaluation


def _photo_catalog(queries: str) -> str:
    """A stored catalog by its name, or a source, which is stored as one."""
    store = current_run().store
    if queries in read_catalogs(store, "photos"):
        return queries
    source = Location.parse(queries)
    if not (source.is_s3 or os.path.exists(source.path)):
        known = ", ".join(read_catalogs(store, None))
        raise VnnError(f"no folder or catalog {queries!r}; this store has: {known}")
    return add_photos(queries, train=False)


def _evaluate_photos(
    protocol: str, catalog: str, split: Split | None, model: str, queries: str, write: str | None
) -> Evaluation:
    from vnn.pipelines.photo_queries import rank_photos, write_rankings

    index, batch, split = photo_batch(catalog, split, model, queries)
    evaluation = Evaluation(protocol, catalog, split, model, "photo", reranked=True)
    name = fingerprint(repr(evaluation), index.folder.name, index_name(model, batch.photos))
    evaluation = load_evaluation(current_run().store, name) or rank_photos(
        replace(evaluation, evaluation=name), batch, index.matcher
    )
    if write:
        write_rankings(Location.parse(write), evaluation)
    return evaluation


def photo_batch(
    catalog: str, split: Split | None, model: str, queries: str
) -> tuple[PhotoIndex, "PhotoBatch", Split]:
    """A catalog's test photos, and their gallery: with no labels to score by, all the shapes."""
    from vnn.pipelines.photo_queries import PhotoBatch, labels_as_spelt_in

    store = current_run().store
    spec, release = load_model(store, model).spec, current_release(store)
    items = rendered_shapes(spec.render, None if release and release.model == model else [catalog])
    _, index = prepare_photo_index(model, items)
    photos = rendered_shapes(PICTURES, [queries])
    if not len(photos := photos.filter(pc.equal(photos["split"], "test"))):
        raise VnnError(f"catalog {queries!r} has no test photos")
    gallery = in_catalogs(items.append_column("row", pa.array(range(len(items)))), [catalog])
    if split or any(labels_as_spelt_in(gallery, photos)):
        gallery = _labelled(gallery, split := split or default_split(gallery, model))
    allowed = np.isin(np.arange(len(items)), gallery["row"])
    rows = index.rows(allowed, by_words=False)
    encodings = photo_encodings(spec, index.contents.config)
    return index, PhotoBatch(photos, encodings, gallery, rows), split or "all"


def default_split(shapes: pa.Table, model: str) -> Split:
    """Never shapes that the model was trained on."""
    if len(in_split(shapes, "test")):
        return "test"
    trained_on = (model_row(current_run().store, model) or {}).get("catalogs") or []
    return "val" if shapes["catalog"][0].as_py() in trained_on else "all"


def in_split(shapes: pa.Table, split: Split) -> pa.Table:
    """The labelled shapes of a split."""
    shapes = shapes.filter(pc.is_valid(shapes["label"]))
    if split == "all":
        return shapes
    return shapes.filter(
        shapes["validation"] if split == "val" else pc.equal(shapes["split"], split)
    )


def _labelled(shapes: pa.Table, split: Split) -> pa.Table:
    if not len(chosen := in_split(shapes, split)):
        raise VnnError(f"there are no labelled shapes to evaluate (split: {split})")
    return chosen


def _write_official_files(
    folder: Location, protocol: str, ranking: Ranking, shapes: pa.Table, lengths: np.ndarray | None
) -> None:
    from vnn_core.metrics import writers

    ids = shapes["id"].to_pylist()
    if protocol == "psb":
        writers.write_cla(folder / "vnn.cla", ids, shapes["label"].to_pylist())
        writers.write_matrix(folder / "vnn.matrix", ranking.distances, len(ids))
    else:
        writers.write_ranked_lists(folder, ranking.distances, ids, lengths)


if __name__ == "__main__":
    run_as_script(evaluate)
