"""The deployment files, against published schemas and linters, and Ray's own autoscaler."""

import json
import re
import shutil
import subprocess
import sysconfig
from datetime import datetime

import cfnlint.api
import kubernetes_validate
import pytest
import ray
import yaml
from cronsim import CronSim
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.autoscaler._private.util import validate_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated.common_pb2 import LABEL_OPERATOR_NOT_IN

from benchmarks.autoscaling import launcher_settings
from benchmarks.testbed import CHECKOUT
from vnn.cli.main import app
from vnn.pipelines.runtime.cluster import CPU_NODES

KUBERNETES = "1.34"
COMMANDS = {command.callback.__name__ for command in app.registered_commands}


def documents(name):
    return list(yaml.safe_load_all((CHECKOUT / name).read_text()))


def launcher_config():
    return documents("ray_cluster.yaml")[0]


def kuberay_config():
    [job] = documents("infra/rayjob.yaml")
    cluster = {
        "metadata": {"name": "vnn", "namespace": "vnn"},
        "spec": job["spec"]["rayClusterSpec"],
    }
    return _derive_autoscaling_config_from_ray_cr(cluster)


def launched(config, count, resources, selector=None):
    """The nodes that Ray's autoscaler would start for this many tasks."""
    rules = [
        (label, LABEL_OPERATOR_NOT_IN, [value.removeprefix("!")])
        for label, value in (selector or {}).items()
    ]
    task = ResourceRequestUtil.make(resources, label_selectors=[rules] if rules else None)
    types = AutoscalingConfig(config, skip_content_hash=True).get_node_type_configs()
    del types[config["head_node_type"]]
    demand = ResourceRequestUtil.group_by_count([task] * count)
    request = SchedulingRequest(True, types, config["max_workers"], resource_requests=demand)
    reply = ResourceDemandScheduler().schedule(request)
    return {launch.instance_type: launch.count for launch in reply.to_launch}


def test_the_cluster_file_meets_rays_schema_and_opens_no_dashboard():
    config = launcher_config()
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]


@pytest.mark.parametrize("config", [launcher_config, kuberay_config])
def test_rendering_starts_spot_nodes_alone_and_encoding_starts_gpus(config):
    assert launched(config(), 700, {"CPU": 1}, CPU_NODES) == {"cpu-spot": 20}
    assert launched(config(), 2, {"CPU": 1, "GPU": 1}) == {"gpu": 2}


def kuberay_settings():
    [job] = documents("infra/rayjob.yaml")
    [head] = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable["value"] for variable in head["env"]}


def test_each_cluster_file_tells_jobs_how_far_its_groups_can_grow():
    told = launcher_settings(launcher_config()), kuberay_settings()
    for config, settings in zip((launcher_config(), kuberay_config()), told, strict=True):
        most = {"CPU": 0, "GPU": 0}
        for group in config["available_node_types"].values():
            resource = "GPU" if "GPU" in group["resources"] else "CPU"
            most[resource] += group["resources"][resource] * group.get("max_workers", 0)
        assert {name: int(settings[f"VNN_MAX_{name}S"]) for name in most} == most


def test_the_launcher_gives_the_gpu_to_the_containers_of_gpu_nodes_alone():
    config = AutoscalingConfig(launcher_config(), skip_content_hash=True)
    for name, group in launcher_config()["available_node_types"].items():
        options = config.get_docker_config(name).get("worker_run_options", ())
        assert ("--env=NVIDIA_VISIBLE_DEVICES=all" in options) == ("GPU" in group["resources"])


def test_one_module_alone_reaches_into_ray():
    files = [file for name in ("pipelines", "jobs") for file in (CHECKOUT / name).rglob("*.py")]
    private = [file.name for file in files if re.search(r"\bray(\.\w+)*\._", file.read_text())]
    assert private == ["ray_internals.py"]


def test_kubernetes_objects_and_the_rayjobs_pods_meet_the_strict_schemas():
    [job] = documents("infra/rayjob.yaml")
    cluster = job["spec"]["rayClusterSpec"]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **group["template"]}
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])
    ]
    for resource in (*pods, *documents("infra/accounts.yaml"), *documents("infra/cronjob.yaml")):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    assert (cluster["authOptions"], cluster["rayVersion"]) == ({"mode": "token"}, ray.__version__)
    assert job["spec"]["entrypoint"].split()[1] in COMMANDS


def test_the_schedules_are_valid():
    [cronjob] = documents("infra/cronjob.yaml")
    assert next(CronSim(cronjob["spec"]["schedule"], datetime(2030, 1, 1))).day == 1
    lines = (CHECKOUT / "infra/crontab").read_text().splitlines()
    entries = [line.split(maxsplit=5) for line in lines if line[0].isdigit()]
    assert {command.split()[1] for *_, command in entries} == {"nightly", "vacuum"} <= COMMANDS
    for *fields, command in entries:
        CronSim(" ".join(fields), datetime(2030, 1, 1))
        subprocess.run(["sh", "-n", "-c", command], check=True)


def test_the_bucket_policy_passes_awss_linter():
    policy = json.loads((CHECKOUT / "infra/bucket-policy.json").read_text())
    properties = {"Bucket": "example-vnn", "PolicyDocument": policy}
    template = {
        "Resources": {"Policy": {"Type": "AWS::S3::BucketPolicy", "Properties": properties}}
    }
    assert cfnlint.api.lint(json.dumps(template)) == []


def test_the_lifecycle_rule_ends_abandoned_uploads_wherever_a_job_may_write(s3, bucket):
    lifecycle = json.loads((CHECKOUT / "infra/bucket-lifecycle.json").read_text())
    s3.put_bucket_lifecycle_configuration(Bucket=bucket.name, LifecycleConfiguration=lifecycle)
    [rule] = s3.get_bucket_lifecycle_configuration(Bucket=bucket.name)["Rules"]
    assert rule.keys() == {"ID", "Status", "Filter", "AbortIncompleteMultipartUpload"}
    assert rule["Status"] == "Enabled"
    statements = json.loads((CHECKOUT / "infra/bucket-policy.json").read_text())["Statement"]
    [writable] = [s["Resource"] for s in statements if "s3:PutObject" in s["Action"]]
    assert writable == [f"arn:aws:s3:::example-vnn/{rule['Filter']['Prefix']}*"]


def test_the_dockerfile_passes_hadolint_and_its_context_holds_what_the_install_needs():
    hadolint = shutil.which("hadolint", path=sysconfig.get_path("scripts"))
    if not hadolint:
        pytest.skip("hadolint is not installed")
    subprocess.run([hadolint, CHECKOUT / "infra/Dockerfile"], check=True)
    lines = (CHECKOUT / ".dockerignore").read_text().splitlines()
    kept = [line.removeprefix("!") for line in lines if line.startswith("!")]
    assert [name for name in kept if not (CHECKOUT / name).exists()] == []
