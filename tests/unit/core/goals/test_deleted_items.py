"""A forEach item that is deleted while it has patched an object that it shares with the others."""

import pytest

from goalkeeper.core.goals.orphans import KEPT_FOR
from goalkeeper.objects.identity import INTERVENTION
from goalkeeper.simulation.world import Reply
from tests.support.manifests import intervention, set_data
from tests.unit.core.goals import turnover
from tests.unit.core.goals.test_random_failovers import TARGETS
from tests.unit.core.goals.turnover import ITEMS, delete, item
from tests.unit.core.stage import CONFIG_MAP, NS, SAVED, cm, failover, on_signal
from tests.unit.core.workloads import ROUTE, during, patch, route, rule

SHARED = CONFIG_MAP.ref(NS, "db")
LEFT = "an item that is gone has left data.role of ConfigMap shop/db patched, until another item holds and releases it"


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
    assert shop.not_reverted("failover") == ""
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


@pytest.mark.parametrize("ending", ["next item", "by hand", "target deleted", "a week"])
@pytest.mark.parametrize("situation", ["alone", "beside an inactive item", "after a restart"])
def test_status_names_a_patch_for_as_long_as_it_stays(shop, situation, ending):
    spec = failover(forEach=ITEMS, interval="24h")
    spec["spec"]["when"] += " && item.metadata.name != 'idle'"
    shop.add(spec, *[item("idle")] * (situation == "beside an inactive item"))
    delete(shop, "a")
    shop.advance(1)
    if situation == "after a restart":
        shop.crash()
        shop.advance(1)

    assert (shop.phase("failover"), shop.message("failover"), shop.not_reverted("failover")) == ("Inactive", LEFT, LEFT)
    assert warnings(shop) == [("NotReverted", f"shop/a: {LEFT}")]
    assert "NotReverted" in shop.story()

    if ending == "next item":
        shop.add(item("b"))
    elif ending == "by hand":
        shop.set("db", role="primary")
    elif ending == "target deleted":
        shop.delete(SHARED)
    shop.advance(KEPT_FOR + 1 if ending == "a week" else 2)
    assert shop.not_reverted("failover") == ""


@pytest.mark.parametrize("reply", [Reply(after=0.5), Reply(status=504)], ids=["slow", "given up on"])
def test_a_patch_that_is_on_its_way_as_its_item_is_deleted_is_announced(shop, reply):
    shop.on_write = lambda write: reply
    shop.add(failover(forEach=ITEMS))

    delete(shop, "a")
    shop.advance(1)

    assert ("NotReverted", f"shop/a: {LEFT.replace('has left', 'may have left')}") in warnings(shop)
    assert "NotReverted" in shop.story()
    assert shop.not_reverted("failover") == (LEFT if shop.data("db")["role"] == "standby" else "")


def test_status_names_a_patch_that_only_the_annotation_tells_of(shop):
    shop.set("a", to="west")
    shop.add(failover(to="${item.data.to}", forEach=ITEMS))
    shop.advance(12)
    shop.set("a", to="north")  # a field that is already saved is patched again without a save
    shop.restart(lose_unflushed=True)

    delete(shop, "a")
    shop.advance(1)

    assert (shop.data("db")["role"], shop.not_reverted("failover")) == ("north", LEFT)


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


def test_a_value_that_a_paused_item_has_yet_to_adopt_is_not_lost_under_the_next_patch(shop):
    spec = failover(to="${item.metadata.name}", forEach=ITEMS)
    shop.add(spec)
    shop.add(intervention("pause", NS, "pause", goal="failover", item="a"))
    shop.remove("failover")
    shop.add(spec, item("b"))
    assert shop.data("db")["role"] == "b"
    delete(shop, "b")
    shop.advance(1)
    shop.delete(INTERVENTION.ref(NS, "pause"))
    shop.advance(1)

    shop.signal("up")

    assert shop.data("db")["role"] == "primary"


@pytest.mark.parametrize("seed", range(25))
def test_after_random_turnover_a_new_item_puts_everything_back(world, seed):
    before = turnover.play(world, seed)

    assert list(map(world.spec, TARGETS)) == before
    assert (world.phase("g"), world.not_reverted("g")) == ("Inactive", "")


@pytest.mark.parametrize("by_hand", ["primary", "mine"])
@pytest.mark.parametrize("days", [0, 8])
def test_a_value_that_was_set_by_hand_is_not_called_lost_in_the_next_failover(shop, by_hand, days):
    shop.add(failover(forEach=ITEMS, interval="24h"))
    delete(shop, "a")
    shop.set("db", role=by_hand)
    shop.advance(1 + days * 24 * 3600)
    shop.add(item("b"))
    shop.add(item("c"))
    shop.crash()
    shop.advance(1)

    assert (shop.phase("failover"), shop.not_reverted("failover")) == ("Met", "")

    shop.signal("up")

    assert shop.data("db")["role"] == by_hand
    assert (SAVED in shop.get(SHARED)["metadata"].get("annotations", {})) == (by_hand == "mine")
