"""A print plate that holds many copies of one thing shows that thing."""

import numpy as np

from vnn_core.meshes.arrays import groups
from vnn_core.meshes.bodies import Bodies
from vnn_core.meshes.congruence import Form
from vnn_core.meshes.scenes import Node
from vnn_core.meshes.soup import Placed, Soup, face_count, placed
from vnn_core.text import counted

_FEWEST_COPIES = 4  # where only the geometry tells: fewer may be a pair or a trio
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
    """The faces of one copy, if the bodies are copies of one thing, spread over a plate.

    A single row or a stack, as of posts or shelves, may be one product.
    """
    if not _FEWEST_COPIES <= len(bodies.area) <= _MOST_BODIES:
        return None
    clusters = bodies.clusters()
    things = list(groups(clusters[bodies.of_face]).values())
    if len(things) < _FEWEST_COPIES or len(set(map(len, things))) > 1:
        return None
    by_cluster = groups(clusters).values()
    lows = np.array([bodies.low[cluster].min(axis=0) for cluster in by_cluster])
    highs = np.array([bodies.high[cluster].max(axis=0) for cluster in by_cluster])
    is_level = np.ptp(lows, axis=0) < 1e-3 * (highs.max(axis=0) - lows.min(axis=0))
    if not is_level[1:].any() or _is_row((lows + highs) / 2, (highs - lows).min()):
        return None
    form = Form.of(vertices[faces[things[0]]])
    alike = all(form.matches(Form.of(vertices[faces[thing]])) for thing in things[1:])
    return things[0] if alike else None


def _is_row(centres: np.ndarray, width: float) -> bool:
    """Whether things of this width stand within it of one straight line."""
    offsets = centres - centres.mean(axis=0)
    along, across, _ = np.linalg.svd(offsets, full_matrices=False)[2]
    return bool(np.ptp(offsets @ across) < max(width, 1e-3 * np.ptp(offsets @ along)))
