"""Step: estimate which way is up in the files that do not say, by format and by folder."""

import heapq
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn.pipelines.runtime.runs import say
from vnn.pipelines.runtime.tasks import map_files
from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source
from vnn_core.poses.conventions import SAMPLE, Convention, by_folder, in_words
from vnn_core.store.catalogs import Catalog
from vnn_core.store.samples import OUTGROWN, drift
from vnn_core.text import counted, one_line

GROUPS_SHOWN = 5


def with_conventions(entry: Catalog, records: list[ShapeRecord], source: Source) -> Catalog:
    """They are estimated again only when some format has outgrown its sample."""
    by_format, then = defaultdict(list), defaultdict(list)
    for record in records:
        if not (record.up or record.error):
            by_format[format_of(record.paths[0])].append(record)
    for name in entry.up_sample or ():
        then[name.partition(":")[0]].append(name)
    samples = {
        format: heapq.nsmallest(SAMPLE, own, key=lambda record: crc32(record.id.encode()))
        for format, own in sorted(by_format.items(), key=lambda both: (-len(both[1]), both[0]))
        if not own[0].is_views
    }
    now = {
        format: [f"{format}:{source.size(record.paths[0])}:{record.id}" for record in sample]
        for format, sample in samples.items()
    }
    if all(drift(then[format], names) < OUTGROWN for format, names in now.items()):
        return replace(entry, up_sample=entry.up_sample or [])
    from vnn_core.ingest import up_evidence_batch

    results = map_files(up_evidence_batch, [*chain(*samples.values())], source, None)
    asked = {
        name: row for found in results if isinstance(found, dict) for name, row in found.items()
    }
    groups: dict[str, Convention] = {}
    for format, sample in samples.items():
        if ids := [record.id for record in sample if asked.get(record.id) is not None]:
            folders = by_folder(ids, np.array([asked[name] for name in ids]))
            groups |= {f"{format}:{folder}": convention for folder, convention in folders.items()}
    # Where files are archived, a new axis could not be applied to them.
    if groups and not (entry.estimated_up and any(row is None for row in asked.values())):
        usual = next(iter(groups.values()))
        others = [(name, up) for name, up in groups.items() if up != usual or name[-1] != ":"]
        entry = replace(entry, estimated_up=usual, up_groups=others)
    return replace(entry, up_sample=[*chain(*now.values())])


def say_conventions(entry: Catalog, rows: pa.Table) -> None:
    if entry.up:
        say(f"up axis: {entry.up}, as given")
    elif entry.estimated_up:
        groups = [(name.partition(":"), up) for name, up in entry.up_groups or ()][:GROUPS_SHOWN]
        others = (f"; {in_words(up)} for {folder}*.{format}" for (format, _, folder), up in groups)
        say(
            f"up axis: {in_words(entry.estimated_up)}, estimated, where a file declares none"
            f"{one_line(''.join(others))} (--up overrides it)"
        )
    overruled = rows["declared_up"].filter(pc.not_equal(rows["declared_up"], rows["given_up"]))
    for up, count in Counter(overruled.to_pylist()).most_common():
        say(f"the given up axis contradicts {counted(count, 'file[s], which declare[s|]')} {up}")
