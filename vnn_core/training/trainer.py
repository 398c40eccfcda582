"""One worker's training loop. It knows nothing of Ray, or of where batches come from."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, distributed, nn

from vnn_core.errors import VnnError
from vnn_core.metrics.scoring import score
from vnn_core.models.config import ModelSpec, weights_digest
from vnn_core.models.devices import half_type, mixed_precision, upload
from vnn_core.models.model import Model
from vnn_core.models.shelf import MACHINE, Shelf
from vnn_core.models.statistics import unit
from vnn_core.models.train_config import TrainConfig
from vnn_core.training.batch_norm import SharedBatchNorm
from vnn_core.training.learner import Learner

Batches = Iterable[tuple[np.ndarray, np.ndarray]]
WARM_UP_SHARE = 0.1
COMPILE_FROM_STEPS = 5000  # Compiling takes about a minute, and saves a third of each step.


class Trainer:
    """Trains on features (B, V, D) if the encoder is frozen, and else on uint8 views.

    `sample` holds such inputs, the same on every worker; the model's statistics come from it.
    `wrap` makes the network data-parallel. Labels index `spec.classes`.
    """

    def __init__(
        self,
        spec: ModelSpec,
        config: TrainConfig,
        sample: np.ndarray,
        train_count: int,
        device: str | torch.device = "cpu",
        wrap: Callable[[nn.Module], nn.Module] = lambda module: module,
        shelf: Shelf = MACHINE,
    ) -> None:
        if spec.head is None or len(spec.classes) < 2:
            raise VnnError("training needs shapes of at least two classes")
        self.spec, self.config, self.sample = spec, config, sample
        self.device = torch.device(device)
        self.epoch = self.step = 0
        self.total_steps = config.epochs_for(train_count) * config.steps_per_epoch(train_count)
        with self._seeded():
            self.learner = Learner(spec, config, sample, self.device, shelf)
        if self.device.type == "cuda" and self.total_steps >= COMPILE_FROM_STEPS:
            self.learner.compile_encoder()
        self.wrapped = wrap(self.learner)
        self.parallel = isinstance(self.wrapped, nn.parallel.DistributedDataParallel)
        self.optimiser = _optimiser(self.learner, config)
        in_fp16 = config.mixed_precision and half_type(device) == torch.float16
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=in_fp16)

    def train_epoch(self, batches: Batches) -> dict[str, float]:
        """One step for each batch. The mean loss and accuracy are those of all workers."""
        self.learner.train()
        totals = torch.zeros(2 + len(self.spec.classes), device=self.device)
        counts = totals[2:]
        shared = self.parallel and not self.config.freeze_batch_norm
        batch_norm = SharedBatchNorm if shared else nullcontext
        with self._seeded(self.epoch + 1, distributed.get_rank() if self.parallel else 0):
            for batch in batches:
                inputs, labels = self._on_device(*batch)
                with mixed_precision(self.device, self.config.mixed_precision), batch_norm():
                    loss, _, logits = self.wrapped(inputs, labels)
                self._descend(loss)
                totals[0] += loss.detach() * len(labels)
                totals[1] += (logits.argmax(1) == labels).sum()
                counts.index_add_(0, labels, torch.ones_like(labels, dtype=counts.dtype))
        if self.parallel:
            distributed.all_reduce(totals)
        self.epoch += 1
        (loss_sum, right), count = totals[:2].tolist(), counts.sum().item()
        if not count:
            raise VnnError("an epoch had no training shapes")
        if not math.isfinite(loss_sum):
            raise VnnError(f"training diverged in epoch {self.epoch}: lower its rates")
        if self.config.balance_classes:
            self.learner.balance(counts)
        return {"loss": loss_sum / count, "accuracy": right / count}

    @torch.no_grad()
    def validate(self, batches: Batches) -> dict[str, float]:
        """Loss and accuracy, if there are shapes, and `modelnet` mAP, if two share a class.

        Each worker gives its own part of the shapes, and gets the scores of them all.
        """
        self.learner.eval()
        loss_sum, right, found, classes = 0.0, 0, [], []
        for batch in batches:
            inputs, labels = self._on_device(*batch)
            with mixed_precision(self.device, self.config.mixed_precision):
                loss, descriptors, logits = self.learner(inputs, labels)
            loss_sum += loss.item() * len(labels)
            right += int((logits.argmax(1) == labels).sum())
            found.append(descriptors.cpu().numpy())
            classes += [self.spec.classes[label] for label in labels.tolist()]
        if self.parallel:
            parts: list[Any] = [None] * distributed.get_world_size()
            distributed.all_gather_object(parts, (loss_sum, right, found, classes))
            losses, rights, vectors_by_worker, names = zip(*parts, strict=True)
            loss_sum, right = sum(losses), sum(rights)
            found, classes = list(chain(*vectors_by_worker)), list(chain(*names))
        if not classes:
            return {}
        results = {"loss": loss_sum / len(classes), "accuracy": right / len(classes)}
        if len(set(classes)) < len(classes):
            vectors = unit(np.concatenate(found))
            scores = score("modelnet", lambda rows: -vectors[rows] @ vectors.T, classes, classes)
            results["mAP"] = scores.metrics["mAP"]
        return results

    def state_bytes(self) -> bytes:
        """A checkpoint between epochs, as safetensors."""
        tensors = {f"learner/{name}": value for name, value in self.learner.state_dict().items()}
        for index, slots in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in slots.items()}
        progress = json.dumps([self.epoch, self.step, self.scaler.state_dict()])
        tensors["progress"] = torch.tensor(list(progress.encode()), dtype=torch.uint8)
        return safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()})

    def load_state(self, state: bytes) -> None:
        tensors = safetensors.torch.load(state)
        self.epoch, self.step, scaler = json.loads(bytes(tensors.pop("progress").tolist()))
        weights = {}
        slots: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            match key.split("/"):
                case ["learner", name]:
                    weights[name] = value
                case ["optimiser", index, name]:
                    slots.setdefault(int(index), {})[name] = value.clone()
        self.learner.load_state_dict(weights)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": slots})
        if scaler:
            self.scaler.load_state_dict(scaler)

    def model(self) -> Model:
        """The model as it stands."""
        spec, encoder = self.spec, self.learner.encoder
        weights = encoder.weights() if encoder else None
        if weights:
            tuned = spec.encoder.model_copy(update={"weights": weights_digest(weights)})
            spec = spec.model_copy(update={"encoder": tuned})
        features = self.learner.features_of(self.sample, self.device)
        return Model.trained(spec, features, self.learner.head.arrays(), weights)

    def _descend(self, loss: Tensor) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * self._rate_share()
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        if self.config.clip_value:
            self.scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_value_(self.learner.parameters(), self.config.clip_value)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.step += 1

    def _rate_share(self) -> float:
        if self.config.schedule == "constant":
            return 1
        warm_up = min(1, (self.step + 1) / (WARM_UP_SHARE * self.total_steps))
        return warm_up * (1 + math.cos(math.pi * min(1, self.step / self.total_steps))) / 2

    def _on_device(self, inputs: np.ndarray, labels: np.ndarray) -> tuple[Tensor, Tensor]:
        return upload(inputs, self.device), upload(labels, self.device).long()

    @contextmanager
    def _seeded(self, *keys: int) -> Iterator[None]:
        """Random numbers that follow from the seed and `keys`, so a checkpoint need hold none."""
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(
                np.random.SeedSequence([self.config.seed, *keys]).generate_state(1)[0]
            )
            yield


def _optimiser(learner: Learner, config: TrainConfig) -> torch.optim.Optimizer:
    rates = {"encoder": config.encoder_rate, "head": config.rate, "centres": config.center_rate}
    parts: dict[str, list[Tensor]] = {}
    for name, parameter in learner.named_parameters():
        if parameter.requires_grad:
            parts.setdefault(name.split(".")[0], []).append(parameter)
    groups = [
        {
            "params": found,
            "peak": rates[part],
            "weight_decay": config.weight_decay * (part != "centres"),
        }
        for part, found in parts.items()
    ]
    if config.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=config.momentum, fused=True)
    return torch.optim.AdamW(groups, betas=(config.momentum, 0.999), fused=True)
