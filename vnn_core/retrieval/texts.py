"""The text index, on tantivy: each shape's name, path, label and attributes."""

import io
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tantivy
from tantivy import Occur, Query

from vnn_core.catalogs.names import file_name, folder_of
from vnn_core.retrieval.segments import item_rows, whereabouts, worth_keeping, write_names
from vnn_core.retrieval.terms import joined, literal, model_name, pairs_of, words_of
from vnn_core.store.manifests import Blob, TextSegment, TextSpace
from vnn_core.store.store import Store

# Raise the number when some shape would get other terms.
KEY = f"1 {tantivy.__version__}"  # type: ignore[attr-defined]
LONGEST_CODE = 64  # characters of an attribute that may be a part number
FEW_ALLOWED = 2048  # up to here a filter goes into the query; beyond, it picks among the hits
WRITER_BYTES = 256 << 20
SEPARATOR = "\x1f"

FIELDS = {
    "literal": "whole names and ids, letter for letter",
    "file": "the file's name with its extension, in lower case",
    "whole": "whole names and part numbers, with their words joined",
    "bag": "whole names, with their words sorted",
    "name": "the words of the file's or the part's name",
    "about": "the words of its folders, label and attributes",
    "pairs": "neighbouring words, joined",
}


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in FIELDS:
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="basic")
    builder.add_integer_field("place", indexed=True, fast=True)
    return builder.add_float_field("brevity", fast=True).build()


SCHEMA = _schema()


def update_texts(store: Store, known: TextSpace, items: pa.Table) -> TextSpace:
    """The text index of these items. It keeps what it can of the known one."""
    texts = _texts(items)
    segments, fresh = worth_keeping(store, known.segments if known.key == KEY else (), texts)
    if len(added := texts.filter(fresh)):
        archive = io.BytesIO()
        with TemporaryDirectory() as folder, zipfile.ZipFile(archive, "w") as files:
            _build(added, folder)
            for file in Path(folder).glob("[!.]*"):
                files.write(file, file.name)
        blob = Blob.write(store, "texts.zip", archive.getvalue())
        segments.append(TextSegment(names=write_names(store, added), files=blob))
    return TextSpace(key=KEY, segments=tuple(segments))


class TextIndex:
    """Its rows are those of the items. What the stored segments lack is indexed in memory."""

    def __init__(self, store: Store, space: TextSpace, items: pa.Table) -> None:
        texts, segments = _texts(items), space.segments if space.key == KEY else ()
        self._searchers = [_open(segment.files.read(store)) for segment in segments]
        self._rows = item_rows(store, segments, texts)
        if len(lacking := np.flatnonzero(whereabouts(self._rows, len(items))[0] < 0)):
            self._searchers.append(_build(texts.take(lacking), None).searcher())
            self._rows.append(lacking)
        self._segment_of, self._place_of = whereabouts(self._rows, len(items))

    def frequency(self, field: str, term: str) -> int:
        """How many shapes have a term. Some may have left."""
        return sum(searcher.doc_freq(field, term) for searcher in self._searchers)

    def completions(self, field: str, prefix: str, most: int) -> set[str]:
        """The commonest terms that begin so, `most` from each segment."""
        found = (one.terms_with_prefix(field, prefix, limit=most) for one in self._searchers)
        return {term for terms in found for term, _ in terms}

    def search(self, query: Query, count: int, allowed: np.ndarray | None) -> dict[int, float]:
        """At least the best `count` rows. Parts and long names lose a little of their scores."""
        listed, found = None, dict[int, float]()
        if allowed is not None and np.count_nonzero(allowed) <= FEW_ALLOWED:
            listed = np.flatnonzero(allowed)
        for segment, searcher in enumerate(self._searchers):
            own, limit = query, count
            if listed is not None:
                places = self._place_of[listed[self._segment_of[listed] == segment]].tolist()
                among = Query.const_score_query(Query.term_set_query(SCHEMA, "place", places), 0)
                own = Query.boolean_query([(Occur.Must, query), (Occur.Must, among)])
            while hits := searcher.search(own, limit, False, weight_by_field="brevity").hits:
                scores, addresses = zip(*hits, strict=True)
                rows = self._rows[segment][
                    np.array(searcher.fast_field_values("place", list(addresses)))
                ]
                kept = (rows >= 0) if allowed is None else (rows >= 0) & allowed[rows]
                if kept.sum() >= count or len(hits) < limit:
                    found |= zip(rows[kept].tolist(), np.array(scores)[kept] / 2, strict=True)
                    break
                limit *= 8
        return found


def _texts(items: pa.Table) -> pa.Table:
    """All that is indexed of each item. When any of it changes, the item is indexed again."""
    entries = items["attributes"].cast(pa.list_(pa.struct({"key": "str", "value": "str"})))
    values = [
        pa.ListArray.from_arrays(chunk.offsets, chunk.values.field("value").fill_null(""))
        for chunk in entries.chunks
    ]
    attributes = pc.binary_join(pa.chunked_array(values, pa.list_(pa.string())), SEPARATOR)
    columns = ["catalog", "id", "part", "path", "label", "sub_label"]
    return items.select(columns).append_column("attributes", attributes)


def _build(texts: pa.Table, folder: str | None) -> tantivy.Index:
    index = tantivy.Index(SCHEMA, folder)
    index.config_reader("manual")
    writer = index.writer(WRITER_BYTES, 1)
    for place, text in enumerate(_each_row(texts)):
        writer.add_document(_document(place, text))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index


def _each_row(texts: pa.Table) -> Iterator[dict[str, str]]:
    for batch in texts.to_batches(4096):
        yield from batch.to_pylist()


def _open(archive: bytes) -> tantivy.Searcher:
    """A searcher has its files mapped, so they need no name once it is made."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        index = tantivy.Index.open(folder)
        index.config_reader("manual")
        return index.searcher()


def _document(place: int, text: dict[str, str]) -> tantivy.Document:
    path, part = text["path"], text["part"]
    values = text["attributes"].split(SEPARATOR) if text["attributes"] else []
    ids = [] if text["id"] == path else [text["id"]]
    name = words_of(part or model_name(path))
    about = [folder_of(path), text["label"], text["sub_label"], *ids, *values]
    about += [model_name(path)] if part else []
    phrases = [_phrase(one) for one in about if one]
    # A part answers to its own name only, and not to the numbers of its assembly.
    codes = [] if part else [*ids, *filter(_is_code, values)]
    literals = [part] if part else [file_name(path), model_name(path)]
    terms = {
        "literal": map(literal, [*literals, *codes]),
        "file": [] if part else [literal(file_name(path)).casefold()],
        "whole": [joined(name), *(joined(words_of(code)) for code in codes)],
        "bag": [joined(sorted(name))],
        "name": name,
        "about": [words for words, _ in phrases],
        "pairs": [*pairs_of(name), *(pairs for _, pairs in phrases)],
    }
    document = tantivy.Document()
    for field, words in terms.items():
        document.add_text(field, " ".join(words))
    document.add_integer("place", place)
    factor = (0.9 if part else 1) - 0.1 * len(name) / (len(name) + 8)
    # tantivy multiplies a score by log2(2 + weight), which this makes twice the factor.
    document.add_float("brevity", 4**factor - 2)
    return document


@lru_cache(4096)  # folders, labels and most attributes repeat
def _phrase(text: str) -> tuple[str, str]:
    words = words_of(text)
    return " ".join(words), " ".join(pairs_of(words))


def _is_code(value: str) -> bool:
    return 4 <= len(value) <= LONGEST_CODE and any(map(str.isdigit, value))
