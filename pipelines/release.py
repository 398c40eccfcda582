"""Make every catalog searchable with one model, and switch to it in one commit."""

import pyarrow as pa
import pyarrow.compute as pc

from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.render import render_catalog
from vnn.pipelines.runs import current_run
from vnn_core.errors import VnnError
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.retrieval.index import Index, index_name, readable_shapes
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.keys import views_partition
from vnn_core.store.registry import Release, current_release, load_model, require_release, switch


def publish(model_id: str | None = None) -> Release:
    """Release the store's shapes as they are now, with this model or else the current one."""
    run = current_run()
    store = run.store
    while True:
        before = current_release(store)
        chosen = model_id or require_release(store).model
        spec = load_model(store, chosen).spec
        items = rendered_shapes(spec.render)
        name = index_name(chosen, items)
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


def rendered_shapes(recipe: RenderRecipe, catalogs: list[str] | None = None) -> pa.Table:
    """The readable shapes of these catalogs or all, after rendering any that lack such views."""
    store = current_run().store

    def shapes_and_gaps() -> tuple[pa.Table, list[str]]:
        shapes = readable_shapes(store)
        if catalogs is not None:
            shapes = shapes.filter(pc.is_in(shapes["catalog"], pa.array(catalogs, pa.string())))
        rendered = pa.array(store.views.locate(views_partition(recipe)), pa.string())
        lacking = shapes["catalog"].filter(pc.invert(pc.is_in(shapes["key"], rendered)))
        return shapes, pc.unique(lacking).to_pylist()

    shapes, gaps = shapes_and_gaps()
    while gaps:
        for name in gaps:
            render_catalog(read_catalogs(store)[name], recipe)
        shapes, gaps = shapes_and_gaps()
    if not len(shapes) and catalogs != []:
        raise VnnError(f"{', '.join(catalogs or [store.root.uri])}: no shape could be read")
    return shapes
