"""All that is kept of a mesh, so that it can be compared when its file is gone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vnn_core.geometry.box import own_axes, sides_along
from vnn_core.geometry.integrals import integrate
from vnn_core.geometry.packing import bounded, pack
from vnn_core.geometry.signature import moments, play, sketch
from vnn_core.geometry.surface import Surface
from vnn_core.geometry.topology import welded
from vnn_core.meshes.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Measures:
    box: tuple[float, float, float]  # its own, longest side first, in the file's units
    volume: float | None  # in the file's units; None unless the surface is closed
    radius: float  # the unit of `shape`, in the file's
    shape: Surface  # in the file's axes
    axes: np.ndarray  # of the box
    moments: np.ndarray
    faces: int

    @property
    def play(self) -> float:
        return play(self.shape)

    @property
    def signature(self) -> dict[str, Any]:
        """Its row in that table. Like the row of `surface`, it is the same at any scale."""
        return {
            "moments": self.moments,
            "sketch": sketch(self.shape).tobytes(),
            "faces": self.faces,
            "length": self.box[0] / self.radius,
            "play": self.play,
            "hides": self.shape.hides,
        }

    @property
    def surface(self) -> dict[str, Any]:
        return {"mesh": pack(self.shape, self.axes)}


def measure(mesh: Mesh) -> Measures:
    vertices, faces, solid_faces = welded(mesh.vertices, mesh.faces)
    raw = integrate(vertices, faces, solid_faces)
    spread = float(np.sqrt(np.trace(raw.covariance)))
    integrals = raw.about(raw.centre, spread)
    vertices = ((vertices - raw.centre) / spread).astype(np.float32)
    longest = int(np.argmax(mesh.dimensions))
    radius = spread * mesh.dimensions[longest] / float(np.ptp(mesh.vertices[:, longest]))
    shape = bounded(vertices, faces, solid_faces, integrals.area)
    shape.integrals = integrals
    axes = own_axes(shape)
    a, b, c = (radius * sides_along(axes, vertices)).tolist()
    volume = integrals.volume and integrals.volume * radius * radius * radius
    return Measures((a, b, c), volume, radius, shape, axes, moments(integrals), len(faces))
