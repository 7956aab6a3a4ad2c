"""Real `goalkeeper worker` processes, which run the functions of tests/support/worker_app.py."""

import re
from pathlib import Path

from tests.support.manifests import rule
from tests.support.processes import COMMAND, ProcessUnderTest

ACCOUNT = "worker"
WATCHING = rule("list watch", "tasks taskhandlers", "goalkeeper.dev")


class WorkerUnderTest(ProcessUnderTest):
    def __init__(self, cluster, arguments, kubeconfig):
        super().__init__(cluster, "worker")
        env = cluster.plane.environment() | {"KUBECONFIG": str(kubeconfig), "WORKER_NAME": self.name}
        env["PYTHONPATH"] = ":".join(filter(None, (str(Path(__file__).parents[2]), env.get("PYTHONPATH"))))
        self.spawn([*COMMAND, "worker", *map(str, arguments)], env)

    @property
    def identity(self):
        """What its claims begin with, or None before it has started."""
        found = re.search(r"Started as (\S+)", self.log)
        return found and found[1]

    def wait_until_started(self):
        self.wait_until(lambda: self.identity)


class Workers:
    """Starts workers with the printed Role when called, and kills them all when its `with` block ends."""

    def __init__(self, cluster, namespace, status_verbs="patch update", **kubeconfig):
        self._cluster, self._namespace = cluster, namespace
        cluster.grant(namespace, ACCOUNT, WATCHING, rule(status_verbs, "tasks/status", "goalkeeper.dev"))
        self._kubeconfig = cluster.kubeconfig_for(namespace, ACCOUNT, **kubeconfig)
        self.started = []

    def __call__(self, *flags, app="worker", wait=True):
        arguments = [f"tests.support.worker_app:{app}", "--namespace", self._namespace, *flags]
        self.started.append(WorkerUnderTest(self._cluster, arguments, self._kubeconfig))
        if wait:
            self.started[-1].wait_until_started()
        return self.started[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.started:
            worker.kill()
