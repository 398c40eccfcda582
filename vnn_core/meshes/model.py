"""The one step after all readers: from a scene to the mesh that it shows, and to its parts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from vnn_core.meshes import plates
from vnn_core.meshes.appearance import Appearance, paint
from vnn_core.meshes.bodies import Bodies
from vnn_core.meshes.cutouts import cut_out
from vnn_core.meshes.formats import optional, refusing_malformed
from vnn_core.meshes.glance import glance
from vnn_core.meshes.hiding import remove_hidden
from vnn_core.meshes.mesh import Mesh, checked_surface
from vnn_core.meshes.names import in_words
from vnn_core.meshes.negatives import cut_negatives
from vnn_core.meshes.parts import Thing, bodies_of, distinct, groups_of, items_of, objects_of
from vnn_core.meshes.scenes import Node, Scene
from vnn_core.meshes.soup import Placed, Soup, placed, select
from vnn_core.meshes.surroundings import Hint, Surroundings, hint


class Part(NamedTuple):
    name: str  # of its own among the file's parts
    count: int  # type: ignore[assignment]  # how often the file uses it
    mesh: Mesh


class _Flat(NamedTuple):
    objects: list[Placed]
    soup: Soup
    mesh: Mesh
    kept: np.ndarray  # which of the soup's faces are the mesh's


class Model:
    """Takes the scene for its own, and changes it."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._root = scene, Node(children=list(scene.nodes))
        with refusing_malformed():
            self._left_out = remove_hidden(self._root, by_name=not scene.is_cad)
            self._left_out += cut_negatives(self._root)
            self._objects = placed(self._root.children)  # those that may be parts
            flat = self._without_surroundings(self._flat(self._one_item() or self._objects))
            self.mesh = replace(self._finished(flat), left_out=tuple(self._left_out))

    def parts(self, every: bool) -> list[Part]:
        """Empty if the file is one thing. Refused if it has more parts than the limit."""
        scene = self._scene
        if not (every or scene.is_assembly):
            return []
        found = []
        with refusing_malformed():
            for thing in distinct(self._things(every), by_name=scene.is_cad):
                if mesh := optional(partial(self._part, thing)):  # or it has no surface
                    found.append(Part(thing.name, thing.count, mesh))
        return found if sum(part.count for part in found) > 1 else []

    def _part(self, thing: Thing) -> Mesh:
        return self._finished(self._flat(thing.objects))

    def _things(self, every: bool) -> Iterable[Thing]:
        scene, objects, items = self._scene, self._objects, self._root.children
        count = sum(len(one.matrices) for one in objects)
        if scene.is_plate and scene.is_assembly and len(items) > 1:
            return items_of(items)
        if count == 1:
            return bodies_of(objects[0]) if every and scene.is_plate else ()
        alone = objects_of(objects, keep_pose=scene.up is not None)
        return alone if scene.is_assembly else chain(groups_of(self._root, count), alone)

    def _one_item(self) -> list[Placed] | None:
        items = self._root.children
        if self._scene.is_plate and self._scene.is_assembly and (first := plates.one_item(items)):
            self._left_out.append(plates.further_copies(len(items) - 1))
            return first
        return None

    def _without_surroundings(self, flat: _Flat) -> _Flat:
        objects, soup, mesh, kept = flat
        pieces = [(one, piece) for one in objects for piece in one.pieces]
        hints = [hint(one.name, piece.material) for one, piece in pieces]
        if min(hints) > Hint.NONE:  # what is said of everything tells nothing apart
            hints = [Hint.NONE] * len(hints)
        look = glance(mesh)
        is_one_colour = len({piece.material for _, piece in pieces}) == 1  # or else it is a set
        may_be_plate = look.may_be_plate and self._scene.is_plate and is_one_colour
        if not (look.may_be_surrounded or may_be_plate or max(hints) > Hint.NONE):
            return flat
        faces = soup.faces if kept.all() else soup.faces[kept]
        if len((bodies := Bodies.of(soup.vertices, faces)).area) == 1:
            return flat
        shown, rows = kept.copy(), np.flatnonzero(kept)
        if may_be_plate and (first := plates.first_copy(soup.vertices, faces, bodies)) is not None:
            self._left_out.append(plates.further_copies(len(faces) // len(first) - 1))
            shown[np.delete(rows, first)] = False
            return self._flat(select(objects, shown))

        sizes = [len(piece.faces) * len(one.matrices) for one, piece in pieces]
        piece_of = np.repeat(np.arange(len(pieces), dtype=np.int32), sizes)[kept]
        surroundings = Surroundings(
            soup.vertices, faces, bodies, np.array(hints, np.int8)[piece_of], self._scene.up
        )
        if not (found := surroundings.find(not self._scene.is_assembly, look.is_scattered)):
            return flat
        lost = {kind: np.isin(bodies.of_face, chosen) for kind, chosen in found.items()}
        shown[rows[np.any(list(lost.values()), axis=0)]] = False
        left = select(objects, shown)
        staying = {one.node for one in left}
        for kind, is_lost in lost.items():
            owners = [pieces[number][0] for number in np.unique(piece_of[is_lost])]
            self._left_out.append(in_words(kind, (o.name for o in owners if o.node not in staying)))
        if not self._scene.is_assembly:  # whose smallest part is a part, however far it lies
            self._objects = left
            for one in objects:
                if one.node not in staying:
                    one.node.pieces = []
        return self._flat(left)

    def _flat(self, objects: list[Placed]) -> _Flat:
        soup = Soup.of(objects)
        return _Flat(objects, soup, *checked_surface(soup.vertices, soup.faces, self._scene.up))

    def _finished(self, flat: _Flat) -> Mesh:
        if (holed := cut_out(flat.objects)) is not flat.objects:
            flat = self._flat(holed)
        copies, kept = flat.soup.copies, flat.kept

        def appearance() -> Appearance | None:
            with refusing_malformed():
                return paint(copies, kept)

        unit, fallback = self._scene.unit, self._scene.fallback_unit
        return replace(flat.mesh, unit=unit, fallback_unit=fallback, paint=appearance)
