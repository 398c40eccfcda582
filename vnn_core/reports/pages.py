"""Fill a template. Every value is escaped, and a page can load nothing and run nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from vnn_core.reports.thumbnails import Thumbnails
from vnn_core.store.store import Store

LONGEST_TEXT = 300

_templates = Environment(
    loader=PackageLoader("vnn_core.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    count="{:,}".format,
    percent="{:.1%}".format,
    short=lambda text: text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…",
    file_name=lambda shape_id: shape_id.rpartition("/")[2],
)


def page(template: str, store: Store, **values: object) -> str:
    return _templates.get_template(template).render(
        store=store.root.name, picture=Thumbnails(store).uri, **values
    )
