import numpy as np
from scipy.spatial.transform import Rotation

from vnn_core.rendering.cameras import camera_frames

RING = camera_frames("ring12")


def elevations(frames):
    return np.degrees(np.arcsin(frames[:, 2, 2].clip(-1, 1))).round()


def test_columns_are_three_of_the_seven_rings_transposed():
    rings = camera_frames("rings84").reshape(7, 12, 3, 3)
    assert elevations(rings[:, 0]).tolist() == [0, 30, 60, 90, -30, -60, -90]
    columns = camera_frames("columns36").reshape(12, 3, 3, 3)
    assert np.array_equal(columns, rings[[4, 0, 1]].swapaxes(0, 1))
    assert np.array_equal(rings[1], RING)


def test_the_straightening_rig_sees_the_shape_turned_about_y_and_about_x():
    turns = Rotation.from_rotvec([[0, 0, 0], [0, 180, 0], [90, 0, 0]], degrees=True).as_matrix()
    expected = np.concatenate([RING @ turn for turn in turns])
    assert np.allclose(camera_frames("straighten36"), expected, atol=1e-6)


def test_further_groups_are_near_the_ring_and_all_differ():
    groups = np.stack([camera_frames("ring12", group) for group in range(250)])
    assert len(np.unique(groups.round(4), axis=0)) == 250
    assert (abs(elevations(groups[:, 0]) - 30) <= 10).all()
    assert ((groups[:, :, 2] * RING[:, 2]).sum(2) > np.cos(np.radians(18))).all()
