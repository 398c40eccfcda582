"""Views to feature vectors. With a warm cache, the CPU path loads neither torch nor timm."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from vnn_core.errors import VnnError
from vnn_core.models.apart import apart
from vnn_core.models.config import ENCODER_VERSION, EncoderConfig, weights_digest
from vnn_core.models.runtime import open_session
from vnn_core.models.shelf import MACHINE, WEIGHTS, NoGraph, Part, Shelf
from vnn_core.settings import fingerprint

Encode = Callable[[np.ndarray], np.ndarray]
VIEWS_AT_ONCE = {"cpu": 384, "cuda": 3072}  # in a call that keeps the device busy


class ViewEncoder:
    """Maps uint8 views, (N, H, W) or (N, H, W, 3), to float16 features (N, D).

    The CPU runs int8 on ONNX Runtime, a GPU runs torch in 16 bits, and `exact` runs torch
    in fp32. A view's features never depend on the other views of a call.
    """

    def __init__(
        self,
        config: EncoderConfig,
        weights: bytes | None = None,
        threads: int | None = None,
        device: str = "cpu",
        exact: bool = False,
        shelf: Shelf = MACHINE,
    ) -> None:
        _check_weights(config, weights)
        self.config = config
        graph = _graph(config, weights, shelf) if device == "cpu" and not exact else b""
        if graph:
            self._encode = _on_runtime(graph, config.size, threads or os.cpu_count() or 1)
        else:
            self._encode = apart(lambda: _on_torch(config, weights, threads, device, exact, shelf))

    def __call__(self, views: np.ndarray) -> np.ndarray:
        if views.dtype != np.uint8 or views.ndim < 3 or views.shape[3:] not in ((), (3,)):
            found = f"{views.dtype} {views.shape}"
            raise ValueError(f"views must be uint8 (N, H, W) or (N, H, W, 3), not {found}")
        if not len(views):
            return self(np.zeros((1, *views.shape[1:]), np.uint8))[:0]
        return self._encode(views).astype(np.float16)


def _check_weights(config: EncoderConfig, weights: bytes | None) -> None:
    if config.weights != (weights and weights_digest(weights)):
        raise VnnError(f"these are not the weights of {config.name} that the model names")


def parts(config: EncoderConfig, tuned: bytes | None) -> list[Part]:
    """The graph and, unless they are random or a model's own, the weights that it is made of."""

    def export(shelf: Shelf) -> bytes:
        from vnn_core.models.exporting import export_encoder
        from vnn_core.models.network import ViewNetwork

        _check_weights(config, tuned)
        return export_encoder(ViewNetwork(config, tuned, shelf))

    from_hub = config.pretrained and not config.weights
    graph = Part(config.name, f"graph-{fingerprint(config, ENCODER_VERSION)}", export, from_hub)
    return [graph, weights_part(config.name)] if from_hub else [graph]


def weights_part(name: str) -> Part:
    def download(shelf: Shelf) -> bytes:
        from vnn_core.models.network import download_weights

        return download_weights(name, shelf.revision(name))

    return Part(name, WEIGHTS, download)


def load(
    config: EncoderConfig, tuned: bytes | None, threads: int | None, device: str, shelf: Shelf
) -> ViewEncoder:
    return ViewEncoder(config, tuned, threads, device, shelf=shelf)


def _graph(config: EncoderConfig, weights: bytes | None, shelf: Shelf = MACHINE) -> bytes:
    try:
        return shelf.read(parts(config, weights)[0])
    except NoGraph as error:
        warnings.warn(f"{config.name} will run on torch: {error}", stacklevel=1)
        return b""


def _on_runtime(graph: bytes, size: int, threads: int) -> Encode:
    session = open_session(graph)

    def encode_one(view: np.ndarray) -> np.ndarray:
        image = Image.fromarray(view).resize((size, size), Image.Resampling.BICUBIC)
        pixels = np.atleast_3d(np.asarray(image, np.float32)).transpose(2, 0, 1)
        return session.run(None, {"x": pixels[None]})[0]

    def encode(views: np.ndarray) -> np.ndarray:
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(encode_one, views)))

    return encode


def _on_torch(
    config: EncoderConfig,
    weights: bytes | None,
    threads: int | None,
    device: str,
    exact: bool,
    shelf: Shelf,
) -> Encode:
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
    def encode(views: np.ndarray) -> np.ndarray:
        batches = (
            upload(views[at : at + batch_size], device) for at in range(0, len(views), batch_size)
        )
        features = [network(to_pixels(batch, config.size).to(dtype)) for batch in batches]
        return torch.cat(features).float().cpu().numpy()

    return encode
