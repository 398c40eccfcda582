"""The methods of SHREC'20 MI3DOR, as changes to the default recipe."""

from typing import Any

Changes = dict[str, dict[str, Any]]


def _encoder(name: str, size: int = 224) -> dict[str, Any]:
    return {"name": name, "size": size, "pooling": "pooled", "drop_blank": False}


B0, B1 = _encoder("efficientnet_b0.ra_in1k"), _encoder("efficientnet_b1.ra4_e3600_r240_in1k", 240)
PLAIN = {
    "rate": 1e-3,
    "label_smoothing": 0,
    "balance_classes": False,
    "code_weight": 0,
    "augment": False,
}
TUNED = {"tune_blocks": "all", "batch_size": 8, "encoder_rate": 1e-4}


def _method(
    aggregator: str,
    encoder: dict[str, Any],
    rig: str = "ring12",
    train: dict[str, Any] | None = None,
    photos: dict[str, Any] | None = None,
    **head: int,
) -> Changes:
    return {
        "render": {"rig": rig},
        "encoder": encoder,
        "head": {"aggregator": aggregator, "components": None, **head},
        "train": PLAIN | (train or {}),
        "photos": photos or {"encoder": B1},
    }


def _sormi(rig: str) -> Changes:
    photos = {
        "encoder": _encoder("inception_resnet_v2.tf_in1k", 299),
        "similarity": "normalised-dot",
        "top_classes": 5,
    }
    return _method(
        "gvcnn", _encoder("inception_v3.tv_in1k"), rig, TUNED | {"view_groups": 250}, photos
    )


MI3DOR_METHODS = {
    "sormi": _sormi("ring12"),
    "sormi-straightened": _sormi("straighten36"),
    "vse": _method("vse-attention", B0),
    "vse-lstm": _method("vse-lstm", B0, train={"shuffle_views": True}, width=1280),
    "vse-tuned": _method("vse-mean", B0, train=TUNED),
    "vsq": _method("vsq", B1, "columns36", width=1280, sequences=12),
    "vsq-rings": _method(
        "vsq-attention", _encoder("resnet50.a1_in1k"), "rings84", width=2048, sequences=7
    ),
}
