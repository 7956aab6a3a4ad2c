"""Seeded stories of outages, crashes, lost answers, edits and restores. Each must end at the original."""

import random

import pytest

from goalkeeper.simulation.world import Reply
from tests.unit.core.stage import CONFIG_MAP, NS, cm, goal_ref, pause
from tests.unit.core.workloads import (
    DB,
    ROUTE,
    WEB,
    deployment,
    during,
    patch,
    point,
    route,
    rule,
    service,
    shed,
    shift,
)

GOALS = ("a", "b", "c")
TARGETS = (DB, WEB, ROUTE)
STEPS = (
    point(),
    point(region="north"),
    patch("t", "db", {"selector": "${null}"}),
    patch("t", "db", {"ports": [{"name": "quic", "port": 80, "protocol": "UDP"}]}),
    shed(),
    shed(replicas=2),
    shed(replicas=1, subresource="scale"),
    patch("t", "web", {"template": {"spec": {"containers": [{"name": "main", "env": [{"name": "A", "value": "1"}]}]}}}),
    shift(),
    shift(50),
    pause("1s"),
)
FATES = (
    *[None] * 6,
    Reply(after=0.4),
    Reply(after=2, early=True),
    Reply(after=2),
    Reply(lost=True),
    *(Reply(status=status) for status in (0, 409, 500)),
)


def some_steps(chance):
    return [
        step | {"name": f"step-{chance.randrange(3)}-{n}"}
        for n, step in enumerate(chance.sample(STEPS, chance.randint(1, 3)))
    ]


def something_happens(world, chance):
    name, happening = chance.choice(GOALS), chance.random()
    if happening < 0.5:
        state = "up" if world.data("signal")[name] == "down" else "down"
        world.patch(CONFIG_MAP.ref(NS, "signal"), {"data": {name: state}})
    elif happening < 0.6:
        world.patch(goal_ref(name), {"spec": {"transitions": some_steps(chance)}})
    elif happening < 0.65:
        world.patch(goal_ref(name), {"spec": {"dryRun": not world.spec(goal_ref(name)).get("dryRun")}})
    elif happening < 0.8:
        world.restart(lose_unflushed=chance.random() < 0.5, land_writes=chance.random() < 0.5)
    elif happening < 0.9:
        refs = [*TARGETS, *map(goal_ref, GOALS)]
        world.apply(*world.back_up_and_delete(*chance.sample(refs, chance.randint(1, len(refs)))))
    else:
        world.patch(chance.choice(TARGETS), {"metadata": {"labels": {"touched": str(chance.random())}}})


def get_part_of_the_way(world, chance):
    for _ in range(chance.choice((0, 3, 6, 10, 100, 100))):
        world.step()
    if seconds := chance.choice((0, 0, 0.3, 1.5)):
        world.advance(seconds)


@pytest.mark.parametrize("seed", [*range(40), 268, 423])
def test_everything_ends_as_it_began(world, seed):
    chance = random.Random(seed)
    world.apply(cm("signal", a="up", b="up", c="up"), service(), deployment(), route(rule("/", 90, 10), rule("/api")))
    before = list(map(world.spec, TARGETS))
    for name in GOALS:
        spec = {"priority": chance.choice(("critical", "normal", "low")), "retry": {"maxBackoff": "2s"}}
        world.apply(during(name, name, TARGETS, *some_steps(chance), **spec))
    world.on_write = lambda write: chance.choice(FATES)

    for _ in range(25):
        something_happens(world, chance)
        get_part_of_the_way(world, chance)
    world.on_write = lambda write: None
    for name in GOALS:
        world.edit(name, dryRun=False)
    world.set("signal", a="up", b="up", c="up")
    world.advance(100)

    assert list(map(world.spec, TARGETS)) == before
    assert [(world.phase(name), world.not_reverted(name)) for name in GOALS] == [("Inactive", "")] * len(GOALS)
    assert not any(key.startswith(("saved.", "orphan.")) for key in world.records)
