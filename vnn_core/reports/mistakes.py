"""Where a model goes wrong: retrieval strips, confused classes and doubtful labels."""

from collections import Counter, defaultdict
from typing import NamedTuple

import pyarrow.compute as pc

from vnn_core.store.arrays import read_descriptors
from vnn_core.store.parquet import read_chunks
from vnn_core.store.registry import StoredModel
from vnn_core.store.store import Store

STRIP_LENGTH, STRIPS_SHOWN = 10, 10
CONFUSED_SHOWN, DOUBTS_SHOWN = 20, 21
MIN_DOUBT = 0.7


class Strip(NamedTuple):
    """A query and its best results, without itself, up to the last of its class."""

    id: str
    label: str
    score: float
    results: list[tuple[str, str]]  # id and label


class Guess(NamedTuple):
    id: str
    label: str
    guess: str
    confidence: float


class Confusion(NamedTuple):
    labels: list[str]
    counts: list[list[int]]  # a row for each label; its last column is every class left out
    accuracy: float


def read_strips(store: Store, evaluation: str) -> dict[str, Strip]:
    strips = {}
    for file in store.rankings.files(evaluation):
        for chunk in read_chunks(store.rankings.folder / file, store.rankings.spec):
            columns = [chunk[name] for name in ("id", "label", "score")] + [
                pc.list_slice(chunk[name], 0, STRIP_LENGTH + 1)
                for name in ("neighbour_ids", "neighbour_labels")
            ]
            for query, label, score, ids, labels in zip(
                *(column.to_pylist() for column in columns), strict=True
            ):
                others = [result for result in zip(ids, labels, strict=True) if result[0] != query]
                if score is not None:
                    strips[query] = Strip(query, label, score, others[:STRIP_LENGTH])
    sizes = Counter(strip.label for strip in strips.values())
    for strip in strips.values():
        hits = [rank for rank, (_, label) in enumerate(strip.results, 1) if label == strip.label]
        if len(hits) == sizes[strip.label] - 1:  # what follows could not have been right
            del strip.results[max(hits, default=0) :]
    return {query: strip for query, strip in strips.items() if strip.results}


def typical(strips: dict[str, Strip]) -> list[Strip]:
    """The median query of each of the largest classes."""
    classes = defaultdict(list)
    for strip in sorted(strips.values(), key=lambda strip: strip.score):
        classes[strip.label].append(strip)
    largest = sorted(classes, key=lambda label: (-len(classes[label]), label))[:STRIPS_SHOWN]
    return [classes[label][len(classes[label]) // 2] for label in sorted(largest)]


def worst(strips: dict[str, Strip]) -> list[Strip]:
    imperfect = (strip for strip in strips.values() if strip.score < 1)
    return sorted(imperfect, key=lambda strip: strip.score)[:STRIPS_SHOWN]


def most_changed(first: dict[str, Strip], second: dict[str, Strip]) -> list[tuple[Strip, Strip]]:
    pairs = [(a, b) for a in first.values() if (b := second.get(a.id)) and a.score != b.score]
    return sorted(pairs, key=lambda pair: -abs(pair[0].score - pair[1].score))[: STRIPS_SHOWN // 2]


def guesses_by_neighbours(strips: dict[str, Strip]) -> list[Guess]:
    """The class that fills most of the first places that it could fill, however small it is.

    Another class needs two results to be sure. The query's own needs only the first result and
    half of its places.
    """
    sizes, guesses = Counter(strip.label for strip in strips.values()), []
    for strip in strips.values():
        found, own = [label for _, label in strip.results], strip.label
        places = {own: max(sizes[own] - 1, 1)}
        places |= {label: max(sizes[label], 2) for label in found if label != own}
        shares = {
            label: found[:count].count(label) / min(count, STRIP_LENGTH)
            for label, count in places.items()
        }
        is_at_home = found[0] == own and shares[own] >= 0.5
        guess = own if is_at_home else max(shares, key=shares.__getitem__)
        guesses.append(Guess(strip.id, own, guess, shares[guess]))
    return guesses


def guesses_by_classifier(store: Store, model: StoredModel, catalog: str) -> list[Guess]:
    """For every shape of a catalog, or for none if most of its labels are new to the model."""
    classes, described = model.spec.classes, store.descriptors.locate(model.descriptors)
    shapes = store.shapes.read(catalog, ["id", "label", "key"]).to_pylist()
    shapes = [shape for shape in shapes if shape["label"] and shape["key"] in described]
    trained = set(classes)
    known = [shape for shape in shapes if shape["label"] in trained]
    if len(known) <= len(shapes) / 2:
        return []
    scores = read_descriptors(
        store, model.descriptors, "class_scores", [shape["key"] for shape in known]
    )
    return [
        Guess(shape["id"], shape["label"], classes[row.argmax()], float(row.max()))
        for shape, row in zip(known, scores, strict=True)
    ]


def confusion(guesses: list[Guess]) -> Confusion | None:
    """Of many classes, those with the most mistakes."""
    if not guesses:
        return None
    pairs = Counter((guess.label, guess.guess) for guess in guesses)
    sizes, trouble = Counter(guess.label for guess in guesses), Counter[str]()
    for (label, guess), count in pairs.items():
        trouble.update({label: count, guess: count} if label != guess else {label: 0})
    labels = sorted(label for label, _ in trouble.most_common(CONFUSED_SHOWN))
    counts = [[pairs[label, guess] for guess in labels] for label in labels]
    return Confusion(
        labels,
        [[*row, sizes[label] - sum(row)] for label, row in zip(labels, counts, strict=True)],
        sum(pairs[label, label] for label in sizes) / len(guesses),
    )


def doubtful(guesses: list[Guess]) -> list[Guess]:
    wrong = [g for g in guesses if g.guess != g.label and g.confidence >= MIN_DOUBT]
    return sorted(wrong, key=lambda guess: -guess.confidence)[:DOUBTS_SHOWN]
