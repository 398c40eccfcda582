"""Takes out of a scene what is not meant to be seen, unless nothing else would be left."""

import re
from collections import defaultdict
from collections.abc import Iterable

from vnn_core.meshes.scenes import IDENTITY, Node, Piece, placements

COLLISION, LOWER_DETAIL = "a collision mesh", "a lower level of detail"

_MAX_UNSEEN_OPACITY = 0.01
_MOST_NAMES = 3
_COLLISION = re.compile(
    r"(?:^|[:|])(?:UCX|MCDCX)_"  # Unreal
    r"|[-_$](?:(?:conv)?colonly|occonly|navmesh|noimp)(?![a-z])"  # Godot
    r"|(?:^|[-_. :]|(?-i:(?<=[a-z])(?=C)))colli(?:sion|der)s?(?:[-_. ]?(?:mesh|hull|box|\d+))*$",
    re.IGNORECASE,
)
# These begin other names too, so they count only before the name of another object.
_COLLISION_OF = re.compile(r"(?i)(?:UBX|USP|UCP|COL|collision|collider)_(.+?)(?:[_.]\d+)*")
_LEVEL = re.compile(r"(.*?)[-_. ]*(?:(?<![A-Za-z])[Ll]od|(?<![A-Z])LOD|Lod)[-_ ]?(\d{1,2})(?!\d)")


def remove_hidden(root: Node, by_name: bool) -> list[str]:
    """Changes the scene under `root`. Returns what it has lost, in words."""
    nodes = parents_first(root)
    reasons = {node: node.hidden for node in nodes if node.hidden}
    if by_name:
        reasons = _by_name([node for node in nodes if node not in reasons]) | reasons
    solid, seen = set[Node](), set[Node]()
    for node in reversed(nodes):
        if node.pieces or not solid.isdisjoint(node.children):
            solid.add(node)
    # Exporters get opacity the wrong way round, and people save a file with everything hidden.
    declared = {node: why for node, why in reasons.items() if node.hidden}
    for hidden, by_opacity in ((reasons, True), (reasons, False), (declared, False), ({}, False)):
        for node in reversed(nodes):
            pieces = filter(_is_seen, node.pieces) if by_opacity else node.pieces
            shows = any(len(piece.faces) for piece in pieces) or not seen.isdisjoint(node.children)
            if shows and node not in hidden:
                seen.add(node)
        if root in seen:
            break
        seen.clear()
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


def parents_first(root: Node) -> list[Node]:
    """Each node once. Refuses cycles, and more instances than the limit."""
    if not any(child.children for child in root.children):
        return [root, *dict.fromkeys(root.children)]
    return list(placements(root, lambda node: [(child, IDENTITY) for child in node.children]))


def in_words(what: str, names: Iterable[str]) -> str:
    distinct = [name[:80] for name in dict.fromkeys(names) if name]
    listed = ", ".join(distinct[:_MOST_NAMES])
    more = f" and {len(distinct) - _MOST_NAMES:,} more" if len(distinct) > _MOST_NAMES else ""
    return f"{what} ({listed}{more})" if distinct else what


def _name(node: Node) -> str:
    return node.name or next((child.name for child in node.children), "")


def _is_seen(piece: Piece) -> bool:
    return not piece.material.opacity < max(_MAX_UNSEEN_OPACITY, piece.material.cutoff or 0)


def _by_name(nodes: list[Node]) -> dict[Node, str]:
    """What game engines take for collision meshes and lower levels of detail."""
    named = {node: node.name[:200] for node in nodes if node.name}
    names = {name.lower() for name in named.values()}
    levels = {
        node: (match[1].lower(), int(match[2]))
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
    best = {name.lower(): 0 for node, name in named.items() if node.pieces or node not in holders}
    for stem, level in levels.values():
        best[stem] = min(best.get(stem, level), level)
    return reasons | {node: LOWER_DETAIL for node, (stem, at) in levels.items() if at > best[stem]}
