"""List a source's shapes, with the labels and splits that it gives."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from vnn_core.catalogs import names
from vnn_core.catalogs.folders import Layout, benchmark_folders, mi3dor_names, top_folders
from vnn_core.catalogs.readers import FolderReader, Missing
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import FolderSource, PickedSource, Source
from vnn_core.catalogs.views import view_sets
from vnn_core.errors import Refused, VnnError
from vnn_core.location import BROKEN_LINK, FileEntry, Location, printable
from vnn_core.meshes.formats import MESH_SUFFIXES, check_size
from vnn_core.meshes.reading import read_mesh

Labels = Literal["auto", "folders", "none"]


@dataclass(frozen=True)
class Listing:
    records: list[ShapeRecord] = field(repr=False)
    layout: str  # a few words for the user
    skipped: Counter[str]  # files by reason
    name: str  # a default name for the catalog
    source: Source


def scan(source: str, labels: Labels = "auto") -> Listing:
    """All the shapes in a folder, S3 prefix, archive, manifest or mesh file, or a VnnError."""
    location = Location.parse(source)
    skipped = Counter[str]()
    file = location.entry()
    if file is None:
        files, name = _list_folder(location, skipped), location.name
    else:
        files = PickedSource(location, {file.path: file}, FolderReader(location.parent))
        name = names.stem(file.path)
    layout = _recognise(files, _find_shapes(files, skipped), labels, skipped)
    records = [_checked(record, files) for record in layout.records]
    if labels == "none":
        records = [replace(record, label=None, sub_label=None) for record in records]
    if not records:
        found = ", ".join(f"{count} {reason}" for reason, count in skipped.most_common())
        raise VnnError(f"{location}: no 3D files found" + (f" (skipped: {found})" if found else ""))
    return Listing(records, layout.name, +skipped, name, files)


def _list_folder(folder: Location, skipped: Counter[str]) -> Source:
    files = {}

    def enter(path: str) -> bool:
        skipped["hidden or system folder"] += names.is_litter(path)
        return not names.is_litter(path)

    def on_skip(path: str, reason: str) -> None:
        if reason == BROKEN_LINK and names.is_3d(path):
            files[path] = FileEntry(path, 0, BROKEN_LINK)
        else:
            skipped[reason] += 1

    files.update({entry.path: entry for entry in folder.walk(enter, on_skip)})
    return FolderSource(folder, files, FolderReader(folder))


def _find_shapes(source: Source, skipped: Counter[str]) -> list[ShapeRecord]:
    meshes, images = [], []
    for path in source.files:
        if names.is_litter(path):
            skipped[names.LITTER] += 1
        elif names.is_3d(path):
            meshes.append(path)
        elif names.is_image(path):
            images.append(path)
        else:
            skipped["archive within the source" if names.is_archive(path) else "not a 3D file"] += 1
    views = view_sets(images, meshes)
    skipped["image that is not a view"] += len(images) - sum(len(shape.paths) for shape in views)
    shapes = [ShapeRecord(path, (path,)) for path in meshes] + views
    return sorted(shapes, key=lambda shape: shape.id)


def _recognise(
    source: Source, shapes: list[ShapeRecord], labels: Labels, skipped: Counter[str]
) -> Layout:
    layout = benchmark_folders(shapes) or mi3dor_names(shapes)
    if layout is None:
        layout = top_folders(shapes) if labels == "folders" else Layout("no labels", shapes)
    return layout


def _checked(record: ShapeRecord, source: Source) -> ShapeRecord:
    """Adds the cause if the listing already shows that this shape cannot be read."""
    if record.error:
        return record
    try:
        for path in record.paths:
            _check_file(path, source)
    except Refused as cause:
        paths = tuple(map(printable, record.paths))
        label = record.label and printable(record.label)
        return replace(record, id=printable(record.id), paths=paths, label=label, error=str(cause))
    return record


def _check_file(path: str, source: Source) -> None:
    if printable(path) != path:
        raise Refused("the name is not valid UTF-8: rename the file")
    if path not in source.files:
        raise Missing
    if source.files[path].stamp == BROKEN_LINK:
        raise Refused("a link to a file that does not exist")
    if names.suffix(path) not in MESH_SUFFIXES and not names.is_image(path):
        read_mesh(b"", path)  # refuses by the name alone, and says what to export instead
    check_size(source.size(path))
