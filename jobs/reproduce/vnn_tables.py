"""Tables 1 to 4 of "View N-gram Network for 3D Object Retrieval" (He et al., ICCV 2019)."""

from typing import Any, Literal, NamedTuple

from vnn_core.metrics.protocols import ProtocolName

DataSet = Literal["ModelNet10", "ModelNet40", "ShapeNetCore55 normal", "ShapeNetCore55 perturbed"]

# The paper's training and test shapes. On ModelNet40 it follows MVCNN's 80/20 subset.
PUBLISHED_COUNTS: dict[DataSet, tuple[int, int]] = {
    "ModelNet10": (3991, 908),
    "ModelNet40": (3183, 800),
    "ShapeNetCore55 normal": (35765, 10266),
    "ShapeNetCore55 perturbed": (35765, 10266),
}


class Row(NamedTuple):
    table: int
    name: str
    changes: dict[str, Any]  # to the recipe
    published: dict[DataSet, dict[str, float]]  # per cent
    protocol: ProtocolName = "modelnet"
    needs_vgg: bool = False


def _modelnet(auc: float, mean_ap: float) -> dict[str, float]:
    return {"AUC": auc, "mAP": mean_ap}


def _shrec(*figures: float) -> dict[str, float]:
    names = [
        f"{mean}{name}" for mean in ("micro ", "macro ", "") for name in ("F1@N", "mAP", "NDCG")
    ]
    return dict(zip(names, figures, strict=True))


_VNN: dict[DataSet, dict[str, float]] = {
    "ModelNet40": _modelnet(89.6, 88.9),
    "ModelNet10": _modelnet(93.5, 92.8),
}
# AUC and mAP with max-pooling, then with attention.
_TABLE_3 = {
    (1,): (80.3, 79.5, 81.5, 80.7),
    (3,): (84.0, 83.2, 85.6, 84.9),
    (5,): (85.5, 84.7, 88.0, 87.3),
    (7,): (85.1, 84.3, 86.6, 85.9),
    (3, 5): (88.3, 87.6, 88.7, 88.0),
    (3, 7): (87.8, 87.0, 88.3, 87.5),
    (5, 7): (87.9, 87.1, 88.9, 88.1),
    (3, 5, 7): (88.9, 88.2, 89.6, 88.9),
}

ROWS = [
    Row(
        1,
        "MVCNN",
        {"head": {"aggregator": "mvcnn"}},
        {"ModelNet40": _modelnet(73.7, 72.9), "ModelNet10": _modelnet(80.8, 80.1)},
    ),
    Row(1, "VNN", {}, _VNN),
    Row(
        1,
        "VNN, VGG-19",
        {"encoder": {"name": "vgg19_bn.tv_in1k"}},
        {"ModelNet40": _modelnet(90.2, 89.3)},
        needs_vgg=True,
    ),
    Row(
        2,
        "VNN",
        {},
        {
            "ShapeNetCore55 normal": _shrec(78.9, 90.3, 92.8, 61.4, 85.2, 91.7, 70.2, 87.8, 92.3),
            "ShapeNetCore55 perturbed": _shrec(
                71.3, 84.3, 89.7, 50.1, 78.0, 86.8, 60.7, 81.2, 88.3
            ),
        },
        "shrec16",
    ),
    *(
        Row(
            3,
            f"{'+'.join(map(str, sizes))}, {pooling}",
            {"head": {"sizes": sizes, "pooling": pooling}},
            {"ModelNet40": _modelnet(*figures[first : first + 2])},
        )
        for sizes, figures in _TABLE_3.items()
        for pooling, first in (("max", 0), ("attention", 2))
    ),
    Row(4, "VNN", {}, {"ModelNet40": _VNN["ModelNet40"]}),
    Row(
        4, "VNN + TCL", {"train": {"loss": "triplet-center"}}, {"ModelNet40": _modelnet(90.5, 89.5)}
    ),
]
