"""What the zips inside a catalog's source held, so that an unchanged one is not opened again."""

from vnn_core.catalogs.zips import Contents, Packed, Zips
from vnn_core.store.store import Store


def known_zips(store: Store, catalog: str) -> Zips:
    return {
        row["uri"]: Contents(row["stamp"], {f.pop("path"): Packed(**f) for f in row["files"]})
        for row in store.archives.rows(catalog)
    }


def save_zips(store: Store, catalog: str, zips: Zips) -> None:
    saved = store.archives.read(catalog, ["uri", "stamp"]).to_pydict()
    if dict(zip(*saved.values(), strict=True)) != {uri: one.stamp for uri, one in zips.items()}:
        rows = [
            {"catalog": catalog, "uri": uri, "stamp": stamp}
            | {"files": [{"path": path, **file._asdict()} for path, file in files.items()]}
            for uri, (stamp, files, _) in zips.items()
        ]
        store.archives.replace(catalog, rows)
