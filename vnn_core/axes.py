"""Names for the direction that is up in a mesh's own coordinates."""

from typing import Literal, get_args

Axis = Literal["z", "y", "x", "-z", "-y", "-x"]
AXES: tuple[Axis, ...] = get_args(Axis)
