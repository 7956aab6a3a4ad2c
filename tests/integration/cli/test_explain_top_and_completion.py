"""explain, top and completion on a real API server, with statuses that the tests write."""

import os
import pty
import select
import signal
import subprocess
import sys
import threading

import pytest
import yaml

from goalkeeper.cli import cluster as cluster_module
from goalkeeper.cli.cluster import ClusterError, ClusterReader
from goalkeeper.cli.mirror import Mirror
from goalkeeper.objects.identity import TASK, Kind
from goalkeeper.sandbox.processes import free_port
from tests.support.commands import goalkeeper, json_from
from tests.support.manifests import config_map, goal, rule, task, task_handler
from tests.support.processes import COMMAND

OURS = "goals tasks taskhandlers"
LONG_AGO, FAR_AHEAD = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


@pytest.fixture
def as_admin(cluster, namespace):
    return "--kubeconfig", cluster.kubeconfig, "-n", namespace


@pytest.fixture
def as_tenant(cluster, namespace):
    cluster.grant(namespace, "tenant", rule("get list watch", OURS, "goalkeeper.dev"))
    return "--kubeconfig", cluster.kubeconfig_for(namespace, "tenant"), "-n", namespace


def store(cluster, obj, **status):
    cluster.create(obj)
    if status:
        metadata = obj["metadata"]
        cluster.patch(
            obj["kind"], metadata["name"], metadata.get("namespace"), {"status": status}, subresource="status"
        )


def words(result):
    return " ".join(result.stdout.split())


def edited_kubeconfig(cluster, tmp_path, edit):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    edit(config)
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    return tmp_path / "config"


def test_explain_shows_dependencies_what_was_not_reverted_and_each_hold_once(cluster, namespace, as_tenant):
    store(cluster, goal("db", namespace), phase="Retrying")
    reverted = {"type": "Reverted", "status": "False", "message": "spec.type of Service db: refused"}
    status = {"phase": "Blocked", "conditions": [reverted], "instances": [{"holds": ["data.weight"] * 3}]}
    store(cluster, goal("app", namespace, dependsOn=[{"name": "db"}, {"name": "dns"}]), **status)

    text = words(goalkeeper("explain", "app", *as_tenant))

    assert "Depends on db, which is Retrying dns, which is missing" in text
    assert "Not reverted spec.type of Service db: refused" in text
    assert text.count("data.weight") == 1


def test_explain_names_the_criterion_and_both_values(cluster, namespace, as_admin, as_tenant):
    store(cluster, goal("freeze", None), phase="Met", priority="normal", scope="cluster")
    instance = {
        "phase": "Overruled",
        "expressions": {"when": True},
        "overruledBy": {"goal": "freeze", "criterion": "scope"},
        "lastRun": {"startedAt": LONG_AGO, "finishedAt": "2020-01-01T00:01:05.5Z", "outcome": "Succeeded"},
    }
    status = {"phase": "Overruled", "message": "\x1b[2J", "priority": "normal", "scope": "workspace"}
    store(
        cluster,
        goal("g", namespace, priority="high", when="1 < 2"),
        **status,
        observedGeneration=1,
        instances=[instance],
    )

    text = words(goalkeeper("explain", "g", *as_admin))

    assert text.startswith(f"Goal {namespace}/g is Overruled.")
    assert r"Why \x1b[2J Rank priority normal (lowered from high)" in text
    assert "freeze, which wins on scope: cluster comes before workspace when true: 1 < 2" in text
    assert "took 1m5s: Succeeded" in text
    assert "freeze, which wins on scope when" in words(goalkeeper("explain", "g", *as_tenant))
    assert words(goalkeeper("explain", "freeze", *as_admin)).startswith("ClusterGoal freeze is Met.")


def test_explain_says_when_status_is_missing_or_stale(cluster, namespace, as_admin):
    store(cluster, goal("new", namespace))
    store(cluster, goal("old", namespace), phase="Met", observedGeneration=0)
    assert "has no status yet" in words(goalkeeper("explain", "goals/new", *as_admin))
    assert "describes an earlier spec" in words(goalkeeper("explain", f"{namespace}/old", *as_admin[:2]))


def test_explain_names_an_object_that_does_not_exist(namespace, as_tenant):
    assert goalkeeper("explain", "a?b", *as_tenant, code=1).stderr == (
        f"error: there is no Goal {namespace}/a?b or Task {namespace}/a?b; you may not read ClusterGoals\n"
    )


def test_explain_gives_a_tasks_place_in_the_queue(cluster, namespace, as_admin, as_tenant):
    elsewhere = cluster.new_namespace()
    for each in (namespace, elsewhere):
        store(cluster, task_handler("h", each))
    store(cluster, task("far", elsewhere, "h"))
    store(cluster, task("lapsed", namespace, "h"), phase="Processing", claim={"expiresAt": LONG_AGO})
    store(cluster, task("claimed", namespace, "h"), phase="Processing", claim={"expiresAt": FAR_AHEAD})
    store(cluster, task("failed", namespace, "h"), phase="Failed", redrives=1)
    store(cluster, task("later", namespace, "h", notBefore=FAR_AHEAD))
    store(cluster, task("unhandled", namespace, "nobody"))
    store(cluster, task("older", namespace, "h"))
    store(cluster, task("mine", namespace, "h", priority=60))
    store(cluster, task("newer", namespace, "h"))
    cluster.apply(config_map("goalkeeper-settings", elsewhere, {"taskSelection": "fifo"}))
    where = "--operator-namespace", elsewhere

    assert "Place 4 of 5 waiting, in fifo order" in words(goalkeeper("explain", "mine", *as_admin, *where))
    assert json_from("explain", "task/mine", *as_tenant, *where)["queue"] == {
        "selection": None,
        "namespace": namespace,
        "eligible": True,
        "length": 4,
        "places": {"fifo": 3, "lifo": 2, "priority": 1},
    }
    assert "Place none yet" in words(goalkeeper("explain", "later", *as_admin))
    assert f"goalkeeper tasks redrive -n {namespace} failed" in words(goalkeeper("explain", "failed", *as_admin))


def test_top_prints_once_in_rank_order(cluster, namespace, as_admin, as_tenant):
    store(cluster, goal("a", namespace, priority="low"), phase="Met", instances=[{"holds": ["ConfigMap m data.k"]}])
    store(cluster, goal("b", namespace), phase="Running", instances=[{"transition": "promote"}])
    store(cluster, goal("z", None))
    store(cluster, task("t", namespace, "h"))

    assert [each["goal"] for each in json_from("top", *as_admin)["goals"]] == ["z", f"{namespace}/b", f"{namespace}/a"]
    text = words(goalkeeper("top", *as_tenant))
    assert "ClusterGoals are missing or out of date: you may not list" in text
    assert f"normal {namespace}/b Running at promote" in text
    assert f"{namespace}/a ConfigMap m data.k" in text
    assert f"{namespace}/h 1 0 0 0" in text
    assert "forbidden" in goalkeeper("top", "-A", *as_tenant, code=1).stderr


def test_top_follows_changes_in_a_terminal(cluster, namespace, as_admin, eventually):
    store(cluster, goal("watched", namespace), phase="Met")
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "30"}
    process = subprocess.Popen(
        [*COMMAND, "top", *map(str, as_admin)],
        stdin=terminal,
        stdout=terminal,
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )

    def drawn():
        return os.read(screen, 2**16) if select.select([screen], [], [], 0.1)[0] else b""

    try:
        eventually(lambda: b"watched" in drawn())
        cluster.patch("Goal", "watched", namespace, {"status": {"phase": "Retrying"}}, subresource="status")
        eventually(lambda: b"Retrying" in drawn())
        process.send_signal(signal.SIGINT)
        eventually(lambda: not drawn() and process.poll() is not None)
        assert process.returncode == 0
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)


def test_a_mirror_notices_what_was_deleted_while_it_was_cut_off(cluster, namespace, proxy, eventually):
    store(cluster, task("old", namespace, "h"))
    mirror = Mirror(ClusterReader(proxy.kubeconfig), TASK, namespace, lambda obj: obj["metadata"]["name"])
    mirror.load()
    stop = threading.Event()
    threading.Thread(target=mirror.follow, args=(stop,), daemon=True).start()
    try:
        store(cluster, task("new", namespace, "h"))
        eventually(lambda: sorted(mirror.summaries()) == ["new", "old"])
        with proxy.outage():
            eventually(lambda: mirror.error)
            cluster.delete("Task", "old", namespace)
        eventually(lambda: mirror.summaries() == ["new"] and mirror.error is None)
    finally:
        stop.set()


def test_lists_are_paged_and_kinds_discovered(cluster, namespace, monkeypatch):
    monkeypatch.setattr(cluster_module, "_PAGE_SIZE", 2)
    cluster.apply(config_map(name, namespace) for name in "abcde")
    reader = ClusterReader(cluster.kubeconfig)

    pages = [objects for objects, _ in reader.pages(Kind("v1", "ConfigMap"), namespace)]

    assert [len(page) for page in pages] == [2, 2, 1]
    assert pages[0][0]["kind"] == "ConfigMap"
    assert reader.discover(TASK) == ("tasks", True)
    with pytest.raises(ClusterError, match="does not serve"):
        list(reader.list(Kind("absent.example/v1", "Thing")))


def test_the_context_gives_the_namespace_and_the_user(cluster, namespace, tmp_path):
    def add_contexts(config):
        context, user = config["contexts"][0]["context"], config["users"][0]["user"]
        config["users"].append({"name": "guest", "user": user | {"as": "guest"}})
        config["contexts"].append({"name": "mine", "context": context | {"namespace": namespace}})
        config["contexts"].append({"name": "guest", "context": context | {"user": "guest"}})

    store(cluster, goal("g", namespace))
    options = "--kubeconfig", edited_kubeconfig(cluster, tmp_path, add_contexts), "--context"

    assert json_from("explain", "g", *options, "mine")["goal"] == f"{namespace}/g"
    assert 'User "guest" cannot get' in goalkeeper("explain", "g", *options, "guest", code=1).stderr
    assert "cannot use the kubeconfig" in goalkeeper("explain", "g", *options, "absent", code=1).stderr


def test_connection_problems_are_one_line(cluster, tmp_path):
    def error_with(edit):
        path = edited_kubeconfig(cluster, tmp_path, edit)
        (line,) = goalkeeper("top", "--kubeconfig", path, code=1).stderr.splitlines()
        return line

    closed = f"https://127.0.0.1:{free_port()}"
    assert f"cannot reach {closed}" in error_with(lambda config: config["clusters"][0]["cluster"].update(server=closed))
    assert "refused your credentials" in error_with(lambda config: config["users"][0].update(user={"token": "wrong"}))
    assert "kubeconfig" in error_with(lambda config: config.clear())
    assert "no kubeconfig at" in goalkeeper("top", "--kubeconfig", tmp_path / "absent", code=1).stderr


def test_completion_answers_kubectls_requests(cluster, namespace):
    store(cluster, goal("failover", namespace))
    store(cluster, task("tidy", namespace, "h"))

    def complete(*typed):
        script = "from goalkeeper.cli.kubectl_completion import main; main()"
        return cluster.run(sys.executable, "-c", script, *typed).stdout.split()

    assert complete("expl") == ["explain"]
    assert complete("explain", "-n", namespace[:-1]) == [namespace]
    assert complete("explain", "-n", namespace, "") == ["failover"]
    assert complete("explain", "-n", namespace, "task/t") == ["task/tidy"]
