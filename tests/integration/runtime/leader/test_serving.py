"""Probes, metrics, logs and Events."""

import json
import math
import re

import pytest
import urllib3

from tests.support.manifests import config_map, goal, keeps, query
from tests.support.waiting import eventually


def test_it_is_healthy_at_once_and_ready_when_loaded(operator, proxy):
    with proxy.delay(math.inf, path="/goals") as held:
        process = operator(kubeconfig=proxy.kubeconfig, wait=False)
        eventually(lambda: held.hits)
        assert [process.request("GET", path).status for path in ("/healthz", "/health", "/readyz")] == [200, 200, 503]

    process.wait_until_ready()


def test_a_goal_on_an_unknown_kind_fails_no_probe(cluster, namespace, operator):
    cluster.apply(goal("odd", namespace, observe={"it": query("it", apiVersion="none.example/v1", kind="Odd")}))

    process = operator()

    assert "does not serve" in cluster.wait_for_phase("Goal", "odd", namespace, "Unknown")["message"]
    assert process.answers("/healthz")
    assert process.metric("goalkeeper_watches_healthy") == 1


@pytest.mark.usefixtures("new_interpreter")
def test_a_repair_shows_in_metrics_json_logs_and_events(cluster, namespace, operator):
    process = operator("--log-format", "json")

    cluster.apply(config_map("target", namespace), keeps("keep", namespace, "target", {"a": "1"}, priority="high"))
    cluster.wait_for_phase("Goal", "keep", namespace, "Met")

    assert process.metric("goalkeeper_instances", phase="Met") == 1
    assert process.metric("goalkeeper_writes_total", level="high", action="patch") == 1
    assert process.metric("goalkeeper_drift_to_first_write_seconds_count", level="high") == 1
    assert process.metric("goalkeeper_slice_seconds_count") > 0
    assert process.metric("goalkeeper_scheduler_gap_seconds_count") > 0
    assert any(json.loads(line).get("name") == "keep" for line in process.log.splitlines())
    assert eventually(lambda: cluster.list("Event", namespace, fields="involvedObject.name=keep"))


def test_tls(cluster, operator):
    process = operator("--tls-cert-file", cluster.plane.ca_file, "--tls-key-file", cluster.plane.key_file, wait=False)
    eventually(lambda: "Started" in process.log)

    with urllib3.PoolManager(ca_certs=str(cluster.ca_file)) as pool:
        assert pool.request("GET", process.url.replace("http", "https") + "/healthz").status == 200


@pytest.mark.usefixtures("new_interpreter")
def test_the_log_level_decides_what_is_logged(cluster, namespace, operator):
    cluster.apply(config_map("target", namespace), keeps("keep", namespace, "target", {"a": "hunter2"}))
    detailed = operator("--log-level", "debug")
    eventually(
        lambda: re.search(rf"DEBUG +Goal {namespace}/keep: \w+ ConfigMap {namespace}/target: HTTP 200", detailed.log)
    )
    detailed.stop()
    assert "hunter2" not in detailed.log and cluster.operator_token not in detailed.log

    quiet = operator(env={"GOALKEEPER_LOG_LEVEL": "WARNING"})
    cluster.apply(goal("odd", namespace, observe={"it": query("it", apiVersion="none.example/v1", kind="Odd")}))

    eventually(lambda: "WARNING" in quiet.log)
    assert "INFO" not in quiet.log


def test_a_journal_that_fails_shows_in_a_metric(operator, tmp_path):
    (tmp_path / "blocked.new").mkdir()  # where the journal's first file is begun
    failing, sound = (operator("--journal", tmp_path / name) for name in ("blocked", "sound"))

    eventually(lambda: failing.metric("goalkeeper_journal_failing") == 1)
    assert sound.metric("goalkeeper_journal_failing") == 0


def test_goals_under_a_low_cap_do_not_crowd_out_the_events_of_a_failover(cluster, namespace, operator):
    capped = cluster.new_namespace(labels={"goalkeeper.dev/max-priority": "background"})
    names = [f"g{number}" for number in range(110)]
    cluster.create_many([config_map(name, home) for name in names for home in (capped, namespace)])
    cluster.create_many([keeps(name, capped, name, {"a": "1"}, priority="critical") for name in names])
    cluster.create_many([keeps(name, namespace, name, {"a": "1"}, priority="background") for name in names])
    process = operator()
    eventually(lambda: process.metric("goalkeeper_instances", phase="Met") == 2 * len(names))

    cluster.apply(config_map("db", namespace), keeps("failover", namespace, "db", {"a": "1"}, priority="critical"))

    assert eventually(lambda: cluster.list("Event", namespace, fields="involvedObject.name=failover"))
    eventually(lambda: process.metric("goalkeeper_events_dropped_total") > len(names))
    assert len(cluster.list("Event", capped)) < 100
