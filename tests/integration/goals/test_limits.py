"""What bounds a Goal when signals flap, controllers fight, or much fails at once."""

from tests.support.manifests import query, set_data, transition
from tests.support.shop import cm, goal, job, keeps, labelled, on_signal, pause
from tests.support.waiting import eventually

MARK = set_data("item", {"fenced": "yes"}, revert=True)


def members(health):
    return [cm(f"n{index}", {"member": "yes"}, health=each) for index, each in enumerate(health)]


def fences(*transitions, **limits):
    items = query(selector=labelled(member="yes"))
    return goal("g", forEach=items, when="item.data.health == 'x'", transitions=[MARK, *transitions], limits=limits)


def fenced(shop):
    return [name for name in shop.names("ConfigMap") if "fenced" in shop.data(name)]


def test_a_fight_ends_and_status_names_the_other_manager(shop):
    shop.add(cm("db"), keeps("g", "db", {"replicas": "1"}, limits={"maxRuns": 3}))
    for _ in range(3):
        eventually(lambda: shop.data("db")["replicas"] == "1")
        shop.set("db", manager="autoscaler", replicas="9")

    shop.reaches("g", "Blocked", "field manager autoscaler")

    assert (shop.written(), shop.data("db")["replicas"]) == (["db"] * 3, "9")


def test_a_flapping_signal_causes_bounded_writes_also_across_a_restart(shop, running):
    shop.add(cm("signal", state="up"), cm("db", role="primary"))
    shop.add(on_signal("g", set_data("target", {"role": "standby"}, revert=True), limits={"maxRuns": 2}))
    for flap in range(4):
        shop.signal("down")
        shop.reaches("g", *(("Met",) if flap < 2 else ("Blocked", "maxRuns")))
        shop.signal("up")
        shop.reaches("g", "Inactive")
        if flap == 1:
            running.restart()

    assert (shop.written(), shop.data("db")["role"]) == (["db"] * 4, "primary")


def test_max_active_holds_at_start_up_and_across_a_restart(shop, running):
    running.kill()
    shop.add(*reversed(members(".x.xxx")), fences(maxActive=2))
    running.restart()
    eventually(lambda: shop.status("g")["counts"] == {"Blocked": 2, "Met": 2, "Inactive": 2})
    running.kill()
    shop.set("n0", health="x")

    running.restart()

    eventually(lambda: shop.status("g")["counts"]["Blocked"] == 3)
    assert fenced(shop) == ["n1", "n3"]
    shop.set("n3", health=".")
    eventually(lambda: fenced(shop) == ["n0", "n1"])


def test_halt_above_stops_a_mass_failure_and_status_lists_the_items(shop):
    shop.add(*members("xxx.x"), fences(haltAbove="50%"))

    status = shop.reaches("g", "Blocked", "haltAbove")

    assert [each["name"] for each in status["instances"] if each["phase"] == "Blocked"] == ["n0", "n1", "n2", "n4"]
    assert not shop.written()
    shop.set("n0", health=".")
    shop.set("n1", health=".")
    eventually(lambda: fenced(shop) == ["n2", "n4"])


def test_max_running_and_max_activations_survive_a_restart(shop, running):
    shop.add(*members("xxxx"), fences(pause("1h"), maxRunning=1, maxActivations=3))
    eventually(lambda: shop.status("g")["counts"] == {"Blocked": 3, "Running": 1})

    running.restart()
    shop.catch_up()

    assert fenced(shop) == ["n0"]
    limits = [each["message"].partition(":")[0] for each in shop.status("g")["instances"] if each["phase"] == "Blocked"]
    assert limits == ["maxRunning", "maxRunning", "maxActivations"]


def test_stalled_execution_creates_a_bounded_number_of_jobs_tasks_and_events(shop):
    eager = {"ensure": "false", "retry": {"backoff": "10ms", "maxBackoff": "10ms"}, "limits": {"maxRuns": 50}}
    shop.add(goal("jobs", transitions=[job(timeout="10ms", onFailure="continue")], **eager))
    shop.add(goal("tasks", transitions=[transition("queue", task={"type": "nobody"})], **eager))

    for name in ("jobs", "tasks"):
        shop.reaches(name, "Blocked", "maxRuns")

    assert len(eventually(lambda: shop.names("Job"))) == len(shop.names("Task")) == 1
    assert 0 < len(eventually(lambda: shop.events("jobs"))) < 30
