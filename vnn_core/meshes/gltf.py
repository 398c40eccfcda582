"""The default scene of a glTF 2.0 file, in the pose that a viewer shows before any animation."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.gltf_file import GltfFile, Json, extension
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.polygons import fan_faces, strip_faces
from vnn_core.meshes.scenes import IDENTITY, Part, affine, assemble, placements

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_ROOT = None


def read(data: bytes, side_files: Mapping[str, bytes]) -> Mesh:
    return assemble(parts(GltfFile(data, side_files)), "y")


def parts(file: GltfFile) -> Iterator[Part]:
    if not file.json.get("nodes"):  # a library of meshes, without a scene
        file.json["nodes"] = [{"mesh": index} for index in range(len(file.json.get("meshes", [])))]
    world = placements(_ROOT, lambda index: _children(file, index))

    # Nodes that show the same mesh in the same pose share one copy of it.
    uses, instances = defaultdict(list), 0
    for index, matrices in world.items():
        node = {} if index is _ROOT else file.get("nodes", index)
        if "mesh" not in node:
            continue
        if attributes := extension(node, "EXT_mesh_gpu_instancing").get("attributes"):
            names = [name for name in ("TRANSLATION", "ROTATION", "SCALE") if name in attributes]
            columns = {name.lower(): file.accessor(attributes[name]) for name in names}
            instances += len(matrices) * max(map(len, columns.values()), default=1)
            check_counts(instances=instances)
            matrices = (matrices[:, None] @ affine(**columns)).reshape(-1, 4, 4)
        weights = node.get("weights") or file.get("meshes", node["mesh"]).get("weights", ())
        uses[node["mesh"], tuple(weights), node.get("skin")].append(matrices)

    primitives = [
        (primitive, weights, skin, matrices)
        for (mesh, weights, skin), stacks in uses.items()
        for matrices in [np.concatenate(stacks)]
        for primitive in file.get("meshes", mesh)["primitives"]
        if "POSITION" in primitive["attributes"]
    ]
    surfaces = [one for one in primitives if one[0].get("mode", _TRIANGLES) >= _TRIANGLES]
    if primitives and not surfaces:
        raise Refused("no faces (point cloud or lines)")
    check_counts(triangles=sum(_declared(file, one[0]) * len(one[3]) for one in surfaces))
    joint_matrices = cache(lambda skin: _joint_matrices(file, file.get("skins", skin), world))
    for primitive, weights, skin, matrices in surfaces:
        columns, faces = _decode(file, primitive)
        vertices = columns["POSITION"]
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                vertices = vertices + float(weight) * file.accessor(target["POSITION"])
        if skin is not None and "JOINTS_0" in columns:  # placed by its joints, not by its node
            vertices, matrices = _skinned(vertices, columns, joint_matrices(skin)), IDENTITY[None]
        yield Part(vertices, faces, matrices)


def _children(file: GltfFile, index: int | None) -> Iterator[tuple[int | None, np.ndarray]]:
    if index is not _ROOT:
        children = file.get("nodes", index).get("children", [])
    elif file.json.get("scenes"):
        children = file.get("scenes", file.json.get("scene", 0)).get("nodes", [])
    else:
        nested = {child for node in file.json["nodes"] for child in node.get("children", [])}
        children = [child for child in range(len(file.json["nodes"])) if child not in nested]
    for child in children:
        node = file.get("nodes", child)
        if not extension(node, "KHR_node_visibility").get("visible", True):
            continue
        if pose := {key: node[key] for key in ("translation", "rotation", "scale") if key in node}:
            matrix = affine(**pose)
        else:
            matrix = IDENTITY
        yield child, np.array(node["matrix"], float).reshape(4, 4).T if "matrix" in node else matrix


def _declared(file: GltfFile, primitive: Json) -> int:
    """How many triangles a primitive says that it has."""
    accessor = file.get("accessors", primitive.get("indices", primitive["attributes"]["POSITION"]))
    return accessor["count"] // (3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else 1)


def _decode(file: GltfFile, primitive: Json) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The attributes that place a primitive's vertices, and its triangles."""
    decoded: dict[str, np.ndarray] = {}
    faces = None
    if compressed := extension(primitive, "KHR_draco_mesh_compression"):
        decoded, faces = _decompress(file.view(compressed["bufferView"]), compressed["attributes"])
    columns = {
        name: file.accessor(index, decoded.get(name))
        for name, index in primitive["attributes"].items()
        if name.startswith(("POSITION", "JOINTS_", "WEIGHTS_"))
    }
    if columns["POSITION"].shape[1] != 3:
        raise Refused("malformed: positions do not have three coordinates")
    if faces is not None:
        return columns, faces
    if "indices" in primitive:
        corners = file.accessor(primitive["indices"]).ravel()
    else:
        corners = np.arange(len(columns["POSITION"]), dtype=np.int32)
    mode = primitive.get("mode", _TRIANGLES)
    if mode != _TRIANGLES:
        return columns, {_STRIP: strip_faces, _FAN: fan_faces}[mode](corners)
    if len(corners) % 3:
        raise Refused("malformed: a list of triangles has corners left over")
    return columns, corners.reshape(-1, 3)


def _decompress(data: memoryview, ids: dict[str, int]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    import DracoPy

    try:
        mesh = DracoPy.decode(bytes(data))
        columns = {name: mesh.get_attribute_by_unique_id(at)["data"] for name, at in ids.items()}
        return columns, mesh.faces
    except Exception as error:  # DracoPy raises plain exceptions among others
        raise Refused(f"malformed Draco data: {error}") from error


def _joint_matrices(file: GltfFile, skin: Json, world: dict[int | None, np.ndarray]) -> np.ndarray:
    if not all(joint in world for joint in skin["joints"]):
        raise Refused("unsupported feature: a skin whose joints are outside the scene")
    matrices = np.array([world[joint][0] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return matrices
    inverse_binds = file.accessor(skin["inverseBindMatrices"])[: len(matrices)]
    return matrices @ inverse_binds.reshape(len(matrices), 4, 4).transpose(0, 2, 1)


def _skinned(
    vertices: np.ndarray, columns: dict[str, np.ndarray], joints: np.ndarray
) -> np.ndarray:
    moved, total = np.zeros((len(vertices), 3)), np.zeros(len(vertices))
    for name in [name for name in columns if name.startswith("JOINTS_")]:
        weights = columns[name.replace("JOINTS", "WEIGHTS")]
        for joint, weight in zip(columns[name].T, weights.T, strict=True):
            matrices = joints[np.where(weight, joint, 0), :3]
            placed = np.einsum("vij,vj->vi", matrices[..., :3], vertices) + matrices[..., 3]
            moved += weight[:, None] * placed
            total += weight
    if not total.all():
        raise Refused("unsupported feature: a skin with vertices that no joint holds")
    return moved / total[:, None]
