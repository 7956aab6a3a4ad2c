"""What the first release stored amid a failover, given to today's engine and commands."""

import json
from datetime import datetime

import pytest

from goalkeeper.core.model.settings import Settings
from goalkeeper.objects.identity import CLUSTER_GOAL, GOAL, JOB, TASK, Kind, ref_of
from goalkeeper.runtime.state.layout import records_in
from goalkeeper.simulation.world import NEVER, Reply, World
from tests.support.commands import goalkeeper
from tests.support.first_release import FIXTURES
from tests.support.torn_saves import TornSaves

DEPLOYMENT, SERVICE = Kind("apps/v1", "Deployment"), Kind("v1", "Service")
PRIMARY, API, DB = DEPLOYMENT.ref("shop", "db-primary"), DEPLOYMENT.ref("shop", "api"), SERVICE.ref("shop", "db")
NODE = Kind("v1", "Node").ref("", "db-node")
OBJECTS, STATE = (json.loads((FIXTURES / name).read_text())["items"] for name in ("objects.json", "state.json"))
GOALS = [obj for obj in OBJECTS if ref_of(obj).type in (GOAL, CLUSTER_GOAL)]
STORED_AT = datetime.fromisoformat(STATE[0]["metadata"]["creationTimestamp"]).timestamp()


class TornWorld(TornSaves, World):
    pass


@pytest.fixture(params=["as stored", "stored again", "after a crash amid the migration"])
def world(request):
    """An engine that has taken over a minute later."""
    world = TornWorld(Settings(allow_http_hosts=("127.0.0.1",)), now=STORED_AT + 60)
    world.apply(*OBJECTS)
    world.records = records_in(STATE)
    assert len(world.records) == sum(len(each["data"]) for each in STATE)
    if request.param == "after a crash amid the migration":
        world.on_save = lambda save: Reply(after=NEVER)
        world.advance(0.5)
        world.tear(lambda key, values: 0 if key.startswith("saved.") else len(values))
        world.on_save = lambda save: None
        world.restart()
    world.advance(5)
    if request.param == "stored again":
        world.restart(clean=True)
        world.advance(5)
    yield world
    assert world.internal_errors == []


def actions(world):
    return [
        (each.effect.origin.owner.name, each.effect.origin.transition) for each in world.begun if each.effect.account
    ]


def test_taking_over_repeats_nothing_and_keeps_every_phase(world):
    assert world.begun == []
    for stored in GOALS:
        status = world.status(ref_of(stored))
        assert (status["phase"], status.get("counts")) == (stored["status"]["phase"], stored["status"].get("counts"))


def test_failing_back_restores_every_original(world):
    world.patch(PRIMARY, {"status": {"readyReplicas": 1}})
    world.advance(5)

    api = world.get(API)["spec"]
    assert world.get(DB)["spec"]["selector"] == {"app": "db", "role": "primary"}
    assert api["replicas"] == 2
    assert api["template"]["spec"]["containers"][0]["env"] == [
        {"name": "DB_HOST", "value": "db-primary"},
        {"name": "LOG", "value": "info"},
    ]
    assert [world.get(DEPLOYMENT.ref("shop", name))["spec"]["replicas"] for name in ("reports", "search")] == [3, 4]
    assert world.get(NODE)["spec"]["taints"] == [
        {"key": "dedicated", "value": "db", "effect": "NoSchedule"},
        {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"},  # the server gives it to every new Node
    ]
    assert world.get(SERVICE.ref("shop", "banner")) is None
    assert [ref for ref in map(ref_of, OBJECTS) if "saved-values" in json.dumps(world.get(ref))] == []


def test_drift_is_repaired_and_the_original_is_still_what_comes_back(world):
    world.patch(API, {"spec": {"replicas": 9}})
    world.advance(5)
    assert actions(world) == [("db-failover", "reconfigure")]

    world.patch(PRIMARY, {"status": {"readyReplicas": 1}})
    world.advance(5)
    assert world.get(API)["spec"]["replicas"] == 2


def test_an_applied_object_is_made_again(world):
    world.delete(SERVICE.ref("shop", "banner"))
    world.advance(5)
    assert actions(world) == [("db-failover", "banner")]


def test_a_run_goes_on_when_its_job_ends(world):
    (job,) = (ref for ref in map(ref_of, OBJECTS) if ref.type == JOB)
    world.patch(job, {"status": {"conditions": [{"type": "Complete", "status": "True"}]}})
    world.advance(5)
    assert actions(world) == [("promote", "mark")]


def test_a_wait_and_a_tasks_retry_keep_their_deadlines(world):
    world.advance_to(STORED_AT + 10 * 60)
    assert actions(world) == []

    world.advance_to(STORED_AT + 3590)
    assert actions(world) == [("unlucky", "post")]
    assert world.status(TASK.ref("shop", "unlucky"))["attempts"] == 2
    assert world.status(TASK.ref("shop", "malformed"))["phase"] == "Failed"

    world.advance_to(STORED_AT + 3610)
    assert actions(world)[1:] == [("escalate", "page")]


def test_the_stored_resources_are_valid():
    goalkeeper("validate", "-f", FIXTURES / "objects.json")


def test_the_scenario_passes():
    assert "1 of 1 scenario passed" in goalkeeper("test", FIXTURES).stdout
