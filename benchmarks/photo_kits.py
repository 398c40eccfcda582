"""Pictures, words, colours and "no good match" on kits of coloured assets.

python -m benchmarks.photo_kits WORK KIT...

Each model is embedded once: as glTF, or as OBJ if the kit has none. Names take no part in a search,
except where a line says so.
"""

import csv
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import typer
import yaml

import vnn
from vnn_core.search.meanings import Meaning
from vnn_core.search.results import Results
from vnn_core.searcher import Searcher

QUERIES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
EVERY = 1000


def embed(kit: Path, work: Path) -> Searcher:
    files = {file.stem: file for file in sorted(kit.rglob("*.gl[bt]*"))}
    files = files or {file.parent.name: file for file in sorted(kit.rglob("*.obj"))}
    with (manifest := work / f"{kit.name}.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("id", "path"), *files.items()])
    vnn.embed(str(manifest), str(work / kit.name), multimodal=True)
    return Searcher(work / kit.name)


def words_of(name: str) -> str:
    return " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]", name)).lower()


def place(name: str, results: Results) -> int:
    return [hit["id"] for hit in results].index(name)


def share(title: str, outcomes: Iterable[object]) -> None:
    if found := list(map(bool, outcomes)):
        print(f"  {title:44}{np.mean(found):.3f}  ({sum(found)} of {len(found)})", flush=True)


def measure(searcher: Searcher, queries: dict, previews: dict[str, Path]) -> None:
    def meant(words: str) -> Results:
        return searcher.answer(Meaning(searcher, words), EVERY, None, every_file=True)

    names = searcher.index.items["id"].to_pylist()
    shown = {name: searcher.search(file, EVERY, every_file=True) for name, file in previews.items()}
    share("a preview finds its model first", (not place(*pair) for pair in shown.items()))
    share("a preview has no good match", (not results.good_match for results in shown.values()))
    named = {name: meant(words_of(name)) for name in names}
    share("a name's words find it in the top 5", (place(*pair) < 5 for pair in named.items()))
    translations = queries.get("translations", {})
    share("  of those translated", (place(name, named[name]) < 5 for name in translations))
    for at, language in enumerate(("German", "Japanese")):
        share(f"  in {language}", (place(n, meant(t[at])) < 5 for n, t in translations.items()))
    share(
        "colour words pick their variant",
        (
            next(hit["id"] for hit in meant(words) if hit["id"] in variants) == name
            for variants in queries.get("colours", ())
            for name, words in variants.items()
        ),
    )
    lacks = queries.get("lacks", ())
    share("no good match: what it has", (not results.good_match for results in named.values()))
    share("no good match: what it lacks", (not meant(words).good_match for words in lacks))
    for title, texts in ("has", map(words_of, names)), ("lacks", lacks):
        share(f"  with names: {title}", (not searcher.search_text(t).good_match for t in texts))


def main(work: Path, kits: list[Path]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for kit in kits:
        searcher = embed(kit.resolve(), work)
        searcher.word_encoder = cache(searcher.word_encoder)
        previews = {f.stem.removesuffix("_SE"): f for f in sorted(kit.glob("Isometric/*_SE.png"))}
        print(kit.name)
        measure(searcher, QUERIES.get(kit.name, {}), previews)


if __name__ == "__main__":
    typer.run(main)
