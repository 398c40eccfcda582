"""Put encoders into this machine's cache, for work without the hub."""

import argparse
import sys

from vnn_core.errors import VnnError
from vnn_core.models.config import SIGLIP, EncoderSpec
from vnn_core.models.encoders import keep_encoder
from vnn_core.models.presets import PRESETS, load_recipe
from vnn_core.models.shelf import MACHINE


def encoders_of(name: str) -> list[EncoderSpec]:
    if name == "siglip":
        return [SIGLIP]
    recipe = load_recipe(yaml_path=name) if name.endswith((".yaml", ".yml")) else load_recipe(name)
    return [encoder for encoder in (recipe.encoder, recipe.photos.encoder) if encoder]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m vnn_core.models.download", description=__doc__)
    parser.add_argument("names", nargs="+", help=f"siglip, a YAML config, or {', '.join(PRESETS)}")
    try:
        for spec in [spec for name in parser.parse_args().names for spec in encoders_of(name)]:
            keep_encoder(spec, None, MACHINE, on_torch=True)
    except VnnError as error:
        sys.exit(f"error: {error}")
