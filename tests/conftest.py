"""The order of the tests, the settings that make them cheaper, and the fixtures that need no cluster."""

import gc
from functools import cache
from pathlib import PurePosixPath

import pytest
from typer.main import get_command
from xdist.scheduler import LoadScopeScheduling

from tests.support import waiting
from tests.support.economy import economize
from tests.support.processes import ProcessUnderTest
from tests.support.receiver import Receiver

# The tests of each of these folders share a control plane of their own.
OWN_CLUSTER = ("tests/integration/examples", "tests/integration/clusters")
# These go first. They start their own too, beside which a worker's shared one would idle, and cost CPU all the same.
FIRST = (
    *OWN_CLUSTER,
    "tests/integration/chart/test_install.py",
    "tests/integration/chart/test_on_call_page.py",
    "tests/integration/cli/test_demo.py",
    "tests/integration/cli/test_sandbox.py",
    "tests/integration/drills/test_short_drills.py",
    "tests/integration/drills/test_worker_drill.py",
    "tests/integration/kube/test_certificates.py",
    "tests/integration/runtime/leader/test_etcd_restore.py",
    "tests/integration/upgrade/test_from_first_release.py",
)
LONGEST = (
    "tests/integration/goals/test_many_items.py",
    "tests/integration/runtime/watch/test_recovery.py",
    "tests/integration/runtime/watch/test_watches.py",
)


def batch_of(node_id):
    """The file or folder whose tests go to one worker."""
    path = PurePosixPath(node_id.partition("::")[0])
    return str(path.parent if str(path.parent) in OWN_CLUSTER else path)


class BatchScheduling(LoadScopeScheduling):
    _split_scope = staticmethod(batch_of)


def pytest_xdist_make_scheduler(config, log):
    return BatchScheduling(config, log)


def pytest_collection_modifyitems(items):
    """The longest batches go first, so that the short unit tests fill the gaps at the end."""
    items.sort(key=lambda item: (batch_of(item.nodeid) not in FIRST, batch_of(item.nodeid) not in LONGEST))


@pytest.fixture(scope="session", autouse=True)
def economy():
    gc.freeze()  # or each full collection would visit every collected test
    gc.set_threshold(50_000, 20, 20)
    with pytest.MonkeyPatch.context() as monkeypatch:
        economize(monkeypatch)
        monkeypatch.setattr(ProcessUnderTest, "may_fork", True)
        monkeypatch.setattr("typer.testing._get_command", cache(get_command))  # or each invocation builds all commands
        yield


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def eventually():
    return waiting.eventually
