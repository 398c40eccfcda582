"""The vertices of a COLLADA geometry, after any morph targets and skin."""

from collections.abc import Callable

import numpy as np
from lxml.etree import _Element as Element

from vnn_core.errors import Refused
from vnn_core.meshes.dae_file import DaeFile, child, first, index_rows, numbers, offset, tag
from vnn_core.meshes.formats import check_counts, check_holds
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.scenes import IDENTITY
from vnn_core.meshes.skins import skinned


class Controllers:
    def __init__(self, file: DaeFile, world: Callable[[], dict[Element, np.ndarray]]) -> None:
        self._file, self._world = file, world
        self._copied = 0

    def geometry(self, source: Element) -> Element:
        """The geometry itself, or the one that a controller deforms."""
        return source if tag(source) == "geometry" else self.geometry(self._base(source))

    def vertices(self, source: Element, instance: Element, to_world: np.ndarray) -> np.ndarray:
        """Those of a skin are in the world's axes."""
        if tag(source) == "geometry":
            return self._positions(source)
        vertices = self.vertices(self._base(source), instance, to_world)
        self._copied += len(vertices)
        check_counts(vertices=self._copied)
        if (skin := first(source, "skin")) is not None:
            return self._skinned(vertices, skin, instance, to_world)
        return self._morphed(vertices, child(source, "{*}morph"))

    def _base(self, controller: Element) -> Element:
        url = child(controller, "*[@source]").attrib["source"]
        is_nested = self._file.has("controller", url) and not self._file.has("geometry", url)
        return self._file.find("controller" if is_nested else "geometry", url)

    def _positions(self, geometry: Element) -> np.ndarray:
        return self._file.table(self._file.source(child(geometry, "*/{*}vertices"), "POSITION"), 3)

    def _morphed(self, base: np.ndarray, morph: Element) -> np.ndarray:
        targets = child(morph, "{*}targets")
        names = _words(self._file.source(targets, "MORPH_TARGET"))
        weights = self._file.table(self._file.source(targets, "MORPH_WEIGHT"), 1).ravel()
        vertices = base if morph.get("method") == "RELATIVE" else base * (1 - weights.sum())
        for name, weight in zip(names, weights, strict=False):
            if weight:
                vertices = vertices + weight * self._positions(self._file.find("geometry", name))
        return vertices

    def _skinned(
        self, vertices: np.ndarray, skin: Element, instance: Element, to_world: np.ndarray
    ) -> np.ndarray:
        shape = numbers(*skin.iterfind("{*}bind_shape_matrix"))
        bind_shape = shape.reshape(4, 4) if len(shape) else IDENTITY
        joints, influences = child(skin, "{*}joints"), child(skin, "{*}vertex_weights")
        places = self._places(_words(self._file.source(joints, "JOINT")), instance)
        if not any(place is not None for place in places):  # its skeleton was not exported
            bind_shape = to_world @ bind_shape
        inverses = self._file.table(self._file.source(joints, "INV_BIND_MATRIX"), 16)
        check_holds(len(places), len(inverses))
        matrices = [
            bind_shape if place is None else place @ inverse.reshape(4, 4) @ bind_shape
            for place, inverse in zip(places, inverses, strict=False)
        ]
        rows = index_rows(influences, *influences.iterfind("{*}v"))
        counts = checked_indices(numbers(*influences.iterfind("{*}vcount")), len(rows) + 1)
        if counts.sum() != len(rows):
            raise Refused("malformed: a skin's counts do not add up to its weights")
        weights = self._file.table(self._file.source(influences, "WEIGHT"), 1).ravel()
        return skinned(
            vertices,
            np.repeat(np.arange(len(counts)), counts),
            rows[:, offset(influences, "JOINT")] + 1,  # -1 is the bind shape itself
            weights[checked_indices(rows[:, offset(influences, "WEIGHT")], len(weights))],
            np.array([bind_shape, *matrices]),
            bind_shape,
        )

    def _places(self, joints: list[str], instance: Element) -> list[np.ndarray | None]:
        """A joint goes by its sid under a skeleton's root, or failing that its id or name."""
        world = self._world()
        urls = [(one.text or "").strip() for one in instance.iterfind("{*}skeleton")]
        roots = [self._file.find("node", url) for url in urls if self._file.has("node", url)]
        known: dict[str, Element] = {}
        for nodes in ([node for root in roots for node in root.iter("{*}node")], world):
            for attribute in ("sid", "id", "name"):
                for node in nodes:
                    if node in world:
                        known.setdefault(node.get(attribute), node)
            if all(joint in known for joint in joints):
                break
        return [world[known[joint]][0] if joint in known else None for joint in joints]


def _words(source: Element) -> list[str]:
    lists = source.iterchildren("{*}Name_array", "{*}IDREF_array", "{*}SIDREF_array")
    return [word for one in lists for word in (one.text or "").split()]
