"""List and change a store's models and catalogs."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Argument

from vnn.cli.status import catalog_row
from vnn.jobs.manage import promote, remove_catalog, rollback
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import Summary
from vnn_core.errors import UsageError
from vnn_core.migration import open_store
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.releases import current_release
from vnn_core.store.table import Row
from vnn_core.text import one_line, text_table

MODEL_COLUMNS = ["model", "created", "shapes", "classes", "verdict", "override"]


@dataclass(frozen=True)
class Rows:
    rows: list[Row]

    def __str__(self) -> str:
        return text_table(self.rows)


class Models(Rows):
    def __str__(self) -> str:
        """A verdict is a sentence, too long for a column."""
        table = [
            {k: v for k, v in row.items() if k != "verdict"}
            | {"current": "*" * row["current"], "created": f"{row['created']:%Y-%m-%d %H:%M} UTC"}
            for row in self.rows
        ]
        verdicts = [f"{row['model']}: {row['verdict']}" for row in self.rows if row["verdict"]]
        return "\n".join([text_table(table), "", *map(one_line, verdicts)]).rstrip()


def models(
    store: options.StoreUri,
    action: Annotated[Literal["list", "promote", "rollback"], Argument()] = "list",
    model: Annotated[str | None, Argument(help="The id of the model to promote.")] = None,
) -> Rows | Summary:
    """List the models, promote one, or roll back to the one before."""
    if (action == "promote") != (model is not None):
        raise UsageError("`promote` takes a model's id, and the other actions take none")
    if action != "list":
        return promote(store, model) if model else rollback(store)
    opened = open_store(store)
    release = current_release(opened)
    rows = opened.models.read(columns=MODEL_COLUMNS).sort_by("created").to_pylist()
    return Models(
        [{"current": bool(release and release.model == row["model"]), **row} for row in rows]
    )


def catalogs(
    store: options.StoreUri,
    action: Annotated[Literal["list", "remove"], Argument()] = "list",
    name: Annotated[str | None, Argument(help="The catalog to remove.")] = None,
) -> Rows | Summary:
    """List the catalogs, or remove one. Its source's files stay where they are."""
    if (action == "remove") != (name is not None):
        raise UsageError("`remove` takes a catalog's name, and `list` takes none")
    if name:
        return remove_catalog(store, name)
    opened = open_store(store)
    return Rows([catalog_row(opened, entry) for entry in read_catalogs(opened, None).values()])
