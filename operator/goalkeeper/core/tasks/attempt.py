"""Runs a TaskHandler's transitions for one claimed Task, and decides the status that ends the attempt."""

from collections.abc import Callable

from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.evaluation.queries import bind
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import Emit
from goalkeeper.core.model.errors import Loading, Unavailable, explain
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.rank import Rank
from goalkeeper.core.model.records import Memory, Progress
from goalkeeper.core.scheduling.actor import Actor, PendingRequest
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.spec import CompiledHandler
from goalkeeper.core.tasks.claim import Claim
from goalkeeper.core.tasks.handler import Handler
from goalkeeper.core.tasks.resuming import for_status, queries_to_bind, resume_point, transitions_touched
from goalkeeper.core.transitions.attempt import RunState
from goalkeeper.core.transitions.edit import Edit
from goalkeeper.core.transitions.identity import FieldManagers, RunIdentity
from goalkeeper.core.transitions.outcomes import Failure, Held, Outcome, Working
from goalkeeper.core.transitions.run import Run
from goalkeeper.objects.identity import API_VERSION, Object, Ref

LONGEST_BLINDNESS = 30.0  # how long a Task keeps its worker while what it observes cannot be read


class TaskAttempt:
    """One Task in a worker's batch. It is also the RunHost of its run."""

    def __init__(
        self,
        claim: Claim,
        worker: Actor,
        allowed_hosts: tuple[str, ...],
        *,
        evaluator: Evaluator,
        scheduler: Scheduler,
        lifecycle: Lifecycle,
        clock: Clock,
        emit: Emit,
    ) -> None:
        self.claim = claim
        self._worker = worker
        self._allowed_hosts = allowed_hosts
        self._evaluator = evaluator
        self._scheduler = scheduler
        self._lifecycle = lifecycle
        self._clock = clock
        self._emit = emit
        self._run: Run | None = None
        self._was_begun_earlier = claim.is_takeover or bool(claim.status.get("transition"))
        self._touched_earlier = 0  # how many transitions an earlier try may have begun
        self._has_bound = False
        self._blind_since: float | None = None

    def advance(self, view: View) -> None:
        """Takes the run as far as it can go, and ends the claim when it is over, one way or another."""
        queue = self.claim.entry.queue
        assert queue is not None
        handler = queue.handler
        compiled = handler.compiled if handler and (handler.is_served if self._run else handler.may_start) else None
        if handler is None or compiled is None:
            self.hand_back(queue.problem)
            return
        run = self._current_run(handler, compiled)
        view.authority = handler.authority
        outcome = self._evaluate(view, compiled, run)
        if outcome is None:
            self.claim.end("Completed", run.progress.passed_error, **self._close_run())
        elif isinstance(outcome, Held):
            self.claim.entry.held = outcome.wanted
            self.hand_back(str(outcome.conflict))
        elif run.is_in_flight:
            return
        elif isinstance(outcome, Failure):
            stops = run.action is not None and run.action.transition.after_failure == "stop"
            failure = outcome._replace(retryable=False) if stops else outcome
            self.claim.fail(failure, compiled.spec.retry, **self._close_run())
        elif self._lifecycle.is_draining:
            self.hand_back("")

    def hand_back(self, reason: str) -> None:
        """Makes the Task Pending again, and spends no attempt."""
        self.claim.hand_back(reason, **self._close_run())

    def abandon(self) -> None:
        if self._run is not None:
            self._run.abandon()

    def _evaluate(self, view: View, compiled: CompiledHandler, run: Run) -> Outcome | None:
        task, index = self.claim.task, run.progress.index
        view.bindings |= {"task": task, "data": task["spec"].get("data") or {}}
        is_writing = run.attempt is not None and (
            run.attempt.batch.done or run.attempt.batch.had_effect or run.is_in_flight
        )
        touched = max(self._touched_earlier, index + bool(is_writing))
        try:
            bind(view, *queries_to_bind(compiled, index, touched))
            self._has_bound = True
            outcome = run.advance(view)
        except Unavailable as error:
            return self._wait_for_sight(view, error)
        except Exception as error:
            return Failure(explain(error, self.claim.entry.ref, self._emit))
        self._blind_since = None
        return outcome

    def _wait_for_sight(self, view: View, error: Unavailable) -> Working | Failure:
        self._blind_since = view.now if self._blind_since is None else self._blind_since
        gives_up_at = self._blind_since + LONGEST_BLINDNESS
        if view.now >= gives_up_at:
            return Failure(str(error))
        if not (isinstance(error, Loading) and self._evaluator.waits_for(error, view, self._worker)):
            view.wake_at(gives_up_at)
        return Working()

    def _current_run(self, handler: Handler, compiled: CompiledHandler) -> Run:
        """Gives the run. A retry, and a run whose handler was edited, go on at the transition where they stood."""
        earlier, entry, status = self._run, self.claim.entry, self.claim.status
        if earlier is not None and earlier.actions is compiled.actions:
            return earlier
        if earlier is None:
            index, results = resume_point(compiled, status)
            self._touched_earlier = transitions_touched(compiled, status, is_takeover=self.claim.is_takeover)
        else:
            earlier.abandon()
            self._was_begun_earlier = self._was_begun_earlier or self._has_bound
            self._touched_earlier = len(compiled.actions) if self._was_begun_earlier else 0
            names = [action.name for action in compiled.actions]
            reached = earlier.action.name if earlier.action else status.get("transition")
            index, results = names.index(reached) if reached in names else 0, earlier.state.memory.results
        seed = f"{entry.uid}/{status.get('redrives', 0)}"
        owner = {"apiVersion": API_VERSION, "kind": "Task", "name": entry.ref.name, "uid": entry.uid}
        state = RunState(
            host=self,
            identity=RunIdentity(
                entry.ref, FieldManagers(handler.ref, "", compiled.transition_names), seed, seed, owner
            ),
            progress=Progress(index=index, failed_jobs=status.get("attempts", 1) - 1),
            memory=Memory(results=results),
            allowed_hosts=self._allowed_hosts,
            keeps_results=True,
        )
        self._run = Run(compiled.actions, state, self._clock)
        return self._run

    def _close_run(self) -> Object:
        """Gives up on the run, and gives what status keeps of it."""
        self.abandon()
        more: Object = {}
        if (run := self._run) is not None:
            # A Task whose objects were never there has begun nothing, and its retry must not take them for deleted.
            if self._has_bound or self._was_begun_earlier:
                more["transition"] = run.action.name if run.action else None
            if run.state.memory.results:
                more["result"] = for_status(run.state.memory.results)
        return more

    # As the host of a run

    @property
    def rank(self) -> Rank:
        return self._worker.rank

    def known_edits(self, transition: str) -> list[Edit] | None:
        return None

    def admit(self, view: View, transition: str, edits: list[Edit]) -> Held | None:
        wanted = [hold for edit in edits if edit.pending for hold in edit.holds]
        conflict = view.conflict(wanted)
        return conflict and Held(conflict, wanted)

    def waits_for_other_patch(self, view: View, edit: Edit, rank: Rank) -> bool:
        return False

    def before_patch(self, edit: Edit) -> tuple[Object, Callable[[Response], None] | None]:
        assert edit.plan is not None
        return edit.plan.body, None

    def after_write(self, edit: Edit, stored: Object) -> None:
        """Does nothing, as a Task has no drift to judge."""

    def may_start(self, rank: Rank | None) -> bool:
        return not self._lifecycle.is_draining

    def awaits_save(self, target: Ref) -> bool:
        return False

    def propose(self, requests: list[PendingRequest]) -> None:
        self._scheduler.propose(self._worker, requests)

    def cancel_call(self, call_id: int) -> None:
        self._scheduler.cancel(call_id)

    def progressed(self, *, before_next_effect: bool) -> None:
        """Does nothing, as a Task that is claimed again starts where its status says."""
