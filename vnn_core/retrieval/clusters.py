"""The approximate index: short codes in the nearest clusters pick what to compare in full."""

import math
from functools import cached_property, partial

import faiss
import numpy as np

WANTED_RECALL = 0.975  # of the ten nearest, in the clusters that are probed
CODE_RECALL = 0.995  # of those, among the candidates
CALIBRATION_QUERIES = 512
TRAINING_VECTORS_PER_CLUSTER = 40
ROWS_AT_ONCE = 65536
FEWEST_CANDIDATES, MOST_CANDIDATES = 200, 16384  # among many copies, calibration finds too few
LARGEST_FACTOR = 1000  # FAISS writes an index with a larger `k_factor`, and will not read it
CANDIDATES_PER_ROW = 4  # for each row that is asked for, beyond those that calibration found needed
COMPARED_IN_FULL = 8000  # rows that a filter allows; so few cost no more than probing for them
SAMPLE_STEP = 17  # between the rows that show in which clusters a filter's rows lie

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
    lists, turn = _lists(index), partial(_turn, index)
    nearest = faiss.knn(queries, vectors, 11, faiss.METRIC_INNER_PRODUCT)[1][:, 1:]
    homes = lists.quantizer.assign(turn(vectors[nearest.ravel()]), 1).reshape(nearest.shape)
    probe_order = lists.quantizer.assign(turn(queries), lists.nlist)
    probes = np.take_along_axis(np.argsort(probe_order, axis=1), homes, axis=1) + 1
    lists.nprobe = max(8, int(np.quantile(probes, WANTED_RECALL, method="higher")))
    _, candidates = index.base_index.search(queries, MOST_CANDIDATES)
    is_met = candidates[:, None] == nearest[..., None]
    places = np.where(is_met.any(2), is_met.argmax(2), MOST_CANDIDATES)
    needed = np.quantile(places[probes <= lists.nprobe], CODE_RECALL)
    count = max(FEWEST_CANDIDATES, float(needed))
    index.k_factor = count if count <= LARGEST_FACTOR else count / 100


def _candidates(index: faiss.IndexRefine) -> float:
    """A factor below the fewest candidates counts them in hundreds."""
    return float(index.k_factor * (1 if index.k_factor >= FEWEST_CANDIDATES else 100))


class Probing:
    """Searches an index that `build` made."""

    def __init__(self, index: faiss.IndexRefine) -> None:
        self._index, self._lists = index, _lists(index)

    def __call__(self, queries: np.ndarray, k: int, allowed: np.ndarray | None) -> Found:
        index, probes = self._index, self._lists.nprobe
        if allowed is not None:
            if (count := int(np.count_nonzero(allowed))) <= COMPARED_IN_FULL:
                return scan(index.refine_index, queries, k, allowed)
            probes = self._probes(queries, allowed, count)
        settings = faiss.IndexRefineSearchParameters(
            k_factor=CANDIDATES_PER_ROW + _candidates(index) / k,
            base_index_params=faiss.SearchParametersIVF(nprobe=probes, sel=_selector(allowed)),
        )
        scores, rows = index.search(queries, k, params=settings)
        if (short := rows[:, -1] < 0).any():
            scores[short], rows[short] = scan(index.refine_index, queries[short], k, allowed)
        return scores, rows

    def _probes(self, queries: np.ndarray, allowed: np.ndarray, count: int) -> int:
        """As many of the nearest clusters as hold enough of the allowed rows, wherever those lie.

        The fewer are allowed, the farther off are the best of them, and the larger is the share
        to look at: from that of a search without a filter, towards all of them.
        """
        lists = self._lists
        fewest = COMPARED_IN_FULL / 2
        breadth = math.log(count / fewest) / math.log(len(allowed) / fewest)
        share = (lists.nprobe / lists.nlist) ** breadth
        held = np.bincount(self._sampled_homes[allowed[::SAMPLE_STEP]], minlength=lists.nlist)
        order = lists.quantizer.assign(_turn(self._index, queries), lists.nlist)
        needed = (held[order].cumsum(1) < share * held.sum()).sum(1).max() + 1
        return max(lists.nprobe, int(needed))

    @cached_property
    def _sampled_homes(self) -> np.ndarray:
        homes, lists = np.empty(self._index.ntotal, np.int32), self._lists.invlists
        for home in range(lists.nlist):
            if size := lists.list_size(home):
                homes[faiss.rev_swig_ptr(lists.get_ids(home), size)] = home
        return homes[::SAMPLE_STEP].copy()


def scan(index: faiss.Index, queries: np.ndarray, k: int, allowed: np.ndarray | None) -> Found:
    """Compare with every allowed row of a flat index."""
    return index.search(queries, k, params=faiss.SearchParameters(sel=_selector(allowed)))


def _selector(allowed: np.ndarray | None) -> faiss.IDSelector | None:
    if allowed is None:
        return None
    return faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))


def _turn(index: faiss.IndexRefine, vectors: np.ndarray) -> np.ndarray:
    return faiss.downcast_index(index.base_index).chain.at(0).apply(vectors)


def _lists(index: faiss.IndexRefine) -> faiss.IndexIVF:
    return faiss.extract_index_ivf(index.base_index)
