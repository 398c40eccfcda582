"""What a store with faults in its past holds, and what work was done twice, read from MinIO."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.testbed import BUCKET, Minio

# Each table's key, then the other columns that must be equal. `runs` has a row for every attempt.
TABLES = {
    "catalogs": ("catalog", "source"),
    "shapes": ("catalog id", "label split validation status key"),
    "views": ("recipe key", "shape pixels"),
    "features": ("encoder key", "values"),
    "descriptors": ("model key", ""),
    "models": ("model", "shapes classes"),
    "epochs": ("model epoch metric", ""),
    "releases": ("release", "model shapes"),
    "rankings": ("evaluation id", "label"),
    "curves": ("evaluation recall", ""),
    "metrics": ("evaluation label metric", ""),
    "neighbours": ("catalog id rank", "neighbour_id"),
}
RESUMED = "train/resumed after"  # a metric that only an interrupted training has

Work = tuple[str, ...]  # a table and a row's key


def differences(minio: Minio, clean: str, faulty: str) -> Iterator[str]:
    for table, (key, others) in TABLES.items():
        columns, contents = [*key.split(), *others.split()], []
        for store in (clean, faulty):
            rows = [row for row in minio.rows(f"{store}/{table}") if row.get("metric") != RESUMED]
            by_key = {tuple(row[c] for c in key.split()): [row[c] for c in columns] for row in rows}
            if len(by_key) < len(rows):
                yield f"{store}/{table} has {len(rows) - len(by_key)} keys twice"
            contents.append(by_key)
        if contents[0] != contents[1]:
            yield f"{table} differs: {len(contents[0])} rows when clean, {len(contents[1])} now"
    if searchable(minio, clean) != searchable(minio, faulty):
        yield "the current releases hold different shapes"


def manifests(minio: Minio, store: str) -> list[dict[str, Any]]:
    """Each release's, oldest first."""
    releases = sorted(minio.rows(f"{store}/releases"), key=lambda row: row["release"])
    return [json.loads(minio.get(f"{store}/indexes/{r['index']}/manifest.json")) for r in releases]


def searchable(minio: Minio, store: str) -> list[tuple[str, ...]]:
    """The catalog, id and key of each shape that the current release lists and has a vector of."""

    def names(files: Iterable[str]) -> set[tuple[str, ...]]:
        rows = (row for f in files for row in minio.file_rows(f, "catalog", "id", "key"))
        return {tuple(row.values()) for row in rows}

    found: set[tuple[str, ...]] = set()
    for manifest in manifests(minio, store)[-1:]:
        segments = manifest["spaces"]["search"]["segments"]
        found = names(f"{store}/shapes/{name}" for name in manifest["shapes"])
        found &= names(f"{store}/indexes/{segment['names']['path']}" for segment in segments)
    return sorted(found)


def release_is_whole(minio: Minio, store: str) -> bool:
    files = minio.objects(f"{store}/indexes/")
    return all(
        f"{store}/indexes/{blob['path']}" in files
        for manifest in manifests(minio, store)
        for segment in manifest["spaces"]["search"]["segments"]
        for blob in segment.values()
    )


def work_history(
    minio: Minio, store: str, reads: list[tuple[str, float]]
) -> tuple[dict[Work, list[float]], dict[Work, float]]:
    """The times at which each piece of work was done, and the time of its first commit."""
    done, committed = defaultdict(list), dict[Work, float]()
    for table in ("views", "features", "descriptors"):
        commits = _commit_times(minio, f"{store}/{table}")
        for file, item in minio.objects(f"{store}/{table}/part-").items():
            for row in minio.file_rows(file, *TABLES[table][0].split()):
                work = table, *row.values()
                done[work].append(item["LastModified"].timestamp())
                if file in commits:
                    committed[work] = min(commits[file], committed.get(work, commits[file]))
    for key, moment in reads:
        done["shapes", f"s3://{BUCKET}/{key}"].append(moment)
    present = {row["uri"]: row["key"] for row in minio.rows(f"{store}/shapes")}
    for file, moment in _commit_times(minio, f"{store}/shapes").items():
        for row in minio.file_rows(file, "uri", "key"):
            if row["key"] and row["key"] == present.get(row["uri"]):  # a changed file is new work
                committed.setdefault(("shapes", row["uri"]), moment)
    return done, committed


def _commit_times(minio: Minio, table: str) -> dict[str, float]:
    """Every file that the table ever held, in the order of their commits."""
    return {
        f"{table}/{action['add']['path']}": item["LastModified"].timestamp()
        for key, item in minio.objects(f"{table}/_delta_log/").items()
        if key.endswith(".json")
        for action in map(json.loads, minio.get(key).splitlines())
        if "add" in action
    }
