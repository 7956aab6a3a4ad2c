"""A forEach item that is deleted while it has patched an object that it shares with the others."""

import random

import pytest

from goalkeeper.core.goals.orphans import KEPT_FOR
from tests.support.manifests import query, set_data
from tests.unit.core.goals.test_random_failovers import FATES, STEPS, TARGETS
from tests.unit.core.stage import CONFIG_MAP, NS, SAVED, cm, failover, goal_ref, on_signal
from tests.unit.core.workloads import DB, ROUTE, deployment, during, patch, route, rule, service

ITEMS = query(selector={"matchLabels": {"kind": "node"}})
SHARED = CONFIG_MAP.ref(NS, "db")


def item(name):
    return cm(name, labels={"kind": "node"})


def delete(world, name):
    world.delete(CONFIG_MAP.ref(NS, name))


def warnings(world):
    return [(event.reason, event.message) for event in world.events if event.warning]


@pytest.fixture
def shop(world):
    world.add(cm("signal", state="down"), cm("db", role="primary"), item("a"))
    return world


@pytest.mark.parametrize("to", ["standby", "${item.metadata.name}"])
@pytest.mark.parametrize("between", ["nothing", "a day", "a restart", "no operator"])
def test_the_next_item_restores_the_original(shop, to, between):
    shop.add(failover(to=to, forEach=ITEMS))
    shop.advance(1)
    if between == "no operator":
        shop.restart()
    delete(shop, "a")
    if between == "a day":
        shop.advance(24 * 3600)
    elif between == "a restart":
        shop.advance(1)
        shop.crash()
    shop.add(item("b"))
    shop.advance(1)
    shop.crash()

    shop.signal("up")
    shop.advance(1)

    assert (shop.data("db"), shop.get(SHARED)["metadata"].get("annotations")) == ({"role": "primary"}, None)
    assert "NotReverted" not in dict(warnings(shop))
    assert not any(key.startswith(("saved.", "orphan.")) for key in shop.records)


def test_what_only_the_deleted_item_held_is_kept_for_its_return(shop):
    change = set_data("target", {"role": "standby", "${item.metadata.name}": "down"}, revert=True)
    shop.add(on_signal("g", change, forEach=ITEMS))
    delete(shop, "a")
    shop.add(item("b"))
    shop.signal("up")
    shop.advance(1)
    assert shop.data("db") == {"role": "primary", "a": "down"}
    shop.crash()

    shop.add(item("a"))

    assert (shop.data("db"), shop.get(SHARED)["metadata"].get("annotations")) == ({"role": "primary"}, None)


def test_the_rest_expires_a_week_after_the_deletion(shop):
    change = set_data("target", {"role": "standby", "${item.metadata.name}": "down"}, revert=True)
    shop.add(on_signal("g", change, forEach=ITEMS, interval="24h"))
    delete(shop, "a")
    shop.advance(KEPT_FOR - 3600)
    shop.add(item("b"))
    shop.advance(1)
    assert any(key.startswith("orphan.") for key in shop.records)

    shop.advance(3601)

    assert not any(key.startswith("orphan.") for key in shop.records)


def test_a_value_that_a_person_has_set_meanwhile_is_the_one_to_return_to(shop):
    shop.add(failover(forEach=ITEMS))
    delete(shop, "a")
    shop.set("db", role="mine")
    shop.add(item("b"))
    assert shop.data("db")["role"] == "standby"

    shop.signal("up")

    assert shop.data("db")["role"] == "mine"


def test_another_goal_returns_to_what_it_found(shop):
    shop.add(failover(forEach=ITEMS))
    delete(shop, "a")
    shop.advance(1)
    shop.add(failover("other", "third"))

    shop.signal("up")

    assert shop.data("db")["role"] == "standby"


def test_an_entry_is_found_though_its_list_was_reordered_meanwhile(shop):
    drain = patch("drain", "route", set={"spec.rules.*.backendRefs.[name=east].weight": 0})
    shop.add(route(rule("/", 90, 10)), during("state", "g", [ROUTE], drain, forEach=ITEMS))
    delete(shop, "a")
    shop.advance(1)
    (first,) = shop.spec(ROUTE)["rules"]
    shop.change(ROUTE, rules=[first | {"backendRefs": first["backendRefs"][::-1]}])
    shop.add(item("b"))

    shop.signal("up")

    weights = [(each["name"], each["weight"]) for each in shop.spec(ROUTE)["rules"][0]["backendRefs"]]
    assert weights == [("west", 10), ("east", 90)]


def test_a_patch_that_stays_is_told_with_its_cause(shop):
    shop.add(failover(forEach=ITEMS))
    delete(shop, "a")
    shop.signal("up")
    shop.add(item("b"))
    shop.advance(1)

    stays = "stays until another item holds the field and is released"
    assert warnings(shop)[0] == (
        "LeftFailedOver",
        f"shop/a: the item was deleted, so its patch of ConfigMap shop/db {stays}",
    )
    assert shop.not_reverted("failover") == f"a deleted item's patch of data.role of ConfigMap shop/db {stays}"

    for state in ("down", "up"):
        shop.signal(state)
    shop.advance(1)
    assert (shop.data("db")["role"], shop.not_reverted("failover")) == ("primary", "")


def test_an_item_that_patched_only_itself_leaves_quietly(shop):
    shop.add(on_signal("g", set_data("item", {"cordoned": "yes"}, revert=True), forEach=ITEMS))
    assert SAVED in shop.get(CONFIG_MAP.ref(NS, "a"))["metadata"]["annotations"]

    delete(shop, "a")
    shop.advance(1)

    assert warnings(shop) == []


def test_a_goal_that_is_created_again_does_not_call_the_values_of_a_later_item_lost(shop):
    spec = failover(forEach=ITEMS)
    delete(shop, "a")
    shop.add(item("z"), spec)
    shop.remove("failover")
    shop.add(item("a"), spec)

    shop.signal("up")

    assert shop.data("db")["role"] == "primary"
    assert "NotReverted" not in dict(warnings(shop))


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


@pytest.mark.parametrize("seed", range(25))
def test_after_random_turnover_a_new_item_puts_everything_back(world, seed):
    chance = random.Random(seed)
    world.apply(cm("signal", state="down"), item("a"), service(), deployment(), route(rule("/", 90, 10), rule("/api")))
    before = list(map(world.spec, TARGETS))
    steps = [step | {"name": f"step-{n}"} for n, step in enumerate(chance.sample(STEPS, chance.randint(1, 3)))]
    world.apply(during("state", "g", TARGETS, *steps, forEach=ITEMS, retry={"maxBackoff": "2s"}))
    world.on_write = lambda write: chance.choice(FATES)

    for _ in range(20):
        something_happens(world, chance)
        for _ in range(chance.choice((0, 3, 6, 10, 100, 100))):
            world.step()
        if seconds := chance.choice((0, 0, 0.3, 1.5)):
            world.advance(seconds)
    world.on_write = lambda write: None
    world.apply(item("last"))
    for state in ("down", "up"):
        world.signal(state)
        world.advance(100)

    assert list(map(world.spec, TARGETS)) == before
    assert (world.phase("g"), world.not_reverted("g")) == ("Inactive", "")
