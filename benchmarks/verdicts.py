"""How often the verdict is right, on a library whose parts come as STEP and STL files of one name.

python -m benchmarks.verdicts twins PARTS                 # twins, turned copies, parts left out
python -m benchmarks.verdicts groups STORE                # `vnn duplicates` on a store of PARTS
python -m benchmarks.verdicts components ASSEMBLIES PARTS # where used, among the library's STLs

The verifier sees no name and no descriptor: candidates come by signature alone. A family is a
folder. In order of size, the first, third and so on are the half that the limits were tuned on.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import typer
from scipy.spatial.transform import Rotation

from vnn.pipelines.duplicates import duplicates
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.names import folder_of, format_of
from vnn_core.duplicates.usage import where_used
from vnn_core.duplicates.verifier import Verifier
from vnn_core.errors import Refused
from vnn_core.geometry.measuring import measure
from vnn_core.geometry.probes import Probe
from vnn_core.geometry.records import METHOD
from vnn_core.meshes.mesh import Mesh, checked_mesh
from vnn_core.migration import open_store
from vnn_core.store.shape_rows import readable_shapes

KINDS = {"screws": "Bolts & Screws", "washers": "Washers"}
IDENTICAL = 1e-3  # the share by which the boxes and areas of two identical parts' STLs may differ
ONE_SIZE = 0.01

app = typer.Typer()


class Item(NamedTuple):
    id: str
    mesh: Mesh
    part: str | None = None
    count: int = 1  # type: ignore[assignment]


def read(folder: Path, *formats: str) -> dict[str, Mesh]:
    meshes = {}
    for file in sorted(folder.rglob("*")):
        if format_of(file.name) in formats:
            with suppress(Refused):
                meshes[file.relative_to(folder).as_posix()] = fetch_file(file).mesh()
    return meshes


def verifier_of(items: Iterable[Item], folder: str) -> Verifier:
    """Over a store that has these meshes' signatures and surfaces, as ingest writes them."""
    store, rows, measured = open_store(folder, create=True), [], {}
    for name, mesh, part, count in items:
        measures, unit = measure(mesh), mesh.unit or 1.0
        measured[mesh.digest] = measures.signature, measures.surface
        rows.append(
            {"catalog": "parts", "id": name, "part": part, "count": count}
            | {"geometry": mesh.digest, "format": format_of(name), "unit_mm": unit}
            | {"size_mm": [unit * side for side in measures.box], "size_assumed": not mesh.unit}
            | {"volume_mm3": measures.volume and measures.volume * unit**3}
        )
    for column, table in enumerate([store.signatures, store.surfaces]):
        made = [{"key": key, "method": METHOD, **two[column]} for key, two in measured.items()]
        blocks = (made[start : start + 256] for start in range(0, len(made), 256))
        table.append([file for block in blocks for file in table.write_rows(METHOD, block)])
    return Verifier(store, pa.Table.from_pylist(rows))


def turned(mesh: Mesh, seed: int) -> Mesh:
    """As an STL in millimetres would hold it: turned, moved, and with its faces shuffled."""
    rng = np.random.default_rng(seed)
    size = max(mesh.dimensions) * (mesh.unit or 1)
    vertices = mesh.vertices.astype(float) * (size / np.ptp(mesh.vertices, axis=0).max())
    vertices = Rotation.random(rng=rng).apply(vertices) + size * rng.normal(size=3)
    return checked_mesh(vertices.astype(np.float32), rng.permutation(mesh.faces))


def bare(name: str) -> str:
    return name.rpartition(".")[0]


class Tally:
    """Counts by half of the families and by kind of part."""

    def __init__(self, stl_names: Iterable[str]) -> None:
        sizes = Counter(map(folder_of, stl_names))
        self.tuned = set(sorted(sizes, key=lambda family: (-sizes[family], family))[::2])
        self.counts: dict[tuple[str, str], list[bool]] = defaultdict(list)

    def add(self, measure_name: str, name: str, is_right: bool, remark: object = "") -> None:
        half = "tuned on" if folder_of(name) in self.tuned else "held out"
        for column in ["all", half, *(kind for kind, mark in KINDS.items() if mark in name)]:
            self.counts[measure_name, column].append(is_right)
        if not is_right:
            print(f"miss, {measure_name}, {half}: {name} {remark}")

    def print(self) -> None:
        for (name, column), outcomes in sorted(self.counts.items()):
            print(f"{name:24}{column:10}{sum(outcomes):5} of {len(outcomes):4}")


def is_identical(first: Mesh, second: Mesh) -> bool:
    """Judged without the verifier."""
    figures = [[*sorted(mesh.dimensions), mesh.area] for mesh in (first, second)]
    return np.allclose(*figures, rtol=IDENTICAL, atol=0)


@app.command()
def twins(parts: Path) -> None:
    stls, steps = read(parts, "stl"), read(parts, "step")
    names, tally = list(stls), Tally(stls)
    step_of = {bare(name): mesh for name, mesh in steps.items()}
    kept = np.random.default_rng(0).permutation(len(names)) % 5 > 0
    with tempfile.TemporaryDirectory() as folder:
        verifier = verifier_of((Item(*named) for named in stls.items()), folder)
        for row, (name, mesh) in enumerate(stls.items()):
            twin = step_of.get(bare(name))
            for kind, query in (("turned copy", turned(mesh, row)), ("STEP twin", twin)):
                if query is None:
                    continue
                found = verifier.matches(Probe.of(query), other_sizes=False)
                same = [other for other, verdict in found.items() if verdict.match == "same"]
                right = [other for other in same if is_identical(mesh, stls[names[other]])]
                others = [names[other] for other in same if other not in right]
                tally.add(kind, name, bool(right) and same[0] == right[0], others or "")
                if not kept[row]:
                    wrong = [names[other] for other in same if kept[other] and other not in right]
                    tally.add(f"left out, {kind}", name, not wrong, wrong)
    tally.print()


@app.command()
def groups(store: str) -> None:
    names = readable_shapes(open_store(store))["id"].to_pylist()
    stls = {bare(name): name for name in names if format_of(name) == "stl"}
    found, tally = duplicates(store), Tally(stls.values())
    group_of = {member.id: group.group for group in found for member in group.members}
    for name in names:
        if format_of(name) == "step" and (twin := stls.get(bare(name))):
            tally.add("twin in one group", name, group_of.get(name, 0) == group_of.get(twin))
    for group in found:
        sizes = np.array([member.size_mm for member in group.members])
        ids = [member.id for member in group.members]
        tally.add(
            "group of one size", group.keep, np.allclose(sizes, sizes[0], ONE_SIZE), sizes.tolist()
        )
        if len(set(map(bare, ids))) > 1:
            print("several names:", *sorted({Path(name).stem for name in ids}), sep="\n    ")
    tally.print()


@app.command()
def components(assemblies: Path, parts: Path) -> None:
    held = list(_assemblies(assemblies))
    library = [Item(*named) for named in read(parts, "stl").items()]
    queries, in_top, listed = [item for item in held if item.part], 0, 0
    with tempfile.TemporaryDirectory() as folder:
        verifier = verifier_of([*library, *held], folder)
        for seed, item in enumerate(queries):
            probe = Probe.of(turned(item.mesh, seed))
            ids = verifier.items["id"].take(list(verifier.matches(probe)) or [0]).to_pylist()
            in_top += item.id in list(dict.fromkeys(ids))[:3]
            listed += (item.id, item.part) in [(u.id, u.part) for u in where_used(verifier, probe)]
            if item.id not in list(dict.fromkeys(ids))[:3]:
                print(f"miss: {item.part} of {item.id}: {ids}")
    print(
        f"of {len(queries)} components: {in_top} find their file in the top 3, {listed} in its uses"
    )


def _assemblies(folder: Path) -> Iterator[Item]:
    for file in sorted(folder.rglob("*")):
        if format_of(file.name) in ("step", "iges"):
            with suppress(Refused):
                fetched, name = fetch_file(file), file.relative_to(folder).as_posix()
                yield Item(name, fetched.mesh())
                yield from (Item(name, p.mesh, p.name, p.count) for p in fetched.parts())


if __name__ == "__main__":
    app()
