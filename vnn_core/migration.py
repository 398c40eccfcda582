"""Open a store, after bringing one of format 1 up to format 2. It needs none of the sources.

Each step can be repeated and the marker changes last, so a killed upgrade goes on at the next open.
The keys below are format 1's, spelt out: they must not follow the code's present versions.
"""

import json
import os
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import safetensors.numpy
from deltalake import DeltaTable, Field
from deltalake.exceptions import DeltaError
from deltalake.transaction import PostCommitHookProperties
from safetensors import SafetensorError

from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.sources import relative
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.models.config import ModelSpec
from vnn_core.models.presets import Recipe
from vnn_core.policy.lineage import CHOSEN, ROLLED_BACK, UNTRAINED
from vnn_core.retrieval.segments import write_segment
from vnn_core.retrieval.vectors import VectorIndex
from vnn_core.settings import fingerprint
from vnn_core.store import manifests
from vnn_core.store.catalogs import Catalog, read_catalogs
from vnn_core.store.columns import places, take_or_null, with_columns
from vnn_core.store.log import NO_RETRIES
from vnn_core.store.manifests import Blob, Manifest, PhotoContents, Segment, Space
from vnn_core.store.parquet import DataFile, read_file
from vnn_core.store.registry import files_digest, model_files, model_row, update_model
from vnn_core.store.releases import Release, releases
from vnn_core.store.schemas import FLOAT, INT, TEXT, TableSpec
from vnn_core.store.shape_rows import FILE_COLUMNS, with_parts, write_small_files
from vnn_core.store.store import Store, format_version, set_format_version
from vnn_core.store.table import Change, Files, Row, Table

PICTURES = fingerprint({"size": 224, "version": 1})
SIGLIP = "google/siglip-base-patch16-224"
# Millimetres in a unit of format 1's sizes. It read no unit from a file, so the size of a COLLADA
# or FBX file, whose units vary by powers of ten, is not known.
UNITS = {"step": 1000.0, "gltf": 1000.0, "glb": 1000.0, "dae": None, "fbx": None}


def open_store(uri: str | os.PathLike[str], create: bool = False) -> Store:
    root = Location.parse(uri)
    if format_version(root) == 1:
        try:
            _upgrade(Store(root))
        except (OSError, DeltaError) as error:
            raise VnnError(
                f"{root} has format version 1, and could not be upgraded. Run `vnn status` once "
                f"with the right to write to it: {error}"
            ) from error
    return Store.open(uri, create)


def _upgrade(store: Store) -> None:
    for table in (store.catalogs, store.shapes, store.models, store.signatures, store.surfaces):
        _add_columns(table)
    measures = _measures(store)
    for entry in read_catalogs(store, None).values():
        _complete_shapes(store.shapes, entry, measures)
    _note_digests_and_overrides(store)
    found = {row["model"]: _tables_of(store, row) for row in store.models.rows() if row["folder"]}
    _partition_descriptors(store.descriptors, found)
    history = releases(store)
    for model, release in {release.model: release for release in history}.items():
        # An index that was already damaged gets no manifest: it is reported, and built again.
        with suppress(KeyError, FileNotFoundError, ValueError, RuntimeError, SafetensorError):
            manifest = found[model]
            if release == history[-1]:
                manifest = _with_index(store, release, manifest, measures)
            manifests.write_manifest(store, release.index, manifest)
    set_format_version(store.root, 2)


def _add_columns(table: Table) -> None:
    if log := table.log.open():
        present = {field.name for field in log.schema().fields}
        if new := [Field.from_arrow(f) for f in table.spec.schema if f.name not in present]:
            log.alter.add_columns(new)


def _measures(store: Store) -> pa.Table:
    """Format 1 noted a mesh's box, along its axes and in its units, beside its views."""
    columns = {"key": TEXT, "dimensions": pa.list_(FLOAT), "faces": INT}
    old = Table(store.views.folder, TableSpec("views", pa.schema(columns), "recipe"))
    tables = [old.to_arrow([])]
    for name in old.files():
        with suppress(FileNotFoundError, pa.ArrowInvalid):  # `vnn status` reports it
            tables.append(read_file(old.folder / name, old.spec, list(columns)))
    return pa.concat_tables(tables).drop_null()


def _with_measures(rows: pa.Table, paths: list[str], measures: pa.Table) -> pa.Table:
    """Every size is marked as assumed: a part that lies askew has a smaller box of its own."""
    found = take_or_null(measures, places(rows["key"], measures["key"]))
    formats = [format_of(path) for path in paths]
    units = [
        UNITS.get(format, 1.0) if box else None
        for format, box in zip(formats, found["faces"].to_pylist(), strict=True)
    ]
    boxes = zip(found["dimensions"].to_pylist(), units, strict=True)
    sizes = [unit and sorted((unit * side for side in box), reverse=True) for box, unit in boxes]
    return with_columns(
        rows,
        look=rows["key"],
        format=formats,
        path=paths,
        size_mm=sizes,
        triangles=found["faces"],
        unit_mm=units,
        unit_declared=[None if unit is None else unit != 1 for unit in units],
        size_assumed=[None if unit is None else True for unit in units],
    )


def _complete_shapes(table: Table, entry: Catalog, measures: pa.Table) -> None:
    """A catalog's order was that of its one file. A forbidden side file was never tried again."""

    def change(present: Files) -> Change:
        old = [name for name, part in present.items() if part == entry.catalog]
        if not (rows := table.read_files(old))["position"].null_count:
            return [], []
        forbidden = pc.match_substring(rows["error"], "no permission").fill_null(False)
        rows = with_columns(
            rows,
            position=np.arange(len(rows), dtype=float),
            assumed_up=pa.repeat(entry.estimated_up or "z", len(rows)),
            status=pc.if_else(forbidden, "failed", rows["status"]),
        )
        paths = [relative(own[0], Location(entry.source)) for own in rows["paths"].to_pylist()]
        return write_small_files(table, entry.catalog, _with_measures(rows, paths, measures)), old

    table.commit(change)


def _note_digests_and_overrides(store: Store) -> None:
    """A rollback showed only in the order of the releases. The new gate has judged no model."""
    lineage, served = list[str](), [release.model for release in releases(store)]
    for model in served:
        if lineage[-2:-1] == [model]:
            lineage.pop()
        elif lineage[-1:] != [model]:
            lineage.append(model)
    for row in store.models.rows():
        model, verdict = row["model"], row["verdict"] or ""
        chosen = verdict.startswith(("rejected", "promoted: on request")) and model in lineage
        undone = model in served and model not in lineage and verdict != UNTRAINED
        digest = row["folder"] and files_digest(model_files(store, row["folder"]))
        override = CHOSEN if chosen else ROLLED_BACK if undone else None
        update_model(store, model, digest=digest, override=override)


def _tables_of(store: Store, row: Row) -> Manifest:
    """A manifest that lists a model's partitions, and no index."""
    model, recipe = row["model"], Recipe.model_validate_json(row["recipe"])
    spec = recipe.model_spec()
    with suppress(KeyError, ValueError):  # only a tuned encoder differs from the recipe's
        spec = ModelSpec.model_validate_json(model_files(store, row["folder"])["model.json"])
    views, count = fingerprint(1, 1, spec.render), spec.render.view_count
    seen = [1 + turn * count // 4 for turn in range(4)] if count >= 8 else list(range(count))
    features = [
        fingerprint(views, 1, spec.encoder),
        fingerprint(views, SIGLIP, seen),
        fingerprint(PICTURES, SIGLIP, [0]),
        fingerprint(PICTURES, 1, recipe.photos.encoder or spec.encoder),
    ]
    return Manifest(
        model=model,
        descriptors=f"{model}-{fingerprint(row['digest'], features[0], 1)}",
        views=(views, PICTURES),
        features=tuple(features),
        shapes=(),
        spaces={},
    )


def _partition_descriptors(table: Table, models: dict[str, Manifest]) -> None:
    """The same files, by edition and no longer by model. Delta Lake takes two commits for that."""
    if not (log := table.log.open()):
        return
    if log.metadata().partition_columns == ["model"]:
        log = DeltaTable.create(
            table.folder.uri,
            table.spec.schema,
            "overwrite",
            table.spec.partition,
            storage_options=table.folder.delta_options,
            commit_properties=NO_RETRIES,
            # A checkpoint would let Delta Lake delete the old log, which lists the files.
            post_commithook_properties=PostCommitHookProperties(False, False),
        )
    if table.files():
        return
    while log.metadata().partition_columns != ["model"]:
        log.load_as_version(log.version() - 1)
    files = [
        DataFile(file["path"], manifest.descriptors, file["size_bytes"], file["num_records"], [])
        for file in pa.table(log.get_add_actions(flatten=True)).to_pylist()
        if (manifest := models.get(file["partition.model"]))
    ]
    table.commit(lambda present: ([] if present else files, []))


def _with_index(store: Store, release: Release, manifest: Manifest, measures: pa.Table) -> Manifest:
    """The FAISS file becomes a first segment. The rows of the photo index become spaces."""
    folder = store.root / manifests.INDEXES / release.index
    items = pq.read_table(pa.BufferReader((folder / "items.parquet").read_bytes()))
    VectorIndex.from_bytes((folder / "vectors.faiss").read_bytes())  # raises if it is cut short
    names, vectors = (
        Blob(path=f"{release.index}/{name}", digest=manifests.file_digest(folder / name))
        for name in ("items.parquet", "vectors.faiss")
    )
    kind = "search" if (model_row(store, release.model) or {})["classes"] else "general"
    segment = Segment(names=names, vectors=vectors)
    spaces = {"search": Space(key=f"{manifest.descriptors}/{kind}", segments=(segment,))}
    columns = {f.name: pa.nulls(len(items), f.type) for f in store.shapes.spec.schema}
    columns |= dict(zip(items.column_names, items.columns, strict=True))
    columns |= {
        "status": pa.repeat("ok", len(items)),
        "position": np.arange(len(items), dtype=float),
    }
    shown = pa.table(columns, store.shapes.spec.schema)
    known = store.shapes.read(columns=["uri", "path"])
    paths = take_or_null(known, places(shown["uri"], known["uri"]))["path"]
    shown = _with_measures(shown, pc.coalesce(paths, shown["id"]).to_pylist(), measures)
    files, items = write_small_files(store.shapes, "", shown), with_parts(shown, FILE_COLUMNS)
    photos = None
    if (folder / "photos.json").is_file():
        arrays = safetensors.numpy.load((folder / "photos.safetensors").read_bytes())
        looks = np.hstack([arrays.pop("looks"), arrays.pop("class_scores")], dtype=np.float32)
        rows, seen = {"looks": (items, looks)}, arrays.pop("multimodal")
        if seen.any():
            rows["meanings"] = items.filter(seen), arrays.pop("meanings")[seen]
        for name, (own, values) in rows.items():
            spaces[name] = Space(key=name, segments=(write_segment(store, own, values),))
        contents = json.loads((folder / "photos.json").read_bytes())
        photos = PhotoContents(
            **contents,
            inputs="",
            sample=(),
            arrays=Blob.write(store, "photos.safetensors", safetensors.numpy.save(arrays)),
        )
    shapes = tuple(file.name for file in files)
    return manifest.model_copy(update={"shapes": shapes, "spaces": spaces, "photos": photos})
