"""The names that released stores hold. If one changes, an upgrade encodes everything again."""

import pytest

from vnn_core.models.config import FIRST_SIGLIP, EncoderConfig
from vnn_core.models.presets import PRESETS
from vnn_core.rendering.recipe import PICTURES, RenderRecipe
from vnn_core.settings import fingerprint
from vnn_core.store.keys import Encoding, views_partition

RING, ALL_ROUND = RenderRecipe(), RenderRecipe(rig="dodecahedron80")


def test_views():
    assert views_partition(RING) == "9c50b49aed46f0e6"
    assert views_partition(ALL_ROUND) == "35645d0d1dbc3f76"
    assert views_partition(PICTURES) == "964f8f4cfc2ce2c3"


@pytest.mark.parametrize(
    ("recipe", "encoder", "name"),
    [
        (RING, EncoderConfig(), "54d98246fe13d214"),
        (PICTURES, EncoderConfig(), "f9b34480e87b9a07"),
        (RING, PRESETS["paper"].encoder, "bc1dc4cb30ec5731"),
        (RING, EncoderConfig(name="resnet18.a1_in1k"), "c88a5b2aad9f6de0"),
        (RING, FIRST_SIGLIP, "732873a2d67dd2b0"),
        (ALL_ROUND, FIRST_SIGLIP, "c94c077da278a9f4"),
        (PICTURES, FIRST_SIGLIP, "ec49ff63d789af7d"),
    ],
)
def test_features(recipe, encoder, name):
    assert Encoding(recipe, encoder).partition == name


@pytest.mark.parametrize(
    ("preset", "recipe", "spec"),
    [
        ("ring12", "215e63ef2caa6e5a", "b66045480646cdba"),
        ("paper", "2ffa639640f7239e", "7ab10cc4c66d1d20"),
        ("sormi", "cbf5173140ee18af", "efbdae201110b576"),
    ],
)
def test_what_model_ids_are_made_of(preset, recipe, spec):
    assert fingerprint(PRESETS[preset]) == recipe
    assert fingerprint(PRESETS[preset].model_spec()) == spec
