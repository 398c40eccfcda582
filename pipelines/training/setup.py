"""Where Ray Train's defaults do not suit us."""

import os
import socket
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import ray
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from vnn.pipelines.runtime.cluster import is_embedded

if TYPE_CHECKING:
    import torch

SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process whose signal our loop does not read
}


class RayTrainer(DataParallelTrainer):
    def fit(self) -> Any:
        with patch.dict(os.environ, SETTINGS):
            return super().fit()

    def _create_default_callbacks(self) -> list[Any]:
        # The cleaner asks Ray's API server, and waits 12 seconds where there is none. An embedded
        # Ray ends with its job, so it leaves nothing to clean.
        unwanted = (PlacementGroupCleanerCallback,) if is_embedded() else ()
        return [one for one in super()._create_default_callbacks() if not isinstance(one, unwanted)]


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs


class OwnRendezvous(BackendConfig):
    """Workers form their own process group: torch's default one listens on every interface."""

    backend_cls = _SharedGpus


def join_process_group(rank: int, workers: int, device: "torch.device") -> None:
    import torch
    from torch import distributed

    if device.type == "cuda":
        torch.cuda.set_device(device)
    if workers == 1:
        return
    listener = socket.create_server((ray.util.get_node_ip_address(), 0)) if rank == 0 else None
    host, port = broadcast_from_rank_zero(listener and listener.getsockname()[:2])
    rendezvous = distributed.TCPStore(
        host, port, workers, rank == 0, master_listen_fd=listener and listener.detach()
    )
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, store=rendezvous, rank=rank, world_size=workers)
