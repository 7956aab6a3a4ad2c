"""What a listing is compared with. The proxy stands in for a restore here; test_etcd_restore.py has real ones."""

import json
import math

import pytest

from goalkeeper.core.model.effects import Origin, Write
from goalkeeper.core.model.inputs import ListCompleted, ObjectUpdated, WatchFailed, WatchSynced
from goalkeeper.objects.identity import GOAL, Kind, ref_of
from goalkeeper.runtime.executors.writes import send_write
from goalkeeper.runtime.support.errors import ClusterRestoredError
from tests.support.manifests import RBAC_VERSION, keeps, manifest
from tests.support.waiting import eventually

POD = Kind("v1", "Pod")
ROLE = Kind(RBAC_VERSION, "Role")


def sample(kind, namespace):
    if kind == GOAL:
        return keeps("one", namespace, "none", {"a": "1"})
    return manifest("v1", "Pod", "one", namespace, spec={"containers": [{"name": "app", "image": "app"}]})


def write(parts, watches, verb, obj):
    deletion = {"preconditions": {"uid": obj["metadata"]["uid"]}}
    body = {
        "merge": {"metadata": {"labels": {"changed": "yes"}}},
        "delete": deletion,
        "evict": manifest("policy/v1", "Eviction", "one", obj["metadata"]["namespace"], deleteOptions=deletion),
    }[verb]
    target = ref_of(obj)
    origin = Origin(target, "", "step", "patch", "normal")
    resource = f"{target.kind.lower()}s"
    sent = Write(
        verb=verb, target=target, resource=resource, body=body, account=None, manager="test", timeout=30, origin=origin
    )
    answer = parts.run(send_write, parts.kube, sent)
    assert answer.ok, answer.message
    parts.run(watches.answered, sent, answer)


@pytest.fixture
def watched(cluster, namespace, parts, kind):
    """The watches, and an object that they have listed."""
    cluster.apply(manifest("v1", "ServiceAccount", "default", namespace))
    obj = cluster.create(sample(kind, namespace))
    return parts.start_watches(kind), obj


@pytest.mark.parametrize(
    ("kind", "verb", "cause"),
    [
        (GOAL, "merge", "the resourceVersion of Goal one went back"),
        (POD, "merge", "the resourceVersion of Pod one went back"),
        (GOAL, "delete", "Goal one was deleted, and is back"),
        (POD, "evict", "Pod one was deleted, and is back"),
    ],
)
def test_a_listing_without_an_answered_write_means_a_restore(parts, proxy, watched, kind, verb, cause):
    (watches, obj), path = watched, rf"/{kind.kind.lower()}s\?"
    eventually(lambda: proxy.silence_watches(path))
    write(parts, watches, verb, obj)

    proxy.rewrite(lambda text: json.dumps(json.loads(text) | {"items": [obj]}), path=path)
    proxy.expire_watches(path=path, times=1)

    assert cause in str(parts.take_failure(ClusterRestoredError))


@pytest.mark.parametrize("kind", [GOAL, POD], ids=["kopf", "reflector"])
@pytest.mark.parametrize("verb", ["merge", "delete"])
def test_a_write_that_overtakes_a_listing_is_no_restore(parts, proxy, watched, kind, verb):
    (watches, obj), path = watched, rf"/{kind.kind.lower()}s\?"
    since, pages = len(parts.inputs), []

    with proxy.delay_answers(math.inf, method="GET", path=path + "(?!.*limit=1(&|$))", watch=False) as listing:
        proxy.rewrite(lambda text: pages.append(text) or text, path=path)
        proxy.expire_watches(path=path, times=1)
        eventually(lambda: listing.answers)
        write(parts, watches, verb, obj)

    eventually(lambda: parts.fed(ListCompleted, since, kind=kind))
    assert any(obj["metadata"]["uid"] in page and "changed" not in page for page in pages)
    assert not parts.tasks.failure.done()


def test_a_watch_recovers_when_the_last_changed_object_has_an_odd_name(cluster, namespace, parts, proxy):
    parts.start_watches(ROLE)
    role = cluster.create(manifest(RBAC_VERSION, "Role", r"a,b=c\d !e", namespace))
    eventually(lambda: any(ref_of(each.object) == ref_of(role) for each in parts.fed(ObjectUpdated)))
    pages = []

    with proxy.outage():
        eventually(lambda: parts.fed(WatchFailed, kind=ROLE))
        since = len(parts.inputs)
        proxy.rewrite(lambda text: pages.append(text) or text, path=r"/roles\?")

    eventually(lambda: parts.fed(WatchSynced, since, kind=ROLE))
    assert role["metadata"]["uid"] in pages[0]
