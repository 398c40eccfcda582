"""Groups of duplicates, with pictures."""

from vnn_core.duplicates.listing import Groups, closeness, everyone, names_apart
from vnn_core.duplicates.records import Group
from vnn_core.duplicates.sizes import size_text
from vnn_core.reports.pages import page
from vnn_core.reports.shortening import short_names
from vnn_core.store.store import Store

GROUPS_SHOWN, MEMBERS_SHOWN = 500, 12
LONGEST_NAME = 80


def duplicates_page(store: Store, groups: Groups) -> str:
    return page(
        "duplicates.html",
        store,
        groups=[_shown(group) for group in groups[:GROUPS_SHOWN]],
        total=len(groups),
        summary=groups.summary,
        closeness=closeness,
        size_text=size_text,
    )


def _shown(group: Group) -> dict[str, object]:
    folder, names = names_apart(everyone(group))
    short = short_names(names, LONGEST_NAME)
    named = list(zip(everyone(group), map(short.get, names), strict=True))
    copies, relatives = named[: len(group.members)], named[len(group.members) :]
    lists = {"copies": copies[:MEMBERS_SHOWN], "relatives": relatives[:MEMBERS_SHOWN]}
    hidden = len(named) - sum(map(len, lists.values()))
    return {"number": group.group, "why": group.why, "folder": folder, "hidden": hidden, **lists}
