"""Nearest neighbours by dot product, on FAISS, and the ranking that search and evaluation share."""

from __future__ import annotations

from functools import cache, partial

import faiss
import numpy as np
from threadpoolctl import ThreadpoolController

from vnn_core.models.config import RankingConfig
from vnn_core.retrieval import clusters
from vnn_core.retrieval.ranking import rerank

EXACT_UP_TO = 20_000  # vectors; a larger index searches only the nearest of its clusters

Matches = tuple[np.ndarray, np.ndarray]  # rows and their scores, best first

_thread_pools = cache(ThreadpoolController)


class VectorIndex:
    def __init__(self, index: faiss.Index) -> None:
        self._index = index
        is_exact = not isinstance(index, faiss.IndexRefine)
        self._search = partial(clusters.scan, index) if is_exact else clusters.Probing(index)

    @classmethod
    def exact(cls, vectors: np.ndarray) -> VectorIndex:
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        return cls(index)

    @classmethod
    def build(cls, vectors: np.ndarray) -> VectorIndex:
        """Exact if that is quick, and else approximate."""
        return cls.exact(vectors) if len(vectors) <= EXACT_UP_TO else cls(clusters.build(vectors))

    @classmethod
    def from_bytes(cls, data: bytes) -> VectorIndex:
        """Its vectors stay where they lie in `data`: a copy would double the memory."""
        array = np.frombuffer(data, np.uint8)
        index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(array), len(array)))
        index.referenced_objects = [array]
        return cls(index)

    def to_bytes(self) -> bytes:
        return faiss.serialize_index(self._index).tobytes()

    @property
    def width(self) -> int:
        return int(self._index.d)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._index.reconstruct_batch(rows)

    def nearest(
        self, queries: np.ndarray, k: int, allowed: np.ndarray | None = None
    ) -> list[Matches]:
        """Rows and dot products for each query, best first, among the rows that a mask allows."""
        k = min(k, self._index.ntotal)
        found = self._search(queries, k, allowed)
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
    ) -> list[Matches]:
        """The best `k` rows and scores for each query: retrieve, then re-rank a shortlist."""
        if ranking is None:
            return self.nearest(queries, k, allowed)
        results = []
        found = self.nearest(queries, max(k, ranking.shortlist), allowed)
        for query, (rows, scores) in zip(queries, found, strict=True):
            if head := min(len(rows), ranking.shortlist):
                # On products this small, threads only wait for each other when a core is busy.
                with _thread_pools().limit(limits=1, user_api="blas"):
                    reranked = rerank(query, self.vectors(rows[:head]), ranking)
                order = np.argsort(-reranked, kind="stable")
                rows[:head], scores = rows[order], np.r_[reranked[order], scores[head:]]
            results.append((rows[:k], _spread(np.minimum.accumulate(scores[:k]))))
        return results


def _spread(scores: np.ndarray) -> np.ndarray:
    """The same order, with room near 1 to tell a copy from a close neighbour."""
    return (1 - np.sqrt((1 - scores).clip(0))).astype(np.float32)
