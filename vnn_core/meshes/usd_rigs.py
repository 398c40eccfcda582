"""Blend shapes and skeletons of USD."""

import numpy as np
from pxr import Usd, UsdGeom, UsdSkel, Vt

from vnn_core.errors import Refused


class Rigs:
    def __init__(self, time: Usd.TimeCode) -> None:
        self._time, self._cache = time, UsdSkel.Cache()
        self._roots: set[Usd.Prim] = set()

    def posed(self, prim: Usd.Prim, vertices: np.ndarray) -> tuple[np.ndarray, bool]:
        """A prim's vertices in its skeleton's pose, and whether they are in the world's axes."""
        if not len(vertices) or not (root := UsdSkel.Root.Find(prim)):
            return vertices, False
        if root.GetPrim() not in self._roots:
            self._roots.add(root.GetPrim())
            self._cache.Populate(root, Usd.TraverseInstanceProxies())
        binding = UsdSkel.BindingAPI(prim)
        skin, skeleton = self._cache.GetSkinningQuery(prim), binding.GetInheritedSkeleton()
        if not skin or not skeleton or not (pose := self._cache.GetSkelQuery(skeleton)):
            return vertices, False
        points = Vt.Vec3fArray.FromNumpy(vertices)
        if skin.HasBlendShapes() and (animation := pose.GetAnimQuery()):
            weights = animation.ComputeBlendShapeWeights(self._time)
            if weights:
                shapes = UsdSkel.BlendShapeQuery(binding)
                shapes.ComputeDeformedPoints(
                    *shapes.ComputeSubShapeWeights(skin.GetBlendShapeMapper().Remap(weights)),
                    shapes.ComputeBlendShapePointIndices(),
                    shapes.ComputeSubShapePointOffsets(),
                    points,
                )
        if not skin.HasJointInfluences() or not (
            joints := pose.ComputeSkinningTransforms(self._time)
        ):
            return np.asarray(points), False
        if not skin.ComputeSkinnedPoints(joints, points, self._time):
            raise Refused("malformed USD: a skin's weights do not fit its points or its joints")
        to_world = np.array(UsdGeom.Xformable(skeleton).ComputeLocalToWorldTransform(self._time))
        return np.asarray(points) @ to_world[:3, :3] + to_world[3, :3], True
