import numpy as np
import pytest

from tests.search.conftest import items_of
from vnn_core.errors import VnnError
from vnn_core.models.statistics import unit
from vnn_core.retrieval import clusters, vectors
from vnn_core.retrieval.vectors import VectorIndex
from vnn_core.search.filters import Filters, conditions

ATTRIBUTES = [
    {"Material": "Steel", "Unit price": "$1,200.50", "mass": "3,5 kg", "added": "2024-01-31 09:00"},
    {"Material": "steel ", "Unit price": "90", "mass": "12", "grade": "8,8", "size": "M5"},
    {"material": "Brass", "Unit price": "n/a", "grade": "8", "added": "2024-02-01", "format": "A4"}
    | {"note": '"new"'},
    {},
]
FILTERS = Filters(
    items_of(
        ["Bolts/Metric/a.step", "Bolts/Metric extra/b.stl", "Türen/c.stl", "d.obj"],
        catalog=["one", "one", "two", "two"],
        label=["bolt", "bolt", "door", None],
        size_mm=[[19.99999, 8, 5], [50, 10, 10], [2000, 800, 40], None],
        volume_mm3=[500.0, None, 6.4e7, None],
        triangles=[100, 1000, 12, None],
        attributes=[list(one.items()) for one in ATTRIBUTES],
    )
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("material=steel", "01"),
        (" Material = STEEL , brass", "012"),
        ("material=steel;material=brass", "012"),
        ("material!=steel", "23"),
        ("material=", "3"),
        ("material='steel'", "01"),
        ("material\u00a0= \u201csteel\u201d", "01"),
        ("material=steel;size_mm>20", "1"),
        ("unit_price>100", "0"),
        ("Unit price=..100", "1"),
        ("mass<4", "0"),
        ("grade=8,8", "1"),
        ("added<=2024-01-31", "0"),
        ("added=2024-02..2024-12", "2"),
        ("size_mm=20", "0"),
        ("size_mm<20", ""),
        ("size_mm=20..50", "01"),
        ("size_mm=..2cm,1m..", "02"),
        ("size_mm=1..2in", "1"),
        ("size_mm=30..2m", "12"),
        ("unit_price=90.00", "1"),
        ('note="new"', "2"),
        ("size_mm>=20;size_mm<50", "0"),
        ("size=m5", "1"),
        ("thickness=10", "1"),
        ("volume>1 cm3", "2"),
        ("triangles=12,1e3", "12"),
        ("format=.STP,obj", "03"),
        ("attributes.format=a4", "2"),
        ("folder=metric", "0"),
        ("folder=Bolts\\Metric\\", "0"),
        ("folder=bolts,Tu\u0308ren", "012"),
        ("folder=", "3"),
        ("catalog=two;label=door", "2"),
        ("label=none such", ""),
    ],
)
def test_conditions(where, rows):
    assert "".join(map(str, np.flatnonzero(FILTERS.mask(tuple(where.split(";")))))) == rows


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("matrial=steel", "no field 'matrial'; this store has: catalog, label, .*Material"),
        ("steel", "no condition"),
        ("catalog=three", "no catalog 'three'; this store has: one, two"),
        ("size_mm<big", "size_mm: 'big' is no number"),
        ("size_mm=1,5..2,5", "backwards"),
        ("size_mm=10-50", "no number"),
        ("triangles=1,000..5,000", "no number"),
        ("mass<3,5", "no number"),
    ],
)
def test_a_mistake_is_named(where, cause):
    with pytest.raises(VnnError, match=cause):
        FILTERS.mask((where,))


def test_numbers_in_several_units_are_not_compared():
    rows = [{"mass": "500 g", "pack": "1 pc"}, {"mass": "2kg", "pack": "12 pcs"}]
    filters = Filters(items_of(["a.stl", "b.stl"], attributes=[[*row.items()] for row in rows]))
    assert filters.mask(("pack>2",)).tolist() == [False, True]
    with pytest.raises(VnnError, match="several units, such as g and kg"):
        filters.mask(("mass>100",))


def test_a_second_label_adds_to_the_first():
    assert FILTERS.mask(conditions(label=["bolt", "door"])).tolist() == [True, True, True, False]


def test_values_are_counted_among_the_allowed():
    assert FILTERS.counts("label", np.ones(4, bool)) == {"bolt": 2, "": 1, "door": 1}
    assert FILTERS.counts("format", np.arange(4) > 0) == {"stl": 2, "obj": 1}


def test_an_index_that_needs_thousands_of_candidates_is_read_back(monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 500)
    monkeypatch.setattr(clusters, "FEWEST_CANDIDATES", 3000)
    points = unit(np.random.default_rng(0).normal(size=(1000, 32)))
    index = VectorIndex.from_bytes(VectorIndex.build(points).to_bytes())
    assert clusters._candidates(index._index) == 3000
    assert [rows[0] for rows, _ in index.nearest(points[:20], 1)] == list(range(20))


def test_an_approximate_index_keeps_its_recall_under_any_filter(monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 500)
    monkeypatch.setattr(clusters, "COMPARED_IN_FULL", 100)
    rng = np.random.default_rng(0)
    labels = rng.integers(20, size=4000)
    points = unit(rng.normal(size=(20, 32))[labels] + rng.normal(size=(4000, 32)))
    index, exact = VectorIndex.build(points), VectorIndex.exact(points)
    for allowed in [*(rng.random(4000) < share for share in (0.001, 0.05, 0.5)), labels < 3]:
        found, best = (
            index.nearest(points[:30], 50, allowed),
            exact.nearest(points[:30], 10, allowed),
        )
        assert all(allowed[rows].all() for rows, _ in found)
        assert (
            np.mean([np.isin(b, f).mean() for (f, _), (b, _) in zip(found, best, strict=True)])
            > 0.95
        )
