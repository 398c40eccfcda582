"""Measures of single triangles."""

import numpy as np


def normals_and_areas(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cross = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(cross, axis=1)
    return cross / np.maximum(lengths, 1e-30)[:, None], lengths / 2
