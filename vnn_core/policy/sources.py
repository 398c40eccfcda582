"""Which of a store's catalogs a source is."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.scanning import Listing, scan, scan_photos
from vnn_core.errors import Refused, VnnError
from vnn_core.location import Location
from vnn_core.photos.classes import class_key
from vnn_core.settings import fingerprint
from vnn_core.store.archives import known_zips
from vnn_core.store.catalogs import Catalog, Kind, LabelSource, read_catalogs
from vnn_core.store.columns import places, texts
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

FILES_COMPARED = 7


def list_catalog(store: Store, entry: Catalog) -> Listing:
    if entry.kind == "photos":
        return scan_photos(entry.source)
    return scan(entry.source, entry.labels, known_zips(store, entry.catalog))


def shape_catalog(
    store: Store, source: str, name: str | None, labels: LabelSource | None, confirm: bool
) -> tuple[Catalog, Listing]:
    """A source's catalog, known or new. What is not given stays as it was at the last update."""
    uri, known = Location.parse(source).uri, read_catalogs(store)
    entry = known.get(name) if name else _with_source(store, "shapes", uri)
    listed_by = labels or (entry.labels if entry else "auto")
    listing = scan(uri, listed_by, known_zips(store, entry.catalog) if entry else None)
    moved = None if entry and entry.source == uri else _moved(store, "shapes", listing)
    if moved and name not in (None, moved.catalog) and not confirm:
        raise VnnError(
            f"these are the files of catalog {moved.catalog!r}, moved from {moved.source}. Leave "
            "out --catalog to follow them, or run again with --confirm to hold them twice"
        )
    name = name or (entry or moved or Catalog(listing.name, uri)).catalog
    if name in read_catalogs(store, "photos"):
        raise VnnError(f"catalog {name!r} holds photos: name this one with --catalog")
    entry = known.get(name, Catalog(name, uri))
    if entry.source != uri and entry != moved and not confirm:
        raise VnnError(
            f"catalog {name!r} comes from {entry.source}. Name this one with --catalog, or run "
            "again with --confirm to replace that source"
        )
    entry = replace(entry, source=uri, labels=labels or entry.labels)
    return entry, listing if entry.labels == listed_by else list_catalog(store, entry)


def photo_catalog(
    store: Store, source: str, train: bool, reserved: str = ""
) -> tuple[Catalog, Listing]:
    """A catalog of photos, to learn from or as queries. A new one gets a name that is free."""
    uri = Location.parse(source).uri
    listing, taken = scan_photos(uri), [*read_catalogs(store, None), reserved]
    if train and len({class_key(record.label) for record in listing.records if record.label}) < 2:
        raise VnnError(f"{uri}: --photos needs photos of at least two classes, a folder for each")
    name = listing.name + (f"-{fingerprint(uri)[:6]}" if listing.name in taken else "")
    entry = _with_source(store, "photos", uri) or _moved(store, "photos", listing)
    entry = entry or Catalog(name, uri, kind="photos")
    return replace(entry, source=uri, train=train or entry.train), listing


def _with_source(store: Store, kind: Kind, uri: str) -> Catalog | None:
    return next((e for e in read_catalogs(store, kind).values() if e.source == uri), None)


def _moved(store: Store, kind: Kind, listing: Listing) -> Catalog | None:
    """A catalog whose own source has gone, and most of whose files are in this listing."""
    known = read_catalogs(store, kind).values()
    return next((e for e in known if _is_gone(e.source) and _holds(store, e, listing)), None)


def _is_gone(source: str) -> bool:
    with suppress(VnnError):
        location = Location.parse(source)
        return not (location.entry() or next(location.walk(), None))
    return True


def _holds(store: Store, entry: Catalog, listing: Listing) -> bool:
    """Names alone prove nothing: two deliveries may both number their files from 1."""
    rows = readable_shapes(store, [entry.catalog])
    listed = places(rows["id"], texts([record.id for record in listing.records]))
    shared = np.flatnonzero(listed >= 0)
    if 2 * len(shared) <= len(rows):
        return False
    compared = shared[:: -(-len(shared) // FILES_COMPARED)].tolist()
    records, same = [listing.records[listed[row]] for row in compared], 0
    [(_, reader)] = listing.source.readers([records])
    for row, record in zip(compared, records, strict=True):
        with suppress(Refused):
            same += fetch(record, reader).content_hash == rows["content_hash"][row].as_py()
    return 2 * same > len(compared)
