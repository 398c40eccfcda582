"""Groups of duplicates, with pictures."""

from collections.abc import Sequence

from vnn_core.duplicates.records import Group
from vnn_core.reports.pages import page
from vnn_core.store.store import Store

GROUPS_SHOWN, MEMBERS_SHOWN = 500, 12


def duplicates_page(store: Store, groups: Sequence[Group]) -> str:
    return page(
        "duplicates.html",
        store,
        groups=groups[:GROUPS_SHOWN],
        total=len(groups),
        copies=sum(len(group.members) - 1 for group in groups),
        members_shown=MEMBERS_SHOWN,
    )
