"""Training steps a second of the `paper` preset on a GPU, beside a plain PyTorch loop.

python -m benchmarks.fine_tune FOLDER

Both start from random weights, and take their batches from memory.
"""

import numpy as np
import torch
import typer

from benchmarks.peers import paper_training
from benchmarks.samples import sample_views
from benchmarks.turns import race
from vnn_core.models.presets import load_recipe
from vnn_core.training.trainer import Trainer

CLASSES, BATCH, STEPS, TURNS = 10, 8, 50, 4
TRAINING_SHAPES = 3991  # ModelNet10's, which sets the length of the planned run


def main(folder: str) -> None:
    views, _ = sample_views(folder, BATCH * STEPS)
    rows = np.arange(BATCH * STEPS).reshape(STEPS, BATCH) % len(views)
    batches = [(views[batch], batch % CLASSES) for batch in rows]
    recipe = load_recipe("paper", overrides={"encoder": {"pretrained": False}})
    spec = recipe.model_spec([str(label) for label in range(CLASSES)])
    trainer = Trainer(spec, recipe.train, views[:BATCH], TRAINING_SHAPES, "cuda")
    plain = paper_training(CLASSES, "cuda")
    contenders = {
        "vnn": lambda turn: (trainer.train_epoch(turn), torch.cuda.synchronize()),
        "plain PyTorch": lambda turn: (plain(turn), torch.cuda.synchronize()),
    }
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    race(contenders, [batches] * TURNS, "steps")


if __name__ == "__main__":
    typer.run(main)
