"""What the engine is told about a kind, whether kopf or a Reflector takes it in."""

import asyncio
import json
import threading
import time

import pytest

from goalkeeper.core.model.effects import StartWatch
from goalkeeper.core.model.inputs import ListCompleted, ObjectDeleted, ObjectUpdated, WatchFailed, WatchSynced
from goalkeeper.objects.identity import GOAL, Kind
from goalkeeper.runtime.watch import connection
from goalkeeper.runtime.watch import manager as watches_module
from tests.support.manifests import config_map, keeps, manifest, rule
from tests.support.waiting import consistently, eventually

CONFIG_MAP = Kind("v1", "ConfigMap")
either_kind = pytest.mark.parametrize("kind", [GOAL, CONFIG_MAP], ids=["kopf", "reflector"])


def sample(kind, name, namespace):
    return keeps(name, namespace, "none", {"a": "1"}) if kind == GOAL else config_map(name, namespace, {"a": "1"})


def names(parts, type, namespace, since=0):
    found = (each.object["metadata"] for each in parts.fed(type, since))
    return [metadata["name"] for metadata in found if metadata.get("namespace") == namespace]


@either_kind
def test_listed_follows_every_listed_object(cluster, namespace, parts, kind):
    created = cluster.create_many(sample(kind, f"o{number}", namespace) for number in range(130))

    parts.start_watches(kind)

    [listed] = parts.fed(ListCompleted, kind=kind)
    before = parts.inputs[: parts.inputs.index(listed)]
    seen = {each.object["metadata"]["uid"]: each for each in before if isinstance(each, ObjectUpdated)}
    assert {each["metadata"]["uid"] for each in created} <= set(listed.uids) <= set(seen)
    one = seen[created[0]["metadata"]["uid"]]
    assert (one.object["apiVersion"], one.object["kind"]) == (kind.api_version, kind.kind)
    assert "managedFields" not in one.object["metadata"]
    assert ('"manager":"test"' in one.managers) == (kind == CONFIG_MAP)


@either_kind
def test_current_follows_what_a_silent_watch_missed(cluster, namespace, parts, proxy, kind):
    watches = parts.start_watches(kind)
    eventually(lambda: proxy.silence_watches(f"/{kind.kind.lower()}s"))
    cluster.create_many(sample(kind, f"o{number}", namespace) for number in range(40))
    cluster.delete(kind.kind, "o0", namespace)

    parts.run(watches.confirm, kind)

    [current] = eventually(lambda: parts.fed(WatchSynced, kind=kind))
    eventually(lambda: names(parts, ObjectDeleted, namespace))
    assert not names(parts, ObjectUpdated, namespace, since=parts.inputs.index(current))
    assert not parts.fed(WatchFailed)


def test_a_kind_that_never_falls_quiet_is_confirmed(cluster, namespace, parts):
    watches = parts.start_watches(CONFIG_MAP)
    done = threading.Event()

    def churn():
        number = 0
        while not done.is_set():
            cluster.apply(config_map("busy", namespace, {"n": str(number := number + 1)}))

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        parts.run(watches.confirm, CONFIG_MAP)
        assert eventually(lambda: parts.fed(WatchSynced, kind=CONFIG_MAP))
    finally:
        done.set()
        thread.join()


@either_kind
def test_a_renewal_is_no_loss_but_silence_is(cluster, namespace, parts, proxy, kind, monkeypatch):
    monkeypatch.setattr(connection, "_WATCH_SECONDS", (1, 1))
    parts.start_watches(kind)
    path = f"{kind.kind.lower()}s?watch"
    eventually(lambda: sum(path in url for _, url in proxy.requests) >= 3)
    assert not parts.fed(WatchFailed)

    eventually(lambda: proxy.silence_watches(f"/{kind.kind.lower()}s"))
    cluster.create(sample(kind, "missed", namespace))

    assert "silent" in eventually(lambda: parts.fed(WatchFailed, kind=kind))[0].reason
    eventually(lambda: parts.fed(WatchSynced, kind=kind))
    assert names(parts, ObjectUpdated, namespace) == ["missed"]


@either_kind
def test_a_410_lists_again_without_what_was_deleted(cluster, namespace, parts, proxy, kind):
    doomed = cluster.create(sample(kind, "doomed", namespace))["metadata"]["uid"]
    parts.start_watches(kind)

    with proxy.expire_watches(path=f"/{kind.kind.lower()}s"):
        cluster.delete(kind.kind, "doomed", namespace)
        eventually(lambda: doomed not in parts.fed(ListCompleted, kind=kind)[-1].uids)

    cluster.create(sample(kind, "later", namespace))
    assert eventually(lambda: "later" in names(parts, ObjectUpdated, namespace))


def test_a_410_in_one_watched_namespace_deletes_only_what_left_it(cluster, namespace, parts, proxy):
    other, unwatched = cluster.new_namespace(grant=False), cluster.new_namespace(grant=False)
    cluster.create_many(sample(GOAL, "g", each) for each in (namespace, other, unwatched))
    parts.start_watches(namespaces=(namespace, other))

    with proxy.expire_watches(path=f"/{namespace}/goals"):
        eventually(lambda: parts.fed(WatchFailed, kind=GOAL))
        cluster.delete("Goal", "g", namespace)
        eventually(lambda: names(parts, ObjectDeleted, namespace))

    eventually(lambda: isinstance(parts.fed(WatchFailed | WatchSynced, kind=GOAL)[-1], WatchSynced))
    assert [len(each.uids) for each in parts.fed(ListCompleted, kind=GOAL)] == [2]
    assert (names(parts, ObjectDeleted, other), names(parts, ObjectUpdated, unwatched)) == ([], [])


@pytest.mark.parametrize("status", [401, 403, 410, 429, 500])
def test_refusals_are_reported_and_outlasted(cluster, namespace, parts, proxy, status):
    parts.start_watches(CONFIG_MAP)

    with proxy.fail(status) as fault:
        proxy.break_watches()
        eventually(lambda: fault.hits > 12 and all(parts.fed(WatchFailed, kind=kind) for kind in (GOAL, CONFIG_MAP)))
        cluster.create_many([sample(GOAL, "a", namespace), sample(CONFIG_MAP, "b", namespace)])
        mark = len(parts.inputs)

    eventually(lambda: {"a", "b"} == set(names(parts, ObjectUpdated, namespace)))
    for kind in (GOAL, CONFIG_MAP):
        eventually(lambda kind=kind: parts.fed(WatchSynced | ListCompleted, mark, kind=kind))


def test_kopf_is_restarted_when_it_exits(cluster, namespace, parts, proxy):
    watches = parts.watches()
    with proxy.fail(500, path="^/apis$"):
        parts.run(watches.start, lambda: None)
        eventually(lambda: parts.fed(WatchFailed, kind=GOAL))
    eventually(lambda: parts.fed(ListCompleted, kind=GOAL))

    cluster.create(sample(GOAL, "later", namespace))

    assert eventually(lambda: names(parts, ObjectUpdated, namespace)) == ["later"]
    running = parts.run(lambda: [each.get_name() for each in asyncio.all_tasks()])
    assert sum("watcher for goals" in name for name in running) == 1


def test_a_kind_is_watched_once_its_crd_is_installed(cluster, parts):
    kind = Kind("late.example.com/v1", "Widget")
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    version["subresources"] = {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}
    spec = {"group": kind.group, "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgetry"}}
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgetry.late.example.com")
    parts.run(parts.watches().watch, StartWatch(kind))
    assert "does not serve late.example.com/v1 Widget" in eventually(lambda: parts.fed(WatchFailed))[0].reason

    cluster.create(crd | {"spec": spec | {"versions": [version]}})
    [listed] = eventually(lambda: parts.fed(ListCompleted))
    mark = len(parts.inputs)
    cluster.delete(crd["kind"], crd["metadata"]["name"])

    assert (listed.resource, listed.namespaced, listed.replicas_path) == ("widgetry", False, ".spec.size")
    assert eventually(lambda: parts.fed(WatchFailed, mark))


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Kind("v1", "ComponentStatus"), "offers no watch"),
        (Kind("../v1", "Pod"), "is not a valid name"),
        (Kind("apps/v1", "Deployment"), "may not list and watch deployments.apps"),
    ],
)
def test_a_kind_that_cannot_be_watched_says_why(cluster, parts, kind, reason):
    namespace = cluster.new_namespace(grant=False)
    cluster.grant(namespace, "default", rule("list watch", "configmaps", ""), cluster_wide=True)
    parts.use_token(cluster.token_for(namespace))

    parts.run(parts.watches().watch, StartWatch(kind))

    assert reason in eventually(lambda: parts.fed(WatchFailed))[0].reason


def test_watches_are_dead_only_while_the_server_answers(parts, proxy, monkeypatch):
    monkeypatch.setattr(connection, "_WATCH_SECONDS", (1, 1))
    monkeypatch.setattr(watches_module, "_OVERDUE_AFTER", 2)
    monkeypatch.setattr(watches_module, "_PROBE_EVERY", 0.2)
    watches = parts.start_watches()
    parts.run(watches.watch, StartWatch(Kind("nowhere.example.com/v1", "Nothing")))

    with proxy.outage():
        consistently(lambda: not watches.dead, duration=5)
    with proxy.fail(500, path="/goals", watch=True):
        eventually(lambda: watches.dead == "dead watches: Goal")

    eventually(lambda: not watches.dead)


def test_only_a_kind_with_a_scale_subresource_has_a_replicas_path(parts):
    kinds = [Kind("apps/v1", "Deployment"), Kind("apps/v1", "DaemonSet")]

    parts.start_watches(*kinds)

    assert [parts.fed(ListCompleted, kind=kind)[0].replicas_path for kind in kinds] == [".spec.replicas", ""]


def test_kopf_replays_no_status_change_when_it_reconnects(cluster, namespace, parts):
    cluster.create(sample(GOAL, "g", namespace))
    watches = parts.start_watches()
    for phase in ("Running", "Met"):
        cluster.patch("Goal", "g", namespace, {"status": {"phase": phase}}, subresource="status")
    eventually(lambda: len(names(parts, ObjectUpdated, namespace)) == 3)

    parts.run(watches.confirm, GOAL)

    eventually(lambda: parts.fed(WatchSynced, kind=GOAL))
    assert len(names(parts, ObjectUpdated, namespace)) == 3


def test_a_goal_that_is_too_deep_for_python_does_not_end_kopf(cluster, namespace, parts):
    def create(name):
        text = json.dumps(keeps(name, namespace, "none", {"a": "DEEP"})).replace('"DEEP"', "[" * 3000 + "]" * 3000)
        path = f"/apis/{GOAL.api_version}/namespaces/{namespace}/goals"
        cluster.kubectl("create", "--raw", path, "-f", "-", stdin=text)

    create("listed")
    parts.start_watches()
    try:
        create("watched")
        eventually(lambda: names(parts, ObjectUpdated, namespace) == ["listed", "watched"])
        assert not parts.fed(WatchFailed)
    finally:
        cluster.kubectl("delete", "--raw", f"/apis/{GOAL.api_version}/namespaces/{namespace}/goals")


def test_a_throttled_watch_waits_as_long_as_it_is_told(parts, proxy):
    watches = parts.start_watches(CONFIG_MAP)
    began = time.monotonic()

    with proxy.throttle(3, path="/(goals|configmaps)", times=2):
        for kind in (GOAL, CONFIG_MAP):
            parts.run(watches.confirm, kind)
        eventually(lambda: parts.fed(WatchSynced))

    assert time.monotonic() - began >= 3
    assert {each.kind for each in parts.fed(WatchFailed)} == {GOAL, CONFIG_MAP}
