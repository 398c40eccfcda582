"""The approximate index: short codes in the nearest clusters pick what to compare in full."""

import math

import faiss
import numpy as np

WANTED_RECALL = 0.975  # of the ten nearest, in the clusters that are probed
CODE_RECALL = 0.995  # of those, among the candidates
CALIBRATION_QUERIES = 512
TRAINING_VECTORS_PER_CLUSTER = 40
ROWS_AT_ONCE = 65536
FEWEST_CANDIDATES, MOST_CANDIDATES = 200, 16384  # among many copies, calibration finds too few
CANDIDATES_PER_ROW = 4  # for each row that is asked for, beyond those that calibration found needed
FILTER_SURPLUS = 4  # times the rows asked for, among which a filter picks

Found = tuple[np.ndarray, np.ndarray]  # dot products and rows


def build(vectors: np.ndarray) -> faiss.IndexRefine:
    """An inverted file of one bit a dimension, and beside it the vectors in 16 bits."""
    count, width = vectors.shape
    clusters, turned = round(2 * count**0.5), 8 * math.ceil(width / 8)
    recipe = f"RR{turned},IVF{clusters},PQ{turned // 4}x4fsr,Refine(SQfp16)"
    index = faiss.index_factory(width, recipe, faiss.METRIC_INNER_PRODUCT)
    sample = np.random.default_rng(0).permutation(count)
    index.train(vectors[sample[: TRAINING_VECTORS_PER_CLUSTER * clusters]])
    for start in range(0, count, ROWS_AT_ONCE):
        index.add(vectors[start : start + ROWS_AT_ONCE])
    _calibrate(index, vectors, vectors[sample[-CALIBRATION_QUERIES:]])
    return index


def _calibrate(index: faiss.IndexRefine, vectors: np.ndarray, queries: np.ndarray) -> None:
    """Set the probes, and in `k_factor` the candidates, that find these vectors' nearest others."""
    lists, turn = _lists(index), faiss.downcast_index(index.base_index).chain.at(0).apply
    nearest = faiss.knn(queries, vectors, 11, faiss.METRIC_INNER_PRODUCT)[1][:, 1:]
    homes = lists.quantizer.assign(turn(vectors[nearest.ravel()]), 1).reshape(nearest.shape)
    probe_order = lists.quantizer.assign(turn(queries), lists.nlist)
    probes = np.take_along_axis(np.argsort(probe_order, axis=1), homes, axis=1) + 1
    lists.nprobe = max(8, int(np.quantile(probes, WANTED_RECALL, method="higher")))
    _, candidates = index.base_index.search(queries, MOST_CANDIDATES)
    is_met = candidates[:, None] == nearest[..., None]
    places = np.where(is_met.any(2), is_met.argmax(2), MOST_CANDIDATES)
    needed = np.quantile(places[probes <= lists.nprobe], CODE_RECALL)
    index.k_factor = max(FEWEST_CANDIDATES, float(needed))


def search(
    index: faiss.IndexRefine, queries: np.ndarray, k: int, allowed: np.ndarray | None
) -> Found:
    """The number of probes holds for a query's nearest rows only, so a filter picks among those.

    A query with too few allowed rows among them is compared with every allowed row.
    """
    asked, widening = (k, 1) if allowed is None else (FILTER_SURPLUS * k, 2)
    probes = faiss.SearchParametersIVF(nprobe=widening * _lists(index).nprobe)
    settings = faiss.IndexRefineSearchParameters(
        k_factor=CANDIDATES_PER_ROW + index.k_factor / asked, base_index_params=probes
    )
    scores, rows = index.search(queries, asked, params=settings)
    if allowed is not None:
        rows[~allowed[rows]] = -1
        first = np.argsort(rows < 0, axis=1, kind="stable")[:, :k]
        scores, rows = (np.take_along_axis(values, first, axis=1) for values in (scores, rows))
    if (short := rows[:, -1] < 0).any():
        scores[short], rows[short] = scan(index.refine_index, queries[short], k, allowed)
    return scores, rows


def scan(index: faiss.Index, queries: np.ndarray, k: int, allowed: np.ndarray | None) -> Found:
    """Compare with every allowed row of a flat index."""
    bitmap = None if allowed is None else np.packbits(allowed, bitorder="little")
    selector = None if bitmap is None else faiss.IDSelectorBitmap(bitmap)
    return index.search(queries, k, params=faiss.SearchParameters(sel=selector))


def _lists(index: faiss.IndexRefine) -> faiss.IndexIVF:
    return faiss.extract_index_ivf(index.base_index)
