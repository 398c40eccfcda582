"""What each protocol asks of its input. Light enough to import for `--help`."""

from dataclasses import dataclass
from typing import Literal

from vnn_core.errors import VnnError

ProtocolName = Literal[
    "modelnet", "modelnet-mvcnn", "shrec16", "shrec17", "psb", "mi3dor", "open-set"
]
DistanceName = Literal["cosine", "euclidean", "precomputed"]  # how to read a user's array


@dataclass(frozen=True)
class Protocol:
    name: ProtocolName
    headline: str  # a key of `Scores.metrics`
    same_set: bool = True  # the queries are the gallery, in the same order
    needs_list_lengths: bool = False  # only the head of each ranking is scored
    removes_query: bool = False  # from its own ranking
    smallest_class: int = 1  # a query counts if the gallery holds this many of its class
    smallest_gallery: int = 2
    miscellaneous: str | None = None  # a class whose members are never queries


PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol
    for protocol in (
        Protocol("modelnet", "mAP"),
        Protocol("modelnet-mvcnn", "mAP", removes_query=True, smallest_class=2),
        Protocol("shrec16", "mAP", needs_list_lengths=True),
        Protocol("shrec17", "mAP", needs_list_lengths=True),
        Protocol("psb", "FT", removes_query=True, smallest_class=3, miscellaneous="-1"),
        Protocol("mi3dor", "FT", same_set=False, smallest_gallery=20),
        Protocol("open-set", "mAP", same_set=False),
    )
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise VnnError(f"unknown protocol {name!r}: choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]
