"""Splits cut by content, so that they hold as a catalog grows, and checks of given labels."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
_ORDER = ("train", "val", "test")
_IDS_SHOWN = 6


def assign_splits(hashes: Sequence[str], given: Sequence[str | None]) -> list[str]:
    """Each shape's given split, else that of an identical file, else one cut by its hash."""
    inherited: dict[str, str] = {}
    for content_hash, split in zip(hashes, given, strict=True):
        # Where the given splits cross, a further copy must not add to the leak into the test set.
        if split:
            inherited[content_hash] = min(
                split, inherited.get(content_hash, split), key=_ORDER.index
            )
    return [
        split or inherited.get(content_hash) or _cut(content_hash)
        for content_hash, split in zip(hashes, given, strict=True)
    ]


def is_validation(content_hash: str) -> bool:
    """Whether a training shape is held out for choosing settings."""
    return _draw("validation", content_hash) < VALIDATION_SHARE


def label_problems(
    ids: Sequence[str],
    hashes: Sequence[str],
    labels: Sequence[str | None],
    splits: Sequence[str | None],
) -> list[str]:
    """A line for each set of identical files with differing labels, and with differing splits."""
    twins = defaultdict(list)
    for row, content_hash in enumerate(hashes):
        twins[content_hash].append(row)
    problems = []
    for rows in twins.values():
        for what, values in (("have different labels", labels), ("cross the splits", splits)):
            if len({values[row] for row in rows} - {None}) > 1:
                problems.append(f"identical files {what}: {_describe(rows, ids, values)}")
    return problems


def _describe(rows: list[int], ids: Sequence[str], values: Sequence[str | None]) -> str:
    rows = [row for row in rows if values[row] is not None]
    one_of_each = {values[row]: row for row in reversed(rows)}.values()
    shown = sorted(list(dict.fromkeys([*one_of_each, *rows]))[:_IDS_SHOWN])
    more = f" and {len(rows) - len(shown)} more" if len(rows) > len(shown) else ""
    return ", ".join(f"{ids[row]} ({values[row]})" for row in shown) + more


def _cut(content_hash: str) -> str:
    return "test" if _draw("test", content_hash) < TEST_SHARE else "train"


def _draw(purpose: str, content_hash: str) -> float:
    """A number in [0, 1), fixed for a file and independent between purposes."""
    digest = hashlib.sha256(f"{purpose}:{content_hash}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48
