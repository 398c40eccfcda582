"""The gate. A trained model serves search only on evidence that it beats the untrained one.

A catalog is given as `labels`: one for each distinct shape in search, in a fixed order, and None
for a shape that has no label or is in the test split. Rows are places in that list.
This module loads FAISS, and no torch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from vnn_core.gate import evidence
from vnn_core.gate.evidence import Estimate, estimate, with_classmates
from vnn_core.gate.folds import Retraining
from vnn_core.models.config import RankingConfig

Labels = Sequence[str | None]
Role = Literal["untrained", "incumbent", "candidate"]

SAMPLE = 800  # shapes of each kind: held out, trained on and unlabelled
CLASSMATES = 16  # are sampled together, so that a sample of many classes still has pairs
ENOUGH_HELD_OUT = 200  # to do without cross-validation


@dataclass(frozen=True)
class Contestant:
    """A model, as the gate sees it."""

    vectors: Callable[[np.ndarray], np.ndarray]  # the search vectors of these rows, in their order
    ranking: RankingConfig
    # The rows that it trained on under their present labels. If unknown, all that it may have.
    trained_on: Sequence[int] | np.ndarray = ()
    proven: bool = False  # an incumbent that won at this gate, or that a person chose
    retraining: Retraining | None = None  # a candidate whose encoder is frozen


class Verdict(NamedTuple):
    winner: Role
    reason: str


def label_problem(labels: Labels, untrained: Contestant) -> str | None:
    """Why these labels are not worth training on, if so. Then the untrained model wins."""
    classes = _numbered(labels)
    rows = _sample(classes, classes > 0)
    classes = classes[rows]
    paired = with_classmates(classes, classes > 0)
    if len(set(classes[paired])) < 2:
        return "too few labels: it takes two classes of at least two shapes"
    nearest = evidence.likeness_of(untrained.vectors(rows)).argmax(1)
    agrees = (classes[nearest] == classes)[paired]
    chance = ((np.bincount(classes)[classes] - 1) / (len(rows) - 1))[paired]
    # Two shapes are often each other's nearest, which can double the variance.
    noise = evidence.STANDARD_ERRORS * np.sqrt(2 * np.sum(chance * (1 - chance)))
    if agrees.sum() - chance.sum() > noise:
        return None
    return (
        f"the shapes do not predict the labels beyond doubt: {agrees.mean():.0%} of {len(agrees)} "
        f"have the label of their nearest, and chance gives {chance.mean():.0%}"
    )


def judge(
    labels: Labels,
    untrained: Contestant,
    incumbent: Contestant | None = None,
    candidate: Contestant | None = None,
) -> Verdict:
    """Which model should serve search, and why. No call asks for over 3 x `SAMPLE` vectors."""
    if problem := label_problem(labels, untrained):
        return Verdict("untrained", problem)
    given: dict[Role, Contestant | None] = {"incumbent": incumbent, "candidate": candidate}
    trained = {role: model for role, model in given.items() if model}
    if not trained:
        return Verdict("untrained", "there is no trained model")
    trial = _Trial(labels, untrained, trained)
    winner: Role = "untrained"
    if incumbent and (trial.holds() if incumbent.proven else trial.beats("incumbent", winner)):
        winner = "incumbent"
    rivals: list[Role] = ["untrained"] if winner == "untrained" else ["untrained", winner]
    if candidate and all(trial.beats("candidate", rival) for rival in rivals):
        winner = "candidate"
    return Verdict(winner, "; ".join(trial.findings))


class _Trial:
    """Each contestant's search results on one sample of the catalog, and what they show."""

    def __init__(
        self, labels: Labels, untrained: Contestant, trained: dict[Role, Contestant]
    ) -> None:
        classes = _numbered(labels)
        labelled = classes > 0
        held_out = labelled.copy()
        for model in trained.values():
            held_out[np.asarray(model.trained_on, int)] = False
        few = with_classmates(classes, held_out).sum() < ENOUGH_HELD_OUT
        kinds = [held_out, labelled & ~held_out & few, ~labelled]
        rows = np.concatenate([_sample(classes, kind) for kind in kinds])
        self.classes, self.labelled = classes[rows], labelled[rows]
        self.findings: list[str] = []

        vectors = untrained.vectors(rows)
        self.likeness = evidence.likeness_of(vectors)
        # Sampled with no regard to class, as the unlabelled shapes are.
        known = untrained.vectors(_sample(np.zeros_like(classes), labelled))
        strange = evidence.strangers(known, vectors[~self.labelled])
        self.strangers = np.flatnonzero(~self.labelled)[strange]
        self.strange_share = np.mean(~labelled) * evidence.mean(strange)
        self.results = {"untrained": evidence.search(vectors, untrained.ranking)}
        self.unseen = {"untrained": self.labelled}
        for role, model in trained.items():
            vectors, seen = model.vectors(rows).copy(), np.isin(rows, model.trained_on)
            if model.retraining and seen.any():
                names = [str(labels[row]) for row in rows[seen]]
                vectors[seen] = model.retraining.unseen(rows[seen], names, vectors[seen])
                seen[:] = False
            self.results[role] = evidence.search(vectors, model.ranking)
            self.unseen[role] = self.labelled & ~seen

    def beats(self, new: Role, old: Role) -> bool:
        """Whether shapes that neither trained on show a gain over the whole catalog."""
        judged = self.unseen[new] & self.unseen[old]
        gain, figures = self._gain(new, old, judged, self.strange_share)
        word = "beats" if gain.is_gain else "loses to" if gain.is_loss else "is not shown to beat"
        if gain.is_gain and old == "untrained" and (mix_up := self._mix_up(new, judged)):
            word, figures = "loses to", f"{figures}, but {mix_up}"
        rival = "the untrained model" if old == "untrained" else f"the {old}"
        self.findings.append(f"the {new} {word} {rival}: {figures}")
        return word == "beats"

    def holds(self) -> bool:
        """Whether nothing shows the incumbent to be worse than the untrained model.

        Its unseen shapes may be too few to show what it gains. So harm to strangers is set against
        the gain on all labelled shapes, which can only flatter it.
        """
        for judged, share in ((self.unseen["incumbent"], 0), (self.labelled, self.strange_share)):
            gain, figures = self._gain("incumbent", "untrained", judged, share)
            if gain.is_loss:
                self.findings.append(f"the incumbent loses to the untrained model: {figures}")
                return False
        self.findings.append("the incumbent is not shown to be worse than the untrained model")
        return True

    def _mix_up(self, role: Role, judged: np.ndarray) -> str | None:
        """Where labels gather unlike shapes, as sellers do, mixing those up raises first tier."""
        (share, before), (_, after) = (
            evidence.look_alikes(results, self.classes, judged, self.likeness)
            for results in (self.results["untrained"], self.results[role])
        )
        if share > 0.5 or after >= before:
            return None
        return (
            f"the labels gather unlike shapes: only {share:.0%} of a shape's classmates look like "
            f"it, and the mAP of those falls from {before:.3f} to {after:.3f}"
        )

    def _gain(self, new: Role, old: Role, judged: np.ndarray, share: float) -> tuple[Estimate, str]:
        """In first tier. For a `share` of strangers, each result that changes counts as lost."""

        def tier(role: Role, among: np.ndarray) -> float:
            return evidence.first_tier(self.results[role], self.classes, among)

        def changed(role: Role) -> float:
            after, before = self.results[role], self.results["untrained"]
            return evidence.changed(after[self.strangers], before[self.strangers])

        harm = share * (changed(new) - changed(old))
        gain = estimate(
            lambda some: (1 - share) * (tier(new, some) - tier(old, some)) - harm, judged
        )
        count = with_classmates(self.classes, judged).sum()
        figures = (
            f"first tier {tier(new, judged):.3f} against {tier(old, judged):.3f} on {count} shapes"
        )
        parts = [figures if count else "no two shapes of a class are held out"]
        if share:
            parts.append(
                f"{changed(new):.0%} of results changed for the {share:.0%} of the catalog "
                "that is unlike the labelled shapes"
            )
        return gain, ", ".join([*parts, f"a gain of {gain.value:+.3f} +/- {gain.noise:.3f}"])


def _numbered(labels: Labels) -> np.ndarray:
    """Classes from 1, and 0 for no label."""
    numbers: dict[str | None, int] = {None: 0}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], int)


def _sample(classes: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Up to `SAMPLE` of the marked rows, each as likely as any other."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(marked))
    rows = rows[np.argsort(classes[rows], kind="stable")]
    draws = rng.random(len(rows))[np.arange(len(rows)) // CLASSMATES]
    return rng.permutation(rows[np.argsort(draws, kind="stable")[:SAMPLE]])
