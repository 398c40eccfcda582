"""Make every catalog searchable with one model, and switch to it in one commit."""

import pyarrow as pa
import pyarrow.compute as pc

from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.photo_index import build_photo_index, plan_photos
from vnn.pipelines.render import render_catalog
from vnn.pipelines.runtime.runs import current_run
from vnn_core.errors import VnnError
from vnn_core.photos.index import PhotoIndex
from vnn_core.rendering.recipe import PICTURES, Pictures, RenderRecipe
from vnn_core.retrieval.index import Index, in_catalogs, index_name, readable_shapes
from vnn_core.store.catalogs import Kind, read_catalogs
from vnn_core.store.keys import views_partition
from vnn_core.store.registry import Release, current_release, load_model, require_release, switch


def publish(model_id: str | None = None) -> Release:
    """Release the store's shapes as they are now, with this model or else the current one."""
    run = current_run()
    store = run.store
    run.counts.update(encoded=0)
    while True:
        before = current_release(store)
        chosen = model_id or require_release(store).model
        spec = load_model(store, chosen).spec
        items = rendered_shapes(spec.render)
        name, _ = prepare_photo_index(chosen, items)
        if before and before.index == name and Index(store, name).exists():
            return before
        embed_keys(items["key"].to_pylist(), spec, chosen)
        with run.phase("index"):
            Index.build(store, name, chosen, items)
            recipe = views_partition(spec.render)
            release = switch(
                store, before, model=chosen, recipe=recipe, index=name, shapes=len(items)
            )
        if release:  # otherwise another job switched meanwhile: start again from its release
            return release


def prepare_photo_index(
    model: str, items: pa.Table, photos: pa.Table | None = None
) -> tuple[str, PhotoIndex]:
    """The name of these shapes' index, and its part for photos, built if the data allows one."""
    store = current_run().store
    if photos is None:
        teachers = [name for name, entry in read_catalogs(store, "photos").items() if entry.train]
        photos = rendered_shapes(PICTURES, teachers) if teachers else items[:0]
    plan = plan_photos(model, items, photos)
    name = index_name(plan.digest if plan else model, items)
    index = PhotoIndex(Index(store, name).folder)
    if plan and not index.exists():
        embed_keys(items["key"].to_pylist(), plan.spec, model)
        build_photo_index(index, plan, items)
    return name, index


def rendered_shapes(recipe: RenderRecipe | Pictures, catalogs: list[str] | None = None) -> pa.Table:
    """The readable shapes of these catalogs or all, after rendering any that lack such views."""
    store = current_run().store
    kind: Kind = "photos" if isinstance(recipe, Pictures) else "shapes"

    def shapes_and_gaps() -> tuple[pa.Table, list[str]]:
        shapes = readable_shapes(store, kind)
        if catalogs is not None:
            shapes = in_catalogs(shapes, catalogs)
        rendered = pa.array(store.views.locate(views_partition(recipe)), pa.string())
        lacking = shapes["catalog"].filter(pc.invert(pc.is_in(shapes["key"], rendered)))
        return shapes, pc.unique(lacking).to_pylist()

    shapes, gaps = shapes_and_gaps()
    while gaps:
        for name in gaps:
            render_catalog(read_catalogs(store, kind)[name], recipe)
        shapes, gaps = shapes_and_gaps()
    if not len(shapes) and catalogs != []:
        raise VnnError(f"{', '.join(catalogs or [store.root.uri])}: nothing could be read")
    return shapes
