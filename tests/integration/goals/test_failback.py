"""Release, reverts and onRelease."""

import pytest

from tests.support.manifests import query, set_data
from tests.support.shop import cm, labelled, on_signal, post
from tests.support.waiting import eventually

ROUTE = set_data("target", {"role": "standby"}, revert=True)


@pytest.fixture
def shop(shop):
    shop.add(cm("signal", state="down"), cm("db", role="primary"))
    return shop


def test_a_recovery_while_the_operator_is_dead_is_reverted_before_on_release(shop, running, receiver):
    roles = []
    receiver.respond = lambda call: roles.append(shop.data("db")["role"]) or 200
    shop.add(on_signal("g", ROUTE, onRelease=[post(receiver.url)], releaseAfter="500ms"))
    eventually(lambda: shop.data("db")["role"] == "standby")
    running.kill()
    shop.signal("up")

    running.restart()

    eventually(lambda: roles)
    shop.reaches("g", "Inactive")
    assert (roles, shop.get("ConfigMap", "db")["metadata"].get("annotations")) == (["primary"], None)


def test_it_stays_active_and_repairs_until_release_when_is_true(shop):
    shop.add(on_signal("g", ROUTE, releaseWhen="signal.data.state == 'up'"))
    shop.reaches("g", "Met")
    shop.signal("unsure")
    shop.set("db", role="meddled")
    eventually(lambda: shop.data("db")["role"] == "standby")

    shop.signal("up")

    eventually(lambda: shop.data("db")["role"] == "primary")


def test_a_field_that_a_person_changed_is_not_reverted_and_status_says_so(shop):
    shop.add(on_signal("g", set_data("target", {"role": "standby", "mode": "degraded"}, revert=True, once=True)))
    shop.reaches("g", "Met")
    shop.kubectl("patch", "configmap", "db", "--patch", '{"data": {"role": "mine"}}')

    shop.signal("up")

    shop.reaches("g", "Inactive", f"data.role of ConfigMap {shop.namespace}/db was not reverted: kubectl-patch")
    assert shop.data("db") == {"role": "mine"}


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_a_shared_field_comes_back_with_its_last_holder_though_the_first_was_deleted(shop, is_deleted_first):
    shop.add(cm("a", {"bad": "yes"}), on_signal("g", ROUTE, forEach=query(selector=labelled(bad="yes"))))
    shop.reaches("g", "Met")
    if is_deleted_first:
        shop.delete("ConfigMap", "a")
        shop.reaches("g", "Inactive", "an item that is gone has left data.role")
    shop.add(cm("b", {"bad": "yes"}))
    if not is_deleted_first:
        shop.delete("ConfigMap", "a")
    eventually(lambda: [each["name"] for each in shop.status("g")["instances"]] == ["b"])
    assert shop.data("db")["role"] == "standby"

    shop.patch("ConfigMap", "b", {"metadata": {"labels": {"bad": "no"}}})

    eventually(lambda: shop.data("db")["role"] == "primary")


def test_deleting_a_goal_leaves_its_target_as_it_is(shop):
    shop.add(on_signal("g", ROUTE))
    shop.reaches("g", "Met")
    assert "finalizers" not in shop.get("Goal", "g")["metadata"]

    shop.delete("Goal", "g")
    shop.catch_up()

    assert shop.data("db")["role"] == "standby"
