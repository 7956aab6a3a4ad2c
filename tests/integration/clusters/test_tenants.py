"""A RemoteCluster serves only its namespace, with only its kubeconfig's rights, and keeps its credentials."""

import json
import re

import pytest

from tests.support.cluster import account_user
from tests.support.manifests import API_VERSION, query, rule, set_data
from tests.support.regions import kubeconfig_secret
from tests.support.shop import Shop, cm, goal, keeps
from tests.support.waiting import eventually


def copier(cluster="east", source_namespace=None, **spec):
    source = query("plans", cluster=cluster, **({"namespace": source_namespace} if source_namespace else {}))
    observe = {"source": source, "target": query("copy")}
    return goal("copy", observe=observe, transitions=[set_data("target", {"text": "${source.data.text}"})], **spec)


def keeps_there(name, data, cluster="east", revert=False, **spec):
    observe = {"it": query("db", cluster=cluster)}
    return goal(name, observe=observe, transitions=[set_data("it", data, revert=revert)], **spec)


def test_a_goal_needs_its_own_namespaces_remote_cluster_and_the_right_to_use_it(east, shop, cluster):
    east.add(cm("plans", text="private"))
    east.join()
    neighbour = Shop(cluster, cluster.new_namespace())
    neighbour.add(cm("copy"), copier())
    neighbour.reaches("copy", "Unknown", f"{neighbour.namespace}/east")

    cluster.grant(shop.namespace, "guest", rule("*", "configmaps", ""))
    shop.add(cm("copy"), copier(serviceAccountName="guest"))
    eventually(lambda: "may not use" in shop.status("copy")["message"])
    assert not shop.data("copy") and not neighbour.data("copy")
    cluster.grant(shop.namespace, "guest", rule("use", "remoteclusters", "goalkeeper.dev", "east"))
    eventually(lambda: shop.data("copy") == {"text": "private"})


def test_a_weaker_kubeconfig_sees_nothing_that_a_stronger_one_has_cached(east, shop):
    east.add(cm("plans", text="private"))
    weak = east.join("weak", east.kubeconfig(east.new_token("weak")))
    assert east.join()["clusterId"] == weak["clusterId"]
    shop.add(cm("copy"), copier())
    eventually(lambda: shop.data("copy"))

    shop.add(copier("weak"))
    status = eventually(lambda: shop.status("copy")["observedGeneration"] == 2 and shop.status("copy"))
    eventually(lambda: "may not" in shop.status("copy")["message"])
    shop.set("copy", text="none")
    shop.catch_up()
    assert shop.data("copy") == {"text": "none"} and "private" not in str(status)


def test_a_changed_secret_and_a_revoked_right_take_effect_and_only_the_second_leaves_a_gap(east, shop, running):
    east.add(cm("db"))
    east.cluster.grant(east.namespace, "second")
    east.join(unreachableAfter="15s")
    east.join("other", unreachableAfter="15s")
    shop.add(keeps_there("rotated", {"a": "b"}), keeps_there("revoked", {"c": "d"}, "other"))
    shop.reaches("rotated", "Met")
    shop.reaches("revoked", "Met")

    mark, second = east.cluster.mark(), account_user(east.namespace, "second")
    shop.add(kubeconfig_secret("east", east.kubeconfig(east.new_token("second"))))
    eventually(lambda: east.cluster.audit(mark, user=second, verb="watch"), interval=0.5)
    east.cluster.revoke(east.grant)
    shop.reaches("revoked", "Unknown", "may not")
    east.set("db", a="drifted")
    eventually(lambda: east.data("db")["a"] == "b")
    assert (
        f"{shop.namespace}/rotated: Unknown" not in running.log and f"{shop.namespace}/revoked: Unknown" in running.log
    )


def test_a_cluster_whose_answers_go_back_or_make_no_sense_restarts_nothing_else(east, shop, running):
    east.add(cm("plans", text="new"))
    east.join(unreachableAfter="1h")
    shop.add(cm("copy"), copier())
    eventually(lambda: shop.data("copy") == {"text": "new"})

    def from_a_backup(text):
        return re.sub(r'"resourceVersion":"\d+"', '"resourceVersion":"2"', text).replace('"new"', '"old"')

    with east.proxy.rewrite(from_a_backup, path="configmaps"), east.proxy.delay(3600, watch=True):
        east.proxy.break_watches()
        eventually(lambda: shop.data("copy") == {"text": "old"})
    assert "seems to be restored" in running.log
    with east.proxy.rewrite(lambda text: text.replace('"name":"plans"', '"name":[]')), east.proxy.expire_watches():
        shop.reaches("copy", "Unknown", "malformed answer")
    assert not running.metric("goalkeeper_cluster_restores_total")


@pytest.mark.parametrize("odd", [{"resourceVersion": "9" * 5000}, {"name": []}], ids=["version", "name"])
def test_a_malformed_answer_to_a_write_stops_nothing(east, shop, odd):
    east.add(cm("db", role="replica"))
    east.join(unreachableAfter="1h")

    def garble(text):
        answer = json.loads(text)
        return json.dumps(answer | {"metadata": answer["metadata"] | odd})

    with east.proxy.rewrite(garble, method="PATCH") as garbled:
        shop.add(keeps_there("promote", {"role": "primary"}))
        shop.reaches("promote", "Met")  # as the watch shows
    assert garbled.hits

    east.set("db", role="drifted")
    eventually(lambda: east.data("db") == {"role": "primary"})


def test_a_repair_that_is_undone_before_its_watch_has_told_of_it_is_made_again(east, shop):
    east.add(cm("db", role="replica"))
    backup = east.get("ConfigMap", "db")
    east.join(unreachableAfter="1h")
    with east.proxy.delay(3600, watch=True):
        shop.add(keeps_there("promote", {"role": "primary"}))
        shop.reaches("promote", "Met")

        with east.proxy.fail(500, method="PATCH") as repair:
            east.proxy.rewrite(lambda text: json.dumps(json.loads(text) | {"items": [backup]}), path=r"configmaps\?")
            east.proxy.expire_watches(path="configmaps", times=1)
            eventually(lambda: repair.hits)


def test_two_names_for_one_cluster_share_their_holds(east, shop):
    east.add(cm("db", role="primary"))
    east.join()
    east.join("alias", east.kubeconfig(server=east.cluster.url))
    shop.add(keeps_there("high", {"role": "high"}, priority="high"))
    shop.reaches("high", "Met")
    shop.add(keeps_there("low", {"role": "low"}, "alias"))
    shop.reaches("low", "Overruled")
    assert len(east.attempts()) == 1


def test_a_fleet_policy_halts_when_most_clusters_go_silent_at_once(east, shop):
    for name in "abc":
        east.join(name, east.kubeconfig(server=east.cluster.url if name == "c" else None), unreachableAfter="1s")
    fleet = query(kind="RemoteCluster", apiVersion=API_VERSION)
    observe = {"db": query("db", cluster="${item.metadata.name}", whenUnreachable="Absent"), "routes": query("routes")}
    east.add(cm("db"))
    drain = set_data("routes", {"state": "drained"})
    spec = {"when": "db == {}", "for_": "1500ms", "limits": {"haltAbove": 1}, "transitions": [drain]}
    shop.add(cm("routes"), goal("fleet", forEach=fleet, observe=observe, **spec))
    shop.reaches("fleet", "Inactive")
    with east.proxy.refusing():
        eventually(lambda: "haltAbove" in str(shop.status("fleet")))
        shop.catch_up()
        assert not shop.data("routes")


def test_a_cluster_that_hangs_on_critical_writes_delays_nothing_at_home(east, shop):
    east.add(cm("db"))
    east.join()
    with east.proxy.delay(3600, method="PATCH") as fault:
        shop.add(keeps_there("stuck", {"a": "b"}, priority="critical"))
        eventually(lambda: fault.hits)
        shop.add(cm("here"), keeps("here", "here", {"a": "b"}, priority="background"))
        eventually(lambda: shop.data("here"))
        assert fault.hits == 1
    shop.reaches("stuck", "Met")
