"""Seeded stories in which the items of the Goal `g` come and go while they patch the same objects."""

import random

from tests.support.manifests import query
from tests.unit.core.goals.test_random_failovers import FATES, STEPS, TARGETS, get_part_of_the_way
from tests.unit.core.stage import CONFIG_MAP, NS, cm, goal_ref
from tests.unit.core.workloads import DB, deployment, during, route, rule, service

ITEMS = query(selector={"matchLabels": {"kind": "node"}})


def item(name):
    return cm(name, labels={"kind": "node"})


def delete(world, name):
    world.delete(CONFIG_MAP.ref(NS, name))


def something_happens(world, chance):
    name, happening = chance.choice("abc"), chance.random()
    if happening < 0.6:
        if world.get(CONFIG_MAP.ref(NS, name)):
            delete(world, name)
        else:
            world.apply(item(name))
    elif happening < 0.75:
        world.patch(CONFIG_MAP.ref(NS, "signal"), {"data": {"state": chance.choice(("up", "down", "down"))}})
    elif happening < 0.9:
        world.restart(lose_unflushed=chance.random() < 0.5, land_writes=chance.random() < 0.5)
    else:
        world.apply(*world.back_up_and_delete(chance.choice((DB, goal_ref("g")))))


def play(world, seed):
    """Ends with the activation and release of a new item. Gives the targets' specs as they were at first."""
    chance = random.Random(seed)
    world.apply(cm("signal", state="down"), item("a"), service(), deployment(), route(rule("/", 90, 10), rule("/api")))
    before = list(map(world.spec, TARGETS))
    steps = [step | {"name": f"step-{n}"} for n, step in enumerate(chance.sample(STEPS, chance.randint(1, 3)))]
    world.apply(during("state", "g", TARGETS, *steps, forEach=ITEMS, retry={"maxBackoff": "2s"}))
    world.on_write = lambda write: chance.choice(FATES)

    for _ in range(20):
        something_happens(world, chance)
        get_part_of_the_way(world, chance)
    world.on_write = lambda write: None
    world.apply(item("last"))
    for state in ("down", "up"):
        world.signal(state)
        world.advance(100)
    return before
