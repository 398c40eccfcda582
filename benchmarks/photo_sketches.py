"""How often a hand sketch finds its class first on psb-train, now or at commit 5b05482.

python -m benchmarks.photo_sketches PSB SKETCHES WORK [--every N] [--released]

With `--every N`, the gallery is the sketched classes and every Nth of the other shapes.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import typer

from benchmarks.released import unpack_release
from vnn_core.catalogs.scanning import scan

CLASS_OF = {"wine-bottle": "bottle", "guitar": "acoustic_guitar"}


def main(psb: Path, sketches: Path, work: Path, every: int = 1, released: bool = False) -> None:
    work = work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    files = sorted(sketches.resolve().glob("*/*"))
    classes = [CLASS_OF.get(file.parent.name, file.parent.name) for file in files]
    rows = [
        (psb.resolve() / record.paths[0], record.label)
        for at, record in enumerate(scan(str(psb)).records)
        if record.label in classes or not at % every
    ]
    with (manifest := work / "gallery.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("path", "label"), *rows])
    environment = unpack_release(work / "code") if released else None
    store = f"--store={work / ('released' if released else 'store')}"

    def vnn(*arguments: object) -> bytes:
        command = [sys.executable, "-P", "-m", "vnn", *map(str, arguments), store]
        return subprocess.check_output(command, env=environment, cwd=work)

    vnn("embed", manifest, "--up=y", "--multimodal")
    answers = map(json.loads, vnn("search", *files, "-k1", "--json").splitlines())
    found = [a["results"][0]["label"] == own for a, own in zip(answers, classes, strict=True)]
    print(f"{sum(found)} of {len(found)} sketches find their class first among {len(rows)} shapes")


if __name__ == "__main__":
    typer.run(main)
