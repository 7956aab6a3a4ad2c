"""Two Goals that want one field."""

import pytest

from tests.support.manifests import manifest, query, set_data, transition
from tests.support.shop import cm, keeps, on_signal
from tests.support.waiting import eventually


@pytest.fixture
def shop(shop):
    shop.add(cm("signal", state="down"), cm("db", role="primary"))
    return shop


@pytest.mark.parametrize("winner_wakes_up", ["Met", "Unknown"])
def test_the_winner_keeps_a_field_through_kill_9_and_the_loser_never_writes(shop, running, winner_wakes_up):
    shop.add(on_signal("winner", set_data("target", {"role": "standby"}), priority="high", for_="500ms"))
    shop.reaches("winner", "Met")
    shop.add(keeps("loser", "db", {"role": "mine"}))
    status = shop.reaches("loser", "Overruled", f"Goal {shop.namespace}/winner holds data.role of ConfigMap")
    assert status["instances"][0]["overruledBy"] == {"goal": f"{shop.namespace}/winner", "criterion": "priority"}

    running.kill()
    if winner_wakes_up == "Unknown":
        shop.delete("ConfigMap", "signal")
    running.restart()
    shop.catch_up()

    shop.reaches("winner", winner_wakes_up)
    assert (shop.written().count("db"), shop.data("db")["role"]) == (1, "standby")
    shop.delete("Goal", "winner")
    shop.reaches("loser", "Met")
    assert shop.data("db")["role"] == "mine"


def test_two_api_versions_of_one_object_share_holds_and_saved_values(shop):
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3}
    shop.add(manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec))

    def raises_to(replicas, version, priority):
        step = transition("raise", patch={"target": "hpa", "body": {"spec": {"maxReplicas": replicas}}, "revert": True})
        hpa = query("web", kind="HorizontalPodAutoscaler", apiVersion=f"autoscaling/{version}")
        return on_signal(version, step, observe={"hpa": hpa}, priority=priority)

    def max_replicas():
        return shop.get("HorizontalPodAutoscaler", "web")["spec"]["maxReplicas"]

    shop.add(raises_to(6, "v1", "normal"))
    shop.reaches("v1", "Met")
    shop.add(raises_to(9, "v2", "high"))
    shop.reaches("v2", "Met")
    shop.reaches("v1", "Overruled", "holds spec.maxReplicas")
    assert (max_replicas(), shop.written().count("web")) == (9, 2)

    shop.signal("up")

    shop.reaches("v1", "Inactive")
    shop.reaches("v2", "Inactive")
    assert max_replicas() == 3


def test_different_fields_and_equal_values_are_no_conflict(shop):
    shop.add(keeps("a", "db", {"role": "x"}), keeps("b", "db", {"role": "x", "b": "1"}), keeps("c", "db", {"c": "1"}))

    for name in "abc":
        shop.reaches(name, "Met")

    assert shop.data("db") == {"role": "x", "b": "1", "c": "1"}


def test_a_freeze_overrules_lower_goals_until_it_is_released(shop):
    shop.add(on_signal("freeze", transition("freeze", hold={"target": "target"}), priority="critical"))
    shop.add(keeps("steady", "db", {"role": "mine"}))
    shop.reaches("steady", "Overruled", "all of ConfigMap")
    assert not shop.written()

    shop.signal("up")

    eventually(lambda: shop.data("db")["role"] == "mine")


@pytest.mark.parametrize(("change", "phase"), [({"suspend": True}, "Suspended"), ({"ensure": "nonsense("}, "Invalid")])
def test_a_suspended_or_invalid_goal_keeps_its_hold_and_a_dry_run_drops_it(shop, change, phase):
    shop.add(keeps("a", "db", {"role": "a"}))
    shop.reaches("a", "Met")
    shop.edit("a", **change)
    shop.reaches("a", phase)

    shop.add(keeps("b", "db", {"role": "b"}))

    shop.reaches("b", "Overruled")
    shop.edit("a", dryRun=True)
    shop.reaches("b", "Met")
