#!/usr/bin/env python
"""Stage: rank a catalog's labelled shapes, and store the rankings and their scores."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from typer import Option

from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.ranker import NEIGHBOURS, Ranking, rank
from vnn.pipelines.release import rendered_shapes
from vnn.pipelines.runs import current_run, stage
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.protocols import ProtocolName, protocol_named
from vnn_core.models.spaces import Space, resolve_space
from vnn_core.retrieval.index import index_name
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.catalogs import choose_catalog
from vnn_core.store.evaluations import Evaluation, load_evaluation, save_evaluation
from vnn_core.store.registry import load_model, model_row, require_release

Split = Literal["test", "val", "train", "all"]


@stage
def evaluate(
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    protocol: Annotated[ProtocolName, Option(envvar="VNN_PROTOCOL")] = "modelnet",
    split: Annotated[
        Split | None, Option(help="By default test; if there is none, what was not trained on.")
    ] = None,
    space: Annotated[
        Space, Option(help="What search ranks by, or a plain descriptor with no re-ranking.")
    ] = "search",
    rerank: Annotated[bool, Option(help="Re-rank the search space, as search does.")] = True,
    model: Annotated[str | None, Option(help="A model's id; by default the current one.")] = None,
    queries: Annotated[
        str | None, Option(help="The catalog of queries, for mi3dor and open-set.")
    ] = None,
    write: Annotated[
        str | None, Option(help="A folder for SHREC's ranked lists or PSB's .matrix.")
    ] = None,
) -> Evaluation:
    """Score a catalog's rankings under an official protocol."""
    run, rules = current_run(), protocol_named(protocol)
    if write and not (rules.needs_list_lengths or protocol == "psb"):
        raise VnnError("--write is for the protocols shrec16, shrec17 and psb")
    if queries and rules.same_set:
        raise VnnError(f"under {protocol} the gallery is its own queries: leave out --queries")
    model = model or require_release(run.store).model
    spec, catalog = load_model(run.store, model).spec, choose_catalog(run.store, catalog)
    space, rerank = resolve_space(space, spec), rerank and space == "search"

    shapes = rendered_shapes(spec.render, [catalog])
    split = split or default_split(shapes, model)
    asked = gallery = _labelled(shapes, split)
    if queries:
        others = rendered_shapes(spec.render, [choose_catalog(run.store, queries)])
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
