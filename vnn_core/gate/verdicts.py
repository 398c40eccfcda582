"""The gate. A trained model serves search only on evidence that it beats the untrained one.

A catalog is given as `labels`: one for each distinct shape in search, and None for a shape that
has no label or is in the test split. Rows are places in that list. This module loads no torch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from vnn_core.gate import evidence
from vnn_core.gate.evidence import Estimate, estimate, first_tier, with_classmates
from vnn_core.gate.folds import Retraining
from vnn_core.models.config import RankingConfig

Labels = Sequence[str | None]
Role = Literal["untrained", "incumbent", "candidate"]

SAMPLE = 800  # shapes of each kind: held out, trained on and unlabelled
CLASSMATES = 16  # are sampled together, so that a sample of many classes still has pairs
ENOUGH_HELD_OUT = 200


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
    vectors = untrained.vectors(rows)
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    agrees = (classes[likeness.argmax(1)] == classes)[paired]
    chance = ((np.bincount(classes)[classes] - 1) / (len(rows) - 1))[paired]
    # Two shapes are often each other's nearest, which can double the variance.
    noise = evidence.STANDARD_ERRORS * np.sqrt(2 * np.sum(chance * (1 - chance)))
    if agrees.sum() - chance.sum() > noise:
        return None
    return (
        f"the shapes do not predict the labels: {agrees.mean():.0%} of {len(agrees)} shapes have "
        f"the label of their nearest, and chance gives {chance.mean():.0%}"
    )


def judge(
    labels: Labels,
    untrained: Contestant,
    incumbent: Contestant | None = None,
    candidate: Contestant | None = None,
) -> Verdict:
    """Which model should serve search, and why. Each is asked once for 2,400 vectors at most."""
    if problem := label_problem(labels, untrained):
        return Verdict("untrained", problem)
    given: dict[Role, Contestant | None] = {"incumbent": incumbent, "candidate": candidate}
    trial = _Trial(labels, untrained, {role: model for role, model in given.items() if model})
    winner: Role = "untrained"
    reasons = []
    if incumbent:
        gain, reason = trial.compare("incumbent", "untrained")
        if gain.is_gain or (incumbent.proven and not gain.is_loss):
            winner = "incumbent"
        reasons.append(reason)
    if candidate:
        gain, reason = trial.compare("candidate", "untrained")
        reasons.append(reason)
        if gain.is_gain and winner == "incumbent":
            gain, reason = trial.compare("candidate", "incumbent")
            reasons.append(reason)
        if gain.is_gain:
            winner = "candidate"
    return Verdict(winner, "; ".join(reasons) or "there is no trained model")


class _Trial:
    """Every contestant's search results on one sample of the catalog."""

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
        self.classes = classes[rows]

        vectors = untrained.vectors(rows)
        self.strangers = evidence.strangers(vectors, labelled[rows])
        self.strange_share = (~labelled).mean() * _mean(self.strangers[~labelled[rows]])
        self.results: dict[Role, np.ndarray] = {
            "untrained": evidence.search(vectors, untrained.ranking)
        }
        self.unseen: dict[Role, np.ndarray] = {"untrained": labelled[rows]}
        for role, model in trained.items():
            vectors, seen = model.vectors(rows), np.isin(rows, model.trained_on)
            if model.retraining and seen.any():
                names = np.array([labels[row] for row in rows[seen]])
                vectors = vectors.copy()
                vectors[seen] = model.retraining.unseen(rows[seen], names, vectors[seen])
                seen[:] = False
            self.results[role] = evidence.search(vectors, model.ranking)
            self.unseen[role] = labelled[rows] & ~seen

    def compare(self, new: Role, old: Role) -> tuple[Estimate, str]:
        """The gain in first tier over the whole catalog, from shapes that neither trained on."""
        judged = self.unseen[new] & self.unseen[old]

        def tier(role: Role, among: np.ndarray) -> float:
            return first_tier(self.results[role], self.classes, among)

        def net(among: np.ndarray) -> float:
            gain = (1 - self.strange_share) * (tier(new, among) - tier(old, among))
            return gain - self.strange_share * (self._changed(new) - self._changed(old))

        gain = estimate(net, judged)
        return gain, (
            f"{new} against {old}: first tier {tier(new, judged):.3f} against "
            f"{tier(old, judged):.3f} on {with_classmates(self.classes, judged).sum()} shapes, "
            f"strangers {self.strange_share:.0%}, changed {self._changed(new):.0%}, "
            f"net {gain.value:+.3f} ± {gain.noise:.3f}"
        )

    def _changed(self, role: Role) -> float:
        pair = self.results[role][self.strangers], self.results["untrained"][self.strangers]
        return _mean(evidence.changed(*pair))


def _mean(values: np.ndarray) -> float:
    return float(values.sum() / max(len(values), 1))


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
