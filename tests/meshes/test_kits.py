"""The models of public asset kits are the same in each format that they come in."""

import numpy as np
import pytest

from vnn_core.catalogs.loading import fetch_file

# A size beside the glTF's, where the files themselves differ.
SCALES = {
    ("cars", "dae"): 0.75,  # its nodes' matrices scale it, and the OBJ is as small
    ("furniture", "fbx"): 10,  # drawn in decimetres, like the other kits, but declared in metres
}


def mean_colour(mesh):
    corners, look = mesh.vertices[mesh.faces], mesh.appearance
    if look is None:
        return np.full(3, 255.0)
    colours = look.colours.mean(axis=1)
    for number, picture in enumerate(look.pictures):
        rows, (height, width) = look.picture_of == number, picture.pixels.shape[:2]
        u, v = (look.uv[rows].mean(axis=1) % 1).T
        texels = picture.pixels[-1 - (v * height).astype(int), (u * width).astype(int), :3]
        colours[rows] *= texels / 255
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return np.average(colours, axis=0, weights=np.linalg.norm(normals, axis=1))


@pytest.mark.parametrize("kit", ["cars", "food", "furniture", "restaurant"])
def test_sizes_and_colours_agree_with_the_gltf(kit, real_data):
    folder = real_data / "assets" / kit
    twins = [path for suffix in ("fbx", "dae") for path in sorted(folder.rglob(f"*.{suffix}"))[::7]]
    originals = {path.stem: path for path in folder.rglob("*.gl[bt]*")}
    assert twins
    for path in twins:
        mesh, expected = fetch_file(path).mesh(), fetch_file(originals[path.stem]).mesh()
        size = np.multiply(
            expected.dimensions, expected.unit * SCALES.get((kit, path.suffix[1:]), 1)
        )
        assert np.multiply(mesh.dimensions, mesh.unit) == pytest.approx(size, abs=size.max() / 100)
        assert mean_colour(mesh) == pytest.approx(mean_colour(expected), abs=3), path
