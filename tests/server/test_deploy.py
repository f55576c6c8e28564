import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kubeflow_trainer_api.models import TrainerV1alpha1TrainJob

from harness import EXECUTABLE, ROOT, needs_program
from servers import Server

DEPLOY = ROOT / "deploy"


def keys_in(value):
    if isinstance(value, dict):
        return {(key, *rest) for key, inner in value.items() for rest in keys_in(inner)}
    return {rest for inner in value for rest in keys_in(inner)} if isinstance(value, list) else {()}


def test_the_servers_manifests_are_valid(machine):
    validate = Path(sys.executable).with_name("kubernetes-validate")
    out = machine.call("--strict", DEPLOY / "kubernetes/server.yaml", program=validate).stdout
    assert out.count("passed for resource") == 2


def test_the_training_job_is_valid_and_names_the_server():
    job = yaml.safe_load((DEPLOY / "kubeflow/train-job.yaml").read_text())
    # Its models drop a key that they do not know.
    assert keys_in(TrainerV1alpha1TrainJob.from_dict(job).to_dict()) >= keys_in(job)
    _, service = yaml.safe_load_all((DEPLOY / "kubernetes/server.yaml").read_text())
    url = f"http://{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
    assert url in job["spec"]["trainer"]["command"]


def test_the_commands_of_the_image_and_its_users_start_a_server(machine):
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["server"]
    deployment, _ = yaml.safe_load_all((DEPLOY / "kubernetes/server.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    start = json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[1])
    assert not {"command", "args"} & {*compose, *container}
    assert set(compose["environment"]) == {variable["name"] for variable in container["env"]}
    machine.variables = {"JOULEMARK_TOKEN": "0123456789abcdef", "JOULEMARK_DATABASE": "jobs.db"}
    assert set(machine.variables) == set(compose["environment"])
    server = Server(machine, *[word.replace("0.0.0.0:9878", "0") for word in start[1:]])
    for probe in ("livenessProbe", "readinessProbe"):
        server.ok(container[probe]["httpGet"]["path"])
    assert (start[0], (machine.folder / "jobs.db").exists()) == ("server", True)


def test_the_servers_unit_starts_a_server(machine):
    unit = (DEPLOY / "joulemark-server.service").read_text()
    unit = re.sub("%[dS]", str(machine.folder), unit)
    keys = dict(re.findall(r"^(\w+)=(.*)", unit, re.M))
    machine.write(keys["LoadCredential"].split(":")[0], "0123456789abcdef\n")
    (machine.folder / keys["StateDirectory"]).mkdir()
    machine.variables = dict([keys["Environment"].split("=")])
    _, command, *options = keys["ExecStart"].split()
    Server(machine, *options, "--listen", 0).ok("/healthz")
    assert (command, len(list(machine.folder.glob("*/joulemark.db")))) == ("server", 1)


@needs_program("systemd-analyze")
@pytest.mark.parametrize("unit", sorted(DEPLOY.glob("*.service")), ids=lambda unit: unit.stem)
def test_systemd_finds_nothing_wrong_with_a_unit(machine, unit):
    machine.write(
        unit.name, re.sub(r"(?m)^ExecStart=\S+", f"ExecStart={EXECUTABLE}", unit.read_text())
    )
    done = subprocess.run(
        ["systemd-analyze", "verify", machine.folder / unit.name],
        capture_output=True,
        text=True,
        check=True,
    )
    assert unit.name not in done.stderr
