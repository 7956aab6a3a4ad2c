"""Fixtures on a real control plane. Each pytest process, and so each xdist worker, starts its own when first needed."""

import pytest

from tests.support.cluster import start_cluster
from tests.support.operators import Operators
from tests.support.processes import ProcessUnderTest
from tests.support.proxy import FaultProxy
from tests.support.shop import Shop

LOG_TAIL = 20_000


@pytest.fixture
def new_interpreter(monkeypatch):
    """Operators and workers are not forked. For tests of how a process starts or ends."""
    monkeypatch.setattr(ProcessUnderTest, "may_fork", False)


@pytest.fixture(scope="package")
def cluster():
    """It stops before the unit tests, as even an idle control plane costs CPU."""
    with start_cluster() as cluster:
        yield cluster


@pytest.fixture
def tidy_cluster(cluster):
    """The cluster, with everything that an operator would act on removed after the test."""
    yield cluster
    cluster.reset()


@pytest.fixture
def namespace(tidy_cluster):
    """A fresh namespace whose default service account may do anything inside it."""
    return tidy_cluster.new_namespace()


@pytest.fixture
def operator(tidy_cluster):
    """Call it with flags to start an operator. Logs are shown when the test fails."""
    with Operators(tidy_cluster) as operators:
        yield operators
    for number, started in enumerate(operators.started, 1):
        print(f"--- operator {number} ---\n{started.log[-LOG_TAIL:]}")


@pytest.fixture
def proxy(cluster):
    with FaultProxy(cluster) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def module_operator(request, cluster):
    """One operator for all the tests of a file, with the module's FLAGS. It may call any `receiver`."""
    with Operators(cluster) as operators:
        yield operators("--allow-http-host", "127.0.0.1", *getattr(request.module, "FLAGS", ()))
    cluster.reset()


@pytest.fixture
def running(cluster, module_operator):
    """The file's operator. A test may kill or freeze it, and what the test left for it to do is removed afterwards."""
    if module_operator.process.poll() is not None:
        module_operator.restart()
    start = len(module_operator.log)
    yield module_operator
    module_operator.thaw()
    for kind in ("Goal", "Task", "TaskHandler", "Probe", "Intervention", "Incident", "RemoteCluster"):
        for namespace in {each["metadata"]["namespace"] for each in cluster.list(kind)}:
            cluster.delete_all(kind, namespace)
    cluster.delete_all("ClusterGoal")
    log = module_operator.log[start:]
    print(log[-LOG_TAIL:])
    assert "internal error" not in log and "Traceback" not in log


@pytest.fixture
def shop(cluster, running):
    """A fresh namespace that the file's operator serves."""
    return Shop(cluster, cluster.new_namespace("shop"))
