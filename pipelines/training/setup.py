"""Where Ray Train's defaults do not suit us."""

import socket
from typing import TYPE_CHECKING

import ray
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero

if TYPE_CHECKING:
    import torch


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
