import pytest

from tests.support.cluster import start_cluster
from tests.support.proxy import FaultProxy
from tests.support.regions import Region


@pytest.fixture(scope="package")
def other_cluster():
    """A second cluster, in which nothing of Goalkeeper is installed."""
    with start_cluster(install=False) as cluster:
        yield cluster


@pytest.fixture
def east(shop, other_cluster):
    """Not joined yet."""
    with FaultProxy(other_cluster) as proxy:
        yield Region(other_cluster, shop, proxy)
        shop.cluster.delete_all("RemoteCluster", shop.namespace)
