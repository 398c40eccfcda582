"""Steps: train a candidate, and let search use whichever model the gate prefers."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from vnn.pipelines.runtime.cluster import is_quick
from vnn.pipelines.runtime.runs import Run, say
from vnn.pipelines.runtime.tasks import map_blocks
from vnn.pipelines.steps.encode import describe
from vnn.pipelines.steps.models import fit, untrained_model
from vnn.pipelines.steps.publish import publish_instead
from vnn.pipelines.training.launch import training_seconds
from vnn_core.gate.folds import Fold, Retraining
from vnn_core.gate.verdicts import Contestant, judge, label_problem
from vnn_core.models.apart import call_apart
from vnn_core.models.presets import Recipe
from vnn_core.policy import lineage
from vnn_core.store.arrays import features_of, read_descriptors
from vnn_core.store.columns import among, places
from vnn_core.store.examples import Examples
from vnn_core.store.registry import StoredModel, model_row, update_model
from vnn_core.store.samples import SAMPLE
from vnn_core.store.shape_rows import readable_shapes


def retrain(run: Run, recipe: Recipe, workers: int | None) -> None:
    """Put a new candidate to the gate, if the labels have changed and are worth learning."""
    examples = lineage.training_examples(run.store)
    if not examples.can_train:
        say("no training: that needs labelled shapes of at least two classes")
    elif last := lineage.settled_candidate(run.store, recipe, examples):
        say(f"model {last['model']}: {lineage.standing(last)}")
    elif problem := (trial := Trial(run, recipe, examples)).label_problem():
        say(f"no training: {problem}")
        if trial.incumbent:
            trial.decide(None)
    else:
        candidate = fit(run, recipe, examples, workers)
        say(f"model {candidate.id}: {Trial(run, recipe, examples).decide(candidate)}")


class Trial:
    """The store's distinct shapes before the gate. Only the examples show it their labels."""

    def __init__(self, run: Run, recipe: Recipe, examples: Examples) -> None:
        self.run, self.examples = run, examples
        self.current = current = lineage.current_model(run.store)
        self.incumbent = current if current and current.spec.head else None
        self._recipe = current.recipe if current else recipe

    @cached_property
    def untrained(self) -> StoredModel:
        return untrained_model(self.run, self._recipe)

    @cached_property
    def shapes(self) -> pa.Table:
        """In the order of their keys, so that the verdict owes nothing to the files' names."""
        shapes = readable_shapes(self.run.store)
        return shapes.take(np.unique(places(shapes["key"], shapes["key"]))).sort_by("key")

    @cached_property
    def labels(self) -> list[str | None]:
        at = places(self.shapes["key"], self.examples.rows["key"])
        return [*np.append(self.examples.rows["label"].to_numpy(), [None])[at]]

    def label_problem(self) -> str | None:
        with self.run.phase("gate"):
            return label_problem(self.labels, self._contestant(self.untrained))

    def decide(self, candidate: StoredModel | None) -> str:
        """Release the winner, and return the verdict on the candidate."""
        store, incumbent = self.run.store, self.incumbent
        if candidate and lineage.is_settled(store, row := model_row(store, candidate.id) or {}):
            return lineage.standing(row)
        if candidate and incumbent and candidate.id == incumbent.id:
            incumbent = None  # it has yet to show that it beats the untrained model
        with self.run.phase("gate"):
            role, reason = judge(
                self.labels,
                self._contestant(self.untrained),
                self._contestant(incumbent) if incumbent else None,
                self._contestant(candidate, is_new=True) if candidate else None,
            )
        fallback = self.untrained if self._can_unseat() else self.incumbent
        winner = {"candidate": candidate, "incumbent": incumbent}.get(role, fallback)
        assert winner
        if publish_instead(self.run, winner, self.current).model != winner.id:
            return "not judged: another model was released meanwhile"
        if self.incumbent and winner is self.untrained:
            say(f"search goes back from model {self.incumbent.id} to the untrained one")
        verdict = f"{'promoted' if role == 'candidate' else 'rejected'}: {reason}"
        if candidate:
            update_model(store, candidate.id, verdict=verdict, winner=lineage.role_of(winner))
        return verdict

    def _can_unseat(self) -> bool:
        """Only its own catalogs' labels can, and unsound ones only if it has never won."""
        if not self.incumbent:
            return True
        row = model_row(self.run.store, self.incumbent.id) or {}
        if row["override"] == lineage.CHOSEN or set(row["catalogs"]) - set(self.examples.catalogs):
            return False
        return row["winner"] != row["model"] or not self.label_problem()

    def _contestant(self, model: StoredModel, is_new: bool = False) -> Contestant:
        store, row = self.run.store, model_row(self.run.store, model.id) or {}

        def vectors(rows: np.ndarray) -> np.ndarray:
            describe(self.run, shapes := self.shapes.take(rows), model)
            return read_descriptors(store, model.descriptors, "search", shapes["key"])

        def features(rows: np.ndarray) -> np.ndarray:
            return features_of(store, model.encoding.partition, self.shapes["key"].take(rows))

        if not model.spec.head:
            return Contestant(vectors, model.spec.ranking)
        seen = self.examples.train_rows  # all that it may have trained on
        if 0 < len(row["sample"] or ()) < SAMPLE:
            seen = seen.filter(among(lineage.labelled_keys(seen), row["sample"]))
        retraining = Retraining(model.recipe, model.spec.classes, features, _map_on_torch)
        return Contestant(
            vectors,
            model.spec.ranking,
            np.flatnonzero(among(self.shapes["key"], seen["key"])),
            proven=row["winner"] == model.id or row["override"] == lineage.CHOSEN,
            retraining=retraining if is_new and model.recipe.train.frozen else None,
        )


def _map_on_torch(work: Callable[[Fold], np.ndarray], folds: list[Fold]) -> Iterator[np.ndarray]:
    """Where Ray would gain nothing, the driver has just trained, and has torch loaded."""

    def train(block: list[Fold]) -> np.ndarray:
        return call_apart(work, *block)  # this process may have ranked with FAISS

    seconds = sum(training_seconds(fold.recipe.train, len(fold.labels)) for fold in folds)
    if is_quick(seconds):
        return (train([fold]) for fold in folds)
    return map_blocks(train, folds, most=1, cpu_seconds=seconds)
