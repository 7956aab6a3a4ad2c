"""A crash that keeps some records of a save and loses others, at every moment at which a duty changes hands."""

import itertools

import pytest

from goalkeeper.simulation.world import NEVER, Reply
from tests.support.manifests import set_data, transition
from tests.support.torn_saves import TornSaves
from tests.unit.core.goals.turnover import ITEMS, item
from tests.unit.core.stage import CONFIG_MAP, NS, Stage, cm, failover, goal, goal_ref, on_signal, pause

DB = CONFIG_MAP.ref(NS, "db")


class TornStage(TornSaves, Stage):
    pass


def after_every_tear(begin, while_down=lambda world: None):
    """Yields a restarted World for each step after `begin`, and each choice of the records that were on their way."""

    def after(steps):
        world = TornStage()
        world.add(cm("signal", state="down"), cm("db", role="primary"))
        begin(world)
        return world if all(world.step() for _ in range(steps)) else None

    seen, steps = None, -1
    while world := after(steps := steps + 1):
        if world.unstored and world.unstored != seen:
            seen = world.unstored
            for size in range(len(seen) + 1):
                for kept in itertools.combinations(seen, size):
                    torn = after(steps)
                    torn.tear(lambda key, values, kept=kept: len(values) * (key in kept))
                    torn.on_save = lambda save: None
                    while_down(torn)
                    torn.crash()
                    yield torn


def settled(world, *objects):
    world.add(*objects)
    world.advance(2)


def outcome(world):
    return world.data("db")["role"], bool(world.get(DB)["metadata"].get("annotations"))


def a_better_goal_begins_as_one_is_released(world):
    settled(world, failover("first", "a"))
    world.on_save = lambda save: Reply(after=0.1, early=True)
    world.edit("first", when="false")
    world.on_save = lambda save: Reply(after=NEVER)
    world.add(failover("second", "b", priority="high"))
    world.advance(0.5)


def a_goal_is_deleted_as_a_better_one_begins(world):
    settled(world, failover("first", "a"))
    world.apply(failover("second", "b", priority="critical"))
    while not world.unstored:
        world.step()
    world.delete(goal_ref("first"))


def a_goal_is_replaced(world):
    settled(world, failover())
    world.delete(goal_ref("failover"))
    world.apply(failover())


def a_goal_is_replaced_while_no_operator_runs(world):
    a_goal_is_replaced(world)
    world.restart()


def an_item_is_replaced(world):
    settled(world, item("a"), failover(forEach=ITEMS))
    world.delete(CONFIG_MAP.ref(NS, "a"))
    world.apply(item("a"))


def the_next_item_takes_over(world):
    settled(world, item("a"), failover(forEach=ITEMS))
    world.delete(CONFIG_MAP.ref(NS, "a"))
    settled(world)
    world.apply(item("b"))


@pytest.mark.parametrize(
    "begin",
    [
        a_better_goal_begins_as_one_is_released,
        a_goal_is_replaced,
        a_goal_is_replaced_while_no_operator_runs,
        an_item_is_replaced,
        the_next_item_takes_over,
    ],
)
def test_the_original_comes_back(begin):
    ends = []
    for world in after_every_tear(begin):
        world.signal("up")
        settled(world)
        ends.append(outcome(world))

    assert set(ends) == {("primary", False)}


def test_a_deleted_goals_value_is_with_the_other_holder_or_kept_for_its_return():
    ends = []
    for world in after_every_tear(a_goal_is_deleted_as_a_better_one_begins):
        world.signal("up")
        settled(world, failover("first", "a"))
        ends.append(outcome(world))

    assert set(ends) == {("primary", False)}


@pytest.mark.parametrize("priority", ["normal", "critical"])
def test_no_activation_goes_uncounted(priority):
    page = set_data("item", {"paged": "yes"})
    pager = on_signal("pager", page, forEach=ITEMS, priority=priority, limits={"maxActivations": 2, "per": "24h"})

    worlds = after_every_tear(lambda world: world.apply(item("a"), item("b"), item("c"), pager))

    assert max(sum("paged" in world.data(name) for name in "abc") for world in worlds) == 2


def count_marked(world, key):
    return sum(key in world.data(name) for name in "ab")


def test_a_released_item_does_not_take_back_the_slot_that_it_has_passed_on():
    cordon = set_data("item", {"cordoned": "yes"}, revert=True)
    spec = {"forEach": ITEMS, "when": 'item.data.health == "bad"', "limits": {"maxActive": 1}}

    def begin(world):
        def stop_storing(_revert):
            world.on_save = lambda save: Reply(after=NEVER)

        settled(world, *(item(name) | {"data": {"health": "bad"}} for name in "ab"))
        settled(world, goal("cordon", transitions=[cordon], **spec))
        world.on_write = stop_storing
        world.patch(CONFIG_MAP.ref(NS, "a"), {"data": {"health": "good"}})

    def relapse(world):
        world.on_write = lambda write: None
        world.patch(CONFIG_MAP.ref(NS, "a"), {"data": {"health": "bad"}})

    assert {count_marked(world, "cordoned") for world in after_every_tear(begin, relapse)} == {1}


@pytest.mark.parametrize("delay", [0, NEVER])
def test_an_overruled_run_does_not_go_on_beside_the_one_that_got_its_slot(delay):
    steps = [pause("10s"), set_data("item", {"drained": "yes"}), pause("1h", name="drain")]
    rollout = on_signal("rollout", *steps, forEach=ITEMS, limits={"maxRunning": 1})

    def begin(world):
        settled(world, item("a"), item("b"), rollout)
        world.on_save = lambda save: Reply(after=delay)
        world.apply(on_signal("freeze", transition("hold", hold={"target": "target"}), target="a", priority="high"))

    counts = []
    for world in after_every_tear(begin, lambda world: world.delete(goal_ref("freeze"))):
        world.advance(60)
        counts.append(count_marked(world, "drained"))

    assert set(counts) == {1}


def test_a_record_that_cannot_be_stored_holds_back_only_what_it_takes_over():
    world = TornStage()
    other = on_signal("other", set_data("target", {"role": "standby"}, revert=True), target="cache")
    settled(world, cm("signal", state="down"), cm("db", role="primary"), cm("cache", role="primary"), failover())
    before = set(world.records)
    world.on_save = lambda save: Reply(after=NEVER) if any(key.startswith("orphan.") for key in save.records) else None
    world.remove("failover")

    settled(world, other)

    assert world.data("cache")["role"] == "standby"
    assert before < set(world.records)
