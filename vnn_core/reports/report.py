"""One self-contained page about a store and a model, made from the tables alone."""

from datetime import UTC, datetime
from itertools import chain
from typing import Any

from vnn_core.duplicates.sizes import length_text
from vnn_core.reports import mistakes, scores
from vnn_core.reports.captions import NAME_WIDTH, Captions, size_of
from vnn_core.reports.inventory import Inventory, inventory
from vnn_core.reports.pages import page
from vnn_core.reports.shortening import short_names
from vnn_core.reports.timings import timings
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.registry import StoredModel, model_row, open_model
from vnn_core.store.releases import current_release
from vnn_core.store.store import Store
from vnn_core.store.table import Row

CATALOGS_PICTURED, SETTINGS_SHOWN = 12, 20


def report_page(
    store: Store,
    model_ids: list[str],
    catalog: str | None = None,
    unfinished: Row | None = None,
    state: str = "",
) -> str:
    """About no model, one, or two side by side. `unfinished` is a run with no row in `runs` yet."""
    models = [open_model(store, model_id) for model_id in model_ids]
    scored = scores.side_by_side(store, models, catalog) if models else []
    table = [row for row in scored if not any(s.objection for s in row)][:SETTINGS_SHOWN]
    entries = [e for e in read_catalogs(store, None).values() if catalog in (None, e.catalog)]
    catalogs = [inventory(store, entry) for entry in entries]
    pictured = [own for own in catalogs if own.entry.kind == "shapes"][:CATALOGS_PICTURED]
    # Rankings name the catalog of their queries only if it is the gallery.
    has_details = table and table[0][0].rules.same_set
    return page(
        "report.html",
        store,
        state=state,
        today=datetime.now(UTC).date(),
        release=current_release(store),
        models=[
            {**(model_row(store, model_id) or {}), "spec": model.spec}
            for model_id, model in zip(model_ids, models, strict=True)
        ],
        table=table,
        outdated=[row for row in scored if any(s.objection for s in row)][:SETTINGS_SHOWN],
        labels=_labels(store, table[0][0], models[0]) if table else {},
        recall_chart=scores.recall_chart(store, table),
        class_rows=scores.class_rows(table[0]) if table else [],
        training_charts=scores.training_charts(store, model_ids),
        details=_details(store, table[0], models[0]) if has_details else None,
        catalogs=catalogs,
        pictured={own.name: _sample_names(own) for own in pictured},
        timings=timings(store, unfinished),
        size_of=size_of,
        length_text=length_text,
    )


def _labels(store: Store, main: scores.Scored, model: StoredModel) -> dict[str, str]:
    held = store.shapes.read(main.setting.catalog, ["label"])["label"].drop_null().unique()
    return short_names({*held.to_pylist(), *main.per_class, *model.spec.classes}, NAME_WIDTH)


def _sample_names(catalog: Inventory) -> dict[str, str]:
    names = [row["id"] for row in (*catalog.samples, *catalog.sample_parts)]
    parts = short_names((row["part"] for row in catalog.sample_parts), NAME_WIDTH)
    return parts | short_names(names, NAME_WIDTH)


def _details(store: Store, compared: list[scores.Scored], model: StoredModel) -> dict[str, Any]:
    main = compared[0]
    strips, *others = (mistakes.read_strips(store, scored.name) for scored in compared)
    classified = mistakes.guesses_by_classifier(store, model, main.setting.catalog)
    guesses = classified or mistakes.guesses_by_neighbours(strips)
    typical, worst = mistakes.typical(strips), mistakes.worst(strips)
    changed = mistakes.most_changed(strips, others[0]) if others else []
    doubtful = mistakes.doubtful(guesses)
    shown = [*typical, *worst, *chain(*changed)]
    ids = [strip.id for strip in shown] + [guess.id for guess in doubtful]
    ids += [result for strip in shown for result, _ in strip.results]
    return {
        "by_classifier": bool(classified),
        "confusion": mistakes.confusion([guess for guess in guesses if guess.id in strips]),
        "typical": typical,
        "worst": worst,
        "changed": changed,
        "doubtful": doubtful,
        "captions": Captions(store, main.setting.catalog, ids),
    }
