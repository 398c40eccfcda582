"""Step: rank stored shapes as search does, and store the rankings with their scores."""

import numpy as np
import pyarrow as pa

from vnn.pipelines.runtime.runs import Run
from vnn.pipelines.steps.encode import describe
from vnn.pipelines.steps.ranking import NEIGHBOURS, Ranking, rank
from vnn_core.location import Location
from vnn_core.metrics.protocols import ProtocolName, protocol_named
from vnn_core.models.spaces import Space, resolve_space
from vnn_core.policy.splits import Split, require_split
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.columns import among
from vnn_core.store.evaluations import Evaluation, load_evaluation, named, save_evaluation
from vnn_core.store.registry import StoredModel


def score_shapes(
    run: Run,
    model: StoredModel,
    shapes: pa.Table,
    split: Split,
    protocol: ProtocolName,
    space: Space = "search",
    rerank: bool = True,
    queries: pa.Table | None = None,
    write: Location | None = None,
) -> Evaluation:
    """Under a two-set protocol with no `queries`, the split is asked against all the others."""
    store, spec, rules = run.store, model.spec, protocol_named(protocol)
    asked = gallery = require_split(shapes, split)
    if queries is not None:
        asked = queries
    elif not rules.same_set:
        gallery = require_split(shapes.filter(~among(shapes["id"], asked["id"])), "all")
    space, rerank = resolve_space(space, spec), rerank and space == "search"
    evaluation = Evaluation(protocol, shapes["catalog"][0].as_py(), split, model.id, space, rerank)
    evaluation = named(evaluation, asked, gallery, model.descriptors, spec.ranking)
    if not write and (stored := load_evaluation(store, evaluation.evaluation)):
        return stored
    describe(run, pa.concat_tables([asked, gallery]), model)

    def vectors(rows: pa.Table, kind: str = space) -> np.ndarray:
        return read_descriptors(store, model.descriptors, kind, rows["key"])

    with run.phase("evaluate"):
        from vnn_core.metrics.scoring import list_lengths, score

        ranking = rank(vectors(asked), vectors(gallery), spec.ranking if rerank else None)
        lengths = None
        if rules.needs_list_lengths and spec.head:
            lengths = list_lengths(vectors(asked, "class_scores").argmax(1).tolist())
        scores = score(
            protocol,
            ranking.distances,
            asked["label"].to_pylist(),
            gallery["label"].to_pylist(),
            query_sub_labels=asked["sub_label"].to_pylist(),
            gallery_sub_labels=gallery["sub_label"].to_pylist(),
            list_lengths=lengths,
        )
        best = ranking.rows[:, :NEIGHBOURS], ranking.scores[:, :NEIGHBOURS]
        evaluation = save_evaluation(store, evaluation, scores, asked, gallery, *best)
        if write:
            _write_official_files(write, protocol, ranking, gallery, lengths)
    return evaluation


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
