"""Takes out of a scene what is not meant to be seen, unless nothing else would be left."""

import re
from collections import defaultdict
from collections.abc import Container

from vnn_core.meshes.names import in_words
from vnn_core.meshes.scenes import COLLISION, LOWER_DETAIL, Node, Piece, parents_first

_MAX_UNSEEN_OPACITY = 0.01
_COLLISION = re.compile(
    r"(?:^|[:|])(?:UCX|MCDCX)_"  # Unreal
    r"|[-_$](?:(?:conv)?colonly|occonly|navmesh|noimp)(?![a-z])"  # Godot
    r"|(?:^|[-_. :]|(?-i:(?<=[a-z])(?=C)))(?<!anti)(?<!anti.)colli(?:sion|der)s?"
    r"(?:[-_. ]?(?:mesh|hull|box|\d+))*$",
    re.IGNORECASE,
)
# These begin other names too, so they count only before the name of another object.
_COLLISION_OF = re.compile(r"(?i)(?:UBX|USP|UCP|COL|collision|collider)_(.+?)(?:[_.]\d+)*")
_LEVEL = re.compile(r"(.*?)[-_. ]*(?:(?<![A-Za-z])[Ll]od|(?<![A-Z])LOD|Lod)[-_ ]?(\d{1,2})(?!\d)")


def remove_hidden(root: Node, by_name: bool) -> list[str]:
    """Changes the scene under `root`. Returns what it has lost, in words."""
    nodes = parents_first(root)
    reasons = declared = {node: node.hidden for node in nodes if node.hidden}
    if by_name:
        reasons = _by_name(_shown(nodes, declared)) | declared
    solid = set[Node]()
    for node in reversed(nodes):
        if node.pieces or not solid.isdisjoint(node.children):
            solid.add(node)
    # Exporters get opacity the wrong way round, and people save a file with everything hidden.
    for hidden, by_opacity in ((reasons, True), (reasons, False), (declared, False), ({}, False)):
        if _shown(nodes, hidden, by_opacity):
            break
    else:
        return []

    lost, reached = defaultdict(list), {root}
    for node in (node for node in nodes if node in reached):
        for child in node.children:
            if child in hidden and child in solid:
                lost[hidden[child]].append(_name(child))
        node.children = [child for child in node.children if child not in hidden]
        reached.update(node.children)
        if by_opacity and not all(map(_is_seen, node.pieces)):
            lost["fully transparent"].append(node.name)
            node.pieces = list(filter(_is_seen, node.pieces))
    return [in_words(why, names) for why, names in lost.items()]


def _shown(nodes: list[Node], hidden: Container[Node], by_opacity: bool = False) -> list[Node]:
    """Of `parents_first`, those that show a face or hold one that does."""
    reached, seen = {nodes[0]}, set[Node]()
    for node in nodes:
        if node in reached:
            reached.update(child for child in node.children if child not in hidden)
    for node in filter(reached.__contains__, reversed(nodes)):
        pieces = filter(_is_seen, node.pieces) if by_opacity else node.pieces
        if any(len(piece.faces) for piece in pieces) or not seen.isdisjoint(node.children):
            seen.add(node)
    return [node for node in nodes if node in seen]


def _name(node: Node) -> str:
    return node.name or next((child.name for child in node.children), "")


def _is_seen(piece: Piece) -> bool:
    return not piece.material.opacity < max(_MAX_UNSEEN_OPACITY, piece.material.cutoff or 0)


def _by_name(nodes: list[Node]) -> dict[Node, str]:
    """What game engines take for collision meshes and lower levels of detail."""
    named = {node: node.name[:200] for node in nodes if node.name}
    names: set[str | Node] = {name.lower() for name in named.values()}
    parents = {child: node for node in nodes for child in node.children}
    levels = {  # a bare "LOD1" is a level of its group
        node: (match[1].lower() or parents[node], int(match[2]))
        for node, name in named.items()
        if "lod" in name.lower() and (match := _LEVEL.match(name))
    }
    names |= {stem for stem, _ in levels.values()}
    reasons = {
        node: COLLISION
        for node, name in named.items()
        if _COLLISION.search(name)
        or ((match := _COLLISION_OF.fullmatch(name)) and match[1].lower() in names)
    }
    if not levels:
        return reasons
    holders = set(levels)
    for node in reversed(nodes):
        if not holders.isdisjoint(node.children):
            holders.add(node)
    # "Chair" is the best level beside "Chair_LOD1", unless it is only the group that holds it.
    best: dict[str | Node, int] = {
        name.lower(): 0 for node, name in named.items() if node.pieces or node not in holders
    }
    for stem, level in levels.values():
        best[stem] = min(best.get(stem, level), level)
    return reasons | {node: LOWER_DETAIL for node, (stem, at) in levels.items() if at > best[stem]}
