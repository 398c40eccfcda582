"""Small pictures of stored shapes."""

import base64
import io

import numpy as np
import pyarrow.compute as pc
from PIL import Image

from vnn_core.rendering.recipe import THUMBNAIL_VIEW
from vnn_core.store.arrays import read_views
from vnn_core.store.releases import current_release
from vnn_core.store.shape_rows import with_parts
from vnn_core.store.store import Store

SIZE = 144


class Thumbnails:
    def __init__(self, store: Store) -> None:
        shapes = store.shapes.read(columns=["catalog", "id", "key", "look", "parts", "recipe"])
        release = current_release(store)
        recipes = [release.recipe] if release else pc.unique(shapes["recipe"]).to_pylist()
        self._store = store
        refs = {k: ref for part in recipes for k, ref in store.views.locate(part).items()}
        items = with_parts(shapes, ["catalog", "id"])
        names = zip(*(items[name].to_pylist() for name in ("catalog", "id", "part")), strict=True)
        choices = zip(items["look"].to_pylist(), items["key"].to_pylist(), strict=True)
        shown = (refs.get(look) or refs.get(key) for look, key in choices)
        self._refs = dict(zip(names, shown, strict=True))

    def image(self, catalog: str, shape_id: str, part: str | None = None) -> Image.Image:
        """In colour if the shape has any. Blank for one that has left the store."""
        ref = self._refs.get((catalog, shape_id, part))
        return thumbnail(read_views(self._store, [ref], [THUMBNAIL_VIEW])[0, 0] if ref else None)

    def uri(self, catalog: str, shape_id: str, part: str | None = None) -> str:
        picture = io.BytesIO()
        self.image(catalog, shape_id, part).save(picture, "WEBP", quality=70, method=2)
        return f"data:image/webp;base64,{base64.b64encode(picture.getvalue()).decode()}"


def thumbnail(view: np.ndarray | None) -> Image.Image:
    if view is None:
        return Image.new("L", (SIZE, SIZE), "white")
    return Image.fromarray(view).resize((SIZE, SIZE), Image.Resampling.LANCZOS)
