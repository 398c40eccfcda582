#!/usr/bin/env python
"""Stage: suggest a label for every shape that has none."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import pyarrow as pa
from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, progress, stage
from vnn.pipelines.runtime.tasks import map_blocks
from vnn.pipelines.steps.encode import describe, encode
from vnn_core.catalogs.names import suffix
from vnn_core.errors import UsageError, VnnError
from vnn_core.location import Location
from vnn_core.models.config import SIGLIP
from vnn_core.photos.plan import as_seen
from vnn_core.store.arrays import features_of, read_descriptors
from vnn_core.store.catalogs import choose_catalog
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.keys import Encoding
from vnn_core.store.registry import StoredModel, open_model
from vnn_core.store.releases import require_release
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.tagging.guesses import Guesses, Tagger
from vnn_core.tagging.sheet import tag_sheet
from vnn_core.tagging.words import read_words

SHAPES_PER_TASK = 8192
SECONDS_PER_SHAPE = 3e-4  # roughly, on one core


@dataclass(frozen=True)
class Tagged:
    catalog: str
    out: str
    unlabelled: int
    suggested: int
    classes: int
    basis: str  # "labels" or "words"

    def __str__(self) -> str:
        return (
            f"{self.out}: labels for {self.suggested} of {self.unlabelled} unlabelled shapes, "
            f"from the {self.basis} of {self.classes} classes"
        )


@stage
def tag(
    run: Run,
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    words: Annotated[
        list[str] | None,
        Option(help="Choose among these, with commas between them, or a .txt file of them."),
    ] = None,
    out: Annotated[
        str | None, Option(help="The CSV. By default it is reports/tags-CATALOG.csv in the store.")
    ] = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, help="A label less sure than this is left blank.")
    ] = 0.7,
) -> Tagged:
    """Suggest a label for every shape that has none, from the labelled ones or from words."""
    name = choose_catalog(run.store, catalog)
    file = Location.parse(out) if out else run.store.root / "reports" / f"tags-{name}.csv"
    if suffix(file.name) != ".csv":
        raise UsageError(f"--out must name a .csv file, not {file}")
    if not 0 <= min_confidence <= 1:
        raise UsageError("--min-confidence must be from 0 to 1")
    model = open_model(run.store, require_release(run.store).model)
    shapes = readable_shapes(run.store, [name])
    if not len(blank := shapes.filter(shapes["label"].is_null())):
        raise VnnError(f"every shape of {name!r} has a label already")
    if words:
        blank, tagger = _by_words(run, model, blank, read_words(words))
    else:
        tagger = _by_labels(run, model, shapes, blank)
    with run.phase("tag"):
        best, confidence = _guess(tagger, blank)
        classes, basis = pa.array(tagger.classes), "words" if words else "labels"
        confidence = confidence.astype(float).round(3)
        columns = {
            "catalog": blank["catalog"],
            "id": blank["id"],
            "label": classes.take(pa.array(best, mask=confidence < min_confidence)),
            "confidence": confidence,
            "best_guess": classes.take(best),
            "basis": pa.repeat(basis, len(blank)),
        }
        run.store.tags.replace(name, tags := pa.table(columns, run.store.tags.spec.schema))
        file.write_bytes(tag_sheet(run.store, name, tags))
    run.counts["tagged"] = suggested = len(tags) - tags["label"].null_count
    return Tagged(name, file.uri, len(blank), suggested, len(tagger.classes), basis)


def _by_labels(run: Run, model: StoredModel, shapes: pa.Table, blank: pa.Table) -> Tagger:
    """A catalog that has no labels takes those of the store's others."""
    from vnn_core.tagging.by_labels import ByLabels

    teachers = shapes if len(blank) < len(shapes) else readable_shapes(run.store)
    if not len(labelled := teachers.filter(teachers["label"].is_valid())):
        raise VnnError("no shape has a label: label a few in a manifest, or give --words")
    describe(run, pa.concat_tables([labelled, blank]), model)
    with run.phase("tag"):
        vectors_of = partial(read_descriptors, run.store, model.descriptors, "general")
        return ByLabels(labelled, blank["key"], vectors_of)


def _by_words(
    run: Run, model: StoredModel, blank: pa.Table, classes: list[str]
) -> tuple[pa.Table, Tagger]:
    """With the shapes keyed as SigLIP sees them. It encodes those that it has not seen."""
    from vnn_core.models.siglip import SiglipWords
    from vnn_core.tagging.by_words import ByWords, word_vectors

    store, encoding = run.store, Encoding(model.spec.render, SIGLIP)
    vectors = word_vectors(classes, SiglipWords(SIGLIP, StoreShelf(store.root, writer=True)))
    encode(run, seen := as_seen(store, blank, encoding), encoding)
    features = partial(features_of, store, encoding.partition)
    return seen, ByWords(classes, vectors, seen["key"], features)


def _guess(tagger: Tagger, shapes: pa.Table) -> Guesses:
    keys, seconds, found = shapes["key"].to_pylist(), SECONDS_PER_SHAPE * len(shapes), []
    with progress("tag", len(shapes)) as bar:
        for guesses in map_blocks(tagger, keys, most=SHAPES_PER_TASK, cpu_seconds=seconds):
            found.append(guesses)
            bar.update(len(guesses.best))
    return Guesses(*map(np.concatenate, zip(*found, strict=True)))


if __name__ == "__main__":
    run_as_script(tag)
