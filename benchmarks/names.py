"""How often a model's name finds it, with nothing drawn or encoded.

python -m benchmarks.names SOURCE...

A result is right if its file has that name, in any format. Formats count as one result.
"""

import random
import re
import string
import tempfile
from collections.abc import Callable

import pyarrow as pa
import typer

from vnn_core.catalogs.names import file_name, folder_of
from vnn_core.catalogs.scanning import scan
from vnn_core.retrieval.terms import model_name
from vnn_core.retrieval.texts import TextIndex
from vnn_core.search.names import Names
from vnn_core.store.manifests import TextSpace
from vnn_core.store.schemas import ATTRIBUTES
from vnn_core.store.store import Store


def true_name(path: str) -> str:
    """Every scan is called `textured.obj`, and lies in a folder of its own name."""
    return file_name(folder_of(path)) if model_name(path) == "textured" else model_name(path)


def split(name: str) -> list[str]:
    """As a person might, and not by the index's own rules."""
    return (
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=x\d)|(?<=\dx)(?=\d)|[_-]", " ", name).lower().split()
    )


def mistyped(text: str, rng: random.Random) -> str:
    """One character dropped, added, changed, or swapped with the next."""
    at, letter = rng.randrange(len(text) - 1), rng.choice(string.ascii_lowercase)
    one, two = text[at : at + 2]
    return (
        text[:at] + rng.choice([two, one + letter + two, letter + two, two + one]) + text[at + 2 :]
    )


def main(sources: list[str], seed: int = 0) -> None:
    rng = random.Random(seed)
    ways: dict[str, tuple[Callable[[str], str], int]] = {
        "as typed, first": (str, 1),
        "in words, first": (lambda name: " ".join(split(name)), 1),
        "words reversed, first": (lambda name: " ".join(split(name)[::-1]), 1),
        "one typo, top 5": (lambda name: mistyped(name, rng), 5),
        "in words with one typo, top 5": (lambda name: mistyped(" ".join(split(name)), rng), 5),
    }
    for source in sources:
        paths = [record.paths[0] for record in scan(source).records if not record.error]
        names = list(map(true_name, paths))
        texts = dict.fromkeys(
            ("catalog", "part", "label", "sub_label"), pa.nulls(len(paths), "str")
        )
        items = pa.table(texts | {"id": paths, "path": paths})
        items = items.append_column("attributes", pa.nulls(len(paths), ATTRIBUTES))
        with tempfile.TemporaryDirectory() as folder:
            index = TextIndex(Store.open(folder, create=True), TextSpace(), items)
        print(f"{source}: {len(set(names))} names in {len(paths)} files")
        for way, (typed, k) in ways.items():
            misses = []
            for name in sorted(set(names)):
                rows = Names(index, text := typed(name)).rank(10 * k, None).rows
                if name not in (found := list(dict.fromkeys(names[row] for row in rows)))[:k]:
                    misses.append((text, name, found[:1]))
            print(f"  {way:32}{1 - len(misses) / len(set(names)):.3f}", *misses[:3])


if __name__ == "__main__":
    typer.run(main)
