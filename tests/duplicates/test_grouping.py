import numpy as np

from vnn_core.duplicates.candidates import propose_relatives
from vnn_core.duplicates.grouping import find_groups
from vnn_core.geometry.records import Match


def proposer(places, sketches=None):
    sketches = [np.array(s, np.uint32) for s in sketches or [[]] * len(places)]
    return lambda rows: propose_relatives(np.c_[places, np.zeros(len(places))], sketches, rows)


def grouped(places, limit):
    """Shapes are numbers here, and match if they are within `limit`."""
    asked = []

    def check(pairs):
        asked.extend(pairs)
        gaps = {(a, b): abs(places[a] - places[b]) for a, b in pairs}
        return {p: Match("same", "exact", 1, g) if g <= limit else None for p, g in gaps.items()}

    groups = find_groups(range(len(places)), proposer(places), check)
    assert len(asked) == len(set(asked))
    return [[first, *members] for first, members in groups.items()], len(asked)


def test_groups_do_not_chain_through_near_matches():
    places = np.random.default_rng(0).permutation(300) * 0.001
    groups, checks = grouped(places, 0.0025)
    assert sorted(row for group in groups for row in group) == list(range(300))
    assert max(np.abs(places[group] - places[group[0]]).max() for group in groups) <= 0.0025
    assert len(groups) < 150
    assert checks < 6 * 300


def test_many_copies_make_one_group_in_linear_work():
    rng = np.random.default_rng(0)
    places = rng.permutation(np.repeat(rng.uniform(0, 1e-4, 40), 25))
    groups, checks = grouped(places, 0.001)
    assert [len(group) for group in groups] == [1000]
    assert checks < 10 * 1000


def test_two_equal_simplified_copies_both_join_their_original():
    def check(pairs):
        loose, exact = Match("same", "simplified", 1, 0.1), Match("same", "exact", 1, 0)
        return {pair: loose if pair[0] == 0 else exact for pair in pairs}

    groups = find_groups(range(3), proposer([0, 0.01, 0.01]), check)
    assert {first: sorted(members) for first, members in groups.items()} == {0: [1, 2]}


def test_each_kind_of_summary_proposes_pairs():
    rows = np.arange(3)
    assert proposer([0, 0.2, 0.4])(rows) == set()
    assert proposer([0, 0.01, 0.2])(rows) == {(0, 1)}
    assert proposer([0, 1, 2], sketches=[[1, 2, 3], [3, 4], [1, 2, 5]])(rows) == {(0, 2)}
