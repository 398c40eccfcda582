"""A real `vnn serve` on loopback, and a promotion that needs no cluster. benchmarks/ uses both."""

import io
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

import numpy as np
import psutil
import requests
from PIL import Image

from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe
from vnn_core.publishing import build_manifest
from vnn_core.retrieval.index import Index
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import descriptor_rows, features_of
from vnn_core.store.manifests import write_manifest
from vnn_core.store.registry import open_model, save_model
from vnn_core.store.releases import require_release, switch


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
    token: str | None = None  # that is sent with every request
    certificate: str | None = None

    def get(self, path, headers=None, **params):
        return self._request("GET", path, headers, params=params)

    def post(self, path, data=None, headers=None, files=None, **params):
        return self._request("POST", path, headers, data=data, files=files, params=params)

    def picture(self, path):
        return np.asarray(Image.open(io.BytesIO(self.get(path).content)).convert("RGB"), int)

    def _request(self, method, path, headers, **rest):
        headers = {"Authorization": self.token and f"Bearer {self.token}"} | (headers or {})
        url, verify = self.url + path, self.certificate or True
        return requests.request(method, url, headers=headers, verify=verify, **rest)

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
    old, index = open_model(store, before.model), Index(store, before.index)
    keys, name = sorted(set(index.items["key"].to_pylist())), fingerprint(old.id, "another")
    features = features_of(store, old.encoding.partition, keys)
    recipe = Recipe(render=old.spec.render, encoder=old.spec.encoder)
    save_model(store, name, Model.untrained(old.spec, features[::2]), recipe)
    new = open_model(store, name)
    rows = descriptor_rows(store, name, new.descriptors, keys, new.model.describe(features))
    store.descriptors.append(store.descriptors.write_file(new.descriptors, [rows]))
    manifest = build_manifest(store, new, index.manifest.shapes, None, None)
    write_manifest(store, manifest.name, manifest)
    fields = {"recipe": before.recipe, "index": manifest.name, "shapes": before.shapes}
    return switch(store, before, model=name, **fields)
