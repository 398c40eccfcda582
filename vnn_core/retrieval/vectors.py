"""Nearest neighbours by dot product, on FAISS, and the ranking that search and evaluation share."""

from __future__ import annotations

import faiss
import numpy as np

from vnn_core.models.config import RankingConfig
from vnn_core.retrieval.ranking import rerank


class VectorIndex:
    def __init__(self, index: faiss.Index) -> None:
        self._index = index

    @classmethod
    def exact(cls, vectors: np.ndarray) -> VectorIndex:
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        return cls(index)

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
        bitmap = None if allowed is None else np.packbits(allowed, bitorder="little")
        selector = None if bitmap is None else faiss.IDSelectorBitmap(bitmap)
        k = min(k, self._index.ntotal)
        found = self._index.search(queries, k, params=faiss.SearchParameters(sel=selector))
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
