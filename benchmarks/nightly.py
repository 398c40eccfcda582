"""What a night costs on a million made-up shapes, beside commit 5b05482. Needs a quiet machine.

python -m benchmarks.nightly WORK_FOLDER [--count 1000000]

The files, rows, descriptors and indexes have their real number and width. WORK_FOLDER needs 20 GB.
"""

import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import numpy as np
import safetensors.numpy
import typer
from PIL import Image

import vnn
from benchmarks import made_up
from benchmarks.filler import make_up_descriptors, skipping_reading, vectors_of
from benchmarks.released import unpack_release
from benchmarks.turns import busy_seconds, timed
from vnn_core.location import Location
from vnn_core.models.config import SIGLIP
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.statistics import GENERAL_SIZE
from vnn_core.policy import lineage
from vnn_core.retrieval.segments import update_space
from vnn_core.store.manifests import Blob, PhotoContents, write_manifest
from vnn_core.store.releases import switch
from vnn_core.store.store import Store

RELEASED_COUNT, SMALL_COUNT = 200_000, 10_000
FIRST = 16  # real shapes, which the model is fitted to


def build(work: Path, source: Path, name: str) -> Path:
    """A catalog whose labels are trained on, the night after its candidate was judged."""
    folder = work / name
    vnn.embed(str(work / "first"), str(folder), "parts", "z", "folders")
    with skipping_reading(Store.open(folder)):
        summary, seconds = timed(
            lambda: vnn.render(str(source), str(folder), "parts", confirm=True)
        )
    count = summary.counts["listed"]
    print(
        f"ingest of {count}, less drawing: {seconds:.0f} CPU s, {1e6 * seconds / count:.0f} µs each"
    )
    store = Store.open(folder)
    model = make_up_descriptors(store)
    facts = lineage.training_facts(model.recipe, lineage.training_examples(store))
    verdict = {"verdict": "rejected", "winner": lineage.UNTRAINED, "created": datetime.now(UTC)}
    store.models.replace("judged", [{"model": "judged", **facts, **verdict}])
    vnn.nightly(str(folder))
    return folder


def night(title: str, store: Path, environment: Mapping[str, str] | None = None) -> float:
    """CPU seconds of the whole machine, since Ray's processes are not the command's children."""
    command = [sys.executable, "-P", "-m", "vnn", "nightly", f"--store={store}"]
    for _ in Location.parse(store.parent / "parts").walk():  # warms the system's cache
        pass
    before, busy = _sizes(store), busy_seconds()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    seconds, after = busy_seconds() - busy, _sizes(store)
    written = sum(size for file, size in after.items() if file not in before)
    print(f"{title:34}{seconds:7.1f} CPU s{written / 1e6:8.2f} MB written")
    print(*(f"    {line}" for line in done.stderr.splitlines()[-2:]), sep="\n", flush=True)
    return seconds


def query_seconds(folder: Path) -> dict[str, float]:
    """Warm medians, after giving the release made-up vectors in SigLIP's space."""
    old = vnn.Searcher(folder)
    store, manifest, items = old.store, old.index.manifest, old.index.items
    meanings = update_space(store, [], "meanings", items, lambda rows: vectors_of(rows, seed=1))
    damping = np.eye(GENERAL_SIZE, dtype=np.float32)
    arrays = safetensors.numpy.save({"damping": damping, "centre": 0 * damping[0]})
    facts = {"config": PhotoConfig(), "multimodal": ("parts",), "classes": (), "sample": ()}
    photos = PhotoContents(
        **facts, siglip=SIGLIP, inputs="", arrays=Blob.write(store, "photos.safetensors", arrays)
    )
    spaces = manifest.spaces | {"looks": manifest.spaces["search"], "meanings": meanings}
    manifest = manifest.model_copy(update={"spaces": spaces, "photos": photos})
    write_manifest(store, manifest.name, manifest)
    facts = {"recipe": old.release.recipe, "index": manifest.name, "shapes": len(items)}
    switch(store, old.release, model=manifest.model, **facts)
    searcher, rng = vnn.Searcher(folder), np.random.default_rng(0)

    def by_photo() -> None:
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), "u1")).resize((224, 224)).save(
            file := io.BytesIO(), "PNG"
        )
        searcher.photo_hits(file.getvalue(), 10)

    def by_words() -> None:
        searcher.search_text(
            f"a {rng.choice(['chair', 'lamp', 'gear'])} of size {rng.integers(99)}"
        )

    queries = {"photo": by_photo, "words": by_words}
    return {
        kind: median([timed(query, time.perf_counter)[1] for _ in range(12)][1:])
        for kind, query in queries.items()
    }


def _sizes(folder: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in folder.rglob("*") if file.is_file()}


def main(work: Path, count: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        work, source = Path(scratch), Path(scratch, "parts")
        made_up.write_files(work / "first", range(FIRST))
        made_up.write_files(source, range(SMALL_COUNT))
        small = query_seconds(build(work, source, "small"))

        made_up.write_files(source, range(SMALL_COUNT, some := min(count, RELEASED_COUNT)))
        environment, old = unpack_release(work / "code"), work / "released"
        first = "-m", "vnn", "embed", work / "first", f"--store={old}", "--catalog=parts", "--up=z"
        for command in (first, (made_up.__file__, source, old)):
            subprocess.run([sys.executable, "-P", *command], env=environment, cwd=work, check=True)
        released = night(f"5b05482, no change in {some}", old, environment) / some

        made_up.write_files(source, range(some, count))
        store = build(work, source, "store")
        still = night(f"no change in {count}", store)
        print(f"    {still / count / released:.2f} of 5b05482's CPU time a shape")
        (source / made_up.file_of(500)).rename(source / "class01/0/relabelled.off")
        print(f"    {night('one shape relabelled', store) / still:.2f}x")
        made_up.write_files(source, range(count, count + 1))
        print(f"    {night('one shape added', store) / still:.2f}x")
        for kind, seconds in query_seconds(store).items():
            ratio = f"{seconds / small[kind]:.2f}x that on {SMALL_COUNT}"
            print(f"a query by {kind}: {1e3 * seconds:.0f} ms, {ratio}")


if __name__ == "__main__":
    typer.run(main)
