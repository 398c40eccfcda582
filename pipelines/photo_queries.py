"""Rank a catalog's shapes for many photos on Ray, exactly as search ranks them for one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from vnn.pipelines.photo_index import features_of
from vnn.pipelines.ranker import NEIGHBOURS
from vnn.pipelines.runtime.cluster import connect
from vnn.pipelines.runtime.runs import current_run, say
from vnn_core.location import Location
from vnn_core.metrics.ranking import distance_rows, nearest
from vnn_core.metrics.results import Curve, Scores
from vnn_core.metrics.scoring import score
from vnn_core.photos.config import class_key
from vnn_core.store.evaluations import Evaluation, save_evaluation
from vnn_core.store.keys import Encoding


class Scorer(Protocol):
    def photo_scores(self, features: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class PhotoBatch:
    photos: pa.Table
    encodings: list[Encoding]
    gallery: pa.Table
    rows: np.ndarray  # where the gallery's shapes are in the index


def rank_photos(evaluation: Evaluation, batch: PhotoBatch, scorer: Scorer) -> Evaluation:
    """Store each photo's best shapes and, where both have labels, the protocol's scores."""
    run, photos, gallery = current_run(), batch.photos, batch.gallery
    keys = photos["key"].to_pylist()
    features = [features_of(keys, encoding, evaluation.model)[:, 0] for encoding in batch.encodings]
    labels = labels_as_spelt_in(gallery, photos)
    photos = photos.drop_columns("label").append_column("label", pa.array(labels, pa.string()))
    with run.phase("evaluate"):
        ranking = _Ranking(scorer, features, batch.rows)
        if any(labels):
            scores = score(
                evaluation.protocol, ranking.distances, labels, gallery["label"].to_pylist()
            )
        else:
            say("no photo has a label that the shapes have, so the rankings get no scores")
            ranked = sum(1 for _ in distance_rows(ranking.distances, len(photos), len(gallery)))
            nothing = np.full(ranked, np.nan), Curve(np.empty(0), np.empty(0))
            scores = Scores(evaluation.protocol, ranked, len(gallery), {}, {}, *nothing)
        evaluation = replace(
            evaluation, queries=scores.queries, gallery=scores.gallery, metrics=scores.metrics
        )
        save_evaluation(
            run.store, evaluation, scores, photos, gallery, ranking.rows, ranking.scores
        )
    return evaluation


def labels_as_spelt_in(shapes: pa.Table, photos: pa.Table) -> list[str | None]:
    """Each photo's class among the shapes' classes, if it is one."""
    spelling = {class_key(label): label for label in shapes["label"].unique().to_pylist() if label}
    return [label and spelling.get(class_key(label)) for label in photos["label"].to_pylist()]


def write_rankings(folder: Location, evaluation: Evaluation) -> None:
    """A line for each photo, as `vnn search --json` prints it."""
    lines = []
    for row in current_run().store.rankings.rows(evaluation.evaluation):
        columns = (row[f"neighbour_{name}"] for name in ("ids", "labels", "scores"))
        results = [
            {"id": name, "catalog": evaluation.catalog, "label": label, "score": round(value, 6)}
            for name, label, value in zip(*columns, strict=True)
        ]
        lines.append(json.dumps({"query": row["id"], "results": results}) + "\n")
    (folder / "rankings.jsonl").write_bytes("".join(lines).encode())


class _Ranking:
    """Gives a protocol its distances, and keeps each photo's best rows as it does."""

    def __init__(self, scorer: Scorer, features: list[np.ndarray], gallery: np.ndarray) -> None:
        self._cpus = connect().cpus
        import ray

        self._shared, self._features = ray.put((scorer, gallery)), features
        self.rows = np.zeros((len(features[0]), min(NEIGHBOURS, len(gallery))), np.int64)
        self.scores = np.zeros(self.rows.shape, np.float32)

    def distances(self, block: slice) -> np.ndarray:
        import ray

        parts = np.array_split(np.arange(len(self.rows))[block], self._cpus)
        remote = ray.remote(_score_photos)
        tasks = [
            remote.remote(self._shared, [f[p] for f in self._features]) for p in parts if len(p)
        ]
        distances = -np.concatenate(ray.get(tasks))
        self.rows[block] = [nearest(row, self.rows.shape[1]) for row in distances]
        self.scores[block] = -np.take_along_axis(distances, self.rows[block], 1)
        return distances


def _score_photos(shared: tuple[Scorer, np.ndarray], features: list[np.ndarray]) -> np.ndarray:
    scorer, gallery = shared
    return np.stack([scorer.photo_scores(photo, gallery) for photo in zip(*features, strict=True)])
