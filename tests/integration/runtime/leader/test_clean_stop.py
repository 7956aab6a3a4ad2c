"""SIGTERM stores what there is to store, and exits with 0 whatever is going on."""

import math

import pytest

from tests.support.manifests import goal, task, task_handler, transition
from tests.support.waiting import consistently, eventually


@pytest.mark.usefixtures("new_interpreter")
def test_progress_is_stored_before_the_exit(cluster, namespace, operator, receiver):
    steps = [transition("call", http={"url": receiver.url}), transition("pause", wait={"duration": "5m"})]
    cluster.apply(goal("once", namespace, transitions=steps))
    process = operator("--allow-http-host", receiver.host)
    eventually(lambda: receiver.calls)

    assert process.stop() == 0

    assert cluster.status("Goal", "once", namespace)["phase"] == "Running"
    process.restart()
    consistently(lambda: len(receiver.calls) == 1)


@pytest.mark.usefixtures("new_interpreter")
def test_claims_that_were_not_started_are_handed_back(cluster, namespace, operator, receiver):
    def phases():
        return [cluster.status("Task", name, namespace)["phase"] for name in "abc"]

    receiver.answering.clear()
    cluster.apply(task_handler("call", namespace, transition("call", http={"url": receiver.url})))
    cluster.apply(task(name, namespace, "call") for name in "abc")
    process = operator("--allow-http-host", receiver.host, "--workers", 1)
    eventually(lambda: receiver.calls and phases() == ["Processing"] * 3)

    assert process.stop() == 0

    assert phases()[1:] == ["Pending", "Pending"]
    assert "Traceback" not in process.log


@pytest.mark.usefixtures("new_interpreter")
def test_it_stops_while_the_api_server_hangs(operator, proxy):
    process = operator(kubeconfig=proxy.kubeconfig, leader_elect=True)
    eventually(lambda: process.metric("goalkeeper_leader"))

    with proxy.delay(math.inf) as hanging:
        eventually(lambda: hanging.hits)
        assert process.stop() == 0

    assert "Traceback" not in process.log
