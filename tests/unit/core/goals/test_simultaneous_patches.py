"""Instances that one signal starts, and whose patches of one object rely on the same saved value."""

import random

import pytest

from goalkeeper.objects.identity import Kind
from goalkeeper.simulation.world import Reply
from tests.support.manifests import manifest
from tests.unit.core.stage import CONFIG_MAP, NS, cm
from tests.unit.core.workloads import WEB, deployment, during, in_outage, labelled, patch, shed

POOL = Kind("example.com/v1", "Pool").ref(NS, "pool")


def in_pod(name="t", priority=None, **pod):
    return patch(name, "web", {"template": {"spec": pod}}, **({"priority": priority} if priority else {}))


SEARCH = in_pod(dnsConfig={"searches": ["west.example.com"]})
RESOLVE = in_pod(dnsConfig={"nameservers": ["192.0.2.1"]})
SHED_AND_PAUSE = patch("t", "web", {"replicas": 0, "paused": True})
STEPS = (
    SEARCH,
    RESOLVE,
    SHED_AND_PAUSE,
    shed(),
    shed(subresource="scale"),
    in_pod(priority="critical", dnsConfig={"options": [{"name": "rotate"}]}),
    in_pod(containers=[{"name": "main", "securityContext": {"runAsUser": 1}}]),
    in_pod(containers=[{"name": "main", "securityContext": {"runAsGroup": 1}}]),
)


@pytest.mark.parametrize("save_takes", [0.1, 3])
@pytest.mark.parametrize("steps", [(SEARCH, RESOLVE), (shed(), SHED_AND_PAUSE)], ids=["a new struct", "one field"])
def test_each_is_sent_in_its_turn_and_all_comes_back(world, steps, save_takes):
    world.on_save = lambda save: Reply(after=save_takes)
    world.add(cm("signal", state="up"), deployment())
    world.add(*(during("state", name, [WEB], step) for name, step in zip("ab", steps, strict=True)))
    before = world.spec(WEB)

    world.signal("down")
    world.advance(20)
    assert [write.origin.owner.name for write in world.writes] == ["a", "b"]
    assert (world.phase("a"), world.phase("b")) == ("Met", "Met")

    world.signal("up")
    world.advance(20)
    assert world.spec(WEB) == before


def test_many_items_fill_a_map_that_was_absent(world):
    zones = [f"zone-{number}" for number in range(30)]
    world.add(cm("signal", state="up"), manifest(POOL.api_version, POOL.kind, POOL.name, NS, spec={"size": 1}))
    drain = patch("t", "pool", {"weights": {"${item.metadata.name}": 0}})
    world.add(*(cm(zone, labels={"is": "zone"}) for zone in zones))
    world.add(in_outage([POOL], drain, forEach=labelled(CONFIG_MAP, **{"is": "zone"})))

    world.signal("down")
    world.advance(20)
    assert (world.spec(POOL)["weights"], world.phase("g")) == (dict.fromkeys(zones, 0), "Met")

    world.signal("up")
    world.advance(20)
    assert world.spec(POOL) == {"size": 1}


def test_a_goal_goes_on_when_the_better_one_that_it_waited_for_is_refused(world):
    world.on_write = lambda write: Reply(status=422) if write.origin.owner.name == "a" else None
    world.add(cm("signal", state="up"), deployment())
    world.add(during("state", "a", [WEB], SEARCH), during("state", "b", [WEB], RESOLVE))

    world.signal("down")
    world.advance(1)

    assert world.spec(WEB)["template"]["spec"]["dnsConfig"] == {"nameservers": ["192.0.2.1"]}


@pytest.mark.parametrize("seed", range(15))
def test_random_goals_that_start_and_end_together_settle_and_leave_the_original(world, seed):
    chance, names = random.Random(seed), "abcd"
    world.add(cm("signal", state="up"), deployment())
    for name in names:
        spec = {"priority": chance.choice(("critical", "normal", "normal")), "retry": {"maxBackoff": "2s"}}
        world.add(during("state", name, [WEB], chance.choice(STEPS), **spec))
    before = world.spec(WEB)
    fates = (None, None, None, Reply(after=0.4), Reply(after=2), Reply(lost=True), Reply(status=500))
    world.on_write = lambda write: chance.choice(fates)
    save_takes = chance.sample((0, 0.1, 0.5, 2), chance.choice((1, 1, 3)))  # equal times keep the Goals in step
    world.on_save = lambda save: Reply(after=chance.choice(save_takes))

    for state, phase in (("down", "Met"), ("up", "Inactive")) * 2:
        world.signal(state)
        world.advance(chance.choice((0, 0.2, 2.2)))
        if chance.random() < 0.3:
            world.crash(lose_unflushed=chance.random() < 0.5, land_writes=chance.random() < 0.5)
        world.advance(100)
        assert [world.phase(name) for name in names] == [phase] * len(names)

    assert world.spec(WEB) == before
    assert not any(map(world.not_reverted, names))
