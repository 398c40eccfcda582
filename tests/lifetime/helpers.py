import csv
from contextlib import contextmanager
from unittest.mock import patch

import vnn
from tests.stages.helpers import new_shape
from vnn_core.location import Location
from vnn_core.store.table import Table
from vnn_core.synthetic import CLASSES

TINY = {"up": "z", "preset": "tiny"}


def write_shapes(folder, numbers, classes=CLASSES[:4]):
    """`<class>/<number>.off`"""
    for number in numbers:
        label = classes[number % len(classes)]
        (Location.parse(folder) / f"{label}/{number:03}.off").write_bytes(new_shape(label, number))
    return str(folder)


def write_manifest(file, rows, columns=("path", "label")):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([columns, *rows])
    return str(file)


def searchable(store):
    return {item["id"]: item for item in vnn.Searcher(store).index.items.to_pylist()}


def is_trained(store):
    return vnn.Searcher(store).model.spec.head is not None


def sizes(folder):
    return {file: file.stat().st_size for file in folder.rglob("*") if file.is_file()}


class Killed(BaseException):
    pass


@contextmanager
def killed_after(writes):
    """As SIGKILL would leave a store: from some write of this process on, none takes place."""
    left = [writes]

    def mortal(write):
        def writing(*arguments, **settings):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return write(*arguments, **settings)

        return writing

    with (
        patch.object(Location, "write_bytes", mortal(Location.write_bytes)),
        patch.object(Location, "delete", mortal(Location.delete)),
        patch.object(Table, "commit", mortal(Table.commit)),
    ):
        yield
