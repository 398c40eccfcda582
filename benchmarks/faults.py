"""Seeded faults in every stage, on MinIO and a head with two nodes, beside a clean run. Linux only.

mount -t tmpfs -o size=256m tmpfs SMALL_DISK
python -m benchmarks.faults SMALL_DISK --seed 0
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, pairwise
from pathlib import Path
from unittest.mock import patch

import typer

from benchmarks import audit
from benchmarks.injection import (
    CHECKPOINT,
    DRIVER,
    ERRORS,
    FULL_DISK,
    NODE,
    RESTART,
    SILENCE,
    WORKER,
    Fault,
    Saboteur,
)
from benchmarks.proxy import Proxy
from benchmarks.testbed import BUCKET, Cluster, Minio, shape_id, two_node_cluster

FEWEST_FAULTS = 30
MOST_LOST_SECONDS = 60
LARGEST_DISK = 2 << 30  # it is filled to the last byte
STEP_SECONDS = 900
SOURCE = "catalogs/faults"
CLEAN, FAULTY = "store/clean", "store/faulty"


@dataclass
class Step:
    """A command, and the changes to the source `SOURCE`/main that come before it."""

    command: str
    faults: list[Fault]
    add: Sequence[int] = ()
    remove: Sequence[int] = ()


@dataclass
class Findings:
    faults: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    most_lost_seconds: float = 0


def commit(table: str) -> str:
    """The key of any commit to a table, but for the one that creates it."""
    return rf"{table}/_delta_log/0*[1-9]"


def plan(seed: int, weak_recipe: Path) -> list[Step]:
    """The places are fixed. The seed chooses what strikes at each, and whether the write lands."""
    rng = random.Random(seed)
    anywhere = [DRIVER, ERRORS, SILENCE, RESTART, FULL_DISK]

    def deck(kinds: list[str]) -> Iterator[str]:
        return cycle(rng.sample(kinds, len(kinds)))

    on_workers, on_driver = deck([WORKER, NODE] * 3 + anywhere), deck([DRIVER, *anywhere])

    def faults(*places: tuple[Iterator[str], str]) -> list[Fault]:
        chosen = [Fault(next(kinds), place, rng.random() < 0.5) for kinds, place in places]
        for fault, following in pairwise([*chosen, None]):
            if fault and (
                fault.kind == FULL_DISK or (following and following.place == fault.place)
            ):
                fault.lands = False  # or the next fault might find no write left
        return chosen

    views, features, descriptors, checkpoint, weights = (
        (on_workers, place)
        for place in (
            "views/part",
            "features/part",
            "descriptors/part",
            CHECKPOINT,
            "weights/.+head",
        )
    )
    index, switch = (on_driver, "indexes/"), (on_driver, commit("releases"))

    def commits(*tables: str) -> list[tuple[Iterator[str], str]]:
        return [(on_driver, commit(table)) for table in tables]

    main, extra = (f"s3://{BUCKET}/{SOURCE}/{name} --up=z" for name in ("main", "extra"))
    long_run = Fault(DRIVER, "", delay=MOST_LOST_SECONDS + 10)
    rendering = faults(views, views, views, *commits("views", "shapes"))
    training = faults(features, features, *commits("features"), checkpoint, weights, descriptors)
    return [
        Step(f"render {main} --preset=tiny", [long_run, *rendering], add=range(144)),
        Step(f"train --preset=tiny --config={weak_recipe}", training + faults(index, switch)),
        Step(f"embed {extra}", faults(views, features, *commits("descriptors"), switch)),
        Step("evaluate --catalog=main", faults(*commits("rankings", "metrics"))),
        Step("neighbours -k 3", faults((on_workers, "neighbours/part"))),
        Step(  # another recipe: the switch changes model and index together
            "nightly --preset=tiny",
            faults(views, *commits("shapes"), weights, descriptors, index, switch, switch, switch),
            add=range(144, 156),
            remove=[1, 2],
        ),
        Step(  # test shapes alone: the model stays
            "nightly --preset=tiny",
            faults(features, switch, switch, *commits("neighbours")),
            add=[156, 160],
            remove=[4],
        ),
    ]


def run_steps(steps: list[Step], minio: Minio, proxy: Proxy, cluster: Cluster) -> Findings:
    findings = Findings()
    minio.put_shapes(f"{SOURCE}/extra", range(1000, 1008))
    for step in steps:
        print(f"vnn {step.command}", flush=True)
        minio.put_shapes(f"{SOURCE}/main", step.add)
        for number in step.remove:
            minio.s3.delete_object(Bucket=BUCKET, Key=f"{SOURCE}/main/{shape_id(number)}")
        if failure := _wait(_start(step, CLEAN, cluster)):
            raise RuntimeError(f"the clean run failed: {failure}")
        saboteur = Saboteur(minio, cluster, step.faults)
        with patch.object(proxy, "answer", saboteur):
            ends = _run_until_done(step, saboteur, findings)
        _check_work(saboteur, ends, findings)
        findings.faults.update(fault.kind for fault in step.faults if fault.struck)
        findings.problems += audit.differences(minio, CLEAN, FAULTY)
    return findings


def _run_until_done(step: Step, saboteur: Saboteur, findings: Findings) -> list[float]:
    """Returns the time at which each attempt ended."""
    ends = []
    while True:
        started = time.time()
        saboteur.driver = _start(step, FAULTY, saboteur.cluster)
        failure = _wait(saboteur.driver)
        ends.append(time.time())
        saboteur.wait_for_repair()
        struck = [fault for fault in step.faults if (fault.struck or 0) > started]
        print(
            *(f"  {fault}\n" for fault in struck), f"    -> {failure or 'ok'}", sep="", flush=True
        )
        if not audit.release_is_whole(saboteur.minio, FAULTY):
            findings.problems.append(f"{step.command}: a release lacks its index")
        if not failure:
            return ends
        if not struck:
            raise RuntimeError(f"a rerun failed with no fault: {failure}")


def _start(step: Step, store: str, cluster: Cluster) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "vnn", *step.command.split(), f"--store=s3://{BUCKET}/{store}"]
    return subprocess.Popen(
        command,
        env=cluster.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def _wait(driver: subprocess.Popen[str]) -> str | None:
    """Why the command failed, if it did."""
    try:
        output, _ = driver.communicate(timeout=STEP_SECONDS)
    finally:
        driver.kill()
    if driver.returncode > 0:
        return output if "Traceback" in output else output.splitlines()[-1]
    return "killed" if driver.returncode else None


def _check_work(saboteur: Saboteur, ends: list[float], findings: Findings) -> None:
    """Lost time is the age, when a fault struck, of the oldest work that was then done again."""
    done, committed = audit.work_history(saboteur.minio, FAULTY, saboteur.reads)
    strikes = [fault.struck for fault in saboteur.faults if fault.struck]
    lost = 0.0
    for work, moments in done.items():
        if work in committed and max(moments) > committed[work]:
            findings.problems.append(f"committed work was done again: {work}")
        for first, again in pairwise(sorted(moments)):
            end = min([again, *(moment for moment in ends if moment > first)])
            lost = max([lost, *(strike - first for strike in strikes if strike <= end)])
    if len(set(saboteur.checkpoints)) < len(saboteur.checkpoints):
        findings.problems.append("a checkpointed epoch was trained again")
    if lost > MOST_LOST_SECONDS:
        findings.problems.append(f"{lost:.0f} s of work was lost")
    findings.most_lost_seconds = max(findings.most_lost_seconds, lost)


def main(small_disk: Path, seed: int = 0) -> None:
    if shutil.disk_usage(small_disk).total > LARGEST_DISK:
        raise typer.BadParameter(f"{small_disk} would be filled: use a tmpfs of at most 2 GiB")
    with (
        tempfile.TemporaryDirectory(dir=small_disk) as folder,
        Minio(Path(folder)) as minio,
        Proxy(minio.port) as proxy,
        two_node_cluster(minio.job_environment(proxy.port)) as cluster,
    ):
        weak_recipe = cluster.folder / "weak.yaml"
        weak_recipe.write_text("train: {rate: 1.0e-9}\nranking: {shortlist: 50}")
        findings = run_steps(plan(seed, weak_recipe), minio, proxy, cluster)
        models = {row["model"] for row in minio.rows(f"{FAULTY}/releases")}
    if findings.faults.total() < FEWEST_FAULTS or len(models) < 2:
        findings.problems.append("too few faults struck, or no night changed the model")
    print(f"{findings.faults.total()} faults: {dict(findings.faults)}")
    print(f"most uncommitted work lost to one: {findings.most_lost_seconds:.1f} s")
    if findings.problems:
        sys.exit("\n".join(findings.problems))
    print("every table equals the clean run's, and no committed work was done again")


if __name__ == "__main__":
    typer.run(main)
