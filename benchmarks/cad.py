"""Times STEP reading beside Open CASCADE alone, and compares sizes with STL twins.

`python -m benchmarks.cad FOLDER`. Times are CPU seconds from bytes in memory, file by file in turn.
The library alone parses and tessellates as finely, but hands over no triangles, names or colours.
A twin is an STL file of the same folder and name, taken to be in millimetres.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
from OCP.STEPControl import STEPControl_Reader

from vnn_core.errors import Refused
from vnn_core.geometry.measuring import measure
from vnn_core.meshes import cad
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.reading import read_mesh

AGREEMENT = 0.01


def library_alone(data: bytes) -> None:
    reader = STEPControl_Reader()
    reader.ReadStream("", io.BytesIO(data))
    reader.TransferRoots()
    shape = reader.OneShape()
    cad.tessellate(shape, cad.diagonal(shape))


def size_mm(mesh: Mesh) -> np.ndarray:
    return np.array(measure(mesh).box) * (mesh.unit or 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files = sorted(folder.rglob("*"))
    steps = [path for path in files if path.suffix.lower() in (".step", ".stp")]
    stls = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".stl"}
    read_mesh(steps[0].read_bytes(), steps[0].name)  # loads the compiled kernels

    times, agreeing = [], []
    for path in steps:
        data, name = path.read_bytes(), path.relative_to(folder)
        try:
            start = time.process_time()
            mesh = read_mesh(data, path.name)
            middle = time.process_time()
            library_alone(data)
            times.append((middle - start, time.process_time() - middle))
            if twin := stls.get(path.with_suffix("")):
                ours, its = size_mm(mesh), size_mm(read_mesh(twin.read_bytes(), twin.name))
                agreeing.append(np.allclose(ours, its, rtol=AGREEMENT))
                if not agreeing[-1]:
                    print(f"{name}: {ours.round(2)} mm, but its twin {its.round(2)}")
        except Refused as cause:
            print(f"{name}, or its twin, is refused: {cause}")

    vnn, library = np.mean(times, axis=0) * 1e3
    print(f"{len(times):,} of {len(steps):,} STEP files read, at {vnn:.1f} ms a file")
    print(f"the library alone: {library:.1f} ms, so vnn takes {vnn / library:.2f} times as long")
    print(f"{sum(agreeing):,} of {len(agreeing):,} twins agree within {AGREEMENT:.0%} on each side")


if __name__ == "__main__":
    main()
