"""Starts and resumes an instance's runs, for `transitions` and for `onRelease`, and says how they stand."""

from collections.abc import Callable
from dataclasses import dataclass, field

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.desired_state import DesiredState
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.interventions import InterventionIndex
from goalkeeper.core.goals.limiter import Limiter
from goalkeeper.core.goals.run_hooks import InstanceHooks
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.holds import Conflict, HoldTable
from goalkeeper.core.model.clock import Clock, backoff
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.phases import InstanceStatus, Phase
from goalkeeper.core.model.rank import Rank, deciding_criterion
from goalkeeper.core.model.records import Progress
from goalkeeper.core.scheduling.actor import PendingRequest
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.spec import CompiledGoal
from goalkeeper.core.transitions.actions.base import Action
from goalkeeper.core.transitions.actions.editing import EditAction
from goalkeeper.core.transitions.attempt import RunState
from goalkeeper.core.transitions.edit import Edit, accept, is_in_place
from goalkeeper.core.transitions.identity import RunIdentity
from goalkeeper.core.transitions.outcomes import Failure, Held, Outcome
from goalkeeper.core.transitions.run import Run
from goalkeeper.objects.digests import digest
from goalkeeper.objects.identity import Object, Ref
from goalkeeper.objects.paths import Path, is_within, value_at

_SAVING = "waiting for its state to be saved in the operator's namespace"


@dataclass(eq=False)
class InstanceHost:
    """What one run needs of its instance. See RunHost."""

    _instance: Instance
    _limiter: Limiter
    _saved: SavedValueStore
    _holds: HoldTable
    _scheduler: Scheduler
    _lifecycle: Lifecycle
    desired: DesiredState | None = None  # while an active instance is being evaluated
    written: dict[Ref, dict[Path, str]] = field(default_factory=dict)  # the digests of what this run has sent

    @property
    def rank(self) -> Rank:
        return self._instance.rank

    def known_edits(self, transition: str) -> list[Edit] | None:
        return None if self.desired is None else self.desired.exact.get(transition)

    def admit(self, view: View, transition: str, edits: list[Edit]) -> Held | None:
        instance, wanted = self._instance, [hold for edit in edits if edit.pending for hold in edit.holds]
        if self.desired is None:
            conflict = view.conflict(wanted)
        else:
            action = instance.run and instance.run.action
            if transition not in self.desired.exact and isinstance(action, EditAction):
                instance.want({**instance.record.holds, transition: self.desired.holds_of(action, edits)})
            conflict = self._holds.overruled(instance)
        return conflict and Held(conflict, wanted)

    def waits_for_other_patch(self, view: View, edit: Edit, rank: Rank) -> bool:
        return self._saved.waits_for_other_patch(view, self._instance, edit, rank)

    def before_patch(self, edit: Edit) -> tuple[Object, Callable[[Response], None] | None]:
        return self._saved.before_patch(self._instance, edit)

    def after_write(self, edit: Edit, stored: Object) -> None:
        self.written.setdefault(edit.target, {}).update((hold.path, hold.value) for hold in edit.holds)
        record = self._instance.record
        if len(record.holds) > 1 and edit.current is not None:
            # An earlier transition may have set a whole list, of which this one has changed a part. That is no drift.
            for hold in self._outer_holds(edit):
                if is_in_place(hold, edit.current, record.memory):
                    accept(hold, value_at(stored, hold.path), record.memory)
                    self.progressed(before_next_effect=False)

    def may_start(self, rank: Rank | None) -> bool:
        if self._limiter.halted or self._lifecycle.is_draining:
            return False
        return rank is None or self._instance.is_recorded(rank)

    def awaits_save(self, target: Ref) -> bool:
        return self._instance.awaits_save(target)

    def propose(self, requests: list[PendingRequest]) -> None:
        self._scheduler.propose(self._instance, requests)

    def cancel_call(self, call_id: int) -> None:
        self._scheduler.cancel(call_id)

    def progressed(self, *, before_next_effect: bool) -> None:
        self._instance.run_progressed(before_next_effect=before_next_effect)

    def _outer_holds(self, edit: Edit) -> list[Hold]:
        return [
            hold
            for holder, hold in self._holds.granted_on(edit.target)
            if holder is self._instance
            and hold.path
            and any(inner.path != hold.path and is_within(inner.path, hold.path) for inner in edit.holds)
        ]


@dataclass(eq=False)
class RunDriver:
    """Gives instances their Run, and applies `retry` and `onFailure` to its outcome."""

    _saved: SavedValueStore
    _holds: HoldTable
    _interventions: InterventionIndex
    _scheduler: Scheduler
    _lifecycle: Lifecycle
    _clock: Clock
    _allowed_hosts: tuple[str, ...]

    def start(self, instance: Instance, limiter: Limiter, actions: tuple[Action, ...]) -> Run:
        """Begins a new run."""
        memory = instance.record.memory
        progress = instance.begin_run(lambda name: name in memory.done_once)
        run = self.resume(instance, limiter, actions, progress)
        run.state.begun, run.state.drifted_at = False, instance.ready_since
        return run

    def resume(self, instance: Instance, limiter: Limiter, actions: tuple[Action, ...], progress: Progress) -> Run:
        """Gives the run that is under way, which after a restart is made from its record."""
        if instance.run is None:
            has_only_asked = progress.index == 0 and progress.requests > 0
            state = RunState(
                host=InstanceHost(instance, limiter, self._saved, self._holds, self._scheduler, self._lifecycle),
                hooks=InstanceHooks(instance, self._interventions),
                identity=_identity(instance, progress.number),
                progress=progress,
                memory=instance.record.memory,
                allowed_hosts=self._allowed_hosts,
                keeps_results=any(action.reads_results for action in actions),
                begun=(instance.needs_record and not has_only_asked) or progress.failures > 0,
            )
            instance.run = Run(actions, state, self._clock)
        instance.run.actions = actions  # compiled again after `suspend`, and missing in a run from a checkpoint
        return instance.run

    def status_in_run(
        self, view: View, instance: Instance, limiter: Limiter, compiled: CompiledGoal, outcome: Outcome
    ) -> InstanceStatus:
        """Acts on the outcome of a run that has not reached its end, and gives the instance's status."""
        run, retry = instance.run, compiled.spec.retry
        assert run is not None and run.action is not None
        progress, on_failure = run.progress, run.action.transition.after_failure
        if isinstance(outcome, Held):
            if instance.record.state == "active":
                instance.end_run("overruled")
            return overruled(instance, outcome.conflict)
        if isinstance(outcome, Failure):
            if on_failure in ("stop", "revert"):
                instance.fail_run(outcome.cause, rolls_back=on_failure == "revert")
                return InstanceStatus(Phase.Failed, outcome.cause)
            longest = min(retry.max_backoff, outcome.longest_delay)
            delay = max(backoff(progress.failures + 1, retry.backoff, longest), outcome.shortest_delay)
            run.retry_at(view.now + delay, outcome.cause)
            view.wake_at(progress.retry_at)
            return InstanceStatus(Phase.Retrying, outcome.cause)
        if limiter.halted:
            return InstanceStatus(Phase.Blocked, limiter.halt_message, approval=outcome.approval)
        if request := outcome.approval:
            return InstanceStatus(Phase.AwaitingApproval, f"request {request.id}: {request.message}", approval=request)
        if progress.failures:
            return InstanceStatus(Phase.Retrying, progress.error)
        return running(instance, f"transition {run.action.name}", outcome.doing)


def host_of(run: Run) -> InstanceHost:
    assert isinstance(run.state.host, InstanceHost)
    return run.state.host


def running(instance: Instance, what: str, doing: str = "") -> InstanceStatus:
    """Gives the status of an instance that is at work."""
    doing = _SAVING if instance.has_waited_to_save else doing
    return InstanceStatus(Phase.Running, f"{what}: {doing}" if doing else what)


def overruled(instance: Instance, conflict: Conflict) -> InstanceStatus:
    """Gives the status of an instance that a hold keeps from writing. After release, any holder does."""
    is_by_rank = conflict.holder.rank < instance.rank
    criterion = deciding_criterion(instance.rank, conflict.holder.rank) if is_by_rank else "hold"
    return InstanceStatus(Phase.Overruled, str(conflict), overruled_by=(conflict.holder.goal_label, criterion))


def _identity(instance: Instance, run_number: int) -> RunIdentity:
    record = instance.record
    activation = f"{instance.key}/{record.activated_at!r}"
    series = digest((activation, record.spec, record.state, run_number - record.fruitless_runs))
    return RunIdentity(instance.goal.ref, instance.managers, f"{activation}/{run_number}", series)
