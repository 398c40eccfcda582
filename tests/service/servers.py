"""A real `vnn serve` on loopback, and a promotion that needs no cluster. benchmarks/ uses both."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe
from vnn_core.retrieval.index import Index, index_name
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import descriptor_rows, read_features
from vnn_core.store.keys import features_partition
from vnn_core.store.registry import load_model, require_release, save_model, switch


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(0.05)
    return result


@dataclass
class Server:
    url: str
    process: psutil.Process
    log: Path

    def get(self, path, headers=None, **params):
        return requests.get(self.url + path, params, headers=headers)

    def post(self, path, data=None, headers=None, **params):
        return requests.post(self.url + path, data, params=params, headers=headers)

    def workers(self):
        children = self.process.children()
        lines = {child: child.as_dict(["cmdline"])["cmdline"] or [] for child in children}
        return [child for child in children if "--multiprocessing-fork" in lines[child]]


@contextmanager
def serving(store, *flags, **environment):
    command = [sys.executable, "-m", "vnn", "serve", "--store", str(store), "--port", "0", *flags]
    environment = os.environ | {"VNN_TOKEN": ""} | environment
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "log"), "w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, env=environment)

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"serving on (\S+)\n", log.read_text())

        try:
            yield Server(wait_for(address)[1], psutil.Process(process.pid), log)
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()


def promote_another_model(store):
    """Release an untrained model of the same shapes, with statistics and vectors of its own."""
    before = require_release(store)
    spec, items = load_model(store, before.model).spec, Index(store, before.index).items
    keys = sorted(set(items["key"].to_pylist()))
    located = store.features.locate(features_partition(spec.render, spec.encoder))
    features = read_features(store, [located[key] for key in keys])
    model, name = Model.untrained(spec, features[::2]), fingerprint(before.model, "another")
    save_model(store, name, model, Recipe(render=spec.render, encoder=spec.encoder))
    rows = descriptor_rows(store, name, keys, model.describe(features))
    store.descriptors.append(store.descriptors.write_file(name, [rows]))
    index = index_name(name, items)
    Index.build(store, index, name, items)
    return switch(store, before, model=name, recipe=before.recipe, index=index, shapes=len(items))
