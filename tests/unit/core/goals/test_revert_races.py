"""Reverts that race with a shutdown, a late patch or another Goal."""

import pytest

from goalkeeper.core.model.inputs import ShutdownRequested
from goalkeeper.simulation.world import NEVER, Reply
from tests.support.manifests import query, set_data
from tests.unit.core.stage import CONFIG_MAP, NS, cm, failover, goal

DB = CONFIG_MAP.ref(NS, "db")


def test_no_revert_starts_during_a_shutdown(world):
    world.add(cm("signal", state="down"), cm("db", role="primary"), failover())
    world.on_write = lambda write: Reply(status=503)
    world.signal("up")
    world.on_write = lambda write: None
    world.send(ShutdownRequested())
    world.signal("down")

    world.advance(5)

    assert (world.data("db")["role"], world.engine.drained) == ("standby", True)


def is_as_before(world):
    return world.data("db") == {"role": "primary"} and not world.get(DB)["metadata"].get("annotations")


@pytest.mark.parametrize("crashes", [False, True])
def test_a_patch_that_was_given_up_on_cannot_land_after_the_release(world, crashes):
    world.on_write = lambda write: Reply(after=NEVER) if crashes else Reply(status=504)
    world.add(cm("signal", state="down"), cm("db", role="primary"), failover())
    [lingering] = world.writes
    world.on_write = lambda write: None
    if crashes:
        world.restart()
    world.signal("up")

    assert world.cluster.request(lingering).status == 409
    assert is_as_before(world)
    assert world.phase("failover") == "Inactive"


def test_a_shared_value_outlasts_the_patch_of_another_goal(world):
    signals = cm("signal", first="on", second="off")
    first, second = (
        goal(
            name,
            observe={"signal": query("signal"), "db": query("db")},
            priority=priority,
            when=f'signal.data.{name} == "on"',
            transitions=[set_data("db", {"role": "standby"}, revert=True)],
        )
        for name, priority in (("first", "low"), ("second", "high"))
    )
    world.on_write = lambda write: Reply(status=422)
    world.add(signals, cm("db", role="primary"), first, second)
    world.on_write = lambda write: Reply(after=3)
    world.set("signal", second="on")

    world.set("signal", first="off", second="off")
    world.advance(10)

    assert is_as_before(world)


def test_a_repair_of_a_replaced_field_cannot_land_after_a_crash_and_the_release(world):
    world.add(cm("signal", state="down"), cm("db", role="primary"), failover())
    world.advance(12)
    world.on_write = lambda write: Reply(after=NEVER)
    world.patch(DB, {"data": {"role": "primary"}, "metadata": {"annotations": None}})
    world.settle()
    lingering = world.writes[-1]
    world.on_write = lambda write: None
    world.restart(lose_unflushed=True)
    world.signal("up")

    assert world.cluster.request(lingering).status == 409
    assert is_as_before(world)


def test_two_goals_that_let_go_together_revert_once(world):
    world.add(cm("signal", state="down"), cm("db", role="primary"), failover("first", "a", priority="low"))
    world.add(failover("second", "b"))
    world.on_write = lambda write: Reply(after=3, early=True)

    world.signal("up")
    world.advance(10)

    assert is_as_before(world)
    assert sum(write.origin.action == "revert" for write in world.writes) == 1


def test_a_patch_that_waits_behind_a_revert_saves_a_value_of_its_own(world):
    world.add(cm("signal", state="down"), cm("db", role="primary"), failover("first", "a"))
    world.on_write = lambda write: Reply(after=3, early=True) if write.origin.action == "revert" else None
    world.edit("first", when="false")
    world.advance(2)
    world.add(failover("second", "b"))
    world.advance(2)
    assert world.data("db")["role"] == "b"

    world.signal("up")
    world.advance(10)

    assert is_as_before(world)
