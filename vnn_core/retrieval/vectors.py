"""Nearest neighbours by dot product, on FAISS, and the ranking that search and evaluation share."""

from __future__ import annotations

import math

import faiss
import numpy as np

from vnn_core.models.config import RankingConfig
from vnn_core.retrieval.ranking import rerank

EXACT_UP_TO = 20_000  # vectors; a larger index searches only the nearest of its clusters
WANTED_RECALL = 0.98  # of the ten nearest
CANDIDATES = 200  # at least so many are found by their short codes, and then compared in full
CALIBRATION_QUERIES = 256
TRAINING_VECTORS_PER_CLUSTER = 40
ROWS_AT_ONCE = 65536
FILTER_SURPLUS = 4  # times the rows asked for, among which a filter picks


class VectorIndex:
    def __init__(self, index: faiss.Index) -> None:
        self._index = index

    @classmethod
    def exact(cls, vectors: np.ndarray) -> VectorIndex:
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        return cls(index)

    @classmethod
    def build(cls, vectors: np.ndarray) -> VectorIndex:
        """Exact if that is quick, and else approximate."""
        return cls.exact(vectors) if len(vectors) <= EXACT_UP_TO else cls(_clustered(vectors))

    @classmethod
    def from_bytes(cls, data: bytes) -> VectorIndex:
        return cls(faiss.deserialize_index(np.frombuffer(data, np.uint8)))

    def to_bytes(self) -> bytes:
        return faiss.serialize_index(self._index).tobytes()

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._index.reconstruct_batch(rows)

    def nearest(
        self, queries: np.ndarray, k: int, allowed: np.ndarray | None = None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Rows and dot products for each query, best first, among the rows that a mask allows."""
        k = min(k, self._index.ntotal)
        search = _search_clusters if isinstance(self._index, faiss.IndexRefine) else _search_all
        found = search(self._index, queries, k, allowed)
        results = []
        for scores, rows in zip(*found, strict=True):
            order = np.lexsort((rows, -scores))
            order = order[rows[order] >= 0]  # FAISS pads a short list with -1
            results.append((rows[order], scores[order]))
        return results

    def ranked(
        self,
        queries: np.ndarray,
        k: int,
        ranking: RankingConfig | None,
        allowed: np.ndarray | None = None,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The best `k` rows and scores for each query: retrieve, then re-rank a shortlist."""
        if ranking is None:
            return self.nearest(queries, k, allowed)
        results = []
        found = self.nearest(queries, max(k, ranking.shortlist), allowed)
        for query, (rows, scores) in zip(queries, found, strict=True):
            if head := min(len(rows), ranking.shortlist):
                reranked = rerank(query, self.vectors(rows[:head]), ranking)
                order = np.argsort(-reranked, kind="stable")
                rows[:head], scores[:head] = rows[order], reranked[order]
            results.append((rows[:k], np.minimum.accumulate(scores[:k])))
        return results


def _clustered(vectors: np.ndarray) -> faiss.IndexRefine:
    """An inverted file of one bit a dimension, and beside it the vectors in 16 bits.

    It measures Euclidean distances, which order unit vectors as dot products do, and which lose
    less to the codes within a tight cluster.
    """
    count, width = vectors.shape
    clusters, turned = round(2 * count**0.5), 8 * math.ceil(width / 8)
    recipe = f"RR{turned},IVF{clusters},PQ{turned // 4}x4fsr,Refine(SQfp16)"
    index, sample = faiss.index_factory(width, recipe), np.random.default_rng(0).permutation(count)
    index.train(vectors[sample[: TRAINING_VECTORS_PER_CLUSTER * clusters]])
    for start in range(0, count, ROWS_AT_ONCE):
        index.add(vectors[start : start + ROWS_AT_ONCE])
    queries = vectors[sample[-CALIBRATION_QUERIES:]]
    _inverted_file(index).nprobe = _probes_needed(index, vectors, queries)
    return index


def _probes_needed(index: faiss.IndexRefine, vectors: np.ndarray, queries: np.ndarray) -> int:
    """How many clusters hold `WANTED_RECALL` of these stored vectors' ten nearest others."""
    turn = faiss.downcast_index(index.base_index).chain.at(0).apply
    centres = _inverted_file(index).quantizer
    _, nearest = faiss.knn(queries, vectors, 11, faiss.METRIC_INNER_PRODUCT)
    homes = centres.assign(turn(vectors[nearest[:, 1:].ravel()]), 1).reshape(len(queries), -1)
    probe_order = centres.assign(turn(queries), centres.ntotal)
    needed = np.take_along_axis(np.argsort(probe_order, axis=1), homes, axis=1) + 1
    return max(8, int(np.quantile(needed, WANTED_RECALL, method="higher")))


def _inverted_file(index: faiss.IndexRefine) -> faiss.IndexIVF:
    return faiss.extract_index_ivf(index.base_index)


def _search_all(
    index: faiss.Index, queries: np.ndarray, k: int, allowed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    bitmap = None if allowed is None else np.packbits(allowed, bitorder="little")
    selector = None if bitmap is None else faiss.IDSelectorBitmap(bitmap)
    return index.search(queries, k, params=faiss.SearchParameters(sel=selector))


def _search_clusters(
    index: faiss.IndexRefine, queries: np.ndarray, k: int, allowed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The number of probes holds for a query's nearest rows only, so a filter picks among those.

    A query with too few allowed rows among them is compared with every allowed row.
    """
    asked, widening = (k, 1) if allowed is None else (FILTER_SURPLUS * k, 2)
    probes = faiss.SearchParametersIVF(nprobe=widening * _inverted_file(index).nprobe)
    settings = faiss.IndexRefineSearchParameters(
        k_factor=max(2, CANDIDATES / asked), base_index_params=probes
    )
    squares, rows = index.search(queries, asked, params=settings)
    if allowed is not None:
        rows[~allowed[rows]] = -1
        first = np.argsort(rows < 0, axis=1, kind="stable")[:, :k]
        squares, rows = (np.take_along_axis(values, first, axis=1) for values in (squares, rows))
    if (short := rows[:, -1] < 0).any():
        squares[short], rows[short] = _search_all(index.refine_index, queries[short], k, allowed)
    return 1 - squares / 2, rows
