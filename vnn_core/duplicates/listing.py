"""Groups of duplicates in words: for a terminal, a spreadsheet and the page."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence

from vnn_core.catalogs.names import common_folder, folder_of
from vnn_core.duplicates.records import Group, Member
from vnn_core.duplicates.sizes import length_text, scale_text, size_cells, size_text
from vnn_core.errors import UsageError
from vnn_core.location import Location
from vnn_core.store.spreadsheets import to_csv
from vnn_core.text import one_line

HEADINGS = [
    *("group", "role", "catalog", "id", "relation", "fit", "scale", "deviation_mm"),
    *("length_mm", "width_mm", "height_mm", "size_assumed", "faces", "why", "note"),
]


class Groups(list[Group]):
    """Largest first."""

    def __str__(self) -> str:
        if not self:
            return "no duplicates"
        width = terminal_width()
        return "\n".join([*(line for group in self for line in _lines(group, width)), self.summary])

    @property
    def summary(self) -> str:
        copies = [len(group.members) - 1 for group in self if group.members[1:]]
        relatives = sum(len(group.relatives) for group in self)
        text = f"groups: {len(copies):,}; copies: {sum(copies):,}"
        return text + (f"; relatives, which are not copies: {relatives:,}" if relatives else "")

    def to_csv(self) -> bytes:
        return to_csv(HEADINGS, (_cells(group, m) for group in self for m in everyone(group)))


def csv_file(path: str) -> Location:
    """Any other name might be that of a user's model, which is never written over."""
    if not os.fspath(path).lower().endswith(".csv"):
        raise UsageError(f"--out writes a spreadsheet, so its name must end in .csv: {path}")
    return Location.parse(path)


def everyone(group: Group) -> list[Member]:
    return [*group.members, *group.relatives]


def names_apart(members: Sequence[Member]) -> tuple[str, list[str]]:
    """The catalog and folder that all share, and the rest of each one's name."""
    if len({member.catalog for member in members}) > 1:
        return "", [f"{member.catalog}:{member.id}" for member in members]
    folder = common_folder(folder_of(member.id) for member in members)
    folder += "/" if folder else ""
    return f"{members[0].catalog}:{folder}", [member.id.removeprefix(folder) for member in members]


def closeness(member: Member) -> str:
    if member.fit == "file" and member.relation == "same":
        return "the same bytes"
    within = f"within {length_text(member.deviation_mm, 2)} mm"
    fit = "exact" if member.deviation < 1e-5 else within
    return ", ".join(filter(None, [scale_text(member.scale), fit]))


def terminal_width() -> int:
    """Into a file or a pipe, nothing is shortened."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def shortened(text: str, width: int) -> str:
    """Loses its middle, since names differ at their ends."""
    if len(text := one_line(text)) <= width:
        return text
    return text[: width // 3] + "…" + text[width // 3 + 1 - width :]


def _lines(group: Group, width: int) -> Iterator[str]:
    members, first = everyone(group), group.members[0]
    folder, names = names_apart(members)
    size = f"  {size_text(first.size_mm, first.size_assumed)}" if first.size_mm else ""
    title = f"group {group.group}{size}  "
    yield (title + shortened(folder, max(width - len(title), 10))).rstrip()
    column = max(len(one_line(name)) for name in names)
    for member, name in zip(members, names, strict=True):
        remark = closeness(member) if member.relation else group.why
        line = f"  {member.relation or 'keep':<10}  {shortened(name, max(width - 14, 10))}"
        remarks = [remark, *filter(None, [member.note])]
        if 16 + column + len(remark) <= width:
            line = f"{line:<{14 + column}}  {remarks.pop(0)}"
        yield line
        yield from (" " * 16 + shortened(text, max(width - 16, 10)) for text in remarks)
    yield ""


def _cells(group: Group, member: Member) -> list[object]:
    role = {None: "keep", "same": "copy"}.get(member.relation, "relative")
    sides = size_cells(member.size_mm)
    return [
        *(group.group, role, member.catalog, member.id, member.relation, member.fit),
        *(round(member.scale, 6), round(member.deviation_mm, 6), *sides, member.size_assumed),
        *(member.faces, None if member.relation else group.why, member.note),
    ]
