"""The HTML report, on request and at the end of a run."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import Run
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.migration import open_store
from vnn_core.settings import fingerprint
from vnn_core.store.catalogs import choose_catalog
from vnn_core.store.releases import current_release, require_release


@dataclass(frozen=True)
class Report:
    out: str
    models: list[str]

    def __str__(self) -> str:
        return self.out


def report(
    store: options.StoreUri,
    out: Annotated[
        str | None, Option(help="The HTML file to write; by default one in the store's reports/.")
    ] = None,
    catalog: Annotated[str | None, Option(help="Report on this catalog alone.")] = None,
    model: Annotated[str | None, Option(help="A model's id; by default the current one.")] = None,
    compare: Annotated[str | None, Option(help="The id of a model to set beside it.")] = None,
) -> Report:
    """Write one self-contained HTML page of scores, catalogs, broken files and timings."""
    from vnn_core.reports.report import report_page

    opened = open_store(store)
    catalog = catalog and choose_catalog(opened, catalog)
    release = require_release(opened) if compare and not model else current_release(opened)
    models = [name for name in (model or (release and release.model), compare) if name]
    if len(set(models)) < len(models):
        raise VnnError(f"model {compare} is being compared with itself: `vnn models` lists others")
    html = report_page(opened, models, catalog)
    name = f"report-{fingerprint(catalog, models)}" if catalog or model or compare else "report"
    file = Location.parse(out) if out else opened.root / "reports" / f"{name}.html"
    file.write_bytes(html.encode())
    return Report(file.uri, models)


def refresh_report(run: Run) -> str:
    """Within a run: write the store's report, unless its tables are as they were."""
    store, file = run.store, run.store.root / "reports" / "report.html"
    tables = store.catalogs, store.shapes, store.releases, store.metrics
    state = fingerprint([table.version() for table in tables])
    if not (file.is_file() and state.encode() in file.read_bytes()):
        from vnn_core.reports.report import report_page

        so_far = {"command": run.command, "started": run.started, "outcome": "ok"}
        so_far["seconds"] = run.seconds
        with run.phase("report"):
            html = report_page(store, [require_release(store).model], None, so_far, state)
            file.write_bytes(html.encode())
    return file.uri
