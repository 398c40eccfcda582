"""Views to feature vectors. With a warm cache, the CPU path loads neither torch nor timm."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np
from PIL import Image

from vnn_core.models.apart import apart
from vnn_core.models.config import EncoderSpec
from vnn_core.models.encoders import check_weights, graph_part
from vnn_core.models.runtime import open_session
from vnn_core.models.shelf import MACHINE, NoGraph, Shelf

Packed = Callable[[np.ndarray, int], np.ndarray]
PACK = 6  # views in one product on a CPU: more gain nothing, and leave its cache
VIEWS_AT_ONCE = {"cpu": 384, "cuda": 3072}  # in a call that keeps the device busy


class ViewEncoder:
    """Maps uint8 views, (N, H, W) or (N, H, W, 3), to float16 features (N, D).

    The CPU runs int8 on ONNX Runtime, a GPU runs torch in 16 bits, and `exact` runs torch
    in fp32. The views of one shape are rounded together, and never with those of another.
    """

    def __init__(
        self,
        config: EncoderSpec,
        weights: bytes | None = None,
        threads: int | None = None,
        device: str = "cpu",
        exact: bool = False,
        shelf: Shelf = MACHINE,
    ) -> None:
        check_weights(config, weights)
        self.config = config
        graph = _graph(config, weights, shelf) if device == "cpu" and not exact else b""
        if graph:
            self._encode = _on_runtime(graph, config.size, threads or os.cpu_count() or 1)
        else:
            self._encode = apart(lambda: _on_torch(config, weights, threads, device, exact, shelf))

    def __call__(self, views: np.ndarray, per_shape: int = 1) -> np.ndarray:
        if views.dtype != np.uint8 or views.ndim < 3 or views.shape[3:] not in ((), (3,)):
            found = f"{views.dtype} {views.shape}"
            raise ValueError(f"views must be uint8 (N, H, W) or (N, H, W, 3), not {found}")
        if not len(views):
            return self(np.zeros((1, *views.shape[1:]), np.uint8))[:0]
        return self._encode(views, per_shape).astype(np.float16)


def _graph(config: EncoderSpec, weights: bytes | None, shelf: Shelf = MACHINE) -> bytes:
    try:
        return shelf.read(graph_part(config, weights))
    except NoGraph as error:
        warnings.warn(f"{config.name} will run on torch: {error}", stacklevel=1)
        return b""


def _on_runtime(graph: bytes, size: int, threads: int) -> Packed:
    session = open_session(graph)

    def encode_pack(views: np.ndarray) -> np.ndarray:
        images = (Image.fromarray(v).resize((size, size), Image.Resampling.BICUBIC) for v in views)
        pixels = np.stack([np.atleast_3d(np.asarray(image)) for image in images], dtype=np.float32)
        return session.run(None, {"x": pixels.transpose(0, 3, 1, 2)})[0]

    def encode(views: np.ndarray, per_shape: int) -> np.ndarray:
        shapes = np.split(views, len(views) // per_shape)
        packs = [pack for own in shapes for pack in np.array_split(own, ceil(per_shape / PACK))]
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(encode_pack, packs)))

    return encode


def _on_torch(
    config: EncoderSpec,
    weights: bytes | None,
    threads: int | None,
    device: str,
    exact: bool,
    shelf: Shelf,
) -> Packed:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    from vnn_core.models.devices import half_type, to_pixels, upload
    from vnn_core.models.network import ViewNetwork

    if threads:
        torch.set_num_threads(threads)
    dtype = torch.float32 if exact or device == "cpu" else half_type(device)
    network = ViewNetwork(config, weights, shelf).to(device, dtype)
    batch_size = 12 if device == "cpu" else 512

    @torch.inference_mode()
    # Not cuDNN's attention, which compiles a kernel for each number of patches.
    @sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    def encode(views: np.ndarray, _per_shape: int) -> np.ndarray:
        batches = (
            upload(views[at : at + batch_size], device) for at in range(0, len(views), batch_size)
        )
        features = [network(to_pixels(batch, config.size).to(dtype)) for batch in batches]
        return torch.cat(features).float().cpu().numpy()

    return encode
