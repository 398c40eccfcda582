"""Build the part of an index that answers photos and words, as well as the store's data allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn.pipelines.embedder import encode_keys
from vnn.pipelines.runtime.runs import current_run, say
from vnn_core.errors import Refused
from vnn_core.models.config import SIGLIP, ModelSpec
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.photos.config import MATCHER_VERSION, class_key
from vnn_core.photos.index import Contents, PhotoIndex
from vnn_core.rendering.recipe import PICTURES
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import ROWS_AT_ONCE, read_descriptors, read_features
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.examples import Example, examples_of
from vnn_core.store.keys import Encoding, photo_encodings
from vnn_core.store.registry import load_model, photo_config


@dataclass(frozen=True)
class PhotoPlan:
    """All that a photo index is made from, beside its shapes."""

    model: str
    spec: ModelSpec
    contents: Contents
    photos: list[Example]

    @property
    def digest(self) -> str:
        encodings = (
            Encoding(self.spec.render, SIGLIP),
            *photo_encodings(self.spec, self.contents.config),
        )
        parts = [encoding.partition for encoding in encodings]
        return fingerprint(MATCHER_VERSION, self.model, self.contents, self.photos, parts)


def plan_photos(model: str, items: pa.Table, photos: pa.Table) -> PhotoPlan | None:
    """None if there are neither labelled photos nor a multimodal catalog."""
    store = current_run().store
    found = examples_of(photos)  # no setting is chosen on photos, so none is held out
    examples = sorted(
        {Example(key, class_key(label)) for key, label in found.train + found.validation}
    )
    classes = sorted({example.label for example in examples})
    if len(classes) < 2:
        examples, classes = [], []
    spec, catalogs = load_model(store, model).spec, read_catalogs(store)
    shares_classes = not set(classes).isdisjoint(map(class_key, spec.classes))
    # Photos can be tied to shapes that have no class scores only through SigLIP.
    adapting = bool(classes) and not shares_classes
    present = pc.unique(items["catalog"]).to_pylist()
    multimodal = [name for name in present if adapting or catalogs[name].multimodal]
    config = photo_config(store, model) if shares_classes else PhotoConfig()
    contents = Contents(config=config, multimodal=tuple(multimodal), classes=tuple(classes))
    return PhotoPlan(model, spec, contents, examples) if multimodal or classes else None


def build_photo_index(index: PhotoIndex, plan: PhotoPlan, items: pa.Table) -> None:
    """The shapes must have their descriptors."""
    from vnn_core.photos.fitting import Photos, Shapes, fit_matcher

    run, model, spec, contents = current_run(), plan.model, plan.spec, plan.contents
    store, keys = run.store, items["key"].to_pylist()
    multimodal = np.isin(items["catalog"].to_pylist(), contents.multimodal)
    siglip, photos = None, None
    if contents.multimodal:
        siglip = features_of(list(compress(keys, multimodal)), Encoding(spec.render, SIGLIP), model)
    if plan.photos:
        photo_keys, labels = zip(*plan.photos, strict=True)
        features = features_of(
            photo_keys, Encoding(PICTURES, contents.config.encoder or SIGLIP), model
        )
        numbers = np.searchsorted(contents.classes, labels)
        photos = Photos(
            features[:, 0].astype(np.float32), numbers, contents.classes, _name_embedder(spec)
        )
        _say_classes(plan)
    with run.phase("index"):
        looks = read_descriptors(store, model, "general", keys)
        scores = read_descriptors(store, model, "class_scores", keys) if spec.head else None
        shapes = Shapes(looks, scores, multimodal, siglip)
        index.write(
            contents, fit_matcher(contents.config, load_model(store, model), shapes, photos)
        )


def features_of(keys: Sequence[str], encoding: Encoding, model: str) -> np.ndarray:
    """float16, (items, views, width), after encoding the photos or shapes that lack them."""
    store = current_run().store
    encode_keys(keys, encoding, model)
    located = store.features.locate(encoding.partition)
    refs = [located[key] for key in keys]
    chunks = (refs[start : start + ROWS_AT_ONCE] for start in range(0, len(refs), ROWS_AT_ONCE))
    return np.concatenate([read_features(store, chunk) for chunk in chunks])


def _name_embedder(spec: ModelSpec) -> Callable[[str], np.ndarray]:
    """A class's name in SigLIP's space, as the shapes spell it; zero if it is no English."""
    from vnn_core.models.siglip import SiglipWords

    words = cache(lambda: SiglipWords(StoreShelf(current_run().store.root, writer=True)))
    spelling = {class_key(name): name for name in spec.classes}

    def embed(key: str) -> np.ndarray:
        try:
            return words()(spelling.get(key, key))
        except Refused:
            return np.zeros(SIGLIP.width, np.float32)

    return embed


def _say_classes(plan: PhotoPlan) -> None:
    classes, known = plan.contents.classes, set(map(class_key, plan.spec.classes))
    others = [name for name in classes if name not in known]
    note = f"; the model has no shapes labelled {', '.join(others)}" if others else ""
    say(f"learning from {len(plan.photos)} photos of {len(classes)} classes{note}")
