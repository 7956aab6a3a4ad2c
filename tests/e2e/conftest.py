import json
import os
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from goalkeeper.sandbox.binaries import fetch
from tests.e2e.node import start_node
from tests.support.api import documents
from tests.support.processes import COMMAND


class Tools:
    """kubectl, helm and goalkeeper, bound to one kubeconfig whatever the environment says."""

    def __init__(self, kubeconfig):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
        self._env = inherited | {"KUBECONFIG": str(kubeconfig)}

    def run(self, *arguments, stdin="", check=True):
        command = list(map(str, arguments))
        done = subprocess.run(command, env=self._env, input=stdin, capture_output=True, text=True)
        assert not (check and done.returncode), f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def kubectl(self, *arguments, **options):
        return self.run(fetch() / "kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.run(fetch() / "helm", *arguments, **options)

    def goalkeeper(self, *arguments):
        return self.run(*COMMAND, *arguments)

    def apply(self, namespace, *sources):
        items = {"apiVersion": "v1", "kind": "List", "items": list(documents(*sources))}
        self.kubectl("apply", "-n", namespace, "--filename=-", stdin=json.dumps(items))

    def get(self, namespace, *what):
        return json.loads(self.kubectl("get", "-n", namespace, *what, "--output=json"))


@pytest.fixture(scope="session")
def tools():
    given = os.environ.get("E2E_KUBECONFIG")
    if "E2E_IMAGE" not in os.environ:
        pytest.exit("run these tests with `make e2e`", returncode=2)
    with nullcontext(given) if given else start_node(Path(os.environ["E2E_ARCHIVES"])) as kubeconfig:
        yield Tools(kubeconfig)
