"""List a source's shapes, with the labels and splits that it gives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from vnn_core.catalogs import names
from vnn_core.catalogs.archive_sources import open_archive
from vnn_core.catalogs.folders import Layout, benchmark_folders, folders_as_labels, mi3dor_names
from vnn_core.catalogs.manifests import is_manifest, read_manifest
from vnn_core.catalogs.psb import psb_layout
from vnn_core.catalogs.readers import FolderReader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.shapenet import shapenet_layout
from vnn_core.catalogs.sources import FolderSource, PickedSource, Source
from vnn_core.catalogs.views import view_sets
from vnn_core.catalogs.zips import INSIDE, WithZips, Zips, outermost
from vnn_core.errors import Refused, VnnError
from vnn_core.location import BROKEN_LINK, FileEntry, Location, printable
from vnn_core.meshes.formats import check_supported
from vnn_core.text import agreeing, counted
from vnn_core.timing import collector_paused

Labels = Literal["auto", "folders", "none"]


@dataclass(frozen=True)
class Listing:
    records: list[ShapeRecord] = field(repr=False)
    layout: str  # a few words for the user
    skipped: Counter[str]  # files by reason, each a phrase for `text.counted`
    name: str  # a default name for the catalog
    source: Source

    @property
    def skipped_in_words(self) -> list[tuple[str, int]]:
        return [(agreeing(count, reason), count) for reason, count in self.skipped.most_common()]

    @property
    def zips(self) -> Zips:
        return self.source.zips if isinstance(self.source, WithZips) else {}


@collector_paused()
def scan(source: str, labels: Labels = "auto", known: Zips | None = None) -> Listing:
    """All the shapes in a folder, S3 prefix, archive, manifest or mesh file, or a VnnError."""
    location = Location.parse(source)
    skipped = Counter[str]()
    entry = location.entry()
    if entry and is_manifest(location.name):
        files, layout = read_manifest(location, entry, skipped)
        holders = {outermost(r.paths[0]) for r in layout.records if INSIDE in r.paths[0]}
        files = _with_zips(files, holders & files.files.keys(), known)
        if labels == "folders":
            layout = _label_rows_by_folder(layout)
    else:
        files = _list_file(location, entry, skipped) if entry else _list_folder(location, skipped)
        files = _with_zips(files, files.files, known)
        layout = _recognise(files, _find_shapes(files, skipped), labels, skipped)
    records = [_checked(record, files) for record in layout.records]
    if any(record.is_views and not record.error for record in records):
        layout = layout._replace(name=f"{layout.name}; ready-made views")
    if labels == "none":
        records = [replace(record, label=None, sub_label=None) for record in records]
        layout = layout._replace(name=f"{layout.name}; labels not used")
    if not records:
        found = ", ".join(counted(count, reason) for reason, count in (+skipped).most_common())
        raise VnnError(f"{location}: no 3D files found" + (f" (skipped: {found})" if found else ""))
    return Listing(records, layout.name, +skipped, _catalog_name(location, entry), files)


def scan_photos(source: str) -> Listing:
    """All the photos in a folder, S3 prefix, archive or manifest. Folders are their classes."""
    location, skipped = Location.parse(source), Counter[str]()
    entry = location.entry()
    if entry and is_manifest(location.name):
        files, layout = read_manifest(location, entry, skipped, photos=True)
    elif entry and not names.is_archive(location.name):
        raise VnnError(f"{location}: give a folder, an archive or a manifest of photos")
    else:
        files = _list_file(location, entry, skipped) if entry else _list_folder(location, skipped)
        paths = sorted(p for p in files.files if names.is_image(p) and not names.is_litter(p))
        skipped["file[s] that [is not a photo|are not photos]"] += len(files.files) - len(paths)
        photos = [ShapeRecord(path, (path,)) for path in paths]
        layout = mi3dor_names(photos) or folders_as_labels(photos)
    if not layout.records:
        raise VnnError(f"{location}: no photos found")
    records = [_checked(record, files) for record in layout.records]
    return Listing(records, layout.name, +skipped, _catalog_name(location, entry), files)


def _with_zips(source: Source, paths: Iterable[str], known: Zips | None) -> Source:
    zips = sorted(path for path in paths if names.is_zip(path) and not names.is_litter(path))
    return WithZips.of(source, zips, known or {}) if zips else source


def _catalog_name(location: Location, entry: FileEntry | None) -> str:
    return names.stem(location.name).removesuffix(".tar") if entry else location.name


def _list_file(file: Location, entry: FileEntry, skipped: Counter[str]) -> Source:
    if names.is_archive(file.name):
        return open_archive(file, entry, skipped)
    if not names.is_3d(file.name):
        raise VnnError(
            f"{file}: not a source: give a folder, a 3D file, a zip or tar archive, "
            "or a manifest (.csv, .tsv, .xlsx, .jsonl or .parquet)"
        )
    return PickedSource(file, {file.name: entry}, FolderReader(file.parent))


def _list_folder(folder: Location, skipped: Counter[str]) -> Source:
    files = {}

    def enter(path: str) -> bool:
        skipped["hidden or system folder[s]"] += names.is_litter(path)
        return not names.is_litter(path)

    def on_skip(path: str, reason: str) -> None:
        if reason == BROKEN_LINK and names.is_3d(path):
            files[path] = FileEntry(path, 0, BROKEN_LINK)
        else:
            skipped[reason] += 1

    files.update({entry.path: entry for entry in folder.walk(enter, on_skip)})
    if folder.is_s3 and not files:
        raise VnnError(f"{folder}: nothing is stored under this name")
    return FolderSource(folder, files, FolderReader(folder))


def _find_shapes(source: Source, skipped: Counter[str]) -> list[ShapeRecord]:
    meshes, images, broken = [], [], source.broken if isinstance(source, WithZips) else {}
    for path in source.files:
        if names.is_litter(path):
            skipped[f"{names.LITTER}[s]"] += 1
        elif names.is_3d(path):
            meshes.append(path)
        elif names.is_image(path):
            images.append(path)
        elif names.is_archive(path):
            skipped["tar archive[s] within the source"] += not names.is_zip(path)
        elif names.suffix(path) in (".rar", ".7z"):
            skipped["RAR or 7z archive[s]"] += 1
        elif not names.is_classification(path):
            hint = "table[s] (a manifest is used only if it is the source)"
            skipped[hint if is_manifest(path) else "file[s] that [is|are] not 3D"] += 1
    views = view_sets(images, meshes)
    others = len(images) - sum(len(shape.paths) for shape in views)
    skipped["image[s] that [is not a view|are not views]"] += others
    unopened = [path for path in broken if not names.is_litter(path)]
    shapes = [ShapeRecord(path, (path,)) for path in (*meshes, *unopened)] + views
    return sorted(shapes, key=lambda shape: shape.id)


def _recognise(
    source: Source, shapes: list[ShapeRecord], labels: Labels, skipped: Counter[str]
) -> Layout:
    if labels == "folders":
        return folders_as_labels(shapes)
    return (
        psb_layout(source, shapes, skipped)
        or shapenet_layout(source, shapes, skipped)
        or benchmark_folders(shapes)
        or mi3dor_names(shapes)
        or Layout("plain files, without labels", shapes)
    )


def _label_rows_by_folder(manifest: Layout) -> Layout:
    by_path = [replace(record, id=record.paths[0]) for record in manifest.records]
    folders = folders_as_labels(by_path)
    records = [
        replace(record, label=placed.label, sub_label=None)
        for record, placed in zip(manifest.records, folders.records, strict=True)
    ]
    return Layout(f"{manifest.name}; folders as labels", records)


def _checked(record: ShapeRecord, source: Source) -> ShapeRecord:
    """Adds the cause if the listing already shows that this shape cannot be read."""
    if record.error:
        return record
    try:
        for path in record.paths:
            source.check(path)
        check_supported(path)
    except Refused as cause:
        paths = tuple(map(printable, record.paths))
        label = record.label and printable(record.label)
        return replace(record, id=printable(record.id), paths=paths, label=label, error=str(cause))
    return record
