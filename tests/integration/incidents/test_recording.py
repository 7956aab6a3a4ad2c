"""Incidents as a real operator records them on a real API server."""

import time
from types import SimpleNamespace

import pytest

from goalkeeper.core.model.clock import timestamp
from tests.support import examples
from tests.support.commands import goalkeeper
from tests.support.manifests import API_VERSION, config_map, goal, intervention, manifest, query, transition
from tests.support.waiting import consistently, eventually

SWITCH = transition(
    "switch", patch={"target": "db", "body": {"spec": {"selector": {"role": "standby"}}}, "revert": True}
)
ASK = transition("ask", approval={"message": "Promote the standby?"})


def failover(namespace, *transitions, name="db-failover", scope=None, **spec):
    here = {"namespace": scope} if scope else {}
    observe = {"alarm": query("alarm", **here), "db": query("db", kind="Service", **here)}
    when = 'alarm.data.primary == "down"'
    return goal(name, namespace, observe=observe, when=when, transitions=list(transitions or [SWITCH]), **spec)


@pytest.fixture
def site(cluster, namespace):
    """A Service to fail over, the alarm that trips it, and a view of the namespace's Incidents."""
    cluster.apply(config_map("alarm", namespace, {"primary": "up"}))
    cluster.apply(examples.service("db", namespace, {"role": "primary"}))

    def incident(where=namespace, **wanted):
        def found():
            only, *others = cluster.list("Incident", where) or [None]
            assert only and not others
            assert wanted.items() <= only["status"].items(), only["status"]
            return only

        return eventually(found)

    return SimpleNamespace(
        primary=lambda state: cluster.patch("ConfigMap", "alarm", namespace, {"data": {"primary": state}}),
        role=lambda: cluster.get("Service", "db", namespace)["spec"]["selector"]["role"],
        incident=incident,
        incidents=lambda: cluster.list("Incident", namespace),
    )


def types(incident):
    return [each["type"] for each in incident["status"]["timeline"]]


def entry(incident, type_):
    return next(each for each in incident["status"]["timeline"] if each["type"] == type_)


def test_an_approved_failover_is_told_from_alarm_to_report(cluster, namespace, operator, site, tmp_path):
    running = operator()
    cluster.apply(failover(namespace, ASK, SWITCH, priority="critical"))
    site.primary("down")
    waiting = site.incident(outcome="AwaitingApproval")
    name, request = waiting["metadata"]["name"], waiting["status"]["approval"]["request"]
    assert 'alarm.data.primary = "down"' in waiting["status"]["cause"]
    eventually(lambda: running.metric("goalkeeper_approvals_waiting", goal=f"{namespace}/db-failover") == 1)
    cluster.kubectl("annotate", "incident", name, "-n", namespace, "example.com/ticket=7")

    cluster.apply(intervention("yes", namespace, "approve", goal="db-failover", request=request, author="ana"))
    assert "approval" not in site.incident(outcome="Recovered")["status"]
    eventually(lambda: running.metric("goalkeeper_incidents_open", outcome="Recovered") == 1)
    site.primary("up")
    closed = site.incident(phase="Closed", outcome="Recovered")

    assert closed["metadata"]["annotations"] == {"example.com/ticket": "7"}
    assert entry(closed, "Approved")["author"] == "ana"
    assert entry(closed, "Wrote")["values"] == [{"path": "spec.selector.role", "old": '"primary"', "new": '"standby"'}]
    assert entry(closed, "Reverted")["values"][0]["new"] == '"primary"'
    assert running.metric("goalkeeper_incident_time_to_recover_seconds_count", level="critical") == 1
    assert running.metric("goalkeeper_incidents_closed_total", outcome="Recovered") == 1
    status = closed["status"]
    listed = cluster.kubectl("get", "incidents", "-n", namespace, "-l", "goalkeeper.dev/goal=db-failover").stdout
    row = [name, "db-failover", "Closed", status["startedAt"], status["timeToRecover"], status["duration"], "Recovered"]
    assert listed.splitlines()[1].split() == row

    page, access = tmp_path / "report.html", ("--kubeconfig", cluster.kubeconfig)
    for which in ([f"{namespace}/{name}"], [name, "-A"], ["-n", namespace, "--goal", "db-failover", "--since", "1h"]):
        goalkeeper("report", *which, "-o", page, *access)
        assert "Promote the standby?" in page.read_text()
        page.unlink()
    for which, error in (
        (["nope"], "there is no Incident nope in namespace"),
        (["--goal", "other"], "there is no Incident of other in namespace"),
        (["--since", "today"], "--since must be a duration"),
        (["-o", tmp_path / "no" / "folder"], "cannot write"),
    ):
        assert error in goalkeeper("report", "-n", namespace, "-o", page, *which, *access, code=1).stderr


def test_it_is_whole_across_a_crash_and_a_stop_and_nothing_is_written_at_rest(cluster, namespace, operator, site):
    running = operator()
    cluster.apply(failover(namespace))
    site.primary("down")
    site.incident(outcome="Recovered")
    eventually(lambda: not running.metric("goalkeeper_unsaved_records"))
    running.restart()
    eventually(lambda: "Resumed" in types(site.incident()))
    eventually(lambda: not running.metric("goalkeeper_incident_backlog"))
    mark = cluster.mark()
    consistently(lambda: not cluster.writes(mark, resource="incidents"), duration=2.5)

    site.primary("up")
    cluster.wait_for_phase("Goal", "db-failover", namespace, "Inactive")
    assert running.stop() == 0

    [closed] = site.incidents()
    told = [each for each in types(closed) if each != "Recovered"]
    assert told == ["Opened", "Activated", "Wrote", "Resumed", "Released", "Reverted", "Closed"]
    assert {"timeToRecover", "duration"} <= closed["status"].keys()


def test_it_outlives_a_goal_that_is_deleted_while_active(cluster, namespace, operator, site):
    operator()
    cluster.apply(failover(namespace))
    site.primary("down")
    site.incident(outcome="Recovered")

    cluster.delete("Goal", "db-failover", namespace)

    closed = site.incident(phase="Closed", outcome="Abandoned")
    assert "stay failed over" in closed["status"]["message"] and "goalkeeper revert" in closed["status"]["message"]
    assert "ownerReferences" not in closed["metadata"]
    assert site.role() == "standby"


def stored(name, namespace, goal_name, days_ago, phase="Closed", uid=""):
    at = timestamp(time.time() - days_ago * 86400)
    status = {"phase": phase, "startedAt": at} | ({"endedAt": at} if phase == "Closed" else {})
    return manifest(API_VERSION, "Incident", name, namespace, spec={"goal": goal_name, "goalUid": uid}, status=status)


def test_a_new_leader_closes_what_is_over_and_keeps_only_the_newest(cluster, namespace, operator, site):
    uid = cluster.create(failover(namespace))["metadata"]["uid"]
    cluster.apply(
        *(stored(f"day-{days}", namespace, "db-failover", days) for days in (2, 3)),
        stored("over", namespace, "db-failover", 1, "Open", uid),
        stored("of-a-deleted-goal", namespace, "gone", 1, "Open"),
        stored("close-lost", namespace, "flapped", 2, "Open"),
        stored("next", namespace, "flapped", 1),
        stored("ancient", namespace, "long-gone", 31),
    )
    operator("--incident-history", 2, "--watch-namespace", namespace)

    def outcomes():
        incidents = [each for each in site.incidents() if each["spec"]["goal"] != "flapped"]
        return {each["metadata"]["name"]: each["status"].get("outcome") for each in incidents}

    eventually(lambda: outcomes() == {"day-2": None, "over": "Unknown", "of-a-deleted-goal": "Abandoned"})
    next_began = cluster.status("Incident", "next", namespace)["startedAt"]
    eventually(lambda: cluster.status("Incident", "close-lost", namespace)["endedAt"] == next_began)
    site.primary("down")
    eventually(
        lambda: "day-2" not in outcomes() and sorted(outcomes().values()) == ["Abandoned", "Recovered", "Unknown"]
    )


def test_a_cluster_goals_is_in_the_operators_namespace_and_causes_no_other(cluster, namespace, operator, site):
    home = "goalkeeper-system"
    cluster.delete_all("Incident", home)
    cluster.grant(home, cluster_wide=True)
    operator()
    watcher = {
        "all": query(kind="Incident", apiVersion=API_VERSION, namespace=home),
        "alarm": query("alarm", namespace=namespace),
    }
    note = transition("note", patch={"target": "alarm", "body": {"data": {"told": "yes"}}})
    cluster.apply(goal("watcher", None, observe=watcher, when="size(all) > 0", transitions=[note]))
    cluster.apply(failover(None, name="a" * 70, scope=namespace))
    site.primary("down")

    eventually(lambda: "told" in cluster.data("alarm", namespace))
    consistently(lambda: len(cluster.list("Incident", home)) == 1, duration=1.5)
    incident = site.incident(home, outcome="Recovered")
    assert incident["spec"]["clusterGoal"] == "a" * 70
    assert len(incident["metadata"]["labels"]["goalkeeper.dev/goal"]) == 63


@pytest.mark.parametrize("fault", ["no CRD", "lost answers"])
def test_a_failover_does_not_wait_for_it_and_it_is_stored_once_it_can_be(
    cluster, namespace, operator, proxy, site, fault
):
    is_unserved = fault == "no CRD"
    with (
        proxy.fail(404, path="incidents")
        if is_unserved
        else proxy.lose_answers(method="POST", path="incidents", times=1)
    ):
        running = operator(kubeconfig=proxy.kubeconfig)
        cluster.apply(failover(namespace))
        for state, role in (("down", "standby"), ("up", "primary")):
            site.primary(state)
            eventually(lambda: site.role() == role)  # noqa: B023
            eventually(lambda: bool(site.incidents()) != is_unserved)
        eventually(lambda: running.metric("goalkeeper_incident_time_to_recover_seconds_count") == 1)
        assert ("Cannot list Incidents" in running.log) == is_unserved

    assert {"Opened", "Wrote", "Reverted"} <= set(types(site.incident(phase="Closed")))
