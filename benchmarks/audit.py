"""What a store with faults in its past holds, and what work was done twice, read from MinIO."""

import json
from collections import defaultdict
from collections.abc import Iterator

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
    "releases": ("release", "model index shapes"),
    "rankings": ("evaluation id", "label"),
    "curves": ("evaluation recall", ""),
    "metrics": ("evaluation label metric", ""),
    "neighbours": ("catalog id rank", "index"),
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


def release_is_whole(minio: Minio, store: str) -> bool:
    files = minio.objects(f"{store}/indexes/")
    return all(
        f"{store}/indexes/{release['index']}/{name}" in files
        for release in minio.rows(f"{store}/releases")
        for name in ("items.parquet", "vectors.faiss")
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
