"""The examples use fixed names and look at every Node, so they get a control plane of their own."""

from pathlib import Path

import pytest

from tests.support.cluster import start_cluster
from tests.support.examples import add_namespaces

KINDS = ("StatefulSet", "Deployment", "Job", "Service", "EndpointSlice", "PodDisruptionBudget")
KINDS += ("NetworkPolicy", "ResourceQuota", "Pod", "HTTPRoute")
AT_ONCE = {
    "gracePeriodSeconds": 0,
    "propagationPolicy": "Background",
}  # no kubelet or garbage collector would finish it


@pytest.fixture(scope="package")
def cluster():
    with start_cluster() as cluster:
        cluster.apply(Path(__file__).with_name("httproute-crd.yaml"))
        cluster.kubectl("wait", "--for=condition=Established", "crd/httproutes.gateway.networking.k8s.io")
        yield cluster


@pytest.fixture(scope="module")
def other_cluster():
    """A second cluster, in which nothing of Goalkeeper is installed."""
    with start_cluster(install=False) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def empty_shop(tidy_cluster):
    cluster = tidy_cluster
    add_namespaces(cluster, "shop")
    yield
    cluster.delete_all("Node")
    for verdict in ("capacity", "zone-outages"):
        cluster.delete("ConfigMap", verdict, "goalkeeper-system")
    for name in (each["metadata"]["name"] for each in cluster.list("Namespace")):
        if name != "default" and not name.startswith(("kube-", "goalkeeper-")):
            cluster.patch("Namespace", name, None, {"metadata": {"labels": None}})
            for kind in KINDS:
                cluster.request("DELETE", cluster.path(kind, None, name), **AT_ONCE)
