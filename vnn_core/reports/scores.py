"""The report's figures: stored evaluations, their curves, and training histories."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from vnn_core.errors import VnnError
from vnn_core.metrics.protocols import PROTOCOLS, Protocol
from vnn_core.policy.splits import FAIR_PROTOCOL
from vnn_core.reports.charts import Chart, line_chart
from vnn_core.reports.validity import Validity
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.registry import StoredModel
from vnn_core.store.store import Store

CURVES_SHOWN, CLASSES_SHOWN = 6, 40


class Setting(NamedTuple):
    """What two evaluations must share for their models to be compared."""

    catalog: str
    split: str
    protocol: str
    space: str
    reranked: bool


@dataclass
class Scored:
    name: str
    model: str
    setting: Setting
    created: datetime
    queries: int
    gallery: int
    objection: str | None  # why it no longer holds
    metrics: dict[str, float] = field(default_factory=dict)
    per_class: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def rules(self) -> Protocol:
        return PROTOCOLS[self.setting.protocol]

    @property
    def ranking(self) -> str:
        return f"{self.setting.space}{', re-ranked' if self.setting.reranked else ''}"


def evaluations(store: Store, model: StoredModel, catalog: str | None) -> dict[Setting, Scored]:
    """A model's newest evaluation in each setting. The one most like a real search comes first."""
    found, validity = dict[str, Scored](), Validity(store)
    for row in store.metrics.read().sort_by("created").to_pylist():
        if row["model"] != model.id or catalog not in (None, row["catalog"]):
            continue
        if (name := row["evaluation"]) not in found:
            setting = Setting(*(row[column] for column in Setting._fields))
            counts = row["queries"], row["gallery"]
            asked = Evaluation(model=model.id, **setting._asdict())
            objection = validity.objection(name, asked, model)
            found[name] = Scored(name, model.id, setting, row["created"], *counts, objection)
        scored, label = found[name], row["label"]
        values = scored.metrics if label is None else scored.per_class.setdefault(label, {})
        values[row["metric"]] = row["value"]

    def preference(scored: Scored) -> tuple[object, ...]:
        _, split, protocol, space, reranked = scored.setting
        likeness = scored.rules.same_set, split != "train", space == "search", reranked
        return (
            *likeness,
            split == "test",
            protocol == FAIR_PROTOCOL,
            protocol == "modelnet",
            scored.created,
        )

    newest = {s.setting: s for s in sorted(found.values(), key=lambda s: not s.objection)}
    return {s.setting: s for s in sorted(newest.values(), key=preference, reverse=True)}


def side_by_side(
    store: Store, models: list[StoredModel], catalog: str | None
) -> list[list[Scored]]:
    """For each setting that every model was scored in, their evaluations."""
    each = [evaluations(store, model, catalog) for model in models]
    shared = [[own[s] for own in each] for s in each[0] if all(s in own for own in each)]
    if len(models) > 1 and not shared:
        commands = " and ".join(f"`vnn evaluate --model {model.id}`" for model in models)
        raise VnnError(f"these models have not been scored on the same shapes: run {commands}")
    return shared


def recall_chart(store: Store, table: list[list[Scored]]) -> Chart | None:
    """The curves that share the first setting's shapes and protocol."""
    shown = [s for row in table for s in row if s.setting[:3] == table[0][0].setting[:3]]
    series = {
        f"{_tag(table[0], s.model)}{s.ranking}": [
            (row["recall"], row["precision"]) for row in store.curves.rows(s.name)
        ]
        for s in shown[:CURVES_SHOWN]
    }
    return line_chart("Precision", "recall", series)


def class_rows(compared: list[Scored]) -> list[tuple[str, list[float | None]]]:
    """Each model's headline score by class, worst first."""
    metric = compared[0].rules.headline
    labels = sorted(compared[0].per_class, key=lambda label: compared[0].per_class[label][metric])
    return [
        (label, [scored.per_class.get(label, {}).get(metric) for scored in compared])
        for label in labels[:CLASSES_SHOWN]
    ]


def training_charts(store: Store, models: list[str]) -> list[Chart]:
    series: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for letter, model in zip("AB", models, strict=False):
        for row in store.epochs.read(model).sort_by("epoch").to_pylist():
            split, _, metric = row["metric"].partition("/")
            name = f"{letter}: {split}" if len(models) > 1 else split
            series[metric][name].append((row["epoch"], row["value"]))
    charts = (line_chart(metric, "epoch", lines) for metric, lines in series.items())
    return list(filter(None, charts))


def _tag(compared: list[Scored], model: str) -> str:
    return "" if len(compared) == 1 else "A: " if model == compared[0].model else "B: "
