"""What a set of views looks like. Importing this loads no renderer."""

from typing import Literal, NamedTuple

from pydantic import Field

from vnn_core.axes import Axis
from vnn_core.settings import Settings

RENDERER_VERSION = 1  # Raise it whenever the same mesh and recipe give other pixels.
COLOUR_VERSION = 2  # The same, for a change that leaves grey views as they are.
THUMBNAIL_VIEW = 1  # the first that shows two sides
MAX_SIDE, MAX_AREA = 0.9, 0.3  # Shares of the view that the silhouette may take.


class Camera(NamedTuple):
    """A viewpoint in degrees, with Z up. Azimuth 0 looks from -Y, and 90 from +X."""

    azimuth: float
    elevation: float
    roll: float = 0
    up: Axis = "z"  # the axis of the upright shape that this camera takes to be up


_DODECAHEDRON = [
    *((azimuth, sign * 35.264) for azimuth in (45, -45, 135, 225) for sign in (1, -1)),
    *((azimuth, sign * 69.095) for azimuth in (90, -90) for sign in (1, -1)),
    *((azimuth, sign * 20.905) for azimuth in (0, 180) for sign in (1, -1)),
    *((azimuth, 0) for azimuth in (69.095, 110.905, -69.095, 249.095)),
]

_RING = range(0, 360, 30)
# As it is, after a half turn about Y, and after a quarter turn about X.
_STRAIGHTENINGS: list[tuple[int, Axis]] = [(0, "z"), (180, "-z"), (0, "y")]

Rig = Literal["ring12", "dodecahedron80", "rings84", "columns36", "straighten36"]
RIGS: dict[Rig, list[Camera]] = {
    "ring12": [Camera(azimuth, 30) for azimuth in _RING],
    "dodecahedron80": [Camera(*at, roll) for at in _DODECAHEDRON for roll in range(0, 360, 90)],
    "rings84": [Camera(a, height) for height in (0, 30, 60, 90, -30, -60, -90) for a in _RING],
    "columns36": [Camera(azimuth, height) for azimuth in _RING for height in (-30, 0, 30)],
    "straighten36": [Camera(a + turn, 30, 0, up) for turn, up in _STRAIGHTENINGS for a in _RING],
}


class RenderRecipe(Settings):
    """Every choice that changes a mesh's views."""

    rig: Rig = "ring12"
    size: int = Field(224, ge=16, le=1024)
    backend: Literal["numba", "pyrender"] = "numba"
    colour: bool = False

    @property
    def view_count(self) -> int:
        return len(RIGS[self.rig])

    @property
    def view_shape(self) -> tuple[int, ...]:
        grey = (self.view_count, self.size, self.size)
        return (*grey, 3) if self.colour else grey


class Pictures(Settings):
    """What a photo is stored as, in the place of a render recipe: one square picture."""

    size: int = 224
    version: int = 1  # Raise it whenever the same file gives other pixels.

    @property
    def view_count(self) -> int:
        return 1


PICTURES = Pictures()
