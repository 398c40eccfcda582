"""Views a second of the default encoder, beside timm on the same network and input size.

python -m benchmarks.encode SOURCE_FOLDER
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch

from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.meshes.reading import read_mesh
from vnn_core.models.config import EncoderConfig
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.network import half_type, to_pixels
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views


def timm_loop(config: EncoderConfig, dtype: torch.dtype) -> Callable[[np.ndarray], object]:
    model = timm.create_model(config.name, pretrained=True, num_classes=0, img_size=config.size)
    layout = torch.contiguous_format if dtype == torch.float32 else torch.channels_last
    model = model.eval().to(dtype=dtype, memory_format=layout)
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))

    @torch.inference_mode()
    def encode(views: np.ndarray) -> object:
        images = (to_pixels(torch.tensor(views), config.size) / 255 - mean) / std
        return model(images.to(dtype=dtype, memory_format=layout))

    return encode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--shapes", type=int, default=50, help="12 views each")
    options = parser.parse_args()
    files = sorted(f for f in options.source.rglob("*") if f.suffix.lower() in MESH_SUFFIXES)
    if not files:
        raise SystemExit(f"no meshes in {options.source}")
    files = files[:: max(1, len(files) // options.shapes)][: options.shapes]
    shapes = [render_views(read_mesh(f.read_bytes(), f.name), RenderRecipe(), "z") for f in files]

    torch.set_num_threads(1)
    config = EncoderConfig()
    contenders = {
        "vnn": ViewEncoder(config, threads=1),
        "timm fp32": timm_loop(config, torch.float32),
    }
    if half_type("cpu"):
        contenders["timm bf16, channels last"] = timm_loop(config, torch.bfloat16)
    else:
        print("This CPU has no bf16, so timm in bf16 is left out.")
    seconds = dict.fromkeys(contenders, 0.0)
    for encode in contenders.values():
        encode(shapes[0][:2])
    for views in shapes:  # The contenders take turns, so that other load falls on all alike.
        for name, encode in contenders.items():
            start = time.process_time()
            encode(views)
            seconds[name] += time.process_time() - start
    count = sum(map(len, shapes))
    print(f"{count} views, {config.name} at {config.size} px, one thread, CPU time")
    for name, spent in seconds.items():
        print(f"{name:26}{count / spent:7.1f} views/s{spent / seconds['vnn']:7.2f}x vnn's time")


if __name__ == "__main__":
    main()
