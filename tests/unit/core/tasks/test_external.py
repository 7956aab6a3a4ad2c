"""Tasks of an `external` handler: what the operator does for them, and the engine of a worker process."""

import pytest

from goalkeeper.core.model import functions
from goalkeeper.core.model.clock import timestamp
from goalkeeper.core.model.effects import CancelCall
from goalkeeper.core.model.functions import FunctionCall
from goalkeeper.core.model.inputs import Response, ShutdownRequested
from goalkeeper.objects.identity import TASK, TASK_HANDLER
from goalkeeper.simulation.world import START, Reply
from tests.support import manifests
from tests.unit.core.stage import NS, Stage
from tests.unit.core.tasks.test_queue import handler, task

WORK = TASK_HANDLER.ref(NS, "work")


def external(name="work", **spec):
    return manifests.task_handler(name, NS, external=True, **spec)


def set_status(world, name, **status):
    world.patch(TASK.ref(NS, name), {"status": status})
    world.settle()


def claim_of(worker, seconds):
    return {"phase": "Processing", "attempts": 1, "claim": {"worker": worker, "expiresAt": timestamp(START + seconds)}}


class WorkerProcess(Stage):
    """Each function runs until the test ends it."""

    def __init__(self, **settings):
        super().__init__(external_types=("work", "second"), **settings)
        self.running, self.cancelled = {}, []

    def _perform(self, effect):
        if isinstance(effect, FunctionCall):
            self.running[effect.task.name] = effect
        elif isinstance(effect, CancelCall):
            self.cancelled += [name for name, call in self.running.items() if call.id == effect.id]
        else:
            super()._perform(effect)

    def end(self, name, status=functions.RETURNED, body=None, message=""):
        self.send(Response(self.running.pop(name).id, status, body, message))
        self.settle()


def test_the_operator_never_claims_but_counts_reports_and_expires(world):
    world.add(external(ttlAfterFinished="1m"), task("a"))
    world.advance(600)
    assert world.writes == []

    set_status(world, "a", **claim_of("app/0", 900))
    set_status(world, "a", phase="Failed", claim=None, message="no luck", finishedAt=timestamp(world.now))
    assert world.engine.gauges().task_outcomes["Failed"] == 1
    assert [(each.reason, each.message) for each in world.events] == [("Failed", "no luck")]

    world.advance(61)
    assert world.get(TASK.ref(NS, "a")) is None


def test_the_operator_says_when_a_dead_workers_task_is_not_taken_over(world):
    world.add(external(), task("a") | {"status": claim_of("app/0", 10)})
    world.advance(12)
    assert world.task("a")["phase"] == "Processing"

    world.advance(4)

    assert (world.task("a")["phase"], world.task("a")["attempts"]) == ("Pending", 0)
    assert "the claim of app/0 has expired" in world.task("a")["message"]


@pytest.mark.parametrize("created", [external(), handler(suspend=True), handler(rateLimit={"count": 1, "per": "1h"})])
def test_a_task_that_must_wait_on_stops_saying_that_there_is_no_handler(world, created):
    world.add(task("first"), task("a"))
    assert "there is no TaskHandler" in world.task("a")["message"]

    world.add(created)

    assert world.task("a")["phase"] == "Pending" and "message" not in world.task("a")


def test_a_redrive_clears_the_traceback(world):
    failed = {"phase": "Failed", "attempts": 1, "traceback": "Traceback", "finishedAt": timestamp(START)}
    world.add(external(), task("a") | {"status": failed})

    world.patch(TASK.ref(NS, "a"), {"metadata": {"annotations": {"goalkeeper.dev/redrive": "1"}}})
    world.settle()

    assert world.task("a")["phase"] == "Pending" and "traceback" not in world.task("a")


def test_the_operator_does_not_complete_what_it_had_claimed_before_the_handler_became_external(stage):
    world = stage(workers=1)
    world.on_call = lambda call: Reply(after=5)
    world.add(handler(), task("a"), task("b"))

    world.change(WORK, external=True, transitions=None)
    world.advance(10)

    assert [world.task(name)["phase"] for name in "ab"] == ["Pending", "Pending"]


def test_a_worker_claims_only_its_own_external_types_and_does_no_upkeep():
    world = WorkerProcess()
    world.add(handler(), external("other"), task("a"), task("b", "other"), task("c", "unknown"))
    assert world.writes == []

    world.change(WORK, external=True, transitions=None, ttlAfterFinished="1s")
    world.end("a", body=[1, 2])
    world.advance(60)

    assert [write.origin.action for write in world.writes] == ["claim", "finish"]
    assert (world.task("a")["phase"], world.task("a")["result"]) == ("Completed", [1, 2])


def test_a_worker_claims_in_order_across_its_types():
    world = WorkerProcess()
    world.add(external(), external("second"), task("a"), task("b"), task("c", "second"), task("d"))

    assert world.claims() == list(world.running) == list("abcd")


def test_one_slow_write_holds_up_no_other_task_of_a_worker_process():
    world = WorkerProcess()
    world.add(external(), task("a"), task("b"))
    world.on_write = lambda write: Reply(after=0.9) if write.target.name == "a" else None

    world.end("a")
    world.add(task("c"))

    assert (world.task("a")["phase"], list(world.running)) == ("Processing", ["b", "c"])


def test_batches_shrink_as_the_backlog_of_a_worker_process_ends():
    world = WorkerProcess(workers=2, batch_size=5)
    world.add(external(), task("a"), task("b"))
    world.add(*(task(name) for name in "cdef"))

    world.end("a")
    world.end("b")

    assert list(world.running) == ["c", "e"]
    assert [world.task(name)["phase"] for name in "df"] == ["Processing", "Pending"]


def test_a_failure_is_retried_under_the_same_key_and_success_clears_its_traceback():
    world = WorkerProcess()
    world.add(external(), task("a"))
    first = world.running["a"]

    world.end("a", functions.FAILED, "Traceback", "OSError")
    assert (world.task("a")["message"], world.task("a")["traceback"]) == ("OSError", "Traceback")
    world.advance(1)
    assert (world.running["a"].attempt, world.running["a"].idempotency_key) == (2, first.idempotency_key)

    world.end("a")
    assert world.task("a").keys().isdisjoint({"message", "traceback", "result"})


def test_a_result_that_the_server_refuses_fails_the_task():
    world = WorkerProcess(task_lease=1.0)
    too_large = Reply(after=0.8, status=500, message="etcdserver: request is too large")
    world.on_write = lambda write: too_large if write.body["status"].get("result") else None
    world.add(external(), task("a"))

    world.end("a", body="large")
    world.advance(2)

    assert world.task("a")["phase"] == "Failed"
    assert world.task("a")["message"] == "its result cannot be stored: etcdserver: request is too large"


@pytest.mark.parametrize("how", ["deleted", "taken over"])
def test_a_function_whose_task_is_gone_is_told_keeps_its_worker_and_gives_no_result(how):
    world = WorkerProcess(workers=1, batch_size=1)
    world.add(external(), task("a"), task("b"))

    if how == "deleted":
        world.delete(TASK.ref(NS, "a"))
        world.settle()
    else:
        set_status(world, "a", **claim_of("other/0", 900))
    assert (world.cancelled, list(world.running)) == (["a"], ["a"])

    world.end("a", body="late")
    world.advance(1)
    assert list(world.running) == ["b"]
    assert [write.origin.action for write in world.writes] == ["claim", "claim"]


def test_a_function_is_told_before_its_claim_expires_in_an_outage():
    world = WorkerProcess(task_lease=30.0)
    world.add(external(), task("a"))
    world.on_write = lambda write: Reply(status=0)
    world.break_watch(TASK)

    world.advance(29)

    assert world.cancelled == ["a"]


def test_a_shutdown_hands_back_what_has_not_started_and_waits_for_the_rest():
    world = WorkerProcess(workers=1)
    world.add(external(), task("a"), task("b"))

    world.send(ShutdownRequested())
    world.settle()
    assert [world.task(name)["phase"] for name in "ab"] == ["Processing", "Pending"]
    assert not world.engine.drained

    world.end("a")
    assert world.task("a")["phase"] == "Completed" and world.engine.drained


@pytest.mark.parametrize("limit", [{"maxRunning": 1}, {"rateLimit": {"count": 1, "per": "1m"}}])
def test_a_claim_lost_to_another_process_counts_against_a_limit_before_the_watch_shows_it(limit):
    world = WorkerProcess()
    world.add(external(**limit, suspend=True), task("a"), task("b"))
    world.patch(WORK, {"spec": {"suspend": False}})
    world._deliver()
    world.watches_paused = True

    set_status(world, "a", **claim_of("other/0", 900), startedAt=timestamp(START))
    world.watches_paused = False
    world.advance(10)

    assert (world.claims(), world.running) == (["a"], {})


def test_tasks_are_left_to_another_process_only_while_it_keeps_claiming():
    world = WorkerProcess(workers=20)
    world.add(external(), task("theirs") | {"status": claim_of("other/0", 900)})

    world.add(*(task(f"t{index}") for index in range(20)))
    assert 0 < len(world.running) < 20

    world.advance(0.31)
    assert len(world.running) == 20
