"""An evaluation's rows in `rankings`, `curves` and `metrics`."""

from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from vnn_core.settings import fingerprint
from vnn_core.store.keys import edition
from vnn_core.store.store import Store
from vnn_core.text import counted, one_line

if TYPE_CHECKING:
    from vnn_core.metrics.results import Scores


@dataclass(frozen=True)
class Evaluation:
    protocol: str
    catalog: str
    split: str
    model: str
    space: str
    reranked: bool
    evaluation: str = ""
    queries: int = 0
    gallery: int = 0
    metrics: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        scores = ", ".join(f"{name} {value:.4f}" for name, value in self.metrics.items())
        scores = scores or f"rankings are in the table `rankings`, evaluation {self.evaluation}"
        return (
            f"{one_line(self.catalog)}, {self.split} split, protocol {self.protocol}, "
            f"{counted(self.queries, 'quer[y|ies]')}, gallery {self.gallery}, "
            f"{self.space} descriptor"
            f"{', re-ranked' if self.reranked else ''}: {scores}"
        )


def named(
    evaluation: Evaluation, queries: pa.Table, gallery: pa.Table, *inputs: object
) -> Evaluation:
    """Its name holds what was asked, and then the key of all that the answer depends on."""
    asked = fingerprint(repr(evaluation), queries["catalog"].unique().to_pylist())
    return replace(evaluation, evaluation=edition(asked, *inputs) + shapes_digest(queries, gallery))


def shapes_digest(*sides: pa.Table) -> str:
    """How an evaluation's name ends, so that a report can tell when its shapes have changed."""
    columns = ["id", "key", "label", "sub_label"]
    return fingerprint(*(side.select(columns).to_pydict() for side in sides))


def load_evaluation(store: Store, name: str) -> Evaluation | None:
    rows = [row for row in store.metrics.rows(name) if row["label"] is None]
    if not rows:
        return None
    facts = {f.name: rows[0][f.name] for f in fields(Evaluation) if f.name != "metrics"}
    return Evaluation(**facts, metrics={row["metric"]: row["value"] for row in rows})


def save_evaluation(
    store: Store,
    evaluation: Evaluation,
    scores: "Scores",
    queries: pa.Table,
    gallery: pa.Table,
    neighbours: np.ndarray,
    neighbour_scores: np.ndarray,
) -> Evaluation:
    """`metrics` comes last: an evaluation that is there is whole. Then its older editions go."""
    name = evaluation.evaluation
    evaluation = replace(
        evaluation, queries=scores.queries, gallery=scores.gallery, metrics=scores.metrics
    )
    ids, labels = (np.array(gallery[column].to_pylist(), object) for column in ("id", "label"))
    rankings = [
        {
            "evaluation": name,
            "id": query["id"],
            "label": query["label"],
            "score": None if np.isnan(score) else score,
            "neighbour_ids": ids[rows],
            "neighbour_labels": labels[rows],
            "neighbour_scores": likeness,
            "relevant": (labels[rows] == query["label"]) & (query["label"] is not None),
        }
        for query, score, rows, likeness in zip(
            queries.to_pylist(), scores.per_query, neighbours, neighbour_scores, strict=True
        )
    ]
    store.rankings.replace(name, rankings)
    curve = zip(*scores.pr_curve, strict=True)
    store.curves.replace(
        name, [{"evaluation": name, "recall": r, "precision": p} for r, p in curve]
    )
    facts = asdict(evaluation) | {"created": datetime.now(UTC)}
    rows = [
        facts | {"label": label, "metric": metric, "value": value}
        for label, metrics in [(None, scores.metrics), *scores.per_class.items()]
        for metric, value in metrics.items()
    ]
    store.metrics.replace(name, rows)
    for table in (store.metrics, store.curves, store.rankings):
        table.supersede(name)
    return evaluation
