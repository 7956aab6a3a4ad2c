"""The operator gets over faults of the API server and the network without a restart."""

import math

import pytest

from tests.support.manifests import config_map, keeps, manifest, query, task, task_handler, transition
from tests.support.shop import Shop, on_signal
from tests.support.waiting import consistently, eventually


@pytest.fixture
def running(cluster, namespace, operator, proxy, receiver):
    cluster.apply(config_map("target", namespace), keeps("keep", namespace, "target", {"a": "1"}))
    process = operator("--allow-http-host", receiver.host, kubeconfig=proxy.kubeconfig)
    cluster.wait_for_phase("Goal", "keep", namespace, "Met")
    yield process
    assert process.answers("/healthz")
    assert "Traceback" not in process.log and "seems to be restored" not in process.log


@pytest.fixture
def drift(cluster, namespace):
    return lambda: cluster.apply(config_map("target", namespace, {"a": "0"}))


@pytest.fixture
def repaired(cluster, namespace):
    return lambda: cluster.data("target", namespace) == {"a": "1"}


def test_a_silent_watch_reconnects(running, proxy, drift, repaired):
    assert proxy.silence_watches()

    drift()

    eventually(repaired, timeout=120)


@pytest.mark.parametrize("status", [429, 500])
def test_work_resumes_after_refusals(cluster, namespace, running, proxy, drift, repaired, status):
    with proxy.fail(status) as fault:
        drift()
        eventually(lambda: fault.hits)
        proxy.break_watches()
        eventually(lambda: fault.hits > 30)
        cluster.apply(keeps("other", namespace, "target", {"a": "1"}))

    eventually(repaired)
    cluster.wait_for_phase("Goal", "other", namespace, "Met")
    assert running.metric("goalkeeper_api_errors_total", code=str(status)) > 20


def test_work_resumes_after_the_api_server_restarts(cluster, namespace, running, drift, repaired):
    with cluster.apiserver_down():
        eventually(lambda: running.metric("goalkeeper_watches_healthy") == 0)
        assert running.answers("/healthz")

    drift()

    eventually(repaired)
    cluster.wait_for_phase("Goal", "keep", namespace, "Met")


def test_what_was_deleted_in_a_gap_does_not_run(cluster, namespace, running, proxy, receiver, drift, repaired):
    cluster.apply(task("doomed", namespace, "call"), task("kept", namespace, "call"))
    eventually(lambda: running.metric("goalkeeper_tasks", phase="Pending") == 2)

    with proxy.fail(500, watch=True):
        proxy.break_watches()
        eventually(lambda: running.metric("goalkeeper_watches", state="live") == 0)
        cluster.delete("Goal", "keep", namespace)
        cluster.delete("Task", "doomed", namespace)
        expiring = proxy.expire_watches()
    eventually(lambda: running.metric("goalkeeper_instances") == 0)
    expiring.end()
    drift()
    call = transition("call", http={"url": receiver.url, "body": {"name": "${task.metadata.name}"}})
    cluster.apply(task_handler("call", namespace, call))

    cluster.wait_for_phase("Task", "kept", namespace, "Completed")
    consistently(lambda: not repaired())
    assert [each.json for each in receiver.calls] == [{"name": "kept"}]


def test_a_status_that_could_not_be_written_is_written_later(cluster, namespace, running, proxy):
    with proxy.fail(500, path="/status") as fault:
        cluster.patch("Goal", "keep", namespace, {"spec": {"suspend": True}})
        eventually(lambda: fault.hits >= 2)

    assert cluster.wait_for_phase("Goal", "keep", namespace, "Suspended")


def test_an_outage_at_start_is_waited_out(operator, proxy):
    with proxy.fail(503) as fault:
        process = operator(kubeconfig=proxy.kubeconfig, wait=False)
        eventually(lambda: fault.hits >= 3)
        assert process.answers("/healthz")

    process.wait_until_ready()


def test_a_throttled_eviction_waits_and_spends_no_retry(cluster, namespace, running, proxy):
    cluster.apply(manifest("v1", "ServiceAccount", "default", namespace))
    cluster.create(manifest("v1", "Pod", "p", namespace, spec={"containers": [{"name": "c", "image": "none"}]}))
    evict = transition("evict", delete={"target": "pod", "evict": True})
    observe = {"pod": query("p", kind="Pod")}
    proxy.throttle(3, path="eviction", times=1)

    cluster.apply(task_handler("evict", namespace, evict, observe=observe), task("t", namespace, "evict"))

    assert cluster.wait_for_phase("Task", "t", namespace, "Completed")["attempts"] == 1
    assert sum("eviction" in path for _, path in proxy.requests) == 2


def test_a_watch_that_lags_in_one_api_version_loses_no_value_saved_in_another(cluster, namespace, running, proxy):
    shop = Shop(cluster, namespace)
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    before = {"minReplicas": 1, "maxReplicas": 3}
    shop.add(manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": scaled, **before}))
    shop.add(config_map("signal", namespace, {"state": "down"}))

    def sets(version, **spec):
        step = transition("set", patch={"target": "target", "body": {"spec": spec}, "revert": True})
        hpa = query("web", kind="HorizontalPodAutoscaler", apiVersion=f"autoscaling/{version}")
        shop.add(on_signal(version, step, observe={"target": hpa}))

    sets("v1", maxReplicas=6)
    shop.reaches("v1", "Met")
    assert proxy.silence_watches("/autoscaling/v1/")
    shop.patch("HorizontalPodAutoscaler", "web", {"metadata": {"labels": {"seen": "in-v2-only"}}})
    with proxy.delay(math.inf, method="PATCH", path="/autoscaling/v2/") as held:
        sets("v2", minReplicas=2)
        eventually(lambda: held.hits)
        shop.set("signal", note="v1 looks again, at a version from before the write on its way")
        shop.set("target", a="0")
        eventually(lambda: shop.data("target") == {"a": "1"})  # so the signal's change has been seen too
    shop.reaches("v2", "Met")
    proxy.break_watches("/autoscaling/v1/")

    shop.signal("up")

    shop.reaches("v1", "Inactive")
    shop.reaches("v2", "Inactive")
    after = shop.get("HorizontalPodAutoscaler", "web")["spec"]
    assert {field: after[field] for field in before} == before
