import json
import os
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from goalkeeper.sandbox import binaries
from goalkeeper.sandbox.control_plane import ControlPlane
from goalkeeper.sandbox.errors import SandboxError
from goalkeeper.sandbox.processes import free_port
from tests.support.examples import EXAMPLES
from tests.support.manifests import goal, query, set_data
from tests.support.processes import COMMAND
from tests.support.waiting import eventually


def processes_in(folder):
    """The command lines of the processes that work in the folder or name it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (process / "cmdline").read_bytes()
            if os.fsencode(folder) in command or os.readlink(process / "cwd").startswith(str(folder)):
                found.append(command)
    return found


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_command_prints_what_to_use_and_leaves_nothing_behind(tmp_path, number, status):
    own_config = tmp_path / "own-kubeconfig"
    own_config.write_text("not even YAML: [")
    env = os.environ | {"KUBECONFIG": str(own_config)}
    sandbox = subprocess.Popen([*COMMAND, "sandbox"], cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)
    try:
        printed = "".join(sandbox.stdout.readline() for _ in range(4))
        script = f"{printed}kubectl get goals,tasks -A && kubectl get namespace goalkeeper-system && helm list"
        subprocess.run(["sh", "-c", script], env=env, check=True)
        folder = Path(re.search(r"KUBECONFIG=(\S+)", printed)[1]).parent
        assert len(processes_in(folder)) >= 4  # the three servers and their reaper
    finally:
        sandbox.send_signal(number)

    assert sandbox.wait() == status
    eventually(lambda: not processes_in(folder) and not folder.exists())
    assert own_config.read_text() == "not even YAML: ["


def test_two_clusters_are_joined_already_and_the_guide_joins_another_namespace(tmp_path):
    guide = (EXAMPLES.parent / "docs" / "clusters.md").read_text()
    (tmp_path / "policy.yaml").write_text(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    joining = re.search(r"```sh\n(.*?)```", guide, re.DOTALL)[1]
    sandbox = subprocess.Popen([*COMMAND, "sandbox", "--clusters", "2"], stdout=subprocess.PIPE, text=True)
    try:
        printed = "".join(sandbox.stdout.readline() for _ in range(6))
        steps = [set_data("it", {"seen": "yes"})]
        policy = goal("there", "default", observe={"it": query("db", cluster="east")}, transitions=steps)
        script = f"""{printed}
            {shlex.join(COMMAND)} run --allow-http-host 127.0.0.1 --listen 127.0.0.1:{free_port()} &
            trap "kill $!" EXIT
            kubectl --context east create configmap db
            kubectl create -f -
            kubectl --context east wait configmap/db --for jsonpath={{.data.seen}}=yes --timeout 60s
            kubectl wait remotecluster/west --for jsonpath={{.status.clusterId}}=local --timeout 60s
            for context in east west; do
                kubectl --context $context create namespace shop
                kubectl --context $context -n shop create deployment web --image web
            done
            goalkeeper() {{ {shlex.join(COMMAND)} "$@"; }}
            {joining}
            kubectl -n shop wait goal/standby --for jsonpath={{.status.phase}}=Pending --timeout 60s
        """
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, input=json.dumps(policy), text=True, check=True)
    finally:
        sandbox.terminate()
    assert sandbox.wait() == 0


def test_a_server_that_cannot_start_is_named_and_the_rest_is_removed():
    plane = ControlPlane(apiserver_flags=["--no-such-flag"])

    with pytest.raises(SandboxError, match=r"kube-apiserver exited .*no-such-flag"), plane:
        pass

    assert not plane.folder.exists()


def test_a_frozen_child_dies_with_its_killed_owner():
    script = (
        "import os, signal; from goalkeeper.sandbox.processes import ProcessGroup\n"
        "group = ProcessGroup(); child = group.spawn('sleeper', ['nohup', 'sleep', '600'])\n"
        "child.send_signal(signal.SIGSTOP); os.waitpid(child.pid, os.WUNTRACED)\n"
        "print(group.folder, flush=True); os.kill(os.getpid(), signal.SIGKILL)"
    )
    folder = Path(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip())

    eventually(lambda: not processes_in(folder) and not folder.exists())


@pytest.fixture
def installs(tmp_path, monkeypatch):
    """Counts downloads into an empty cache. The first one breaks off half-way."""
    attempts = []

    async def install(packages, prefix, *, downloads):
        attempts.append(prefix)
        (prefix / "bin").mkdir(parents=True)
        if len(attempts) == 1:
            raise SandboxError("cut off")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(binaries, "_install", install)
    return attempts


def test_a_broken_download_is_made_again_once_for_all_who_wait(installs):
    with pytest.raises(SandboxError):
        binaries.fetch()

    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: binaries.fetch(), range(8)))

    assert folders == {installs[0] / "bin"}
    assert len(installs) == 2


def test_an_unusable_cache_gives_one_line(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "file")}

    done = subprocess.run([*COMMAND, "sandbox"], env=env, capture_output=True, text=True)

    assert done.returncode == 1
    assert re.fullmatch(r"error: cannot write to the cache .*: Not a directory\n", done.stderr)
