"""Score a user's own descriptors, distance matrix or ranked lists, with no store."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vnn_core.catalogs.records import SPLIT_NAMES
from vnn_core.errors import VnnError
from vnn_core.metrics.inputs import Columns, read_array, read_labels, read_ranked_lists
from vnn_core.metrics.protocols import DistanceName, protocol_named
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Scores
from vnn_core.metrics.scoring import score
from vnn_core.metrics.shrec import score_lists
from vnn_core.text import counted

ALL = "all"


class FileScores(NamedTuple):
    scores: Scores
    split: str  # the gallery's
    query_split: str


class _Selection(NamedTuple):
    split: str
    rows: np.ndarray
    columns: Columns  # of those rows


def score_files(
    protocol: str,
    source: Path,
    *,
    labels: Path | None = None,
    queries: Path | None = None,
    query_labels: Path | None = None,
    split: str | None = None,
    distance: DistanceName | None = None,
) -> FileScores:
    """Score `source`: the gallery's descriptors, a query x gallery matrix, or a folder of lists.

    A two-set protocol also takes `queries` (descriptors), or `query_labels` alone for a matrix.
    `split` is by default "test" where there is one, else "all". `distance` is by default cosine,
    and "precomputed" for a `.matrix`; a square array could be either, so it must be told.
    """
    rules = protocol_named(protocol)
    if rules.same_set and (queries or query_labels):
        raise VnnError(f"{protocol} uses the gallery as its queries, so it takes no query set")
    if source.is_dir():
        return _score_folder(protocol, source, labels, split)
    if not rules.same_set and not (queries or query_labels):
        raise VnnError(f"{protocol} needs a separate query set, or the labels of a matrix's rows")

    array, columns = read_array(source, labels)
    distance = distance or _default_distance(source, array, queries)
    gallery = _select(columns, split)
    if distance == "precomputed":
        if queries:
            raise VnnError("a distance matrix takes the labels of its rows, not query descriptors")
        query_columns = read_labels(query_labels) if query_labels else columns
        asking = _select(query_columns, split if "split" in query_columns else None)
        needed = len(query_columns["label"]), len(columns["label"])
        if array.shape != needed:
            raise VnnError(
                f"{source}: the labels need a query x gallery matrix of {needed}, not {array.shape}"
            )
        distances = _submatrix(array, asking.rows, gallery.rows)
    else:
        vectors = query_vectors = _descriptors(source, array, columns, gallery, distance)
        asking = gallery
        if queries:
            query_array, query_columns = read_array(queries, query_labels)
            asking = _select(query_columns, split if "split" in query_columns else None)
            query_vectors = _descriptors(queries, query_array, query_columns, asking, distance)
        elif query_labels:
            raise VnnError("query labels need query descriptors, or a precomputed distance")
        distances = _squared_distances(query_vectors, vectors, np.result_type(array, np.float32))
    scores = score(
        protocol,
        distances,
        asking.columns["label"],
        gallery.columns["label"],
        gallery_sub_labels=gallery.columns.get("sub_label"),
    )
    return FileScores(scores, gallery.split, asking.split)


def _score_folder(
    protocol: str, folder: Path, labels: Path | None, split: str | None
) -> FileScores:
    columns = read_labels(labels) if labels else {}
    if "id" not in columns:
        raise VnnError(f"{folder}: ranked lists need a labels file with ids, such as SHREC's CSV")
    name, _, chosen = _select(columns, split)
    ids = [text or "" for text in chosen["id"]]
    lists = read_ranked_lists(folder)
    scores = score_lists(protocol, lists, ids, chosen["label"], chosen.get("sub_label"))
    return FileScores(scores, name, name)


def _default_distance(source: Path, array: np.ndarray, queries: Path | None) -> DistanceName:
    match source.suffix.lower():
        case ".matrix":
            return "precomputed"
        case ".npy" | ".npz" if array.shape[0] == array.shape[1] and not queries:
            raise VnnError(
                f"{source}: a square array may hold descriptors or distances: "
                "set the distance to cosine, euclidean or precomputed"
            )
    return "cosine"


def _select(columns: Columns, split: str | None) -> _Selection:
    splits = [_split_name(name) if name else None for name in columns.get("split", ())]
    name = _split_name(split or ("test" if "test" in splits else ALL))
    if name == ALL:
        return _Selection(name, np.arange(len(columns["label"])), columns)
    rows = [row for row, found in enumerate(splits) if found == name]
    if not rows:
        known = ", ".join([*sorted(set(filter(None, splits))), ALL])
        raise VnnError(f"no row is in the split {split!r}: choose from {known}")
    chosen = {column: [values[row] for row in rows] for column, values in columns.items()}
    return _Selection(name, np.array(rows), chosen)


def _split_name(text: str) -> str:
    return SPLIT_NAMES.get(text.lower(), text.lower())


def _descriptors(
    file: Path,
    array: np.ndarray,
    columns: Columns,
    chosen: _Selection,
    distance: DistanceName,
) -> np.ndarray:
    if len(array) != len(columns["label"]):
        labelled = counted(len(columns["label"]), "label[s]")
        raise VnnError(f"{file}: {counted(len(array), 'descriptor[s]')}, but {labelled}")
    vectors = array[chosen.rows].astype(np.float64)
    norms = np.linalg.norm(vectors, axis=1)
    for bad, cause in (
        (~np.isfinite(norms), "is not finite"),
        ((norms == 0) & (distance == "cosine"), "is all zeros, which has no cosine distance"),
    ):
        if bad.any():
            raise VnnError(f"{file}: the descriptor in row {chosen.rows[bad.argmax()]} {cause}")
    if distance == "cosine":  # between unit vectors, it ranks as Euclidean distance does
        vectors /= norms[:, None]
    return vectors


def _submatrix(matrix: np.ndarray, queries: np.ndarray, gallery: np.ndarray) -> Distances:
    return lambda rows: matrix[queries[rows]].take(gallery, axis=1)


def _squared_distances(queries: np.ndarray, gallery: np.ndarray, precision: np.dtype) -> Distances:
    """Squared Euclidean distances up to one factor, rounded to the precision of the input."""
    if queries.shape[1] != gallery.shape[1]:
        raise VnnError(
            f"the queries have {queries.shape[1]} dimensions and the gallery {gallery.shape[1]}"
        )
    # Moving the origin among the points spares the digits that the subtraction below would lose.
    origin = gallery[0]
    # Equal descriptors share one column, so that they tie exactly.
    distinct, column = np.unique(gallery, axis=0, return_inverse=True)
    distinct -= origin
    squares = np.einsum("ij,ij->i", distinct, distinct)
    scale = 2.0 ** -np.frexp(squares.max())[1]

    def distances(rows: slice) -> np.ndarray:
        asking = queries[rows] - origin
        block = -2 * asking @ distinct.T
        block += squares
        block += np.einsum("ij,ij->i", asking, asking)[:, None]
        block *= scale
        return block.astype(precision, copy=False).take(column, axis=1)

    return distances
