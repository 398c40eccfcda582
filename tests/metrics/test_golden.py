"""Every case in tests/data/golden, whose expected values come from the official evaluators."""

import json
from pathlib import Path

import numpy as np
import pytest

from vnn_core.metrics.scoring import score
from vnn_core.metrics.shrec import score_lists

GOLDEN = Path(__file__).parents[1] / "data" / "golden"


def cases(*names):
    found = []
    for name in names:
        file = json.loads((GOLDEN / f"{name}.json").read_text())

        def close(expected, tolerance=file["tolerance"]):
            return pytest.approx(expected, rel=0, abs=tolerance)

        for case in file["cases"]:
            found.append(pytest.param(case | {"file": name}, close, id=f"{name}-{case['name']}"))
    return pytest.mark.parametrize(("case", "close"), found)


def scored(protocol, case):
    if "features" in case:
        features = np.array(case["features"], dtype=np.float64)
        matrix = np.linalg.norm(features[:, None] - features, axis=2)  # too close for float32
    else:
        matrix = np.array(case["distances"], dtype=np.float32)
    queries = case.get("labels") or case["query_labels"]
    return score(protocol, matrix.__getitem__, queries, case.get("gallery_labels", queries))


def part(metrics, prefix):
    return {name.removeprefix(prefix): v for name, v in metrics.items() if name.startswith(prefix)}


@cases("modelnet_3dshapenets")
def test_modelnet(case, close):
    scores, expected = scored("modelnet", case), case["expected"]
    assert scores.metrics == close(expected["mean"])
    if "per_query" in expected:
        assert scores.per_query == close(expected["per_query"]["AP"])


@cases("modelnet_mvcnn")
def test_modelnet_mvcnn(case, close):
    scores, mean = scored("modelnet-mvcnn", case), case["expected"]["mean"]
    assert scores.metrics == close(
        {"mAP": mean["AP"], "AUC": mean["AUC"], "interpolated mAP": mean["AP_interpolated"]}
    )
    assert scores.per_query == close(case["expected"]["per_query"]["AP"])


@cases("psb")
def test_psb(case, close):
    scores, expected = scored("psb", case), case["expected"]
    assert {name: scores.metrics[name] for name in expected["micro"]} == close(expected["micro"])
    assert part(scores.metrics, "macro ") == close(expected["macro"])
    assert {f"c{name}": values for name, values in scores.per_class.items()} == {
        name: close(values) for name, values in expected["per_class"].items()
    }
    assert scores.queries == 76  # the last class has two members
    assert scores.per_query[:76] == close([query["FT"] for query in expected["per_query"][:76]])
    assert np.isnan(scores.per_query[76:]).all()


@cases("mi3dor")
def test_mi3dor(case, close):
    scores, expected = scored("mi3dor", case), dict(case["expected"])
    assert scores.pr_curve.recall == close(expected.pop("recall"))
    assert scores.pr_curve.precision == close(expected.pop("precision"))
    assert scores.metrics == close(expected)


@cases("openset_hgm2r")
def test_open_set(case, close):
    assert scored("open-set", case).metrics == close(case["expected"])


@cases("shrec16", "shrec17")
def test_shrec(case, close):
    split = [row[:3] for row in case["truth"] if row[4] == case["split"]]
    scores = score_lists(case["file"], case["ranked_lists"], *zip(*split, strict=True))
    expected = dict(case["expected"])
    micro, macro = expected.pop("microALL"), expected.pop("macroALL")
    assert part(scores.metrics, "micro ") == close(micro)
    assert part(scores.metrics, "macro ") == close(macro)
    assert scores.metrics["mAP"] == close((micro["mAP"] + macro["mAP"]) / 2)
    assert scores.per_class == {name: close(values) for name, values in expected.items()}
    assert scores.queries == len(case["ranked_lists"])
