"""Steps, their way back, and Goals that depend on each other."""

import itertools

import pytest

from tests.integration.goals.workloads import (
    deployment,
    fails_back,
    in_outage,
    patch,
    route,
    serve_routes,
    service,
    shift,
    weights,
)
from tests.support.commands import goalkeeper
from tests.support.shop import cm, pause, post
from tests.support.waiting import eventually

PROMOTE = patch("db", {"selector": {"region": "west"}}, name="promote")
SHED = patch("web", {"replicas": 0}, name="shed")


@pytest.fixture
def shop(cluster, shop):
    serve_routes(cluster)
    shop.add(cm("signal", state="down"), service(), deployment(), route())
    return shop


def ramp(between):
    return in_outage(
        [route()], shift(10, "to-10"), between("a"), shift(50, "to-50"), between("b"), shift(100, "to-100")
    )


def test_goals_that_one_signal_starts_fill_the_same_new_struct_and_both_fail_back(shop):
    def resolver(name, **config):
        return in_outage([deployment()], patch("web", {"template": {"spec": {"dnsConfig": config}}}), name=name)

    before = shop.get("Deployment", "web")["spec"]
    shop.signal("up")
    shop.add(resolver("a", searches=["west.example.com"]), resolver("b", nameservers=["192.0.2.1"]))
    for name in "ab":
        shop.reaches(name, "Inactive")

    shop.signal("down")
    for name in "ab":
        shop.reaches(name, "Met")
    assert len(shop.get("Deployment", "web")["spec"]["template"]["spec"]["dnsConfig"]) == 2

    for name in "ab":
        fails_back(shop, name)
    assert shop.get("Deployment", "web")["spec"] == before


def test_a_ramp_runs_once_and_lists_each_hold_once(cluster, shop):
    shop.add(ramp(lambda name: pause("100ms", name)))
    shop.reaches("g", "Met")
    shop.catch_up()

    assert (shop.written().count("route"), weights(shop.get("HTTPRoute", "route"))) == (3, {"/": [0, 100]})
    explained = goalkeeper("explain", "g", "-n", shop.namespace, "--kubeconfig", cluster.kubeconfig).stdout
    assert explained.count(f"weight of HTTPRoute {shop.namespace}/route") == 2
    fails_back(shop)
    assert weights(shop.get("HTTPRoute", "route")) == {"/": [100, 0]}


def test_a_ramp_goes_back_when_a_check_fails(shop, receiver):
    seen = []

    def check(call):
        seen.append(weights(shop.get("HTTPRoute", "route"))["/"])
        return 200 if call.path == "/a" else 500

    receiver.respond = check
    shop.add(ramp(lambda name: post(f"{receiver.url}/{name}", name, onFailure="revert")))

    shop.reaches("g", "Failed", "its patches were reverted")

    assert (seen, weights(shop.get("HTTPRoute", "route"))) == ([[90, 10], [50, 50]], {"/": [100, 0]})


def test_a_later_step_sees_a_large_result(shop, receiver):
    receiver.respond = lambda call: (200, {"padding": "x" * 60_000, "region": "north"})
    point = patch("db", {"selector": {"region": "${results.ask.body.region}"}})

    shop.add(in_outage([service()], post(receiver.url, "ask"), point))

    shop.reaches("g", "Met")
    assert (shop.get("Service", "db")["spec"]["selector"], len(receiver.calls)) == ({"region": "north"}, 1)


def test_failback_runs_backwards(shop):
    shop.add(in_outage([service(), deployment(), route()], PROMOTE, SHED, shift()))
    shop.reaches("g", "Met")

    fails_back(shop)

    assert shop.written() == ["db", "web", "route", "route", "web", "db"]


def test_an_app_never_fails_over_ahead_of_its_database_though_the_fault_keeps_returning(shop):
    def is_shed():
        return shop.get("Deployment", "web")["spec"]["replicas"] == 0

    def is_promoted():
        return shop.get("Service", "db")["spec"]["selector"]["region"] == "west"

    app = in_outage([deployment()], SHED, name="app", priority="critical", dependsOn=[{"name": "database"}])
    shop.add(in_outage([service()], PROMOTE, name="database"), app)
    for is_still_failed_over in (is_shed, is_promoted) * 3:
        eventually(is_shed)
        shop.signal("up")
        eventually(lambda: not is_still_failed_over(), interval=0.001)  # noqa: B023
        shop.signal("down")
    eventually(is_shed)
    shop.signal("up")
    eventually(lambda: not (is_shed() or is_promoted()))  # the status may still be that of an earlier failback
    shop.catch_up()

    # Each write turns its object over, so the app must be failed over only after an odd number to the database.
    written = shop.written()
    to_database = itertools.accumulate(name == "db" for name in written)
    assert {count % 2 for name, count in zip(written, to_database, strict=True) if name == "web"} == {1}, written
    fails_back(shop, "database")
