import numpy as np
import pytest
from PIL import Image

from tests.duplicates.conftest import BRACKET, HOLES, write
from tests.geometry.parts import plate, screw, turned
from vnn.cli.compare import compare
from vnn_core.errors import VnnError


def compared(folder, first, second, out=None):
    write(folder / "a.stl", first)
    write(folder / "b.stl", turned(second, 0))
    return compare(folder / "a.stl", folder / "b.stl", out)


def tinted(file):
    """The counts of red and of blue pixels below the heading."""
    red, _, blue = np.asarray(Image.open(file), int)[170:].transpose(2, 0, 1)
    return (red > blue + 40).sum(), (blue > red + 40).sum()


def test_a_longer_screw_differs_at_its_tip(tmp_path):
    result = compared(tmp_path, screw(20), screw(25, 36), tmp_path / "c.png")
    assert (result.match, result.deviation_mm) == (None, pytest.approx(5, abs=0.02))
    assert result.b.size_mm == pytest.approx([30, 8.5, 8.5], rel=1e-3)
    assert result.b.volume_mm3 == pytest.approx(np.pi * (2.5**2 * 25 + 4.25**2 * 5), rel=0.01)
    assert sum(tinted(tmp_path / "c.png")) > 1000


def test_a_moved_hole_is_measured(tmp_path):
    result = compared(
        tmp_path, plate(HOLES, thickness=9), plate([(21, 10, 4), HOLES[1]], thickness=9)
    )
    assert (result.match, result.deviation_mm) == (None, pytest.approx(1, abs=0.05))


def test_tessellation_is_not_coloured(tmp_path):
    result = compared(tmp_path, screw(20, 12), screw(20, 36), tmp_path / "c.png")
    assert str(result).startswith("same")
    assert tinted(tmp_path / "c.png") == (0, 0)


def test_a_stored_shape_needs_no_source(library, tmp_path):
    write(tmp_path / "a.stl", BRACKET)
    store = str(library / "store")
    assert compare("old:bracket.off", tmp_path / "a.stl", store=store).match == "same"
    assert compare("bracket.off", "left.stl", store=store).match == "mirrored"
    with pytest.raises(VnnError, match=r"b\.stl: no such file"):
        compare(tmp_path / "a.stl", "b.stl", store=store)
