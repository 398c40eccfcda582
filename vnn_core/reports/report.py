"""One self-contained page about a store and a model, made from the tables alone."""

from typing import Any

from vnn_core.reports import mistakes, scores
from vnn_core.reports.inventory import PROBLEMS_SHOWN, inventory, timings
from vnn_core.reports.pages import page
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.registry import StoredModel, model_row, open_model
from vnn_core.store.releases import current_release
from vnn_core.store.store import Store
from vnn_core.store.table import Row

CATALOGS_SHOWN, SETTINGS_SHOWN = 12, 20


def report_page(
    store: Store,
    model_ids: list[str],
    catalog: str | None = None,
    unfinished: Row | None = None,
    state: str = "",
) -> str:
    """About no model, one, or two side by side. `unfinished` is a run with no row in `runs` yet."""
    models = [open_model(store, model_id) for model_id in model_ids]
    table = scores.side_by_side(store, model_ids, catalog)[:SETTINGS_SHOWN] if models else []
    catalogs = [catalog] if catalog else list(read_catalogs(store))
    # Rankings name the catalog of their queries only if it is the gallery.
    has_details = table and table[0][0].rules.same_set
    return page(
        "report.html",
        store,
        state=state,
        release=current_release(store),
        models=[
            {**(model_row(store, model_id) or {}), "spec": model.spec}
            for model_id, model in zip(model_ids, models, strict=True)
        ],
        table=table,
        recall_chart=scores.recall_chart(store, table),
        class_rows=scores.class_rows(table[0]) if table else [],
        training_charts=scores.training_charts(store, model_ids),
        details=_details(store, table[0], models[0]) if has_details else None,
        catalogs=[inventory(store, name) for name in catalogs[:CATALOGS_SHOWN]],
        catalog_count=len(catalogs),
        problems_shown=PROBLEMS_SHOWN,
        timings=timings(store, unfinished),
    )


def _details(store: Store, compared: list[scores.Scored], model: StoredModel) -> dict[str, Any]:
    main = compared[0]
    strips, *others = (mistakes.read_strips(store, scored.name) for scored in compared)
    classified = mistakes.guesses_by_classifier(store, model, main.setting.catalog)
    guesses = classified or mistakes.guesses_by_neighbours(strips)
    return {
        "by_classifier": bool(classified),
        "confusion": mistakes.confusion([guess for guess in guesses if guess.id in strips]),
        "typical": mistakes.typical(strips),
        "worst": mistakes.worst(strips),
        "changed": mistakes.most_changed(strips, others[0]) if others else [],
        "doubtful": mistakes.doubtful(guesses),
    }
