"""Stored descriptors and evaluations are keyed on DESCRIPTOR_VERSION, so it must keep up."""

import numpy as np
import pytest

from vnn_core.models.blending import fit_familiarity, search_vectors
from vnn_core.models.config import DESCRIPTOR_VERSION, RankingConfig
from vnn_core.models.statistics import fit_general, general_vectors, softmax
from vnn_core.retrieval.ranking import rerank

# What each version makes of the inputs below. Add a line for a new one, and change none.
FIGURES = {1: [0.269056, 0.355768, 0.359105, 0.352922]}


def figures():
    random = np.random.RandomState(0)
    centres, labels = random.normal(size=(6, 1, 32)), np.arange(120) % 6
    features = (
        centres[labels] + random.normal(size=(120, 1, 32)) + random.normal(size=(120, 4, 32))
    ).astype("f4")
    known = np.flatnonzero(labels < 4)[:60]
    general = general_vectors(fit_general(features[known]), features)
    scores = softmax(random.normal(size=(120, 4)) + 3 * np.eye(6)[labels, :4])
    search = search_vectors(fit_familiarity(general[known]), general, scores)
    ranked = [
        rerank(query, search[np.argsort(-search @ query)[:40]], RankingConfig()) for query in search
    ]
    return [
        float(np.std(values))
        for values in (general @ general.T, search @ search.T, search[:, -4:], ranked)
    ]


def test_descriptors_and_rankings_change_only_with_their_version():
    assert figures() == pytest.approx(FIGURES[DESCRIPTOR_VERSION], rel=2e-4)
