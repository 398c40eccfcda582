"""Small catalogs, written in each form that a source can take."""

import io
import pickle
import tarfile
import zipfile

from PIL import Image

from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.scanning import scan
from vnn_core.errors import Refused
from vnn_core.location import Location

ARCHIVES = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"]


def off(number):
    return f"OFF\n3 1 0\n0 0 0\n1 0 0\n0 {number + 1} 0\n3 0 1 2\n".encode()


def meshes(*paths):
    return {path: off(number) for number, path in enumerate(paths)}


def png(grey, size=(8, 8)):
    """A block of this grey on white."""
    image = Image.new("L", size, 255)
    image.paste(grey, (size[0] // 4, size[1] // 4, 3 * size[0] // 4, 3 * size[1] // 4))
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def views(name, numbers=range(1, 13), pattern="{}_{:03}.png"):
    return {pattern.format(name, number): png(10 * number) for number in numbers}


def pack(files, form, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    if form == "zip":
        with zipfile.ZipFile(buffer, "w", method) as archive:
            for path, data in files.items():
                archive.writestr(path, data)
    else:
        with tarfile.open(fileobj=buffer, mode=f"w:{form[4:]}") as archive:
            for path, data in files.items():
                info = tarfile.TarInfo(f"./{path}")
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def write(where, files, form="folder"):
    """Returns the source's URI."""
    where = Location.parse(str(where))
    if form != "folder":
        (where / f"shapes.{form}").write_bytes(pack(files, form))
        return f"{where}/shapes.{form}"
    for path, data in files.items():
        (where / path).write_bytes(data)
    return where.uri


def summary(source, labels="auto"):
    return [(r.id, r.label, r.split) for r in scan(str(source), labels).records]


def fetch_all(listing, batch_size=2):
    """Each id's Fetched, or the cause of its refusal, as a worker would get it."""
    records = listing.records
    batches = [records[start : start + batch_size] for start in range(0, len(records), batch_size)]
    results = {}
    for index, reader in listing.source.readers(batches):
        reader = pickle.loads(pickle.dumps(reader))
        for record in batches[index]:
            assert record.id not in results
            try:
                results[record.id] = fetch(record, reader)
            except Refused as cause:
                results[record.id] = str(cause)
    assert len(results) == len(records)
    return results
