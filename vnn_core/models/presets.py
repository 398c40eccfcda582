"""Named recipes, and how a user's file and flags change them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from vnn_core.errors import VnnError
from vnn_core.models.config import EncoderConfig, HeadConfig, ModelSpec, RankingConfig
from vnn_core.models.mi3dor_presets import MI3DOR_METHODS
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.train_config import TrainConfig
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.settings import Settings, optional


class Recipe(Settings):
    """Every choice between a mesh and a ranking. As it stands, it is the preset `ring12`."""

    render: RenderRecipe = RenderRecipe()
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig = HeadConfig(rectify=True)
    train: TrainConfig = TrainConfig()
    ranking: RankingConfig = RankingConfig()
    photos: PhotoConfig = optional(PhotoConfig())

    def model_spec(self, classes: Sequence[str] | None = None) -> ModelSpec:
        """The spec of a model trained on `classes`, or of the untrained one."""
        return ModelSpec(
            render=self.render,
            encoder=self.encoder,
            head=self.head if classes else None,
            classes=tuple(classes or ()),
            ranking=self.ranking,
        )

    def learnt(self) -> "Recipe":
        """Without the settings of queries: what a model's weights and statistics depend on."""
        return self.asked_as(Recipe())

    def asked_as(self, other: "Recipe") -> "Recipe":
        """With the other's settings of queries."""
        return self.model_copy(update={"ranking": other.ranking})


def _few_views(encoder: str, size: int, views: int) -> Recipe:
    return Recipe(
        encoder=EncoderConfig(name=encoder, size=size, most_views=views),
        head=HeadConfig(rectify=True, sizes=(1, 2, 3)[:views], standardise=False, components=256),
    )


def _paper(encoder: str) -> Recipe:
    return Recipe(
        encoder=EncoderConfig(name=encoder, size=224, pooling="first-fc", drop_blank=False),
        head=HeadConfig(circular=False, standardise=False, components=None),
        train=TrainConfig(
            epochs=150,
            min_steps=0,
            batch_size=8,
            optimiser="sgd",
            rate=1e-3,
            encoder_rate=1e-3,
            schedule="constant",
            momentum=0.9,
            weight_decay=1e-4,
            clip_value=0.01,
            label_smoothing=0,
            balance_classes=False,
            code_weight=0,
            tune_blocks="all",
            freeze_batch_norm=False,
            augment=False,
            dropout=0,
        ),
        ranking=RankingConfig(diffusion=0),
    )


# With registers, a network ranks far better when blank patches are skipped. Time follows the
# tokens: 168 pixels cost half as much again as 126, for 0.005 of first tier.
PRESETS = {
    "default": _few_views("vit_base_patch14_reg4_dinov2.lvd142m", 126, 4),
    "fast": _few_views("vit_base_patch14_reg4_dinov2.lvd142m", 98, 2),
    "accurate": _few_views("vit_large_patch14_reg4_dinov2.lvd142m", 168, 8),
    "ring12": Recipe(),
    "paper": _paper("vgg11_bn.tv_in1k"),
    "paper-vgg19": _paper("vgg19_bn.tv_in1k"),
    "mvcnn": Recipe(head=HeadConfig(aggregator="mvcnn", components=None)),
    "unaligned": Recipe(render=RenderRecipe(rig="dodecahedron80")),
    **{name: Recipe.model_validate(fields) for name, fields in MI3DOR_METHODS.items()},
    "tiny": Recipe(
        render=RenderRecipe(size=56),
        encoder=EncoderConfig(size=56),
        head=HeadConfig(rectify=True, components=32, width=32),
        train=TrainConfig(epochs=3, min_steps=0, batch_size=4),
    ),
}


def load_recipe(
    preset: str = "default",
    yaml_path: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Recipe:
    """A preset, changed by a YAML file and then by `overrides`, which nest as the file does."""
    if preset not in PRESETS:
        raise VnnError(f"no preset {preset}: use one of {', '.join(PRESETS)}")
    fields = {section: values.model_dump() for section, values in PRESETS[preset]}
    for changes in (_read(Path(yaml_path)) if yaml_path else {}, overrides or {}):
        for section, values in changes.items():
            if section not in fields or not isinstance(values, Mapping | None):
                raise VnnError(f"{section}: settings go under {', '.join(fields)}")
            fields[section].update(values or {})
        if _speaks_of_the_whole_rig(changes):
            fields["encoder"]["most_views"] = None
    try:
        recipe = Recipe.model_validate(fields)
        ModelSpec(render=recipe.render, encoder=recipe.encoder, head=recipe.head)
    except ValidationError as error:
        causes = (f"{'.'.join(map(str, e['loc'])) or 'head'}: {e['msg']}" for e in error.errors())
        raise VnnError("; ".join(causes)) from error
    return recipe


def _speaks_of_the_whole_rig(changes: Mapping[str, Any]) -> bool:
    """Whoever chooses cameras or n-grams means all the views, unless they say how many."""
    given = {name for values in changes.values() for name in values or ()}
    return "most_views" not in given and not given.isdisjoint({"rig", "sizes", "sequences"})


def _read(path: Path) -> Mapping[str, Any]:
    try:
        changes = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise VnnError(f"cannot read {path}: {error}") from error
    if not isinstance(changes, Mapping):
        raise VnnError(f"{path} must hold sections of settings, such as 'train: {{epochs: 5}}'")
    return changes
