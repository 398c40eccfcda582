"""The extensions by which a glTF file keeps a node out of sight."""

from collections.abc import Iterator

from vnn_core.meshes.gltf_file import GltfFile, Json, extension
from vnn_core.meshes.scenes import COLLISION, INVISIBLE, LOWER_DETAIL


def hidden_nodes(file: GltfFile) -> dict[int, str]:
    """Why each node that is not shown is not, by its index."""
    nodes = file.json["nodes"]
    hidden = dict.fromkeys(_colliders(file), COLLISION)
    for index, node in enumerate(nodes):
        if "extensions" not in node:
            continue
        hidden |= dict.fromkeys(extension(node, "MSFT_lod").get("ids", ()), LOWER_DETAIL)
        switches = (
            extension(node, "KHR_node_visibility"),
            extension(node, "MOZ_hubs_components").get("visible", {}),
        )
        if not all(switch.get("visible", True) for switch in switches):
            hidden[index] = INVISIBLE
    return hidden


def _colliders(file: GltfFile) -> Iterator[int]:
    """Nodes that only give a body its shape. What is seen often serves as its own collider."""
    nodes = file.json["nodes"]
    shapes = [
        *extension(file.json, "OMI_physics_shape").get("shapes", ()),
        *extension(file.json, "OMI_collider").get("colliders", ()),
        *extension(file.json, "KHR_collision_shapes").get("shapes", ()),
    ]
    meshes = {shape.get(shape.get("type"), shape).get("mesh") for shape in shapes}
    stand_ins = set()  # meshes by which a node that shows another one collides
    for node in nodes:
        for role in ("collider", "trigger"):
            geometry = extension(node, "KHR_physics_rigid_bodies").get(role, {}).get("geometry", {})
            holder = file.get("nodes", geometry["node"]) if "node" in geometry else geometry
            meshes.add(mesh := holder.get("mesh"))
            if node.get("mesh", mesh) != mesh:
                stand_ins.add(mesh)
    for index, node in enumerate(nodes):
        if (mesh := node.get("mesh")) is None or mesh not in meshes or node.get("children"):
            continue
        if mesh in stand_ins or (file.json.get("materials") and _is_bare(file.get("meshes", mesh))):
            yield index


def _is_bare(mesh: Json) -> bool:
    return not any("material" in primitive for primitive in mesh["primitives"])
