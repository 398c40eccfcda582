"""Steps: make every catalog searchable with one model, and switch to it in one commit."""

from collections.abc import Callable
from contextlib import suppress

from vnn.pipelines.runtime.runs import Run, say
from vnn.pipelines.steps.draw import draw_looks
from vnn.pipelines.steps.encode import describe, encode
from vnn.pipelines.steps.models import standing_model
from vnn_core.errors import Damaged, VnnError
from vnn_core.models.config import SIGLIP, SiglipConfig
from vnn_core.models.presets import Recipe
from vnn_core.photos.classes import class_key
from vnn_core.photos.plan import PhotoPlan, plan_photos
from vnn_core.policy.lineage import current_model, note_switch, role_of
from vnn_core.policy.retention import Retention
from vnn_core.publishing import build_manifest
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.manifests import Manifest, read_manifest, write_manifest
from vnn_core.store.registry import StoredModel
from vnn_core.store.releases import Release, current_release, switch
from vnn_core.store.shape_rows import read_items, shape_files
from vnn_core.store.store import Store
from vnn_core.text import counted


def publish_shapes(run: Run, recipe: Recipe) -> Release:
    """Release the shapes as they are now, with whichever model stands."""
    return _publish(run, lambda: standing_model(run, recipe))


def publish_model(run: Run, model: StoredModel) -> Release:
    """It keeps the release's SigLIP, so that a rollback has nothing to encode."""
    known = known_manifest(run.store, current_release(run.store))
    return _publish(run, lambda: model, known.photos.siglip if known and known.photos else SIGLIP)


def publish_instead(run: Run, model: StoredModel, rival: StoredModel | None) -> Release:
    """Release the model, unless another job or a person has replaced its rival meanwhile."""

    def choose() -> StoredModel:
        current = current_model(run.store)
        return current if current and role_of(current) != (rival and role_of(rival)) else model

    return _publish(run, choose)


def encode_for_photos(run: Run, plan: PhotoPlan) -> None:
    for rows, encoding in plan.needs:
        encode(run, rows, encoding, plan.model.id)


def known_manifest(store: Store, release: Release | None) -> Manifest | None:
    with suppress(Damaged):
        return read_manifest(store, release.index) if release else None
    return None


def _publish(run: Run, choose: Callable[[], StoredModel], siglip: SiglipConfig = SIGLIP) -> Release:
    store, release = run.store, None
    while not release:  # if another job switches meanwhile, start again from its release
        before, model = current_release(store), choose()
        known, files = known_manifest(store, before), shape_files(store, read_catalogs(store))
        if not len(items := read_items(store, files)):
            raise VnnError(f"{store.root}: nothing could be read")
        describe(run, items, model)
        draw_looks(run, items, model.spec.render)
        if plan := plan_photos(store, model, items, siglip=siglip):
            encode_for_photos(run, plan)
        with run.phase("index"):
            manifest = build_manifest(store, model, files, plan, known)
            if before and manifest == known:
                return before
            write_manifest(store, manifest.name, manifest)
            facts = {"recipe": manifest.views[0], "index": manifest.name, "shapes": len(items)}
            release = switch(store, before, model=model.id, **facts)
    if manifest.photos and manifest.photos.classes and plan:
        _say_classes(plan, manifest.photos.classes)
    if before and before.model != model.id:
        note_switch(store, before.model, model.id)
    store.descriptors.supersede(model.descriptors)
    Retention(store, run.id).delete_indexes()
    return release


def _say_classes(plan: PhotoPlan, classes: tuple[str, ...]) -> None:
    known = set(map(class_key, plan.model.spec.classes))
    others = [name for name in classes if name not in known]
    note = f"; the model has no shapes labelled {', '.join(others)}" if others else ""
    photos = counted(len(plan.examples), "photo[s]")
    say(f"learnt from {photos} of {counted(len(classes), 'class[es]')}{note}")
