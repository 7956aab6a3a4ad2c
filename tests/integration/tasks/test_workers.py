"""Worker processes on the real API server, with the least rights."""

import subprocess
import sys

import pytest

from tests.support.api import ApiError
from tests.support.commands import goalkeeper
from tests.support.examples import EXAMPLES
from tests.support.manifests import task, task_handler, transition
from tests.support.waiting import consistently, eventually
from tests.support.workers import Workers

TYPES = ("work", "echo", "typed", "fail", "block", "sleep")


class Queue:
    """A namespace with an external handler for each type."""

    def __init__(self, cluster):
        self.cluster, self.namespace, self._count = cluster, cluster.new_namespace(grant=False), 0
        retry = {"limit": 1, "backoff": "10ms"}
        cluster.apply(task_handler(name, self.namespace, external=True, retry=retry) for name in TYPES)

    def add(self, type, **data):
        self._count += 1
        return self.cluster.create(task(f"task-{self._count}", self.namespace, type, data=data))["metadata"]["name"]

    def status(self, name):
        return self.cluster.status("Task", name, self.namespace)

    def wait(self, name, phase="Completed"):
        return self.cluster.wait_for_phase("Task", name, self.namespace, phase)

    def start(self, type, flag):
        name = self.add(type, file=str(flag))
        eventually(lambda: flag.exists() and flag.read_text() == "started")
        return name


@pytest.fixture(scope="module", params=["patch update", "patch"])
def served(request, cluster):
    """A queue with one worker process, for all tests that leave it running."""
    queue = Queue(cluster)
    with Workers(cluster, queue.namespace, status_verbs=request.param) as workers:
        worker = workers("--task-lease", "4s", "--batch-size", 1)
        yield queue
        assert worker.stop() == 0, worker.log
    cluster.reset()


@pytest.mark.parametrize("value", [{"a": None, "b": [None, {"c": None}]}, {"width": 320}, [1, "é"], 2**63 - 1, False])
def test_the_return_value_is_the_result(served, value):
    status = served.wait(served.add("echo", value=value))

    assert status["result"] == value
    assert status.keys() == {"phase", "attempts", "result", "finishedAt", "sequence"}


def test_an_exception_is_retried(served):
    status = served.wait(served.add("fail", how="once"))

    assert status["attempts"] == 2 and "traceback" not in status


@pytest.mark.parametrize(
    ("type", "data", "attempts", "message"),
    [
        ("fail", {"how": "permanent"}, 1, "no such customer"),
        ("fail", {"how": "exit"}, 2, "SystemExit: 3"),
        ("fail", {"how": "set"}, 1, "its result is not JSON: it holds a value of type set"),
        ("fail", {"how": "large", "size": 2**21}, 1, "its result has 2,097,154 bytes"),
        ("fail", {"how": "large", "size": 10**6, "padding": "x" * 600_000}, 1, "its result cannot be stored: "),
        ("typed", {"amount": "many"}, 1, "spec.data.amount: Input should be a valid integer"),
        ("echo", {}, 2, "KeyError: 'value'"),
    ],
    ids=["permanent", "exit", "not JSON", "too large", "too large for etcd", "bad data", "async"],
)
def test_a_failure_names_its_cause(served, type, data, attempts, message):
    status = served.wait(served.add(type, **data), "Failed")

    assert status["message"].startswith(message) and status["attempts"] == attempts


def test_the_traceback_is_the_users_own_bounded_and_printable(served):
    short, long = (served.add("fail", how=how) for how in ("permanent", "long"))

    text = served.wait(short, "Failed")["traceback"]
    assert "in fail\n" in text and "runner.py" not in text
    text = served.wait(long, "Failed")["traceback"]
    assert 3000 < len(text.encode()) <= 4096 and text.replace("\n", "").isprintable()


def test_a_claim_is_renewed_while_a_function_blocks_and_others_run_beside_it(served, tmp_path):
    name = served.start("block", tmp_path / "flag")
    expiries = set()

    served.wait(served.add("typed", amount=3))
    eventually(lambda: expiries.add(served.status(name)["claim"]["expiresAt"]) or len(expiries) > 3)

    assert (tmp_path / "flag").read_text() == "started"
    (tmp_path / "flag").unlink()
    assert served.wait(name)["attempts"] == 1


@pytest.mark.parametrize("type", ["block", "sleep"])
def test_a_function_sees_that_its_task_was_deleted(served, tmp_path, type):
    name = served.start(type, tmp_path / "flag")

    served.cluster.delete("Task", name, served.namespace)

    eventually(lambda: (tmp_path / "flag").read_text() == "cancelled")
    (tmp_path / "flag").unlink()


def test_a_function_sees_a_lost_claim_and_its_late_result_is_dropped(served, tmp_path):
    name = served.start("block", tmp_path / "flag")
    claim = {"worker": "another/0", "expiresAt": "2099-01-01T00:00:00Z"}

    served.cluster.patch("Task", name, served.namespace, {"status": {"claim": claim}}, subresource="status")

    eventually(lambda: (tmp_path / "flag").read_text() == "cancelled")
    (tmp_path / "flag").unlink()
    consistently(lambda: served.status(name)["claim"] == claim, duration=0.3)


@pytest.mark.usefixtures("new_interpreter")
def test_sigterm_hands_back_what_has_not_started_and_what_outlasts_the_grace_period(cluster, tmp_path):
    queue = Queue(cluster)
    quick, stuck = (queue.add("block", file=str(tmp_path / name)) for name in ("quick", "stuck"))
    waiting, _ = queue.add("work"), queue.add("work")  # a single one would be left for whichever worker is free first
    with Workers(cluster, queue.namespace) as workers:
        worker = workers("--workers", 2, "--batch-size", 2, "--grace-period", "1h")
        eventually(lambda: (tmp_path / "quick").exists() and (tmp_path / "stuck").exists())
        queue.wait(waiting, "Processing")

        worker.process.terminate()
        assert queue.wait(waiting, "Pending")["attempts"] == 0
        (tmp_path / "quick").unlink()
        queue.wait(quick)

        assert worker.stop() == 0  # the second signal ends the grace period
    assert (tmp_path / "stuck").read_text() == "cancelled"
    assert (queue.status(stuck)["phase"], queue.status(stuck)["attempts"]) == ("Pending", 0)


def test_missing_rights_are_named_at_the_start(cluster):
    namespace = cluster.new_namespace(grant=False)
    command = ("worker", "tests.support.worker_app:worker", "-n", namespace)

    done = cluster.run("goalkeeper", *command, check=False, kubeconfig=cluster.kubeconfig_for(namespace))

    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "patch tasks/status" in line and "goalkeeper rbac" in line


def test_the_server_refuses_an_external_handler_with_transitions(cluster):
    handler = task_handler("both", "default", transition("pause", wait={"duration": "1s"}), external=True)

    with pytest.raises(ApiError, match="an external handler takes no transitions"):
        cluster.create(handler, dryRun="All")


def test_the_examples_role_is_what_the_rbac_command_prints():
    printed = goalkeeper("rbac", "-f", EXAMPLES / "worker" / "policy.yaml").stdout

    assert (EXAMPLES / "worker" / "rbac.yaml").read_text() == printed


def test_the_example_runs_with_one_command(tmp_path):
    done = subprocess.run([sys.executable, EXAMPLES / "worker/run.py"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Completed: {'height': 240, 'width': 320}" in done.stdout
    assert "Failed: spec.data.width: " in done.stdout
    assert "Completed: {'sentTo': 'customer@example.com'}" in done.stdout
