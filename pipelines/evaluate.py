#!/usr/bin/env python
"""Stage: rank a catalog's labelled shapes, and store the rankings and their scores."""

import os
from typing import Annotated

import pyarrow as pa
from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, stage
from vnn.pipelines.steps.ingest import ingest_photos
from vnn.pipelines.steps.score import score_shapes
from vnn.pipelines.steps.score_photos import score_photos
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.protocols import ProtocolName, protocol_named
from vnn_core.models.spaces import Space
from vnn_core.policy import lineage
from vnn_core.policy.splits import (
    FAIR_PROTOCOL,
    Split,
    default_split,
    require_split,
)
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.registry import open_model
from vnn_core.store.releases import require_release
from vnn_core.store.shape_rows import readable_shapes


@stage
def evaluate(
    run: Run,
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    protocol: Annotated[
        ProtocolName | None,
        Option(
            envvar="VNN_PROTOCOL",
            help="By default modelnet-mvcnn; modelnet in ModelNet's layout; mi3dor with --queries.",
        ),
    ] = None,
    split: Annotated[
        Split | None, Option(help="By default test; if there is none, what was not trained on.")
    ] = None,
    space: Annotated[
        Space, Option(help="What search ranks by, or a plain descriptor with no re-ranking.")
    ] = "search",
    rerank: Annotated[bool, Option(help="Re-rank the search space, as search does.")] = True,
    model: Annotated[str | None, Option(help="A model's id; by default the current one.")] = None,
    queries: Annotated[
        str | None, Option(help="A catalog, or a folder of photos, for mi3dor and open-set.")
    ] = None,
    write: Annotated[
        str | None, Option(help="A folder for SHREC's lists, PSB's .matrix or photos' rankings.")
    ] = None,
) -> Evaluation:
    """Score a catalog's rankings under an official protocol."""
    catalog, catalogs = choose_catalog(run.store, catalog), read_catalogs(run.store)
    usual = "modelnet" if catalogs[catalog].layout.startswith("ModelNet") else FAIR_PROTOCOL
    rules = protocol_named(protocol or ("mi3dor" if queries else usual))
    if queries and rules.same_set:
        raise VnnError(f"under {protocol} the gallery is its own queries: leave out --queries")
    scored = open_model(run.store, model or require_release(run.store).model)
    shapes, folder = _shapes(run, catalog), Location.parse(write) if write else None
    if queries and queries not in catalogs:
        if space != "search" or not rerank:
            raise VnnError("photos are ranked as search ranks them: leave out --space, --no-rerank")
        photos = _shapes(run, _photo_catalog(run, queries))
        return score_photos(run, scored, shapes, split, rules.name, photos, folder)
    if write and not (rules.needs_list_lengths or rules.name == "psb"):
        raise VnnError("--write is for photos, and for the protocols shrec16, shrec17 and psb")
    trained_on, asked = lineage.training_catalogs(run.store, scored), None
    if queries:
        asked = require_split(others := _shapes(run, queries), default_split(others, trained_on))
    split = split or default_split(shapes, trained_on)
    return score_shapes(run, scored, shapes, split, rules.name, space, rerank, asked, folder)


def _shapes(run: Run, catalog: str) -> pa.Table:
    if not len(shapes := readable_shapes(run.store, [catalog])):
        raise VnnError(f"{catalog}: nothing could be read")
    return shapes


def _photo_catalog(run: Run, queries: str) -> str:
    """A stored catalog by its name, or a source, which is stored as one."""
    if queries in read_catalogs(run.store, "photos"):
        return queries
    source = Location.parse(queries)
    if not (source.is_s3 or os.path.exists(source.path)):
        known = ", ".join(read_catalogs(run.store, None))
        raise VnnError(f"no folder or catalog {queries!r}; this store has: {known}")
    return ingest_photos(run, queries, train=False)


if __name__ == "__main__":
    run_as_script(evaluate)
