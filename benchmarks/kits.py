"""Whether a kit that has each model in several formats gives ten different models in a top 10.

python -m benchmarks.kits WORK_FOLDER KIT...

Each kit is embedded whole with the `tiny` preset. Every file is then a query by id, and every name
one by words. Files of one name are one model; where all have one name, those of one folder are.
"""

from collections import Counter
from pathlib import Path

import typer

import vnn
from benchmarks.names import true_name

K = 10


def main(work: Path, kits: list[Path]) -> None:
    for kit in kits:
        vnn.embed(str(kit), str(store := work / kit.name), preset="tiny")
        searcher = vnn.Searcher(store)
        ids = searcher.index.items["id"].to_pylist()
        names, repeated = sorted(set(map(true_name, ids))), Counter[str]()
        whole, mixed = 0, set[tuple[str, ...]]()
        for query in [*ids, *names]:
            hits = searcher.search(query, K)
            found = Counter(true_name(hit["id"]) for hit in hits)
            repeated.update(name for name, count in found.items() if count > 1)
            whole += len(found) == len(hits) and (len(hits) == K or query in names)
            mixed |= {tuple(sorted(set(map(true_name, hit["files"])))) for hit in hits}
        print(f"{kit.name}: {len(names)} models in {len(ids)} files")
        print(f"  {whole} of {len(ids) + len(names)} queries give different models only")
        print(f"  given twice: {list(repeated)}")
        print(f"  given as one: {sorted(group for group in mixed if len(group) > 1)}")


if __name__ == "__main__":
    typer.run(main)
