"""Writes of an Incident by two leaders, one after the other."""

import pytest

from goalkeeper.kube.errors import ApiError
from goalkeeper.runtime.incidents.store import IncidentStore
from tests.support.manifests import API_VERSION, manifest


@pytest.fixture
def put(parts, namespace):
    def put(store, phase):
        spec = {"goal": "g", "goalUid": "1"}
        parts.run(store.put, manifest(API_VERSION, "Incident", "g-1", namespace, spec=spec, status={"phase": phase}))

    return put


def test_a_late_write_of_the_last_leader_does_not_reopen_it(cluster, namespace, parts, put):
    leads = iter((True, True, False))  # it has lost the Lease by the time that its second write is answered
    old, new = IncidentStore(parts.kube, lambda: next(leads)), IncidentStore(parts.kube, lambda: True)
    put(old, "Open")
    put(new, "Closed")

    with pytest.raises(ApiError, match="no longer sure to be the leader"):
        put(old, "Open")

    assert cluster.status("Incident", "g-1", namespace)["phase"] == "Closed"


def test_the_leader_undoes_a_late_close(cluster, namespace, parts, put):
    old, new = (IncidentStore(parts.kube, lambda: True) for _ in range(2))
    put(new, "Open")
    put(old, "Closed")

    put(new, "Open")

    assert cluster.status("Incident", "g-1", namespace)["phase"] == "Open"
