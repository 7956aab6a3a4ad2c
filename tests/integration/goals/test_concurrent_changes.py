"""Something else happens between a decision and its write, or between a write and its answer."""

import math
import random

import pytest

from goalkeeper.sandbox.control_plane import OPERATOR_NAMESPACE
from tests.support.manifests import query, set_data, transition
from tests.support.shop import Shop, cm, goal, handler, job, keeps, on_signal, task
from tests.support.waiting import eventually


@pytest.fixture
def shop(cluster, namespace):
    return Shop(cluster, namespace)


def test_an_apply_that_loses_the_race_to_create_is_decided_again(shop, operator, proxy):
    operator(kubeconfig=proxy.kubeconfig)
    with proxy.delay(math.inf, method="PATCH", path="configmaps/made", times=1) as delayed:
        shop.add(goal("g", transitions=[transition("make", apply={"object": cm("made", a="ours")})]))
        eventually(lambda: delayed.hits)
        shop.add(cm("made", a="theirs", b="theirs"))

    shop.reaches("g", "Met")
    assert shop.data("made") == {"a": "ours", "b": "theirs"}
    assert [each.code for each in shop.attempts()] == [409, 200]
    assert not [event for event in shop.events("g") if event["type"] == "Warning"]


def test_a_write_for_an_object_that_was_replaced_meanwhile_does_not_reach_the_new_one(shop, operator, proxy):
    operator(kubeconfig=proxy.kubeconfig)
    with proxy.delay(math.inf, method="PATCH", path="configmaps/db", times=1) as delayed:
        shop.add(cm("db", role="old"), keeps("g", "db", {"fenced": "yes"}, when="target.data.role == 'old'"))
        eventually(lambda: delayed.hits)
        shop.delete("ConfigMap", "db")
        shop.add(cm("db", role="new"))

    assert eventually(shop.attempts)[0].code in (409, 422)
    shop.reaches("g", "Inactive")
    assert shop.data("db") == {"role": "new"}


@pytest.mark.parametrize("owner", ["Goal", "Task"])
def test_a_crash_between_creating_a_job_and_hearing_of_it_leaves_one(shop, operator, proxy, owner):
    running = operator("--task-lease", "3s", kubeconfig=proxy.kubeconfig)
    shop.add(cm("signal", state="down"), cm("db"))
    with proxy.delay_answers(30, method="POST", path="jobs"):
        shop.add(*([on_signal("it", job())] if owner == "Goal" else [handler(job()), task("it")]))
        [name] = eventually(lambda: shop.names("Job"))
        running.kill()
    shop.end_job(name)

    operator()

    shop.reaches("it", "Met" if owner == "Goal" else "Completed", kind=owner)
    assert shop.names("Job") == [name]


def test_a_crash_before_a_deleted_goals_value_is_stored_anew_loses_nothing(shop, operator, proxy):
    original = random.Random(1).randbytes(60_000).hex()  # so large that its record needs a ConfigMap of its own
    failover = on_signal("g", set_data("target", {"role": "standby"}, revert=True))
    running = operator(kubeconfig=proxy.kubeconfig)
    shop.add(cm("signal", state="down"), cm("db", role=original), failover)
    shop.reaches("g", "Met")
    with proxy.fail(403, method="POST", path=f"{OPERATOR_NAMESPACE}/configmaps"):
        shop.delete("Goal", "g")
        running.wait_until(lambda: "Cannot store the record orphan." in running.log)
        shop.add(
            cm("other"),
            on_signal("other", set_data("other", {"a": "b"}, revert=True), observe={"other": query("other")}),
        )
        shop.reaches("other", "Met")  # so all that can be stored is
        running.kill()
    shop.signal("up")
    shop.add(failover)

    operator()

    eventually(lambda: shop.data("db")["role"] == original)


def test_a_recovery_that_the_watch_missed_is_seen_before_for_runs_out(shop, operator, proxy):
    operator(kubeconfig=proxy.kubeconfig)
    shop.add(cm("signal", state="down"), cm("db"), on_signal("g", set_data("target", {"role": "standby"}), for_="8s"))
    shop.reaches("g", "Pending")
    assert eventually(lambda: proxy.silence_watches("configmaps"))

    shop.signal("up")

    shop.reaches("g", "Inactive")
    assert not shop.attempts()
