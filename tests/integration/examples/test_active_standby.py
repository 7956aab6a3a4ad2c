"""The active-standby policy as shipped, with only its printed rights. The operator runs in west."""

import json

import pytest

from goalkeeper.manifests.clusters import annotated_cluster, without_cluster_annotation
from tests.support.api import documents
from tests.support.commands import json_from
from tests.support.examples import EXAMPLES, add_namespaces, aim_probe, amend, complete_job, install
from tests.support.processes import COMMAND
from tests.support.proxy import FaultProxy
from tests.support.regions import kubeconfig, kubeconfig_secret
from tests.support.waiting import eventually

FOLDER = EXAMPLES / "active-standby"
EAST_DIES = ("--cut-off=east", "--probe=shop/east-site=Unhealthy")


@pytest.fixture
def east_proxy(cluster, other_cluster, receiver):
    sides = {"": cluster, "west": cluster, "east": other_cluster}
    add_namespaces(other_cluster, "shop")
    [state] = documents(FOLDER / "rehearsal" / "cluster.yaml")
    for obj in state["items"]:
        side, status = sides[annotated_cluster(obj)], obj.pop("status", None)
        side.apply(without_cluster_annotation(obj))
        if status:
            side.patch(obj["kind"], obj["metadata"]["name"], "shop", {"status": status}, subresource="status")
    install(cluster, "active-standby")
    aim_probe(cluster, "east-site", "shop", receiver.url)
    amend(cluster, "goal", "region-failover", "shop", for_="200ms", releaseAfter="200ms")
    amend(cluster, "remotecluster", "east", "shop", unreachableAfter="1s")
    with FaultProxy(other_cluster) as proxy:
        for name, server in (("east", proxy.url), ("west", cluster.url)):
            sides[name].apply(FOLDER / "clusters" / f"{name}.yaml")
            text = kubeconfig(server, sides[name].ca_file, token=sides[name].token_for("shop", f"goalkeeper-{name}"))
            cluster.apply(kubeconfig_secret(name, text), namespace="shop")
        yield proxy


def replicas(cluster, kind, name):
    return cluster.get(kind, name, "shop")["spec"]["replicas"]


def weights(cluster):
    return [each["weight"] for each in cluster.get("HTTPRoute", "web", "shop")["spec"]["rules"][0]["backendRefs"]]


def set_db_pods(cluster, count):
    status = {"replicas": count, "readyReplicas": count}
    cluster.patch("StatefulSet", "db", "shop", {"status": status}, subresource="status")


def test_east_dies_is_fenced_on_its_return_and_gets_the_shop_back(
    cluster, other_cluster, east_proxy, operator, receiver
):
    operator("--allow-http-host", "127.0.0.1")
    for name in ("region-failover", "fence-east"):
        cluster.wait_for_phase("Goal", name, "shop", "Inactive")
    foreseen = json_from(
        "plan", "--from-cluster", "--kubeconfig", cluster.kubeconfig, "--remote-context=west=sandbox", *EAST_DIES
    )
    assert [(each["transition"], each.get("cluster")) for each in foreseen["writes"]] == [
        ("scale-up-west", "west"),
        ("record-primary", None),
        ("promote", "west"),
        ("route-to-west", None),
    ]

    receiver.respond = lambda call: 503
    with east_proxy.refusing():
        cluster.wait_for_phase("Goal", "region-failover", "shop", "AwaitingApproval")
        assert (replicas(cluster, "Deployment", "web"), cluster.list("Job", "shop")) == (6, [])
        cluster.run(*COMMAND, "approve", "region-failover", "-n", "shop")
        [job] = eventually(lambda: cluster.list("Job", "shop"))
        complete_job(cluster, job)
        cluster.wait_for_phase("Goal", "region-failover", "shop", "Met")
        assert weights(cluster) == [0, 100]
    receiver.respond = lambda call: 200
    eventually(lambda: replicas(other_cluster, "StatefulSet", "db") == 0)

    set_db_pods(other_cluster, 0)
    cluster.kubectl("-n", "shop", "scale", "statefulset/db", "--replicas=0")
    set_db_pods(cluster, 0)
    cluster.kubectl("-n", "shop", "patch", "configmap", "regions", "-p", json.dumps({"data": {"mode": "failback"}}))
    eventually(lambda: replicas(other_cluster, "StatefulSet", "db") == 1)
    assert weights(cluster) == [0, 100]
    set_db_pods(other_cluster, 1)
    cluster.wait_for_phase("Goal", "region-failover", "shop", "Inactive")
    assert (weights(cluster), replicas(cluster, "Deployment", "web")) == ([100, 0], 1)
    assert cluster.data("regions", "shop") == {"mode": "failback"}


def test_a_plan_does_not_take_a_cluster_that_it_has_not_read_for_empty(cluster, east_proxy):
    def plan(*flags):
        return json_from("plan", "--from-cluster", "--kubeconfig", cluster.kubeconfig, *EAST_DIES, *flags)

    unread = plan()
    assert (unread["writes"], {each["phase"] for each in unread["goals"]}) == ([], {"Unknown"})
    assert "give --remote-context west=CONTEXT" in unread["warnings"][0]

    from_files = plan("-f", FOLDER / "rehearsal" / "cluster.yaml")
    assert [each["transition"] for each in from_files["writes"]] == ["scale-up-west", "record-primary"]
    assert any("StatefulSet in cluster west besides those in the files" in each for each in from_files["assumptions"])
    assert any("Job in cluster west is Unknown" in each for each in from_files["warnings"])
