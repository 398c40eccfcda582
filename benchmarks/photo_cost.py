"""The CPU time that `--multimodal` adds to a shape, which is SigLIP's, beside commit 5b05482.

python -m benchmarks.photo_cost FOLDER_OF_MESHES [--count 30] [--up y]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import typer

from benchmarks.released import unpack_release
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.scanning import scan
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

RELEASED = """
from vnn_core.photos.siglip import SiglipPictures
encode, seen = SiglipPictures(), [1, 4, 7, 10]
"""
PRESENT = """
from vnn_core.models.config import SIGLIP
from vnn_core.models.encoding import ViewEncoder
encoder, seen = ViewEncoder(SIGLIP, threads=1), SIGLIP.views(12)
encode = lambda views: encoder(views, len(seen))
"""
TIMING = """
import sys, time, numpy
shapes = numpy.load(sys.argv[1])[:, seen]
encode(shapes[0])
start = time.process_time()
for views in shapes:
    encode(views)
print((time.process_time() - start) / len(shapes))
"""


def main(folder: Path, count: int = 30, up: str = "y") -> None:
    records = scan(str(folder)).records
    files = [folder / record.paths[0] for record in records[:: max(1, len(records) // count)]]
    views = [render_views(fetch_file(file).mesh(), RenderRecipe(), up) for file in files[:count]]
    with tempfile.TemporaryDirectory() as work:
        np.save(file := Path(work, "views.npy"), views)
        then, now = (
            float(subprocess.check_output([sys.executable, "-Pc", code + TIMING, file], env=env))
            for code, env in ((RELEASED, unpack_release(Path(work))), (PRESENT, None))
        )
    print(f"{1e3 * now:.0f} ms a shape, beside {1e3 * then:.0f} ms: {now / then:.2f}")


if __name__ == "__main__":
    typer.run(main)
