"""A catalog of any size that no setting was tuned on, with a store, queries and a delivery.

Its shapes are deformed ModelNet10 training meshes, listed in a manifest. Of every ten files, two
are coloured, one is a turned copy of the first, and one is a plate that holds the first two.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

import vnn
from benchmarks import made_up
from benchmarks.deformed import deformed
from benchmarks.filler import make_up_descriptors, skipping_reading
from vnn_core.location import Location
from vnn_core.meshes.reading import read_mesh
from vnn_core.store.spreadsheets import to_csv
from vnn_core.store.store import Store

MOST_REAL, REAL_AMONG_MADE_UP = 10_000, 100
LARGEST_FILE = 200_000  # bytes
FORMATS = "ply", "ply", "glb", "glb", "stl", "stl", "obj", "off", "stl", "3mf"
COLOURED, COPY, PLATE = 2, 8, 9
COLOURS = {2: (200, 30, 30), 3: (30, 60, 200)}
WORDS = ["bracket", "cover", "frame", "housing", "lever", "mount", "panel"]
MATERIALS = ["steel", "brass", "oak"]


def name_of(number: int) -> str:
    return f"{WORDS[number % 7]}_{WORDS[number // 7 % 7]}_{number:07}"


def id_of(number: int) -> str:
    return f"{number // 1000}/{name_of(number)}.{FORMATS[number % 10]}"


@dataclass(frozen=True)
class Workshop:
    modelnet: Path
    root: Location  # of the source and the store
    local: Path  # of the queries
    count: int

    @property
    def manifest(self) -> Location:
        return self.root / "source" / "shapes.csv"

    @property
    def store(self) -> str:
        return (self.root / "store").uri

    def build(self, multimodal: bool) -> None:
        real = self.count if self.count <= MOST_REAL else REAL_AMONG_MADE_UP
        for first in range(0, real, 10):
            self._write_ten(first, edition=0)
        self._list(ids := [id_of(number) for number in range(real)])
        vnn.embed(self.manifest.uri, self.store, multimodal=multimodal)
        if numbers := range(real, self.count):
            files = {f"{n // 1000}/{name_of(n)}.off": made_up.mesh_of(n) for n in numbers}
            with ThreadPoolExecutor(8 if self.root.is_s3 else 1) as pool:
                list(pool.map(self._put, files, files.values()))
            self._list(ids, list(files))
            store = Store.open(self.store)
            with skipping_reading(store), patch("vnn.pipelines.embed.publish_shapes"):
                vnn.embed(self.manifest.uri, self.store)
            make_up_descriptors(store)
            vnn.embed(self.manifest.uri, self.store)

    def change_ten(self) -> None:
        """The first ten files get shapes that the store has never held."""
        self._write_ten(0, edition=1 + (Store.open(self.store).runs.version() or 0))

    def _write_ten(self, first: int, edition: int) -> None:
        meshes = self._meshes(first, edition)
        own = {at: next(meshes) for at in range(COPY)}
        for at, colour in COLOURS.items():
            own[at].visual.vertex_colors = colour
        apart = own[1].copy().apply_translation([300, 0, 0])
        own |= {COPY: _turned(own[0]), PLATE: trimesh.Scene({"left": own[0], "right": apart})}
        for at, mesh in own.items():
            self._put(id_of(first + at), _bytes(mesh, FORMATS[at]))
        if first == 0:
            self._write_queries([own[at] for at in range(5)], [next(meshes) for _ in range(5)])

    def _write_queries(self, held: list[trimesh.Trimesh], new: list[trimesh.Trimesh]) -> None:
        (delivery := self.local / "delivery").mkdir(parents=True, exist_ok=True)
        for name, meshes in {"held": held, "new": new}.items():
            for at, mesh in enumerate(meshes):
                (delivery / f"{name}{at}.stl").write_bytes(_bytes(_turned(mesh), "stl"))
        (self.local / "red.glb").write_bytes(_bytes(_turned(held[COLOURED]), "glb"))

    def write_photo(self) -> None:
        views = vnn.mesh_views(str(self.local / "red.glb"))
        Image.fromarray(views[1]).save(self.local / "photo.png")

    def _meshes(self, first: int, edition: int) -> Iterator[trimesh.Trimesh]:
        """About 100 mm long. An edition deforms the same real meshes in another way."""
        for at in np.random.default_rng(first).permutation(len(self._reals)):
            mesh = read_mesh(self._reals[at].read_bytes(), "real.off")
            vertices = deformed(mesh.vertices, np.random.default_rng([first, edition, at]))
            yield trimesh.Trimesh(100 * vertices, mesh.faces, process=False)

    @cached_property
    def _reals(self) -> list[Path]:
        files = sorted(self.modelnet.glob("*/train/*.off"))
        return [file for file in files if file.stat().st_size <= LARGEST_FILE]

    def _list(self, real: list[str], filler: list[str] | None = None) -> None:
        """Every third file has no label."""
        classes = min(made_up.CLASSES, 2 + self.count // 100)
        rows = (
            [path, f"class{n % classes}" if n % 3 else None, MATERIALS[n // 2 % 3], up]
            for n, path in enumerate([*real, *(filler or ())])
            for up in ["z" if n >= len(real) else None]
        )
        self.manifest.write_bytes(to_csv(["path", "label", "material", "up"], rows))

    def _put(self, path: str, data: bytes) -> None:
        (self.root / "source" / path).write_bytes(data)


def _turned(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    turned = mesh.copy()
    turned.vertices = Rotation.random(rng=0).apply(np.array(mesh.vertices))
    return turned


def _bytes(mesh: trimesh.Trimesh | trimesh.Scene, format: str) -> bytes:
    data = mesh.export(file_type=format)
    return data.encode() if isinstance(data, str) else bytes(data)
