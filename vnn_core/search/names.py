"""Words against names, paths, labels and attributes. A score depends on no other shape."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from tantivy import Occur, Query

from vnn_core.errors import Refused
from vnn_core.retrieval.terms import joined, literal, pairs_of, without_extension, words_of
from vnn_core.retrieval.texts import SCHEMA, TextIndex
from vnn_core.search.signal import Mask, Ranking, Signal

MOST_CHARACTERS, MOST_WORDS = 1000, 32  # later words count only towards a whole name
FILLERS = frozenset({"a", "an", "and", "for", "in", "of", "on", "or", "the", "with"})

# The score of a shape whose whole name or number the query is, by the field that has it.
EXACT = {"literal": 1.0, "file": 0.995, "whole": 0.99, "bag": 0.98}
ALL_WORDS, SOME_WORDS = 0.9, 0.45  # the most that a shape with these scores
BEGINNING = 0.6  # the query begins the name, however its words are run together
ONE_TYPO, ONE_TYPO_BONUS = 0.47, 0.05  # short of a good match alone: M5x21 is not M5x20
PLACES = {"name": 1.0, "about": 0.8}  # what a word is worth there
ORDER_SHARE = 0.2  # of a score, for having the words in the query's order

COMPLETIONS = 16  # of each word
SHORTEST_TYPO = 4  # characters; in a shorter word any change gives another word
PARTIAL_BUDGET = 50_000  # uses of words, the rarest first, by which shapes with only some are found


class _Word(NamedTuple):
    query: Query  # scores from 0 to this word's share
    frequency: int


class Names(Signal):
    kind = "words"

    def __init__(self, index: TextIndex, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise Refused(f"too long: over {MOST_CHARACTERS:,} characters")
        self._index, self._text = index, text.encode(errors="replace").decode().strip()
        self._words = words_of(without_extension(self._text))
        if not self._words and not self.is_a_name:
            raise Refused("there are no words to search for")
        self._whole = joined(self._words)

    @property
    def is_a_name(self) -> bool:
        """Whether a stored file has this name, in some format."""
        terms = ("literal", literal(self._text)), ("whole", joined(self._words))
        return any(term and self._index.frequency(field, term) for field, term in terms)

    def rank(self, count: int, allowed: Mask) -> Ranking:
        scores: dict[int, float] = {}

        def find(query: Query) -> dict[int, float]:
            return self._index.search(query, count, allowed)

        def raise_to(found: Iterable[tuple[int, float]]) -> None:
            scores.update((row, score) for row, score in found if score > scores.get(row, 0))

        words, order = self._word_queries()
        known = [word for word in words if word.frequency]
        if words and len(known) == len(words):
            found = find(_query(must=[word.query for word in words], should=order))
            raise_to((row, ALL_WORDS * share**2) for row, share in found.items())
        if not scores and len(self._whole) >= SHORTEST_TYPO:
            raise_to((row, BEGINNING * share) for row, share in find(self._near(0, True)).items())
        if len(scores) < count and len(words) > 1 and (rare := _rarest(known, bool(scores))):
            found = find(_query(should=rare + order if len(rare) == len(known) else rare))
            raise_to((row, SOME_WORDS * share**2) for row, share in found.items())
        typed = literal(self._text)
        keys = typed, typed.casefold(), self._whole, joined(sorted(self._words))
        exact = [
            (row, score)
            for (field, score), key in zip(EXACT.items(), keys, strict=True)
            if key and self._index.frequency(field, key)
            for row in find(_term(field, key))
        ]
        if not exact and len(self._whole) > 1:
            near, least = find(self._near(1, False)), ONE_TYPO * min(1, len(self._whole) / 8)
            raise_to((row, max(least, scores.get(row, 0) + ONE_TYPO_BONUS)) for row in near)
        raise_to(exact)
        return Ranking.of(scores, count)

    def _near(self, typos: int, as_prefix: bool) -> Query:
        return _worth(
            1, Query.fuzzy_term_query(SCHEMA, "whole", self._whole, typos, True, as_prefix)
        )

    def _word_queries(self) -> tuple[list[_Word], list[Query]]:
        """One for each word, and those that reward their order. Together they score at most 1."""
        every = self._words[:MOST_WORDS]
        pairs, has = pairs_of(every), self._index.frequency
        telling = [at for at, word in enumerate(every) if word not in FILLERS] or range(len(every))
        weights = {at: min(6, len(every[at].encode()) + 2 * every[at].isdigit()) for at in telling}
        total = sum(weights.values()) / (1 - ORDER_SHARE * bool(pairs))
        words = [
            self._word(every[at], pairs[max(at - 1, 0) : at + 1], weight / total, at == telling[-1])
            for at, weight in weights.items()
        ]
        order = [
            _worth(ORDER_SHARE / len(pairs), _term(field, pair))
            for pair in pairs
            if (field := next((name for name in ("pairs", "name") if has(name, pair)), None))
        ]
        return words, order

    def _word(self, word: str, pairs: Sequence[str], share: float, is_last: bool) -> _Word:
        """The word itself; joined or split; in the singular; completed; or else misspelt."""
        index, fits = self._index, dict[tuple[str, str], float]()
        is_known = any(index.frequency(field, word) for field in (*PLACES, "pairs"))
        completes = len(word) >= 3 - is_last
        if word.isdigit():
            completes = is_last and len(word) >= 3 and not is_known
        singulars = [word.removesuffix(end) for end in ("s", "es") if len(word) > 2 + len(end)]
        for field, worth in PLACES.items():
            longer = index.completions(field, word, COMPLETIONS) if completes else ()
            terms = {term: 0.3 + 0.6 * len(word) / len(term) for term in longer}
            terms |= dict.fromkeys(singulars, 0.9) | dict.fromkeys([word, *pairs], 1.0)
            fits |= {(field, term): worth * fit for term, fit in terms.items()}
        fits["pairs", word] = PLACES["about"]
        counts = {key: count for key in fits if (count := index.frequency(*key))}
        options = [_worth(share * fits[key], _term(*key)) for key in counts]
        guesses = not is_known and len(word) >= SHORTEST_TYPO and not word.isdigit()
        for field, worth in PLACES.items() if guesses else ():
            misspelt = Query.fuzzy_term_query(SCHEMA, field, word)
            within = Query.regex_query(SCHEMA, field, f"[^0-9]+{word}")  # kitchen|counter
            options += [_worth(share * worth * (1 - 2 / len(word)), q) for q in (misspelt, within)]
        return _Word(Query.disjunction_max_query(options), sum(counts.values()) + guesses)


def _rarest(words: Sequence[_Word], has_results: bool) -> list[Query]:
    """As many of the rarest words as the budget allows. Without other results, at least one."""
    words = sorted(words, key=lambda word: word.frequency)
    within = sum(total <= PARTIAL_BUDGET for total in accumulate(w.frequency for w in words))
    return [word.query for word in words[: max(within, not has_results)]]


def _term(field: str, term: str) -> Query:
    return Query.term_query(SCHEMA, field, term, "basic")


def _worth(score: float, query: Query) -> Query:
    return Query.const_score_query(query, score)


def _query(must: Sequence[Query] = (), should: Sequence[Query] = ()) -> Query:
    clauses = [(Occur.Must, query) for query in must]
    return Query.boolean_query(clauses + [(Occur.Should, query) for query in should])
