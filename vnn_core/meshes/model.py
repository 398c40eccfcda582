"""From a scene to the mesh that it shows, and to its parts."""

from dataclasses import replace
from typing import NamedTuple

from vnn_core.meshes.appearance import Appearance, paint
from vnn_core.meshes.formats import refusing_malformed
from vnn_core.meshes.mesh import Mesh, checked_surface
from vnn_core.meshes.scenes import IDENTITY, Node, Scene, placements
from vnn_core.meshes.soup import Placed, Soup


class Part(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]  # how often the file uses it
    mesh: Mesh


class Model:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        with refusing_malformed():
            world = placements(
                Node(children=scene.nodes),
                lambda node: [(one, one.matrix) for one in node.children if not one.hidden],
            )
            self._objects = [Placed(n.name, n.pieces, at) for n, at in world.items() if n.pieces]
            self.mesh = self._mesh(self._objects)

    def parts(self, every: bool) -> list[Part]:
        if (
            not (every or self._scene.is_assembly)
            or sum(len(o.matrices) for o in self._objects) < 2
        ):
            return []
        return [
            Part(name, len(at), self._mesh([Placed(name, pieces, IDENTITY[None])]))
            for name, pieces, at in self._objects
        ]

    def load_textures(self) -> None:
        for placed in self._objects:
            for piece in placed.pieces:
                for texture in filter(None, (piece.material.texture, piece.material.mask)):
                    _ = texture.data

    def _mesh(self, objects: list[Placed]) -> Mesh:
        soup = Soup.of(objects)
        mesh, kept = checked_surface(soup.vertices, soup.faces, self._scene.up)

        def appearance() -> Appearance | None:
            with refusing_malformed():
                return paint(soup.copies, kept)

        return replace(mesh, unit=self._scene.unit, paint=appearance)
