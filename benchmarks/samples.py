"""Views of a source's shapes, with no store and no Ray."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.scanning import scan
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views


def sample_views(
    folder: str, count: int | None = None, up: Axis = "z"
) -> tuple[np.ndarray, list[ShapeRecord]]:
    """The views (N, 12, 224, 224) and records of evenly spaced shapes, or of all."""
    records = scan(folder).records
    records = records[:: max(1, len(records) // count)][:count] if count else records
    paths = [f"{folder}/{record.paths[0]}" for record in records]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return np.stack(list(pool.map(partial(_views, up), paths, chunksize=32))), records


def _views(up: Axis, path: str) -> np.ndarray:
    return render_views(fetch_file(path).mesh(), RenderRecipe(), up)
