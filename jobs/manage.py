"""List and change a store's models and catalogs."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Argument, BadParameter

from vnn.jobs.status import catalog_row, text_table
from vnn.pipelines import options
from vnn.pipelines.neighbours import refresh_neighbours
from vnn.pipelines.release import publish
from vnn.pipelines.runtime.runs import Summary, current_run, stage
from vnn_core.errors import VnnError
from vnn_core.retrieval.index import readable_shapes
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.registry import current_release, model_row, releases
from vnn_core.store.store import Store
from vnn_core.store.table import Row

MODEL_COLUMNS = ["model", "created", "shapes", "classes", "verdict"]


@dataclass(frozen=True)
class Rows:
    rows: list[Row]

    def __str__(self) -> str:
        return text_table(self.rows)


def models(
    store: options.StoreUri,
    action: Annotated[Literal["list", "promote", "rollback"], Argument()] = "list",
    model: Annotated[str | None, Argument(help="The id of the model to promote.")] = None,
) -> Rows | Summary:
    """List the models, promote one, or roll back to the one before."""
    if (action == "promote") != (model is not None):
        raise BadParameter("`promote` takes a model's id, and the other actions take none")
    if action != "list":
        return promote(store, model) if model else rollback(store)
    opened = Store.open(store)
    release = current_release(opened)
    rows = opened.models.read(columns=MODEL_COLUMNS).sort_by("created").to_pylist()
    return Rows(
        [{"current": bool(release and release.model == row["model"]), **row} for row in rows]
    )


def catalogs(
    store: options.StoreUri,
    action: Annotated[Literal["list", "remove"], Argument()] = "list",
    name: Annotated[str | None, Argument(help="The catalog to remove.")] = None,
) -> Rows | Summary:
    """List the catalogs, or remove one. Its source's files stay where they are."""
    if (action == "remove") != (name is not None):
        raise BadParameter("`remove` takes a catalog's name, and `list` takes none")
    if name:
        return remove_catalog(store, name)
    opened = Store.open(store)
    return Rows([catalog_row(opened, entry) for entry in read_catalogs(opened, None).values()])


@stage
def promote(store: str, model: str) -> Summary:
    """Search the store's present shapes with this model, whatever the gate said of it."""
    run, release = current_run(), publish(model)
    row = model_row(run.store, model) or {}
    if not row["verdict"]:  # or the next nightly run would judge it, even after a rollback
        run.store.models.replace(model, [row | {"verdict": "promoted: on request"}])
    refresh_neighbours()
    return run.summary(f"release {release.release} uses model {model}", model=model)


@stage
def rollback(store: str) -> Summary:
    """Go back to the model that the current one replaced. Added and removed shapes stay so."""
    lineage = model_lineage(current_run().store)
    if len(lineage) < 2:
        raise VnnError("there is no earlier model to go back to")
    return promote(store, lineage[-2])


def model_lineage(store: Store) -> list[str]:
    """The models that led to the current one, oldest first, less those that were rolled back."""
    lineage: list[str] = []
    for release in releases(store):
        if lineage[-2:-1] == [release.model]:
            lineage.pop()
        elif lineage[-1:] != [release.model]:
            lineage.append(release.model)
    return lineage


@stage
def remove_catalog(store: str, name: str) -> Summary:
    run = current_run()
    choose_catalog(run.store, name, None)
    released = current_release(run.store)
    others = set(readable_shapes(run.store)["catalog"].unique().to_pylist()) - {name}
    if released and not others:
        raise VnnError(f"{name!r} is all that this store can search: delete the store instead")
    run.store.shapes.replace(name, [])
    if released:
        publish()
        refresh_neighbours()
    run.store.catalogs.replace(name, [])  # last, so that an interrupted removal can be repeated
    return run.summary(f"removed catalog {name}", name)
