"""Reads files as a catalog does, and compares the meshes by their surfaces."""

from pathlib import Path

import numpy as np
import pytest

from vnn_core.meshes.reading import read_mesh, side_file_names

ORDINARY = Path(__file__).parents[1] / "data" / "ordinary"


def read_path(path):
    data = path.read_bytes()
    beside = {name: path.parent / name for name in side_file_names(data, path.name)}
    found = {name: side.read_bytes() for name, side in beside.items() if side.exists()}
    return read_mesh(data, path.name, found)


def surface_moments(mesh):
    """The area-weighted mean and second moments: the same for any triangulation of a surface."""
    corners = mesh.vertices[mesh.faces].astype(float)
    areas = np.linalg.norm(
        np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1
    )
    midpoints = (corners + np.roll(corners, 1, axis=1)) / 2  # an exact rule for quadratics
    points = np.concatenate([midpoints, np.ones((len(corners), 3, 1))], axis=2)
    return np.einsum("f,fpi,fpj->ij", areas / areas.sum() / 3, points, points)


def assert_same_surface(mesh, expected, tolerance=1e-5):
    for measure in (surface_moments, lambda one: np.ptp(one.vertices, axis=0)):
        assert measure(mesh) == pytest.approx(measure(expected), abs=tolerance)
