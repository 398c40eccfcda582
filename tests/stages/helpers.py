import json
import shutil
import subprocess
import sys

import numpy as np

import vnn
from vnn_core.location import Location
from vnn_core.store.store import Store
from vnn_core.synthetic import make_shape, off_bytes

# Runs the command line, and then reports which heavy libraries it loaded.
TRACED = """
import atexit, sys
from vnn.cli.main import main
heavy = {"ray", "torch", "numba", "timm"}
atexit.register(lambda: print("loaded:", sorted(heavy & sys.modules.keys()), file=sys.stderr))
main()
"""


def cli(*arguments, code=0, **settings):
    command = [sys.executable, "-P", "-c", TRACED, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **settings)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    return result


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def new_shape(label, seed):
    return off_bytes(*make_shape(label, np.random.default_rng(10_000 + seed)))


def upload(folder, target):
    for file in Location.parse(folder).walk():
        (target / file.path).write_bytes((folder / file.path).read_bytes())
    return target


def run_with_training(source, store, **settings):
    """Whatever the gate says: generated classes are so unlike that training gains nothing."""
    summary = vnn.run(source, store, **settings)
    vnn.models(store, "promote", vnn.train(store).model)
    vnn.run(source, store, **settings)
    return summary


def private_copy(trained_store, catalog, folder):
    """A copy of the trained store whose catalog points at a copy of the files."""
    source = shutil.copytree(catalog, folder / "shapes")
    store = Store.open(shutil.copytree(trained_store, folder / "store"))
    store.catalogs.replace("shapes", [store.catalogs.rows("shapes")[0] | {"source": str(source)}])
    return source, store.root.uri
