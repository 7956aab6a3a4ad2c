"""What users install: a wheel built from the source distribution, with only its declared dependencies."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from goalkeeper.sandbox.processes import free_port
from tests.support.chart import ROOT
from tests.support.manifests import config_map, keeps

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = ROOT / "image-requirements.txt"


def run(*command, cwd):
    # The first would hide the wheel, and with the second each command would compile its imports anew.
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def scripts(wheel):
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=wheel.parent)
    scripts = wheel.parent / "venv" / "bin"
    run(sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-compile", wheel, cwd=wheel.parent)
    return scripts


def test_the_wheel_holds_every_file_of_the_package(wheel):
    source = ROOT / "operator"
    files = (path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts)

    assert {str(path.relative_to(source)) for path in files} <= set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_holds_the_licence(wheel):
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in zipfile.ZipFile(wheel).namelist())


def test_the_installed_command_has_the_library(scripts, tmp_path):
    run(scripts / "goalkeeper", "init", "nightly-task", cwd=tmp_path)

    assert "passed  queues one Task a night" in run(scripts / "goalkeeper", "test", "nightly-task", cwd=tmp_path).stdout


@pytest.mark.parametrize("command", ["goalkeeper", "kubectl-goalkeeper"])
def test_the_installed_command_plans_outside_the_checkout(scripts, tmp_path, command):
    objects = [config_map("mode", "shop"), keeps("g", "shop", "mode", {"mode": "good"})]
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(objects))

    plan = json.loads(run(scripts / command, "plan", "-f", "shop.yaml", "-o", "json", cwd=tmp_path).stdout)

    assert [write["target"]["name"] for write in plan["writes"]] == ["mode"]


def test_the_installed_operator_repairs_a_goal(scripts, cluster, namespace):
    cluster.apply(config_map("mode", namespace), keeps("g", namespace, "mode", {"mode": "good"}))
    command = [scripts / "goalkeeper", "run", f"--listen=127.0.0.1:{free_port()}"]
    operator = cluster.plane.processes.spawn("installed", command, env=cluster.plane.environment())
    try:
        cluster.wait_for_phase("Goal", "g", namespace, "Met", timeout=120)
    finally:
        operator.kill()
        print(cluster.plane.processes.log_of("installed").read_text())

    assert cluster.data("mode", namespace) == {"mode": "good"}


def test_the_images_pins_meet_the_declared_dependencies():
    pins = dict(line.split("==") for line in PINS.read_text().splitlines() if not line.startswith("#"))
    versions = {canonicalize_name(name): version for name, version in pins.items()}

    for wanted in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["grpc"]):
        assert versions[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def test_the_chart_installs_this_version():
    assert yaml.safe_load((ROOT / "charts/goalkeeper/Chart.yaml").read_text())["appVersion"] == PROJECT["version"]
