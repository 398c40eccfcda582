from tests.rendering.test_colour import COLOUR, WALL
from vnn_core.catalogs.readers import FolderReader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.ingest import RenderJob, render_batch
from vnn_core.location import Location
from vnn_core.store.store import Store


def test_equal_meshes_share_colour_views_only_if_their_materials_are_equal(tmp_path):
    paints = {"red": "1 0 0", "also red": "1 0 0", "blue": "0 0 1", "bare": None}
    for name, paint in paints.items():
        (tmp_path / name / "paint").mkdir(parents=True)
        (tmp_path / name / "wall.obj").write_bytes(WALL)
        if paint:
            (tmp_path / name / "paint/wall.mtl").write_text(f"newmtl wall\nKd {paint}")
    records = [ShapeRecord(name, (f"{name}/wall.obj",)) for name in paints]
    job = RenderJob(Store.open(tmp_path / "store", create=True), COLOUR, "views")
    outcomes = render_batch(records, FolderReader(Location.parse(tmp_path)), job).outcomes
    assert outcomes["red"].key == outcomes["also red"].key
    assert len({outcome.key for outcome in outcomes.values()}) == 3
    for name, outcome in outcomes.items():  # so a change to it, or its arrival, is noticed
        assert f"{name}/paint/wall.mtl" in outcome.paths
