import io

import numpy as np
import pyarrow as pa
from PIL import Image

from vnn_core.reports.thumbnails import Thumbnails
from vnn_core.service.pictures import Pictures
from vnn_core.store.store import Store

VIEWS = {
    "grey": np.full((2, 8, 8), 100, np.uint8),
    "red": np.full((2, 8, 8, 3), (200, 0, 0), np.uint8),
    "blue": np.full((2, 8, 8, 3), (0, 0, 200), np.uint8),
}


def test_each_file_and_part_is_shown_by_its_look(tmp_path):
    store = Store.open(tmp_path, create=True)
    rows = [{"key": key, "shape": v.shape, "pixels": v.tobytes()} for key, v in VIEWS.items()]
    store.views.append(store.views.write_rows("ring", rows))
    shape = {"catalog": "kit", "recipe": "ring", "key": "grey"}
    door = {"part": "door", "count": 2, "key": "grey", "look": "blue"}
    shapes = [{"id": "car.glb", "look": "red", "parts": [door]}, {"id": "car.stl", "look": "grey"}]
    shapes += [{"id": "van.glb", "look": "never drawn"}]
    store.shapes.append(store.shapes.write_rows("kit", [shape | row for row in shapes]))

    names = [("car.glb",), ("car.glb", "door"), ("car.stl",), ("van.glb",), ("gone.stl",)]
    shown = [Thumbnails(store).image("kit", *name).getpixel((70, 70)) for name in names]
    assert shown == [(200, 0, 0), (0, 0, 200), 100, 100, 255]

    served = Pictures(store, "ring", pa.array(VIEWS))
    for look, views in VIEWS.items():
        assert np.array_equal(Image.open(io.BytesIO(served.png(look, 1))), views[1])
