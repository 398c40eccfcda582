"""From stored descriptors and features to the manifest of a release."""

from functools import partial

import numpy as np
import pyarrow as pa

from vnn_core.models.config import SIGLIP, SiglipConfig
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.photos.index import open_matcher
from vnn_core.photos.plan import PhotoPlan
from vnn_core.rendering.recipe import PICTURES
from vnn_core.retrieval.segments import update_space
from vnn_core.retrieval.texts import update_texts
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.keys import Encoding, photo_encodings, views_partition
from vnn_core.store.manifests import Manifest, Space, TextSpace
from vnn_core.store.registry import StoredModel
from vnn_core.store.shape_rows import read_items
from vnn_core.store.store import Store


def build_manifest(
    store: Store,
    model: StoredModel,
    shape_files: list[str],
    plan: PhotoPlan | None,
    known: Manifest | None,
) -> Manifest:
    """Write whatever parts of the index the known manifest lacks, or holds damaged."""
    items, spaces = read_items(store, shape_files), dict[str, Space]()

    def described(kind: str) -> Space:
        def vectors_of(rows: pa.Table) -> np.ndarray:
            return read_descriptors(store, model.descriptors, kind, rows["key"])

        key = f"{model.descriptors}/{kind}"
        return update_space(store, [*spaces.values(), *earlier], key, items, vectors_of)

    earlier = list(known.spaces.values()) if known else []
    spaces["search"] = described("search" if model.spec.head else "general")
    photos = plan.fit(known.photos if known else None) if plan else None
    if plan and photos:
        matcher = open_matcher(store, photos, model.model)

        def matched(name: str, rows: pa.Table) -> Space:
            key = f"{fingerprint(photos.inputs, photos.arrays)}/{name}"
            return update_space(store, earlier, key, rows, partial(plan.vectors, matcher, name))

        spaces["looks"] = matched("looks", items) if photos.classes else described("general")
        if photos.multimodal:
            spaces["meanings"] = matched("meanings", plan.shapes)

    encodings = model_encodings(model, photos.siglip if photos else SIGLIP)
    return Manifest(
        model=model.id,
        descriptors=model.descriptors,
        views=(views_partition(model.spec.render), views_partition(PICTURES)),
        features=tuple(encoding.partition for encoding in encodings),
        shapes=tuple(shape_files),
        spaces=spaces,
        photos=photos,
        ranking=model.spec.ranking,
        texts=update_texts(store, known.texts if known else TextSpace(), items),
    )


def model_encodings(model: StoredModel, siglip: SiglipConfig = SIGLIP) -> list[Encoding]:
    """Every kind of features that a model's releases may be made from."""
    configs = PhotoConfig(), model.recipe.photos
    photos = (each for config in configs for each in photo_encodings(model.spec, config, siglip))
    return list(dict.fromkeys([model.encoding, Encoding(model.spec.render, siglip), *photos]))
