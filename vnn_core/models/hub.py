"""Which revision of an encoder's weights is taken from the Hugging Face hub."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vnn_core.cache import cache_folder, cached, write_error
from vnn_core.errors import VnnError
from vnn_core.models.apart import call_apart

PINS = {
    "vit_base_patch14_reg4_dinov2.lvd142m": "3b06466a5548c52b8b98822e1390987695fcbf82",
    "vit_large_patch14_reg4_dinov2.lvd142m": "f3c408e77602bb412aa65fb03dfa0d5f95cb3832",
    "vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "efficientnet_b1.ra4_e3600_r240_in1k": "4e4a9c08eee4bdb118d69d27f87ace8fdf3fc743",
    "inception_resnet_v2.tf_in1k": "836b07d7d599da247de92f148c7a07fda18afced",
    "inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}


def default_revision(name: str) -> str:
    """The pinned revision or, for any other timm network, the first that this machine saw."""
    if name in PINS:
        return PINS[name]
    return cached(f"encoders/{name}/revision", lambda: call_apart(_look_up, name).encode()).decode()


def timm_repository(name: str, revision: str) -> str | None:
    """Where on the hub this revision is. None if timm takes it from another address."""
    repository, address_digest = _origin(name)
    if repository:
        return f"{repository}@{revision}"
    if revision != address_digest:
        raise VnnError("this version of timm takes them from another address than before")
    return None


@contextmanager
def downloading(name: str) -> Iterator[Path | None]:
    """Gives the hub's client a `cache_dir` if it cannot write its own, and explains a failure."""
    from huggingface_hub import constants

    folder = None
    chosen = {"HF_HOME", "HF_HUB_CACHE"} & os.environ.keys()
    if not chosen and write_error(Path(constants.HF_HUB_CACHE)):
        folder = cache_folder("hub")
        os.environ.setdefault("HF_XET_CACHE", str(folder / "xet"))
    try:
        yield folder
    except Exception as error:  # The hub, its HTTP client and timm share no error class.
        raise VnnError(f"cannot load the weights of {name}: {error}") from error


def _look_up(name: str) -> str:
    """A revision that was downloaded before comes first: stored features may be of it."""
    from huggingface_hub import model_info, try_to_load_from_cache

    with downloading(name):
        repository, address_digest = _origin(name)
        if not repository:
            return address_digest
        with suppress(OSError):
            if isinstance(file := try_to_load_from_cache(repository, "model.safetensors"), str):
                return Path(file).parent.name
        return str(model_info(repository).sha)


def _origin(name: str) -> tuple[str | None, str]:
    """A network's repository. A few are not on the hub: their address stands for a revision."""
    import timm

    source = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    if not source or not source.has_weights:
        raise VnnError("timm has no pretrained network of this name")
    return source.hf_hub_id, hashlib.sha1(str(source.url).encode()).hexdigest()
