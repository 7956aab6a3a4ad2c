"""Real `goalkeeper run` processes."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from goalkeeper.sandbox.processes import free_port
from tests.support.processes import COMMAND, ProcessUnderTest


class Operator(ProcessUnderTest):
    def __init__(self, cluster, flags, kubeconfig, env):
        super().__init__(cluster, "operator")
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self._command = [*COMMAND, "run", "--listen", address, *map(str, flags)]
        self._env = cluster.plane.environment() | {"KUBECONFIG": str(kubeconfig), "PYTHONUNBUFFERED": "1"} | env
        self._is_plain = not env
        self.spawn(self._command, self._env, is_plain=self._is_plain)

    def request(self, method, path, **options):
        """A urllib3 response; options are such as `json=` and `headers=`."""
        return urllib3.request(method, self.url + path, retries=False, timeout=30, **options)

    def answers(self, path):
        try:
            return self.request("GET", path).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def wait_until_ready(self, **waiting):
        self.wait_until(lambda: self.answers("/readyz"), **waiting)

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels."""
        lines = self.request("GET", "/metrics").data.decode().splitlines()
        # Tests poll this, and parsing every line is slow.
        families = text_string_to_metric_families("\n".join(line for line in lines if line.startswith(name)))
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def restart(self):
        """Kills it if need be, and starts it again with the same flags and address."""
        self.kill()
        self.spawn(self._command, self._env, is_plain=self._is_plain)
        self.wait_until_ready()


class Operators:
    """Starts operators when called, and kills them all when its `with` block ends."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.started = []

    def __call__(self, *flags, leader_elect=False, kubeconfig=None, env=None, wait=True):
        """Unless given a kubeconfig, it runs as the user OPERATOR_USER, who has every right."""
        kubeconfig = kubeconfig or self._cluster.plane.write_kubeconfig(self._cluster.operator_token)
        election = () if leader_elect else ("--no-leader-elect",)
        operator = Operator(self._cluster, [*election, *flags], kubeconfig, env or {})
        self.started.append(operator)
        if wait:
            operator.wait_until_ready()
        return operator

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for operator in self.started:
            operator.kill()
