"""From a store's files to groups of interchangeable ones, and their relatives."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from vnn_core.duplicates.candidates import Pair, propose_copies, propose_relatives
from vnn_core.duplicates.grouping import Groups, Verdicts, find_groups
from vnn_core.duplicates.holdings import Holdings
from vnn_core.duplicates.keeping import interchangeable, is_recoloured, preference, why_keep
from vnn_core.duplicates.records import Group, Member
from vnn_core.duplicates.work import Matches, PairJob
from vnn_core.geometry.probes import verdict_of
from vnn_core.geometry.records import METHOD, Match
from vnn_core.store.columns import places
from vnn_core.store.table import Row

COLUMNS = [
    *("catalog", "id", "label", "path", "format", "content_hash", "geometry", "colours"),
    *("size_mm", "size_assumed", "unit_mm", "left_out"),
]


class Finder:
    """Works on distinct shapes: a geometry at one size, with all the files that hold it."""

    def __init__(self, held: Holdings, compute: Callable[[list[PairJob]], list[Row]]) -> None:
        self.held, self.matches = held, Matches(held, compute)
        holders: dict[object, list[Row]] = defaultdict(list)
        self.unmeasured: dict[str, list[Row]] = defaultdict(list)  # by their bytes
        for row, file in enumerate(held.items.select(COLUMNS).to_pylist()):
            probe = held.probe(row)
            file |= {"row": row, "probe": probe, "faces": probe and probe.faces}
            if probe:
                holders[probe.geometry, probe.unit_mm, probe.size_assumed].append(file)
            else:
                self.unmeasured[file["content_hash"]].append(file)
        self.shapes = sorted(holders.values(), key=lambda f: (-f[0]["faces"], f[0]["geometry"]))
        self.probes = [files[0]["probe"] for files in self.shapes]
        self.rows = np.array([files[0]["row"] for files in self.shapes], np.int64)

    def groups(self, with_relatives: bool = False) -> list[Group]:
        """Largest first. Files with no copy are left out, unless they have relatives."""
        propose = partial(propose_copies, self.held.probes.take(self.rows))
        alike = find_groups(range(len(self.shapes)), propose, self._check_copies)
        sets = {
            first: sorted(
                interchangeable(
                    [file for shape in (first, *others) for file in self.shapes[shape]]
                ),
                key=lambda files: (-len(files), preference(files[0])),
            )
            for first, others in alike.items()
        }
        self.matches.of([pair for own in sets.values() for files in own for pair in _pairs(files)])
        groups = {first: [self._group(files) for files in own] for first, own in sets.items()}
        if with_relatives:
            for first, others in self._families(list(alike)).items():
                relatives = list(self._relatives(sets, first, others))
                groups[first][0] = replace(groups[first][0], relatives=relatives)
        found = [group for own in groups.values() for group in own]
        found += [self._group(sorted(files, key=preference)) for files in self.unmeasured.values()]
        found = [group for group in found if group.members[1:] or group.relatives]
        return sorted(found, key=lambda g: (-len(g.members), g.members[0].catalog, g.keep))

    def _check_copies(self, pairs: list[Pair]) -> Verdicts:
        matches = self.matches.of([(self.probes[a], self.probes[b]) for a, b in pairs])
        return {pair: m if _is_same(m) else None for pair, m in zip(pairs, matches, strict=True)}

    def _check_relatives(self, pairs: list[Pair]) -> Verdicts:
        probes = {(a, b): (self.probes[a], self.probes[b]) for a, b in pairs}
        found = dict(zip(pairs, self.matches.of(list(probes.values())), strict=True))
        rest = [pair for pair in pairs if not found[pair]]
        found |= zip(rest, self.matches.of([probes[pair] for pair in rest], True), strict=True)
        return {pair: None if _is_same(match) else match for pair, match in found.items()}

    def _families(self, firsts: list[int]) -> Groups:
        stored = self.held.store.signatures.read(METHOD, ["key", "sketch"])
        at = places(self.held.items["geometry"].take(self.rows), stored["key"])
        sketches = [
            np.frombuffer(data, np.uint32) for data in stored["sketch"].take(at).to_pylist()
        ]
        propose = partial(propose_relatives, self.held.probes.moments[self.rows], sketches)
        return find_groups(firsts, propose, self._check_relatives)

    def _group(self, files: Sequence[Row]) -> Group:
        """Each file is checked against the one to keep, and stays out if it fails."""
        kept, *others = files
        matches: Sequence[Match | None] = [Match("same", "file", 1.0, 0.0)] * len(others)
        matches = self.matches.of(_pairs(files)) if kept["probe"] else matches
        copies = [(file, m) for file, m in zip(others, matches, strict=True) if _is_same(m)]
        members = [_member(kept), *(_member(file, match, kept) for file, match in copies)]
        return Group(0, members, kept["id"], why_keep(kept, [file for file, _ in copies]))

    def _relatives(
        self, sets: dict[int, list[list[Row]]], first: int, others: dict[int, Match]
    ) -> Iterator[Member]:
        kept = sets[first][0][0]
        recoloured = [
            file
            for files in sets[first][1:]
            for file in files
            if is_recoloured(kept, file) or not (kept["left_out"] or file["left_out"])
        ]
        matches = self.matches.of(_pairs([kept, *recoloured]))
        for file, match in zip(recoloured, matches, strict=True):
            if match:
                yield replace(_member(file, match, kept), relation="recoloured")
        for other, match in sorted(others.items()):
            yield from (_member(file, match, kept) for files in sets[other] for file in files)


def _pairs(files: Sequence[Row]) -> list[tuple]:
    return [(files[0]["probe"], file["probe"]) for file in files[1:]]


def _is_same(match: Match | None) -> bool:
    return match is not None and match.relation == "same"


def _member(file: Row, match: Match | None = None, kept: Row | None = None) -> Member:
    size = file["size_mm"]
    names = file["id"], file["catalog"], file["label"], file["faces"]
    dimensions = size and [side / (file["unit_mm"] or 1) for side in size]
    member = Member(*names, size, bool(file["size_assumed"]), dimensions)
    notes = [f"not compared: {'; '.join(file['left_out'])}"] if file["left_out"] else []
    if match and kept:
        fit = "file" if file["content_hash"] == kept["content_hash"] else match.fit
        member = replace(member, relation=match.relation, fit=fit, deviation=match.deviation)
        if file["probe"]:
            verdict = verdict_of(match, kept["probe"], file["probe"])
            member = replace(member, scale=verdict.scale, deviation_mm=verdict.deviation_mm)
            notes = [verdict.note, *notes] if verdict.note else notes
    return replace(member, note="; ".join(notes) or None)
