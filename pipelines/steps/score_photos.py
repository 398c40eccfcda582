"""Steps: rank a catalog's shapes for many photos on Ray, exactly as search ranks them for one."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn.pipelines.runtime.runs import Run, say
from vnn.pipelines.runtime.tasks import map_blocks
from vnn.pipelines.steps.draw import draw_looks
from vnn.pipelines.steps.encode import describe, encode
from vnn.pipelines.steps.publish import encode_for_photos, known_manifest
from vnn.pipelines.steps.ranking import NEIGHBOURS
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.ranking import distance_rows, nearest
from vnn_core.metrics.results import Curve, Scores
from vnn_core.metrics.scoring import score
from vnn_core.models.config import SIGLIP
from vnn_core.photos.classes import labels_as_spelt_in
from vnn_core.photos.index import not_multimodal, open_matcher
from vnn_core.photos.matcher import Gallery, Matcher
from vnn_core.photos.plan import plan_photos
from vnn_core.policy.lineage import training_catalogs
from vnn_core.policy.splits import Split, default_split, require_split
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import features_of
from vnn_core.store.columns import among, equal, with_columns
from vnn_core.store.evaluations import Evaluation, load_evaluation, named, save_evaluation
from vnn_core.store.keys import photo_encodings
from vnn_core.store.registry import StoredModel
from vnn_core.store.releases import current_release
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

SECONDS_PER_PHOTO = 0.02  # roughly, on one core
PHOTOS_PER_TASK = 32

Members = list[tuple[Matcher, Gallery]]


class Scorer(NamedTuple):
    """A matcher, and what it knows of a gallery. Several make an ensemble."""

    model: StoredModel
    matcher: Matcher
    gallery: Gallery
    key: str


def score_photos(
    run: Run,
    model: StoredModel,
    shapes: pa.Table,
    split: Split | None,
    protocol: str,
    photos: pa.Table,
    write: Location | None = None,
) -> Evaluation:
    """A catalog's test photos against a split. With no labels to score by, against all shapes."""
    store, name, gallery = run.store, photos["catalog"][0].as_py(), shapes
    if not len(photos := photos.filter(equal(photos["split"], "test"))):
        raise VnnError(f"catalog {name!r} has no test photos")
    if split or any(labels_as_spelt_in(shapes, photos)):
        split = split or default_split(shapes, training_catalogs(store, model))
        gallery = require_split(shapes, split)
    release = current_release(store)
    searched = readable_shapes(store) if release and release.model == model.id else shapes
    scorer = photo_scorer(run, model, searched, gallery)
    catalog = shapes["catalog"][0].as_py()
    evaluation = Evaluation(protocol, catalog, split or "all", model.id, "photo", reranked=True)
    evaluation = rank_photos(run, evaluation, photos, gallery, [scorer])
    if write:
        _write_rankings(store, write, evaluation)
    return evaluation


def photo_scorer(
    run: Run,
    model: StoredModel,
    searched: pa.Table,
    gallery: pa.Table,
    teachers: pa.Table | None = None,
) -> Scorer:
    """What a search among `searched` would score the gallery with."""
    store, plan = run.store, plan_photos(run.store, model, searched, teachers)
    seen = plan and among(gallery["catalog"], plan.shapes["catalog"].unique()).all()
    if not plan or not (seen or plan.examples):
        raise not_multimodal()
    describe(run, gallery, model)
    draw_looks(run, plan.shapes, model.spec.render)
    encode_for_photos(run, plan)
    known = known_manifest(store, current_release(store))
    contents = plan.fit(known.photos if known else None)
    matcher, names = (
        open_matcher(store, contents, model.model),
        ["looks", "meanings"][: 1 + bool(seen)],
    )
    spaces = {name: plan.vectors(matcher, name, gallery) for name in names}
    key = fingerprint(
        contents.inputs, contents.arrays, model.spec.ranking, gallery["look"].to_pylist()
    )
    return Scorer(model, matcher, Gallery(np.arange(len(gallery)), spaces), key)


def rank_photos(
    run: Run, evaluation: Evaluation, photos: pa.Table, gallery: pa.Table, scorers: list[Scorer]
) -> Evaluation:
    """Store each photo's best shapes and, where both have labels, the protocol's scores."""
    model, config = scorers[0].model, scorers[0].matcher.config
    encodings = photo_encodings(model.spec, config, SIGLIP)
    inputs = [scorer.key for scorer in scorers], [encoding.partition for encoding in encodings]
    evaluation = named(evaluation, photos, gallery, *inputs)
    if stored := load_evaluation(run.store, evaluation.evaluation):
        return stored
    for encoding in encodings:
        encode(run, photos, encoding, model.id)
    features = [features_of(run.store, e.partition, photos["key"])[:, 0] for e in encodings]
    labels = labels_as_spelt_in(gallery, photos)
    photos = with_columns(photos, label=labels)
    with run.phase("evaluate"):
        ranking = _Ranking([(s.matcher, s.gallery) for s in scorers], features, len(gallery))
        if any(labels):
            scores = score(
                evaluation.protocol, ranking.distances, labels, gallery["label"].to_pylist()
            )
        else:
            say("no photo has a label that the shapes have, so the rankings get no scores")
            ranked = sum(1 for _ in distance_rows(ranking.distances, len(photos), len(gallery)))
            nothing = np.full(ranked, np.nan), Curve(np.empty(0), np.empty(0))
            scores = Scores(evaluation.protocol, ranked, len(gallery), {}, {}, *nothing)
        best = ranking.rows, ranking.scores
        return save_evaluation(run.store, evaluation, scores, photos, gallery, *best)


def _write_rankings(store: Store, folder: Location, evaluation: Evaluation) -> None:
    """A line for each photo, as `vnn search --json` prints it."""
    lines = []
    for row in store.rankings.rows(evaluation.evaluation):
        columns = (row[f"neighbour_{name}"] for name in ("ids", "labels", "scores"))
        results = [
            {"id": name, "catalog": evaluation.catalog, "label": label, "score": round(value, 6)}
            for name, label, value in zip(*columns, strict=True)
        ]
        lines.append(json.dumps({"query": row["id"], "results": results}) + "\n")
    (folder / "rankings.jsonl").write_bytes("".join(lines).encode())


class _Ranking:
    """Gives a protocol its distances, and keeps each photo's best rows as it does."""

    def __init__(self, members: Members, features: list[np.ndarray], gallery: int) -> None:
        self._members, self._photos = members, list(zip(*features, strict=True))
        self.rows = np.zeros((len(self._photos), min(NEIGHBOURS, gallery)), np.int64)
        self.scores = np.zeros(self.rows.shape, np.float32)

    def distances(self, block: slice) -> np.ndarray:
        photos = self._photos[block]
        seconds = SECONDS_PER_PHOTO * len(photos) * len(self._members)
        scores = map_blocks(
            _mean_scores, photos, self._members, most=PHOTOS_PER_TASK, cpu_seconds=seconds
        )
        distances = -np.concatenate(list(scores))
        self.rows[block] = [nearest(row, self.rows.shape[1]) for row in distances]
        self.scores[block] = -np.take_along_axis(distances, self.rows[block], 1)
        return distances


def _mean_scores(photos: Sequence[Sequence[np.ndarray]], members: Members) -> np.ndarray:
    each = [[matcher.photo_scores(photo, seen) for photo in photos] for matcher, seen in members]
    return np.mean(each, axis=0)
