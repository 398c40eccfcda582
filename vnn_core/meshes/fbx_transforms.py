"""Where an FBX model stands, with its pivots and its ways to inherit a scale."""

from dataclasses import dataclass, field
from math import cos, radians, sin

import numpy as np

from vnn_core.meshes.fbx_file import Object
from vnn_core.meshes.scenes import IDENTITY

_ORDERS = ("xyz", "xzy", "yzx", "yxz", "zxy", "zyx", "xyz")  # the first axis turns first
_SCALE_AFTER_TURNING, _NO_PARENT_SCALE = 0, 2  # values of InheritType; 1 multiplies the matrices


@dataclass(frozen=True)
class Place:
    to_parent: np.ndarray = field(default_factory=lambda: IDENTITY)
    to_world: np.ndarray = field(default_factory=lambda: IDENTITY)
    own_scale: np.ndarray = field(default_factory=lambda: np.ones(3))
    carried_scale: np.ndarray = field(default_factory=lambda: np.ones(3))  # along its own axes

    def child(self, model: Object) -> "Place":
        turn, scale = _turn(model), model.vector("Lcl Scaling", 1)
        turn_pivot, scale_pivot = model.vector("RotationPivot"), model.vector("ScalingPivot")
        scaled_origin = model.vector("ScalingOffset") + scale_pivot - scale * scale_pivot
        shift = model.vector("Lcl Translation") + model.vector("RotationOffset") + turn_pivot
        shift += turn @ (scaled_origin - turn_pivot)

        linear, carried = turn * scale, scale
        inherit = model.number("InheritType", 1)
        if inherit in (_SCALE_AFTER_TURNING, _NO_PARENT_SCALE) and self.carried_scale.all():
            carried = scale * self.carried_scale
            if inherit == _NO_PARENT_SCALE:
                carried = carried / self.own_scale
            linear = turn * carried / self.carried_scale[:, None]
        to_parent = _matrix(linear, shift)
        return Place(to_parent, self.to_world @ to_parent, scale, carried)


def geometry_matrix(model: Object) -> np.ndarray:
    """What places a model's geometry within it, and leaves its children alone."""
    linear = _euler(model.vector("GeometricRotation")) * model.vector("GeometricScaling", 1)
    return _matrix(linear, model.vector("GeometricTranslation"))


def _turn(model: Object) -> np.ndarray:
    degrees = model.vector("Lcl Rotation")
    if not model.number("RotationActive", 1) or model.number("RotationSpaceForLimitOnly"):
        return _euler(degrees)
    turn = _euler(degrees, _ORDERS[int(model.number("RotationOrder"))])
    return _euler(model.vector("PreRotation")) @ turn @ _euler(model.vector("PostRotation")).T


def _euler(degrees: np.ndarray, order: str = "xyz") -> np.ndarray:
    turn = IDENTITY[:3, :3]
    for axis in map("xyz".index, order):
        if angle := radians(degrees[axis]):
            step, a, b = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
            step[a, a] = step[b, b] = cos(angle)
            step[b, a], step[a, b] = sin(angle), -sin(angle)
            turn = step @ turn
    return turn


def _matrix(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    matrix = IDENTITY.copy()
    matrix[:3, :3], matrix[:3, 3] = linear, shift
    return matrix
