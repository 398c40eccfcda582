"""Views a second of the default encoder, beside timm on the same network and input size.

python -m benchmarks.encode FOLDER [--device cuda --shapes 2000]
"""

from functools import partial

import torch
import typer

from benchmarks.peers import timm_encoder
from benchmarks.samples import sample_views
from benchmarks.turns import race
from vnn_core.models.devices import half_type
from vnn_core.models.encoding import VIEWS_AT_ONCE, ViewEncoder
from vnn_core.models.presets import load_recipe


def main(folder: str, shapes: int = 50, device: str = "cpu") -> None:
    spec = load_recipe().model_spec()
    views = sample_views(folder, shapes)[0][:, spec.views].reshape(-1, 224, 224)
    torch.set_num_threads(1)
    config, step = spec.encoder, 12 if device == "cpu" else VIEWS_AT_ONCE[device]
    contenders = {
        "vnn": partial(ViewEncoder(config, threads=1, device=device), per_shape=len(spec.views)),
        "timm fp32": timm_encoder(config, device),
    }
    if half_type(device) == torch.bfloat16:
        contenders["timm bf16, channels last"] = timm_encoder(config, device, torch.bfloat16)
    else:
        print("This hardware has no bf16, so timm in bf16 is left out.")
    print(f"{len(views)} views, {config.name} at {config.size} px, on {device}, one thread")
    race(contenders, [views[at : at + step] for at in range(0, len(views), step)], "views")


if __name__ == "__main__":
    typer.run(main)
