"""Where a part is used, and which parts of an assembly are held alone too."""

from typing import NamedTuple

import numpy as np

from vnn_core.duplicates.verifier import Verifier
from vnn_core.geometry.probes import Probe


class Use(NamedTuple):
    catalog: str
    id: str
    part: str
    count: int  # type: ignore[assignment]


def where_used(verifier: Verifier, probe: Probe, allowed: np.ndarray | None = None) -> list[Use]:
    """The assemblies and plates that hold the same part, most uses first."""
    parts = ~verifier.is_file
    rows = _same(verifier, probe, parts if allowed is None else parts & allowed)
    uses = [Use(**item) for item in verifier.items.select(Use._fields).take(rows).to_pylist()]
    return sorted(uses, key=lambda use: (-use.count, use))


def held_alone(verifier: Verifier, probe: Probe | None) -> list[tuple[str, str]]:
    """The catalogs and ids of the whole files that are the same part."""
    files = verifier.items.select(["catalog", "id"]).take(_same(verifier, probe, verifier.is_file))
    return [(file["catalog"], file["id"]) for file in files.to_pylist()]


def _same(verifier: Verifier, probe: Probe | None, allowed: np.ndarray) -> np.ndarray:
    matches = verifier.matches(probe, allowed, other_sizes=False) if probe else {}
    return np.array([row for row, verdict in matches.items() if verdict.match == "same"], np.int64)
