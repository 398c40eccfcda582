"""Score a user's own descriptors or distances. Needs no store and no Ray."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vnn_core.metrics.protocols import DistanceName, ProtocolName
from vnn_core.text import counted


@dataclass(frozen=True)
class Scored:
    protocol: str
    split: str
    query_split: str
    queries: int
    gallery: int
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    pr_curve: dict[str, list[float]]

    def __str__(self) -> str:
        scores = ", ".join(f"{name} {value:.4f}" for name, value in self.metrics.items())
        queries = counted(self.queries, "quer[y|ies]")
        return (
            f"protocol {self.protocol}, {queries} ({self.query_split} split), "
            f"gallery {self.gallery} ({self.split} split): {scores}"
        )


def score(
    file: Annotated[
        Path,
        Argument(help="Descriptors (.parquet, .npy, .npz), distances, or a folder of SHREC lists."),
    ],
    protocol: ProtocolName = "modelnet",
    labels: Annotated[Path | None, Option(help="The labels, if the file has none.")] = None,
    queries: Annotated[
        Path | None, Option(help="Query descriptors, for two-set protocols.")
    ] = None,
    query_labels: Annotated[Path | None, Option(help="The queries' labels.")] = None,
    split: Annotated[str | None, Option(help="By default test if there is one, else all.")] = None,
    distance: Annotated[DistanceName | None, Option(help="By default cosine.")] = None,
) -> Scored:
    """Score your own descriptors or distance matrix under an official protocol."""
    from vnn_core.metrics.files import score_files

    scores, split, query_split = score_files(
        protocol,
        Path(file),
        labels=labels and Path(labels),
        queries=queries and Path(queries),
        query_labels=query_labels and Path(query_labels),
        split=split,
        distance=distance,
    )
    curve = {name: values.tolist() for name, values in scores.pr_curve._asdict().items()}
    counts = scores.queries, scores.gallery
    return Scored(protocol, split, query_split, *counts, scores.metrics, scores.per_class, curve)
