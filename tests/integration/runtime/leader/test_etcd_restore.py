"""The operator and a worker process go on correctly when etcd is restored from a snapshot under them."""

import math
from contextlib import contextmanager

import pytest

from goalkeeper.objects.identity import version_of
from tests.support.cluster import start_cluster
from tests.support.etcd import restore_snapshot, take_snapshot
from tests.support.manifests import config_map, goal, keeps, manifest, query, task, task_handler, transition
from tests.support.operators import Operators
from tests.support.proxy import FaultProxy
from tests.support.waiting import consistently, eventually
from tests.support.workers import Workers

NOTICED = "etcd seems to be restored"


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(audit_log=False) as own:
        yield own


@pytest.fixture
def proxy(cluster):
    with FaultProxy(cluster) as proxy:
        yield proxy
    cluster.reset()


@contextmanager
def restoring_operator(cluster, proxy, namespace, **options):
    """An operator that must have started over once, cleanly, by the end of the block."""
    with Operators(cluster) as operators:
        running = operators("--namespace", namespace, kubeconfig=proxy.kubeconfig, **options)
        try:
            yield running
        finally:
            print(running.log)
        assert running.metric("goalkeeper_cluster_restores_total") == 1
        assert running.stop() == 0
        assert "Traceback" not in running.log and "ERROR" not in running.log


def churn(cluster, times):
    """Moves the cluster's resourceVersion on, and gives it."""
    for number in range(times):
        stored = cluster.apply(config_map("noise", "default", {"n": str(number)}))
    return version_of(stored)


def restore_and_overtake(cluster):
    """Leaves the cluster's version past every watch's, as `etcdutl snapshot restore --bump-revision` does."""
    known = churn(cluster, 1)
    restore_snapshot(cluster)
    while churn(cluster, 10) <= known:
        pass


@pytest.mark.parametrize(
    ("leader_elect", "overtaken"),
    [(False, False), (True, True)],
    ids=["behind the watches", "past the watches again"],
)
def test_it_starts_over_with_what_was_restored(cluster, proxy, leader_elect, overtaken):
    namespace = cluster.new_namespace()

    def has(value):
        return lambda: cluster.data("target", namespace) == {"a": value}

    with restoring_operator(cluster, proxy, namespace, leader_elect=leader_elect) as running:
        cluster.apply(config_map("target", namespace), keeps("keep", namespace, "target", {"a": "before"}))
        cluster.wait_for_phase("Goal", "keep", namespace, "Met")
        take_snapshot(cluster)
        churned = churn(cluster, 50)
        cluster.apply(keeps("keep", namespace, "target", {"a": "after"}))
        eventually(has("after"))
        eventually(lambda: not leader_elect or version_of(cluster.get("Lease", "goalkeeper", namespace)) > churned)

        with proxy.outage():
            (restore_and_overtake if overtaken else restore_snapshot)(cluster)
            assert has("before")()

        running.wait_until(lambda: NOTICED in running.log)
        running.wait_until_ready()
        cluster.apply(config_map("target", namespace, {"a": "drifted"}))
        eventually(has("before"))
        consistently(has("before"))


def test_an_undone_edit_is_noticed_though_a_status_write_has_made_the_goal_newer(cluster, proxy):
    namespace = cluster.new_namespace()

    def observed_generation():
        return cluster.status("Goal", "keep", namespace)["observedGeneration"]

    with restoring_operator(cluster, proxy, namespace) as running:
        cluster.apply(config_map("target", namespace, {"a": "1"}), keeps("keep", namespace, "target", {"a": "1"}))
        cluster.wait_for_phase("Goal", "keep", namespace, "Met")
        take_snapshot(cluster)
        with proxy.fail(500, method="PATCH|POST"), proxy.fail(500, path="/status") as status:
            cluster.apply(keeps("keep", namespace, "target", {"a": "1"}, priority="high"))
            eventually(lambda: status.hits)
            reads = proxy.outage(method="GET")
            restore_and_overtake(cluster)
        eventually(lambda: observed_generation() == 2)
        proxy.expire_watches(path=r"/goals\?", times=1)  # as `--mark-compacted` does
        reads.end()

        running.wait_until(lambda: NOTICED in running.log)
        eventually(lambda: observed_generation() == 1)


def test_an_undone_repair_is_made_again_though_no_watch_had_told_of_it(cluster, proxy):
    namespace = cluster.new_namespace()
    service = manifest("v1", "Service", "db", namespace, spec={"selector": {"zone": "a"}, "ports": [{"port": 5432}]})
    move = transition("move", patch={"target": "db", "body": {"spec": {"selector": {"zone": "b"}}}})

    def is_moved():
        return cluster.get("Service", "db", namespace)["spec"]["selector"] == {"zone": "b"}

    with restoring_operator(cluster, proxy, namespace) as running:
        with proxy.fail(500, method="PATCH|POST", path="/status|/configmaps"):  # or they would tell of the restore
            with proxy.delay(math.inf, method="PATCH", path="/services/") as repair:
                cluster.apply(
                    service, goal("move", namespace, observe={"db": query("db", kind="Service")}, transitions=[move])
                )
                eventually(lambda: repair.hits)
                proxy.silence_watches()
                unheard = proxy.delay(math.inf, watch=True)
                take_snapshot(cluster)
            eventually(lambda: running.metric("goalkeeper_writes_total") and is_moved())

            with proxy.outage():
                unheard.end()
                restore_and_overtake(cluster)
                assert not is_moved()
            running.wait_until(lambda: NOTICED in running.log)

        eventually(is_moved)
        cluster.wait_for_phase("Goal", "move", namespace, "Met")


def test_a_worker_process_ends_when_a_claim_is_undone_that_no_watch_had_told_of(cluster, proxy, tmp_path):
    namespace, flag = cluster.new_namespace(grant=False), tmp_path / "flag"
    cluster.apply(task_handler("block", namespace, external=True))

    with Workers(cluster, namespace, server=proxy.url) as workers:
        worker = workers("--task-lease", "10m")
        with proxy.delay(math.inf, method="PUT|PATCH") as claim:
            cluster.create(task("one", namespace, "block", data={"file": str(flag)}))
            eventually(lambda: claim.hits)
            proxy.silence_watches()
            unheard = proxy.delay(math.inf, watch=True)
            take_snapshot(cluster)
        eventually(flag.exists)

        with proxy.outage():
            unheard.end()
            restore_and_overtake(cluster)

        eventually(lambda: worker.process.poll() == 1)
        assert NOTICED in worker.log
