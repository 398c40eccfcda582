"""A short run of the fault harness, benchmarks/faults.py."""

import sys

import pytest

from benchmarks.faults import SOURCE, Step, commit, run_steps
from benchmarks.injection import DRIVER, ERRORS, NODE, WORKER, Fault
from benchmarks.testbed import BUCKET


@pytest.mark.skipif(sys.platform != "linux", reason="the harness finds workers by their titles")
@pytest.mark.slow
def test_after_faults_and_reruns_the_store_equals_a_clean_one(minio, proxy, nodes):
    faults = [
        Fault(WORKER, "views/part"),
        Fault(NODE, "views/part", lands=True),
        Fault(ERRORS, commit("views"), lands=True),
        Fault(DRIVER, commit("releases")),
    ]
    step = Step(f"embed s3://{BUCKET}/{SOURCE}/main --up=z", faults, add=range(12))
    findings = run_steps([step], minio, proxy, nodes)
    assert (findings.faults.total(), findings.problems) == (4, [])
