"""Arguments that several commands share. A stage's function is also its command."""

from typing import Annotated

from typer import Argument, Option

from vnn_core.axes import Axis
from vnn_core.catalogs.units import UNIT_CHOICES
from vnn_core.models.presets import PRESETS
from vnn_core.store.catalogs import LabelSource

Source = Annotated[
    str,
    Argument(envvar="VNN_SOURCE", help="A folder, s3:// prefix, archive or manifest of meshes."),
]
StoreUri = Annotated[str, Option(envvar="VNN_STORE", help="The store: a folder or s3:// prefix.")]
CatalogName = Annotated[str | None, Option(envvar="VNN_CATALOG", help="The catalog's name.")]
Up = Annotated[
    Axis | None,
    Option(
        envvar="VNN_UP",
        case_sensitive=False,
        help="The axis that points up in the files. By default it is worked out.",
    ),
]
Unit = Annotated[
    str | None,
    Option(
        envvar="VNN_UNIT",
        help=f"The unit of files that declare none: {UNIT_CHOICES}. It is remembered.",
    ),
]
Parts = Annotated[
    bool | None,
    Option(
        envvar="VNN_PARTS",
        help="Also search the objects of scenes and the bodies of an STL. It is remembered.",
    ),
]
Labels = Annotated[
    LabelSource | None,
    Option(
        envvar="VNN_LABELS",
        help="Labels from a known layout or manifest (auto), from folder names, or none.",
    ),
]
Preset = Annotated[
    str | None,
    Option(envvar="VNN_PRESET", help=f"A named recipe for the model: {', '.join(PRESETS)}."),
]
Config = Annotated[
    str | None, Option(envvar="VNN_CONFIG", help="A YAML file of changes to the preset.")
]
Seed = Annotated[int | None, Option(envvar="VNN_SEED", help="The training seed.")]
Workers = Annotated[
    int | None, Option(envvar="VNN_WORKERS", min=1, help="Data-parallel training workers.")
]
Confirm = Annotated[
    bool,
    Option("--confirm", help="Allow a new source for a catalog, or the loss of much of one."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON alone on stdout.")]
Photos = Annotated[
    str | None,
    Option(
        envvar="VNN_PHOTOS", help="Photos to learn search by photo from, a folder for each class."
    ),
]
Multimodal = Annotated[
    bool | None,
    Option(
        envvar="VNN_MULTIMODAL",
        help="Make the catalog searchable by photo and by words. It is remembered.",
    ),
]
