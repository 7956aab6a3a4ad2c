"""Saved values return to their own fields, whatever happens to the objects in between."""

from itertools import permutations

import pytest

from goalkeeper.simulation.world import NEVER, Reply
from tests.support.manifests import set_data, transition
from tests.unit.core.stage import CONFIG_MAP, NS, SAVED, cm, goal_ref, on_signal
from tests.unit.core.workloads import (
    DB,
    DEPLOYMENT,
    ROUTE,
    WEB,
    deployment,
    during,
    in_outage,
    labelled,
    patch,
    point,
    rule,
    shed,
    shift,
)

G = goal_ref("g")


def saved_on(world, ref):
    return (world.get(ref)["metadata"].get("annotations") or {}).get(SAVED)


def overlapping(world):
    """Three Goals, each of which outranks the last and overwrites what that has written."""
    world.set("signal", child="up", parent="up", again="up")
    world.add(
        during("child", "child", [DB], point(), priority="low"),
        during("parent", "parent", [DB], patch("remove", "db", {"selector": "${null}"})),
        during("again", "again", [DB], point(region="north"), priority="high"),
    )


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize("released", list(permutations(["child", "parent", "again"])), ids="-".join)
@pytest.mark.parametrize("activated", [("child", "parent", "again"), ("parent", "child", "again")], ids="-".join)
def test_overlapping_reverts_end_at_the_original_in_any_order(shop, activated, released, crashes):
    before = shop.spec(DB)
    overlapping(shop)
    for name in activated:
        shop.set("signal", **{name: "down"})
    assert shop.spec(DB)["selector"] == {"region": "north"}

    for name in released:
        shop.set("signal", **{name: "up"})
        if crashes:
            shop.crash(lose_unflushed=True)

    assert (shop.spec(DB), saved_on(shop, DB), shop.not_reverted(released[-1])) == (before, None, "")


@pytest.mark.parametrize("operator", ["up", "down"])
@pytest.mark.parametrize("order", list(permutations(["child", "parent"])), ids="-".join)
def test_overlapping_goals_that_are_both_re_created_end_at_the_original(shop, order, operator):
    before = shop.spec(DB)
    overlapping(shop)
    shop.set("signal", child="down")
    shop.set("signal", parent="down")
    if operator == "down":
        shop.restart()
    backups = shop.back_up_and_delete(*map(goal_ref, order))
    shop.set("signal", child="up", parent="up")

    for backup in backups:
        shop.add(backup)

    assert (shop.spec(DB), saved_on(shop, DB)) == (before, None)


def warnings_of_a_successor(world, backup):
    before = len(world.events)
    world.add(backup)
    return [each.message for each in world.events[before:] if each.reason == "NotReverted" and each.warning]


@pytest.mark.parametrize("signal", ["down", "up"])
@pytest.mark.parametrize(("region", "is_lost"), [("west", False), ("east", False), ("south", True)])
def test_a_successor_warns_of_a_value_that_it_cannot_adopt(shop, region, is_lost, signal):
    shop.add(in_outage([DB], point()))
    (backup,) = shop.back_up_and_delete(G)
    shop.change(DB, selector={"region": region})
    shop.signal(signal)

    warnings = warnings_of_a_successor(shop, backup)

    assert [each.partition(" will not")[0] for each in warnings] == is_lost * [
        "spec.selector.region of Service shop/db"
    ]


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_successor_warns_if_another_deleted_goal_has_patched_over_its_value(shop, is_answered):
    overlapping(shop)
    shop.on_write = lambda write: None if is_answered else Reply(after=NEVER, early=True)
    shop.set("signal", child="down")
    shop.on_write = lambda write: None
    (backup,) = shop.back_up_and_delete(goal_ref("child"))
    shop.crash()
    shop.set("signal", again="down")
    shop.remove("again")

    assert len(warnings_of_a_successor(shop, backup)) == 1


def test_a_successor_tells_of_a_value_that_a_deleted_goal_took_over_until_that_returns(shop):
    before = shop.spec(DB)
    overlapping(shop)
    shop.set("signal", child="down")
    shop.set("signal", again="down")
    (child,), (again,) = (shop.back_up_and_delete(goal_ref(name)) for name in ("child", "again"))
    shop.set("signal", child="up", again="up")

    shop.add(child)
    assert "or keeps it for a deleted Goal" in shop.not_reverted("child")

    shop.add(again)
    assert (shop.spec(DB), shop.not_reverted("child")) == (before, "")


def test_a_value_that_was_set_back_and_saved_again_is_no_cause_for_a_warning(shop):
    overlapping(shop)
    shop.set("signal", child="down")
    (backup,) = shop.back_up_and_delete(goal_ref("child"))
    shop.change(DB, selector={"region": "east"})
    shop.set("signal", again="down")

    assert warnings_of_a_successor(shop, backup) == []


def test_a_value_whose_parent_was_removed_while_its_goal_was_gone_comes_back(shop):
    before = shop.spec(DB)
    overlapping(shop)
    shop.set("signal", child="down")
    (backup,) = shop.back_up_and_delete(goal_ref("child"))
    shop.set("signal", parent="down", child="up")
    shop.add(backup)

    shop.set("signal", parent="up")

    assert (shop.spec(DB), saved_on(shop, DB)) == (before, None)


def test_a_parent_restored_around_a_held_child_without_an_answer_is_still_ours(shop):
    before = shop.spec(DB)
    overlapping(shop)
    shop.set("signal", parent="down")
    shop.set("signal", child="down")
    shop.on_write = lambda write: Reply(lost=True)
    shop.set("signal", parent="up")
    shop.on_write = lambda write: None
    shop.crash(lose_unflushed=True)

    shop.set("signal", child="up")
    shop.advance(5)

    assert (shop.spec(DB), shop.not_reverted("parent"), shop.not_reverted("child")) == (before, "", "")


def test_each_weight_returns_to_its_own_rule_though_rules_were_added_and_moved(shop):
    shop.change(ROUTE, rules=[rule("/a", 90, 10), rule("/b", 60, 40)])
    shop.add(in_outage([ROUTE], shift()))
    first, second = shop.spec(ROUTE)["rules"]
    shop.change(ROUTE, rules=[rule("/new", 70, 30), second, first | {"timeouts": {"request": "5s"}}])
    assert [each["backendRefs"] for each in shop.spec(ROUTE)["rules"]] == [rule("", 0, 100)["backendRefs"]] * 3
    shop.crash(lose_unflushed=True)

    shop.signal("up")

    edited = rule("/a", 90, 10) | {"timeouts": {"request": "5s"}}
    assert shop.spec(ROUTE)["rules"] == [rule("/new", 70, 30), rule("/b", 60, 40), edited]
    assert (saved_on(shop, ROUTE), shop.not_reverted("g")) == (None, "")


def test_a_path_that_reaches_nothing_is_an_error(shop):
    shop.add(in_outage([ROUTE], patch("t", "route", set={"spec.rules.*.backendRefs.[name=nort].weight": 1})))

    assert (shop.phase("g"), shop.writes) == ("Unknown", [])
    assert "[name=nort]" in shop.message("g")


def test_rules_that_can_no_longer_be_told_apart_are_reported(shop):
    shop.change(ROUTE, rules=[rule("/a", 90, 10), rule("/b", 60, 40)])
    shop.add(in_outage([ROUTE], shift()))
    shop.change(ROUTE, rules=[rule("/c", 0, 100)] * 3)

    shop.signal("up")

    assert shop.spec(ROUTE)["rules"] == [rule("/c", 0, 100)] * 3
    assert "weight of HTTPRoute shop/route was not reverted" in shop.not_reverted("g")
    assert [each for each in shop.events if (each.reason, each.warning) == ("NotReverted", True)]


SCALE = shed(subresource="scale")
STATUS = transition(
    "t", patch={"target": "web", "set": {"status.replicas": 0}, "subresource": "status", "revert": True}
)


@pytest.mark.parametrize("fate", ["answered", "lost", "crash and land", "crash"])
@pytest.mark.parametrize(("step", "part"), [(shed(), "spec"), (SCALE, "spec"), (STATUS, "status")])
def test_a_value_comes_back_whatever_becomes_of_the_writes(shop, step, part, fate):
    def disturbed(change):
        first = iter([{"lost": Reply(lost=True), "answered": None}.get(fate, Reply(after=NEVER))])
        shop.on_write = lambda write: next(first, None)
        change()
        if fate.startswith("crash"):
            shop.crash(lose_unflushed=True, land_writes=fate == "crash and land")
        shop.advance(2)

    shop.patch(WEB, {"status": {"replicas": 7}})
    disturbed(lambda: shop.add(in_outage([WEB], step)))
    assert (shop.get(WEB)[part]["replicas"], shop.phase("g")) == (0, "Met")

    disturbed(lambda: shop.signal("up"))

    assert (shop.get(WEB)[part]["replicas"], shop.phase("g"), shop.not_reverted("g")) == (7, "Inactive", "")
    assert saved_on(shop, WEB) is None
    assert {write.subresource for write in shop.writes} == {step["patch"].get("subresource", "")}


def test_scale_needs_only_the_right_to_that_subresource_and_waits_for_its_save(shop):
    shop.allow(lambda right: right.verb != "patch" or right.subresource == "scale")
    shop.on_save = lambda save: Reply(after=5)
    shop.add(in_outage([WEB], SCALE))
    shop.advance(4)
    assert shop.writes == []
    shop.on_save = lambda save: None
    shop.advance(1)
    assert shop.spec(WEB)["replicas"] == 0

    shop.signal("up")

    assert shop.spec(WEB)["replicas"] == 7


@pytest.mark.parametrize("recovers", ["meanwhile", "afterwards"])
@pytest.mark.parametrize("operator", ["up", "down", "crashing"])
@pytest.mark.parametrize("refs", [(WEB,), (G,), (WEB, G), (G, WEB)], ids=lambda refs: "-".join(r.kind for r in refs))
@pytest.mark.parametrize("goal", ["named", "forEach"])
def test_saved_values_survive_a_restore_from_backup(shop, goal, refs, operator, recovers):
    shop.apply(deployment(labels={"shed": "yes"}))
    each = in_outage([], shed("item"), forEach=labelled(DEPLOYMENT, shed="yes"))
    shop.add(each if goal == "forEach" else in_outage([WEB], shed()))
    if operator == "down":
        shop.restart()
    backups = shop.back_up_and_delete(*refs)
    if recovers == "meanwhile":
        shop.patch(CONFIG_MAP.ref(NS, "signal"), {"data": {"state": "up"}})
    for backup in backups:
        if operator != "down":
            shop.advance(60)
        shop.apply(backup)
        if operator == "crashing":
            shop.settle()
            shop.restart(lose_unflushed=True)
    shop.settle()
    assert shop.spec(WEB)["replicas"] == (7 if recovers == "meanwhile" else 0)

    shop.signal("up")

    assert (shop.spec(WEB)["replicas"], saved_on(shop, WEB), shop.phase("g")) == (7, None, "Inactive")


@pytest.mark.parametrize("recovers", ["meanwhile", "afterwards"])
def test_a_target_made_anew_from_its_manifest_does_not_get_the_old_ones_value(shop, recovers):
    shop.add(in_outage([WEB], shed()))
    shop.delete(WEB)
    shop.signal("up" if recovers == "meanwhile" else "down")
    shop.add(deployment(replicas=3))

    shop.signal("up")

    assert (shop.spec(WEB)["replicas"], shop.not_reverted("g")) == (3, "")


def test_a_goal_that_comes_back_leaves_a_value_that_someone_has_set_since(shop):
    shop.add(in_outage([WEB], shed()))
    (backup,) = shop.back_up_and_delete(G)
    shop.signal("up")
    shop.change(WEB, replicas=4)

    shop.add(backup)

    assert (shop.spec(WEB)["replicas"], shop.written("revert"), shop.phase("g")) == (4, [], "Inactive")


def test_the_values_of_a_deleted_goal_are_kept_for_a_week(shop):
    shop.add(in_outage([WEB], shed()))
    shop.remove("g")
    shop.advance(6 * 24 * 3600)
    shop.crash()
    assert shop.records

    shop.advance(2 * 24 * 3600)

    assert (shop.records, shop.spec(WEB)["replicas"]) == ({}, 0)


def test_a_value_comes_back_without_its_annotation(shop):
    shop.add(in_outage([WEB], shed()))
    shop.patch(WEB, {"metadata": {"annotations": None}})
    shop.crash(lose_unflushed=True)

    shop.signal("up")

    assert shop.spec(WEB)["replicas"] == 7


def test_a_huge_value_is_kept_in_the_state_alone(shop):
    page = "é" * 200_000
    shop.add(cm("db", page=page), on_signal("g", set_data("target", {"page": "closed"}, revert=True)))
    assert len(saved_on(shop, CONFIG_MAP.ref(NS, "db"))) < 1000
    shop.crash(lose_unflushed=True)

    shop.signal("up")

    assert (shop.data("db"), saved_on(shop, CONFIG_MAP.ref(NS, "db"))) == ({"page": page}, None)


def test_a_target_that_keeps_changing_does_not_keep_the_others_from_being_patched(shop):
    names = ["a", "b", "busy", "c"]
    shop.apply(*(deployment(name, labels={"shed": "yes"}) for name in names))
    shop.on_save = lambda save: Reply(after=0.2)
    shop.add(in_outage([], shed("all"), observe={"all": labelled(DEPLOYMENT, shed="yes")}))

    for beat in range(20):
        shop.patch(DEPLOYMENT.ref(NS, "busy"), {"status": {"observedGeneration": beat}})
        shop.advance(0.1)

    assert shop.written() == ["a", "b", "c"]
    shop.advance(1)
    shop.crash(lose_unflushed=True)
    shop.signal("up")
    shop.advance(1)
    assert [shop.spec(DEPLOYMENT.ref(NS, name))["replicas"] for name in names] == [7] * 4
    assert sorted(shop.written("revert")) == names


def follows_signal():
    return in_outage([WEB], shed(replicas="${int(signal.data.?replicas.orValue('1'))}"))


def test_only_the_first_patch_of_a_field_waits_for_a_save(shop):
    shop.on_save = lambda save: Reply(after=0.5)
    shop.add(follows_signal())
    assert shop.spec(WEB)["replicas"] == 7
    shop.advance(2)

    shop.set("signal", replicas="2")

    assert shop.spec(WEB)["replicas"] == 2


@pytest.mark.parametrize("replicas", ["0", "2"])
@pytest.mark.parametrize("lands", ["before the crash", "without an answer"])
def test_a_later_patch_that_the_state_never_heard_of_is_reverted(shop, replicas, lands):
    shop.add(follows_signal())
    shop.advance(2)
    shop.on_write = lambda write: Reply(after=NEVER) if lands == "without an answer" else None
    shop.set("signal", replicas=replicas)
    shop.on_write = lambda write: None
    shop.restart(lose_unflushed=True, land_writes=True)

    shop.signal("up")

    assert (shop.spec(WEB)["replicas"], shop.not_reverted("g"), saved_on(shop, WEB)) == (7, "", None)
