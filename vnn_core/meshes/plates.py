"""A print plate that holds many copies of one thing shows that thing."""

import numpy as np

from vnn_core.meshes.bodies import Bodies, members
from vnn_core.meshes.congruence import Form
from vnn_core.meshes.scenes import Node
from vnn_core.meshes.soup import Placed, Soup, face_count, placed
from vnn_core.text import counted

_FEWEST_COPIES = 3  # where only the geometry tells: two may be a pair
_MOST_BODIES = 20_000


def further_copies(count: int) -> str:
    return counted(count, "more cop[y|ies] on the print plate")


def one_item(items: list[Node]) -> list[Placed] | None:
    """The objects of the first item, if there are several and all are copies of it."""
    if len(items) < 2 or not face_count(placed(items)):
        return None
    first = placed(items[:1])
    form = None
    for item in items[1:]:
        other = placed([item])
        if face_count(other) != face_count(first):
            return None
        form = form or Form.of(Soup.of(first).corners())
        if not form.matches(Form.of(Soup.of(other).corners())):
            return None
    return first


def first_copy(vertices: np.ndarray, faces: np.ndarray, bodies: Bodies) -> np.ndarray | None:
    """The faces of one copy, if the bodies are copies of one thing that stand apart on a plate."""
    if not _FEWEST_COPIES <= len(bodies.area) <= _MOST_BODIES:
        return None
    clusters = bodies.clusters()
    things = members(clusters[bodies.of_face])
    if len(things) < _FEWEST_COPIES or len(set(map(len, things))) > 1:
        return None
    lows = np.array([bodies.low[cluster].min(axis=0) for cluster in members(clusters)])
    x, y, z = np.ptp(lows, axis=0) < 1e-3 * (bodies.high.max(axis=0) - lows.min(axis=0))
    if not (z or (y and not x)):  # level in X and Y is a stack, such as shelves
        return None
    form = Form.of(vertices[faces[things[0]]])
    alike = all(form.matches(Form.of(vertices[faces[thing]])) for thing in things[1:])
    return things[0] if alike else None
