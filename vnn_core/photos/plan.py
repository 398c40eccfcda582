"""How a store's photos and words are answered, as well as its data allows, and from what."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from vnn_core.errors import Refused
from vnn_core.models.config import SIGLIP, SiglipConfig
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.photos.classes import class_key
from vnn_core.photos.matcher import Matcher
from vnn_core.rendering.recipe import PICTURES
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import ROWS_AT_ONCE, features_of, read_descriptors
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.columns import among, equal, with_columns
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.examples import Example, examples_of
from vnn_core.store.keys import Encoding, views_partition
from vnn_core.store.manifests import Blob, PhotoContents
from vnn_core.store.registry import StoredModel
from vnn_core.store.samples import OUTGROWN, drift, sample_of
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

MATCHER_VERSION = 5  # Raise it whenever the same features give another photo index.
SAMPLE = 2000  # of shapes, where the cost grows with the square


@dataclass(frozen=True)
class PhotoPlan:
    store: Store
    model: StoredModel
    config: PhotoConfig
    siglip: SiglipConfig
    shapes: pa.Table  # those that SigLIP sees
    everywhere: bool  # whether they are all the shapes
    photos: pa.Table
    examples: list[Example]  # of those photos

    @property
    def needs(self) -> list[tuple[pa.Table, Encoding]]:
        """The features that `fit` and `vectors` read."""
        return [
            (as_seen(self.store, self.shapes, self.encoding), self.encoding),
            (self.photos, Encoding(PICTURES, self.config.encoder or self.siglip.for_photos)),
        ]

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.model.spec.render, self.siglip)

    def fit(self, known: PhotoContents | None) -> PhotoContents:
        """A large catalog keeps its known matcher, and so its vectors, until it has outgrown it."""
        (seen, _), _ = needs = self.needs
        parts = [encoding.partition for _, encoding in needs]
        facts = self.model.descriptors, self.config, self.everywhere, self.examples, parts
        inputs, sample = fingerprint(MATCHER_VERSION, *facts), sample_of(seen["key"], SAMPLE)
        multimodal = tuple(self.shapes["catalog"].unique().to_pylist())
        if known and known.inputs == inputs and known.arrays.is_whole(self.store):
            change = drift(known.sample, sample)
            if not change or (len(known.sample) == SAMPLE and change < OUTGROWN):
                return known.model_copy(update={"multimodal": multimodal})
        classes = tuple(sorted({example.label for example in self.examples}))
        arrays = self._arrays(sample, classes, *parts)
        data = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
        return PhotoContents(
            config=self.config,
            siglip=self.siglip,
            multimodal=multimodal,
            classes=classes,
            inputs=inputs,
            sample=tuple(sample),
            arrays=Blob.write(self.store, "photos.safetensors", data),
        )

    def vectors(self, matcher: Matcher, space: str, rows: pa.Table) -> np.ndarray:
        """These shapes' "looks" or "meanings"."""
        store, part, keys = self.store, self.model.descriptors, rows["key"]
        if space == "meanings":
            siglip, keys = self.encoding.partition, as_seen(store, rows, self.encoding)["key"]
            chunks = (keys[at : at + ROWS_AT_ONCE] for at in range(0, len(keys), ROWS_AT_ONCE))
            return np.concatenate([matcher.meanings(features_of(store, siglip, c)) for c in chunks])
        trained = self.examples and self.model.spec.head
        return matcher.looks(
            read_descriptors(store, part, "general", keys),
            read_descriptors(store, part, "class_scores", keys) if trained else None,
            self.vectors(matcher, "meanings", rows) if matcher.adapts else None,
        )

    def _arrays(
        self, sample: list[str], classes: tuple[str, ...], shapes_part: str, photos_part: str
    ) -> dict[str, np.ndarray]:
        from vnn_core.photos.fitting import Photos, fit_matcher

        siglip, photos = features_of(self.store, shapes_part, sample) if sample else None, None
        if self.examples:
            keys, labels = zip(*self.examples, strict=True)
            features = features_of(self.store, photos_part, keys)[:, 0].astype(np.float32)
            photos = Photos(features, np.searchsorted(classes, labels), classes, self._namer())
        adapt = self.everywhere and not self.config.encoder
        return fit_matcher(self.config, self.model.spec.classes, siglip, photos, adapt)

    def _namer(self) -> Callable[[str], np.ndarray]:
        """A class's name in SigLIP's space, as the shapes spell it; zero if it is unreadable."""
        from vnn_core.models.siglip import SiglipWords

        words = cache(lambda: SiglipWords(self.siglip, StoreShelf(self.store.root, writer=True)))
        spelling = {class_key(name): name for name in self.model.spec.classes}

        def embed(key: str) -> np.ndarray:
            try:
                return words()(spelling.get(key, key))
            except Refused:
                return np.zeros(self.siglip.width, np.float32)

        return embed


def as_seen(store: Store, items: pa.Table, encoding: Encoding) -> pa.Table:
    """The items, keyed by their `look`. One whose look could not be drawn keeps its own key."""
    if equal(items["look"], items["key"]).all():
        return items
    drawn = among(items["look"], store.views.keys(views_partition(encoding.recipe)))
    return with_columns(items, key=pc.if_else(drawn, items["look"], items["key"]))


def plan_photos(
    store: Store,
    model: StoredModel,
    items: pa.Table,
    photos: pa.Table | None = None,
    siglip: SiglipConfig = SIGLIP,
) -> PhotoPlan | None:
    """By default it learns from the photos of `--photos`. None if nothing can answer a photo."""
    if photos is None:
        teachers = (name for name, entry in read_catalogs(store, "photos").items() if entry.train)
        photos = readable_shapes(store, teachers)
    photos = examples_of(photos).rows  # no setting is chosen on photos, so none is held out
    pairs = zip(photos["key"].to_pylist(), photos["label"].to_pylist(), strict=True)
    examples = sorted({Example(key, class_key(label)) for key, label in pairs})
    classes = {example.label for example in examples}
    if len(classes) < 2:
        photos, examples, classes = photos[:0], [], set()
    shares_classes = not classes.isdisjoint(map(class_key, model.spec.classes))
    # Photos can be tied to shapes that have no class scores only through SigLIP.
    adapting = bool(classes) and not shares_classes
    seen = (name for name, entry in read_catalogs(store).items() if adapting or entry.multimodal)
    shapes = items.filter(among(items["catalog"], seen))
    config = model.recipe.photos if shares_classes else PhotoConfig()
    everywhere = len(shapes) == len(items)
    plan = PhotoPlan(store, model, config, siglip, shapes, everywhere, photos, examples)
    return plan if len(shapes) or classes else None
