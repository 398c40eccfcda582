"""Fill a template. Every value is escaped, and a page can load nothing and run nothing."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from vnn_core.reports.thumbnails import Thumbnails
from vnn_core.store.store import Store
from vnn_core.text import agreeing

LONGEST_TEXT = 300
# Where a name or a size may go on a new line.
_SEAMS = re.compile(r"(?<=[_/\xd7])|(?=\.[A-Za-z])|(?<=[a-z])(?=[A-Z])")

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
    counted=lambda count, phrase: f"{count:,} {agreeing(count, phrase)}",
    agreeing=agreeing,
    wrappable=lambda text: Markup("<wbr>").join(_SEAMS.split(text)),
)


def page(template: str, store: Store, **values: object) -> str:
    return _templates.get_template(template).render(
        store=store.root.name, picture=Thumbnails(store).uri, **values
    )
