"""What an active instance does: hold its fields, notice drift, and run its transitions."""

from dataclasses import dataclass

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.deleted_items import DeletedItems
from goalkeeper.core.goals.desired_state import DesiredState, Drift
from goalkeeper.core.goals.dry_run import would_write
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.instance_set import InstanceSet
from goalkeeper.core.goals.limiter import Limiter
from goalkeeper.core.goals.release import Releaser
from goalkeeper.core.goals.runs import RunDriver, host_of, overruled
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model.clock import backoff
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.phases import InstanceStatus, Phase
from goalkeeper.core.model.text import joined
from goalkeeper.core.spec import CompiledGoal
from goalkeeper.core.transitions.edit import describe_fields, is_altered
from goalkeeper.core.transitions.run import Run
from goalkeeper.expressions.budget import SHARED_BUDGET
from goalkeeper.objects.managers import manager_of


@dataclass(eq=False)
class Repairer:
    """Evaluates an active instance."""

    _runs: RunDriver
    _releaser: Releaser
    _saved: SavedValueStore
    _deleted_items: DeletedItems
    _holds: HoldTable
    _lifecycle: Lifecycle

    def repair(self, view: View, instances: InstanceSet, instance: Instance, compiled: CompiledGoal) -> InstanceStatus:
        """Settles the instance's holds, and then starts or continues a run if it has drifted."""
        record, limiter = instance.record, instances.limiter
        if compiled.ensure is not None:
            instance.expressions["ensure"] = view.is_true(compiled.ensure)
        if compiled.spec.dry_run:
            view.tolerated = []
            desired = DesiredState(view, compiled, record, instance.managers, edited=True)
            is_drifted = _is_drifted(instance, compiled, desired)
            return would_write(view, compiled, desired, instance.rank) if is_drifted else InstanceStatus(Phase.Met)
        self._saved.follow_all(view, instance)
        if record.rolls_back:  # its expressions may be what failed, and must not keep it from going back
            return self._releaser.roll_back(view, instance, compiled)
        desired = self._hold(view, instance, compiled)
        if conflict := self._holds.overruled(instance):
            instance.end_run("overruled")
            return overruled(instance, conflict)
        self._deleted_items.pass_values_to(view, instance, instances.by_item)
        if record.failed:
            return InstanceStatus(Phase.Failed, record.failed)
        run = self._runs.resume(instance, limiter, compiled.actions, record.run) if record.run else None
        if run is not None and not (run.may_have_had_effect or _is_drifted(instance, compiled, desired)):
            instance.withdraw_run()  # someone else was quicker
            run = None
        if run is None:
            if status := self._reason_not_to_run(view, instance, limiter, compiled, desired):
                return status
            run = self._runs.start(instance, limiter, compiled.actions)
        return self._advance(view, instance, limiter, compiled, desired, run)

    def _hold(self, view: View, instance: Instance, compiled: CompiledGoal) -> DesiredState:
        desired = DesiredState(view, compiled, instance.record, instance.managers, edited=instance.is_edited)
        instance.is_edited = False
        instance.want(desired.holds)
        return desired

    def _advance(
        self, view: View, instance: Instance, limiter: Limiter, compiled: CompiledGoal, desired: DesiredState, run: Run
    ) -> InstanceStatus:
        host = host_of(run)
        host.desired = desired
        try:
            outcome = run.advance(view)
        finally:
            host.desired = None
        if outcome is not None:
            status = self._runs.status_in_run(view, instance, limiter, compiled, outcome)
            return self._releaser.roll_back(view, instance, compiled) if instance.record.rolls_back else status
        saw_others_change = any(ref not in host.written for ref in instance.changed_in_run)
        instance.complete_run(run.progress.passed_error)
        if run.state.keeps_results:  # they may have come since it was worked out
            view.extend_slice(SHARED_BUDGET)  # the run has ended, and a later slice would not know how
            desired = self._hold(view, instance, compiled)
        if not _is_drifted(instance, compiled, desired):
            ran = [name for name in run.names if name not in run.progress.skipped]
            instance.announce("Repaired", f"ran {', '.join(ran) or 'nothing'}")
        elif saw_others_change and _wants_other_values(desired.drift(), run):
            instance.wake()  # the run did its work, so the next one need not back off
            return InstanceStatus(Phase.Running, "the wanted values changed during the last run")
        else:
            retry = compiled.spec.retry
            instance.note_drift_left(
                view.now + backoff(instance.record.fruitless_runs + 1, retry.backoff, retry.max_backoff)
            )
        reason = self._reason_not_to_run(view, instance, limiter, compiled, desired)
        assert reason is not None
        return reason

    def _reason_not_to_run(
        self, view: View, instance: Instance, limiter: Limiter, compiled: CompiledGoal, desired: DesiredState
    ) -> InstanceStatus | None:
        record = instance.record
        if not _is_drifted(instance, compiled, desired):
            if instance.writes_in_flight:  # a revert from before this activation, say, which dependents must wait for
                return InstanceStatus(Phase.Running, "waiting for the answer to an earlier write")
            instance.note_no_drift()
            return InstanceStatus(Phase.Met, joined(record.last_error, _third_values(instance)))
        if not compiled.actions:
            return InstanceStatus(Phase.Drifted, "`ensure` is false, and there are no transitions")
        if (allowed_at := limiter.next_run_allowed_at(instance)) > view.now:
            instance.note_max_runs()
            view.wake_at(allowed_at)
            return InstanceStatus(
                Phase.Blocked, joined(limiter.max_runs_message, _what_differs(view, compiled, desired))
            )
        if record.retry_at > view.now or self._lifecycle.is_draining:
            view.wake_at(max(record.retry_at, view.now + 0.01))
            cause = record.last_error or joined("the last run left drift", _what_differs(view, compiled, desired))
            return InstanceStatus(Phase.Retrying, cause)
        if obstacle := limiter.try_run(instance):
            return InstanceStatus(Phase.Blocked, obstacle)
        return None


def _is_drifted(instance: Instance, compiled: CompiledGoal, desired: DesiredState) -> bool:
    if compiled.ensure is not None:
        return not instance.expressions["ensure"]
    if not any(action.can_drift for action in compiled.actions):  # it runs once in each activation
        return any(action.has_effect for action in compiled.actions) and not instance.record.completed
    if desired.drift() or (desired.awaits_results and not instance.record.completed):
        return True
    if desired.too_early is not None:
        raise desired.too_early
    return False


def _wants_other_values(drift: list[Drift], run: Run) -> bool:
    """Gives whether all that differs is fields that the run has written, for which it now wants other values."""
    written = host_of(run).written
    holds = [hold for each in drift for hold in each.holds]
    return bool(holds) and all(written.get(hold.target, {}).get(hold.path, hold.value) != hold.value for hold in holds)


def _what_differs(view: View, compiled: CompiledGoal, desired: DesiredState) -> str:
    drift = next(iter(desired.drift()), None)
    if drift is None:
        return "" if compiled.ensure is None else "`ensure` is false"
    paths = [hold.path for hold in drift.holds if hold.path]
    manager = manager_of(view.managers(drift.target), paths, view.peek(drift.target))
    return f"{drift.target} differs" + (f", last changed by field manager {manager}" if manager else "")


def _third_values(instance: Instance) -> str:
    memory = instance.record.memory
    holds = (hold for each in instance.record.holds.values() for hold in each) if memory.altered else ()
    altered = [hold for hold in holds if is_altered(hold, memory)]
    if not altered:
        return ""
    target = altered[0].target
    fields = describe_fields(list(dict.fromkeys(hold.path for hold in altered if hold.target == target)), target)
    return f"the server stored another value than was asked for in {fields}, which counts as in place"
