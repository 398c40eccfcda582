"""The tables of a store. docs/tables.md explains each column."""

from dataclasses import dataclass

import pyarrow as pa

TEXT, INT, FLOAT, BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
TIME = pa.timestamp("us", tz="UTC")
VECTOR = pa.list_(pa.float32())
ATTRIBUTES = pa.map_(TEXT, TEXT)
# What a file has, and so has each of its parts.
PIECE = {
    "key": TEXT,
    "look": TEXT,
    "up": TEXT,
    "geometry": TEXT,
    "colours": TEXT,
    "size_mm": pa.list_(FLOAT),
    "volume_mm3": FLOAT,
    "triangles": INT,
    "left_out": pa.list_(TEXT),
}


@dataclass(frozen=True)
class TableSpec:
    name: str
    schema: pa.Schema
    partition: str | None = None
    rows_per_group: int = 65536

    @property
    def keyed(self) -> bool:
        """Whether this table caches work: one row for each `key` in a partition."""
        return self.schema.names[0] == "key"


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns)


CATALOGS = TableSpec(
    "catalogs",
    _schema(
        catalog=TEXT,
        source=TEXT,
        layout=TEXT,
        labels=TEXT,
        up=TEXT,
        estimated_up=TEXT,
        train=BOOL,
        kind=TEXT,
        multimodal=BOOL,
        up_sample=pa.list_(TEXT),
        unit=TEXT,
        parts=BOOL,
        up_groups=pa.map_(TEXT, TEXT),
        skipped=pa.map_(TEXT, INT),
    ),
    partition="catalog",
)
SHAPES = TableSpec(
    "shapes",
    _schema(
        catalog=TEXT,
        id=TEXT,
        label=TEXT,
        sub_label=TEXT,
        split=TEXT,
        validation=BOOL,
        status=TEXT,
        error=TEXT,
        **PIECE,
        parts=pa.list_(pa.struct({"part": TEXT, "count": INT, **PIECE})),
        unit_mm=FLOAT,
        unit_declared=BOOL,
        size_assumed=BOOL,
        attributes=ATTRIBUTES,
        format=TEXT,
        path=TEXT,
        content_hash=TEXT,
        side_hash=TEXT,
        declared_up=TEXT,
        given_up=TEXT,
        uri=TEXT,
        paths=pa.list_(TEXT),
        stamp=TEXT,
        reader=TEXT,
        recipe=TEXT,
        assumed_up=TEXT,
        position=FLOAT,
    ),
    partition="catalog",
)
ARCHIVES = TableSpec(
    "archives",
    _schema(
        catalog=TEXT,
        uri=TEXT,
        stamp=TEXT,
        files=pa.list_(pa.struct({"path": TEXT, "size": INT, "stamp": TEXT, "error": TEXT})),
    ),
    partition="catalog",
)
VIEWS = TableSpec(
    "views",
    _schema(key=TEXT, recipe=TEXT, shape=pa.list_(INT), pixels=pa.binary()),
    partition="recipe",
    rows_per_group=1,
)
FEATURES = TableSpec(
    "features",
    _schema(key=TEXT, encoder=TEXT, shape=pa.list_(INT), values=pa.binary()),
    partition="encoder",
    rows_per_group=64,
)
DESCRIPTORS = TableSpec(
    "descriptors",
    _schema(
        key=TEXT,
        model=TEXT,
        search=VECTOR,
        general=VECTOR,
        trained=VECTOR,
        class_scores=VECTOR,
        edition=TEXT,
    ),
    partition="edition",
    rows_per_group=256,
)
MODELS = TableSpec(
    "models",
    _schema(
        model=TEXT,
        created=TIME,
        catalogs=pa.list_(TEXT),
        shapes=INT,
        classes=INT,
        recipe=TEXT,
        verdict=TEXT,
        folder=TEXT,
        digest=TEXT,
        inputs=TEXT,
        sample=pa.list_(TEXT),
        winner=TEXT,
        override=TEXT,
    ),
    partition="model",
)
EPOCHS = TableSpec(
    "epochs", _schema(model=TEXT, epoch=INT, metric=TEXT, value=FLOAT), partition="model"
)
RELEASES = TableSpec(
    "releases",
    _schema(
        release=INT, created=TIME, model=TEXT, recipe=TEXT, index=TEXT, shapes=INT, versions=TEXT
    ),
)
RANKINGS = TableSpec(
    "rankings",
    _schema(
        evaluation=TEXT,
        id=TEXT,
        label=TEXT,
        score=FLOAT,
        neighbour_ids=pa.list_(TEXT),
        neighbour_labels=pa.list_(TEXT),
        neighbour_scores=VECTOR,
        relevant=pa.list_(BOOL),
    ),
    partition="evaluation",
    rows_per_group=4096,
)
METRICS = TableSpec(
    "metrics",
    _schema(
        evaluation=TEXT,
        created=TIME,
        model=TEXT,
        catalog=TEXT,
        split=TEXT,
        protocol=TEXT,
        space=TEXT,
        reranked=BOOL,
        queries=INT,
        gallery=INT,
        label=TEXT,
        metric=TEXT,
        value=FLOAT,
    ),
    partition="evaluation",
)
CURVES = TableSpec(
    "curves", _schema(evaluation=TEXT, recall=FLOAT, precision=FLOAT), partition="evaluation"
)
NEIGHBOURS = TableSpec(
    "neighbours",
    _schema(
        catalog=TEXT,
        id=TEXT,
        rank=INT,
        neighbour_catalog=TEXT,
        neighbour_id=TEXT,
        score=FLOAT,
        index=TEXT,
        k=INT,
    ),
)
SIGNATURES = TableSpec(
    "signatures",
    _schema(
        key=TEXT,
        method=TEXT,
        moments=VECTOR,
        sketch=pa.binary(),
        faces=INT,
        length=FLOAT,
        play=FLOAT,
        hides=BOOL,
    ),
    partition="method",
)
SURFACES = TableSpec(
    "surfaces",
    _schema(key=TEXT, method=TEXT, mesh=pa.binary()),
    partition="method",
    rows_per_group=1,
)
MATCHES = TableSpec(
    "matches",
    _schema(key=TEXT, method=TEXT, relation=TEXT, fit=TEXT, scale=FLOAT, deviation=FLOAT),
    partition="method",
)
CHECKS = TableSpec(
    "checks",
    _schema(
        catalog=TEXT,
        id=TEXT,
        status=TEXT,
        match=TEXT,
        held_catalog=TEXT,
        held_id=TEXT,
        held_part=TEXT,
        scale=FLOAT,
        deviation_mm=FLOAT,
        size_mm=pa.list_(FLOAT),
        note=TEXT,
    ),
    partition="catalog",
)
TAGS = TableSpec(
    "tags",
    _schema(catalog=TEXT, id=TEXT, label=TEXT, confidence=FLOAT, best_guess=TEXT, basis=TEXT),
    partition="catalog",
)
RUNS = TableSpec(
    "runs",
    _schema(
        run=TEXT,
        command=TEXT,
        started=TIME,
        outcome=TEXT,
        error=TEXT,
        config=TEXT,
        versions=TEXT,
        counts=TEXT,
        seconds=TEXT,
    ),
)
