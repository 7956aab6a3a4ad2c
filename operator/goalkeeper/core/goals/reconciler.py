"""One evaluation of one instance: reads `when`, moves the instance between its states, and reports its phase."""

from contextlib import suppress
from dataclasses import dataclass

from goalkeeper.api.durations import format_duration
from goalkeeper.core.cache.projection import IDENTITY_ONLY
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.evaluation.probes import FIRST_RESULTS_TIME, NoProbeResult, require_known
from goalkeeper.core.evaluation.queries import bind, bind_each
from goalkeeper.core.evaluation.slices import GiveWay
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.deleted_items import DeletedItems
from goalkeeper.core.goals.dependencies import DependencyGraph
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.instance_set import InstanceSet
from goalkeeper.core.goals.interventions import Intervention, InterventionIndex
from goalkeeper.core.goals.lost_state import lost_values
from goalkeeper.core.goals.release import Releaser
from goalkeeper.core.goals.repair import Repairer
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.goals.schedule import missed_a_release
from goalkeeper.core.goals.timeline import TimelineReporter, values_read
from goalkeeper.core.model.effects import Emit
from goalkeeper.core.model.errors import Loading, Unavailable, Unknown, explain
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.phases import InstanceStatus, Phase
from goalkeeper.core.model.rank import Stage
from goalkeeper.core.model.text import joined
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.spec import CompiledGoal
from goalkeeper.core.transitions.actions.base import Action
from goalkeeper.objects.identity import PROBED_KINDS, Ref, uid_of

_STEERED = {"activate": "activated", "release": "released", "pause": "paused"}
_ADOPTED = "has taken over the saved values of an earlier activation, and restores them at release"


@dataclass(eq=False)
class InstanceReconciler:
    """Decides for every instance of every Goal. It keeps no state of its own."""

    _evaluator: Evaluator
    _scheduler: Scheduler
    _dependencies: DependencyGraph
    _interventions: InterventionIndex
    _timeline: TimelineReporter
    _saved: SavedValueStore
    _deleted_items: DeletedItems
    _repairer: Repairer
    _releaser: Releaser
    _lifecycle: Lifecycle
    _emit: Emit

    def reconcile(self, instances: InstanceSet, instance: Instance) -> None:
        """Evaluates an instance. Whatever goes wrong makes this one Unknown, and stops no other."""
        goal = instances.goal
        view = self._evaluator.begin(goal.authority, goal.interval, instance)
        instances.limiter.stop_waiting(instance)
        steering = self._interventions.steering(goal.ref, instance.item, view)
        if steering is None and instance.status is not None and instance.status.intervention:
            instance.reset_timers()  # the time under `activate` does not count towards `for`
        try:
            status = self._decide(view, instances, instance, steering)
        except GiveWay:
            status = None
            self._evaluator.give_way(view, instance)
        except Loading as loading:
            is_waiting = self._evaluator.waits_for(loading, view, instance)
            status = None if is_waiting else self._unknown(view, instance, str(loading))
        except NoProbeResult as cause:
            instance.reset_timers()
            status = self._unknown(view, instance, str(cause))
            if instance.status is None and view.now < (told_at := self._lifecycle.acting_since + FIRST_RESULTS_TIME):
                view.wake_at(told_at)  # or every restart would write two statuses and a Warning
                status = None
        except Exception as error:
            instance.reset_timers()
            status = self._unknown(view, instance, explain(error, goal.ref, self._emit))
        self._evaluator.end(view, instance)
        if status is not None and not instance.retired:
            if steering is not None:
                remark = f"{_STEERED[steering.action]} with {steering}"
                status = status._replace(message=joined(status.message, remark), intervention=steering.ref.name)
            instance.report(status._replace(message=joined(status.message, instance.lost_values or "")))
            instances.status_changed()
            if instance not in self._scheduler.evaluations:
                goal.tally.finish(instance)
        instances.recount(instance)
        if status is not None or instance.record.state != "adopted":  # or none of the values may be in place any more
            self._timeline.review(goal)

    def _decide(
        self, view: View, instances: InstanceSet, instance: Instance, steering: Intervention | None
    ) -> InstanceStatus | None:
        """Gives None when it will be evaluated again before there is anything to tell."""
        goal, limiter, compiled = instances.goal, instances.limiter, instances.goal.compiled
        if compiled is None or compiled.spec.suspend or (steering and steering.action == "pause"):
            instance.reset_timers()
            self._drop_forbidden_holds(view, instance)
            if compiled is not None and not compiled.spec.suspend and limiter.limits.halt_above is not None:
                self._count_while_paused(view, instances, instance, compiled)
            return InstanceStatus(Phase.Invalid, goal.invalid) if compiled is None else InstanceStatus(Phase.Suspended)
        if problem := goal.problem or instance.item_error:
            raise Unknown(problem)
        if instance.record.spec != goal.spec_digest:
            instance.take_edit()
        if instance.item is not None and not self._bind_item(view, instances, instance, compiled, instance.item):
            had_reverts = bool(instance.record.reverts)
            instances.remove(instance, may_wait=not had_reverts and instance.record.state == "inactive")
            if had_reverts:
                self._deleted_items.warn_of_what_stays(instance, instance.item)
            return None
        instances.adopt_orphans(instance)
        if instance.record.state == "adopted":
            self._verify_adopted(view, instance)
            instances.recount(instance)
            self._timeline.review(goal)
        if steering is not None and steering.action == "release":
            return self._keep_released(view, instances, instance, compiled, steering)
        if not instance.matches:
            steering = None
        is_triggered = self._evaluate_when(view, instances, instance, compiled, is_forced=steering is not None)
        if instance.lost_values != "" and not goal.dry_run:
            instance.note_lost_values(lost_values(view, goal, self._saved, self._deleted_items))
        if self._gives_way(instance):
            return None
        waiting, release_obstacle = None, ""
        if is_triggered and instance.record.state != "active":
            waiting = self._try_to_activate(view, instances, instance, compiled, steering)
        elif is_triggered and steering is None and missed_a_release(instance, compiled):
            instance.activate()  # the new window counts, and the holds and patches of the old one stay
        elif (
            not is_triggered
            and instance.record.state in ("active", "adopted")
            and self._is_release_due(view, instance, compiled)
        ):
            release_obstacle = "" if goal.dry_run else self._dependencies.release_obstacle(view, goal)
            if not release_obstacle:
                instance.release()
        if instance.record.state == "active":
            status = self._repairer.repair(view, instances, instance, compiled)
        elif instance.record.state == "adopted":
            status = waiting or InstanceStatus(Phase.Pending, _ADOPTED)
        else:
            return (
                self._releaser.advance(view, instance, limiter, compiled)
                or waiting
                or self._rest(view, instances, instance)
            )
        return status._replace(message=joined(status.message, release_obstacle)) if release_obstacle else status

    def _bind_item(
        self, view: View, instances: InstanceSet, instance: Instance, compiled: CompiledGoal, item: Ref
    ) -> bool:
        """Binds `item`, and gives whether it still exists."""
        record, query = instance.record, compiled.for_each
        remembers = record.reverts or record.run_times or record.note or record.not_reverted
        if not instance.matches and record.state == "inactive" and not (remembers or instances.has_orphans(item)):
            return False  # a watch by label cannot tell whether it is gone, and here that makes no difference
        obj = view.get(item, query.projection if query and instance.fits_spec else IDENTITY_ONLY)
        if obj is None:
            return False
        if instance.record.item_uid not in ("", uid_of(obj)):
            instances.forget(instance)
        instance.bind_item(uid_of(obj))
        view.bindings["item"] = view.observed[item] = obj
        view.named["item"] = item
        if item.type in PROBED_KINDS:
            require_known(item, obj)
        return True

    def _verify_adopted(self, view: View, instance: Instance) -> None:
        """Drops the adopted values that are no longer in place. With none left, there is nothing to fail back."""
        for target in dict.fromkeys(revert.target for revert in instance.record.reverts.values()):
            with suppress(Unavailable):
                view.get(target)
        self._saved.follow_all(view, instance)
        if not instance.record.reverts:
            instance.finish()

    def _evaluate_when(
        self, view: View, instances: InstanceSet, instance: Instance, compiled: CompiledGoal, *, is_forced: bool
    ) -> bool:
        """Binds the variables, gives `when`, and runs the timer of `for`. If `is_forced`, `when` counts as true."""
        instance.expressions, item = {}, instance.item
        if is_forced:
            needed = compiled.ensure.expression.reads if compiled.ensure else frozenset()
            if error := _first_needed(self._bind_for_people(view, instance, compiled), compiled.actions, needed):
                raise error
        elif instance.matches:
            bind(view, compiled.queries)
        elif instance.record.state != "inactive" and instance.fits_spec and item is not None:
            is_kept = (
                compiled.release_when or compiled.spec.release_after or self._dependencies.has_dependents(instance.goal)
            )
            if is_kept or compiled.release_actions:
                view.require("list", item._replace(name=""), view.kind(item.type).resource)
                bind(view, compiled.queries)
        is_triggered = is_forced or (instance.matches and instance.goal.is_in_window and view.is_true(compiled.when))
        if not is_forced:
            instance.expressions["when"] = is_triggered
        instances.limiter.note_when(instance, is_triggered)
        if is_triggered:
            instance.release_timer.reset()
            if instance.when_timer.keep_running(view) and (compiled.spec.for_ or not instance.delays_status):
                instance.when_timer.burst = instances.limiter.join_burst()
        else:
            instance.when_timer.reset()
        return is_triggered

    def _bind_for_people(self, view: View, instance: Instance, compiled: CompiledGoal) -> dict[str, Unknown]:
        """Binds what can be bound, as people intervene just when a signal is lost. Shows `when` if it has a value."""
        unbound = bind_each(view, compiled.queries)
        if unbound.keys().isdisjoint(compiled.when.expression.reads):
            with suppress(Unknown):
                is_due = instance.matches and instance.goal.is_in_window
                instance.expressions["when"] = is_due and view.is_true(compiled.when)
        return unbound

    def _count_while_paused(
        self, view: View, instances: InstanceSet, instance: Instance, compiled: CompiledGoal
    ) -> None:
        """Evaluates `when` for `haltAbove` alone, or pausing some items would let the rest pass it."""
        instance.expressions, item, query = {}, instance.item, compiled.for_each
        with suppress(Unknown):
            if item and query and instance.fits_spec and (obj := view.get(item, query.projection)):
                view.bindings["item"] = obj
                if item.type in PROBED_KINDS:
                    require_known(item, obj)
                self._bind_for_people(view, instance, compiled)
        if "when" in instance.expressions:
            instances.limiter.note_when(instance, instance.expressions["when"])

    def _keep_released(
        self, view: View, instances: InstanceSet, instance: Instance, compiled: CompiledGoal, by: Intervention
    ) -> InstanceStatus:
        """Releases the instance whatever `when` says, and keeps it inactive."""
        goal, limiter, instance.expressions = instances.goal, instances.limiter, {}
        instance.reset_timers()
        unbound = self._bind_for_people(view, instance, compiled) if instance.fits_spec else {}
        if "when" in instance.expressions:  # or releasing some items would let the rest pass `haltAbove`
            limiter.note_when(instance, instance.expressions["when"])
        if instance.record.state in ("active", "adopted"):
            if not goal.dry_run and (obstacle := self._dependencies.release_obstacle(view, goal)):
                return InstanceStatus(Phase.Blocked, obstacle)
            instance.release(by)
        try:
            status = self._releaser.advance(view, instance, limiter, compiled) or self._rest(view, instances, instance)
        except Unknown as error:
            raise _first_needed(unbound, compiled.release_actions) or error from None
        is_ignored = status.phase is Phase.Inactive and instance.expressions.get("when")
        return status._replace(message=joined("`when` is true", status.message)) if is_ignored else status

    def _gives_way(self, instance: Instance) -> bool:
        """Lets the Goal's other instances evaluate `when` first, as `haltAbove` must count all before any acts."""
        rank = instance.rank
        if rank.stage is Stage.ordinary or (instance.record.state == "inactive" and instance.when_timer.since is None):
            return False
        first = self._scheduler.evaluations.first()
        waiting = first and first[0].queued_rank
        if waiting is None or not waiting.is_of_same_goal(rank) or waiting > rank:
            return False
        self._scheduler.wake(instance, rank)
        return True

    def _try_to_activate(
        self, view: View, instances: InstanceSet, instance: Instance, compiled: CompiledGoal, by: Intervention | None
    ) -> InstanceStatus | None:
        """Activates the instance, or gives what it waits for."""
        if fault := self._dependencies.fault(view, instances.goal):
            return fault
        duration = 0.0 if by else compiled.spec.for_
        if self._lifecycle.is_draining or not instance.when_timer.has_lasted(view, duration):
            return InstanceStatus(Phase.Pending, f"`when` must stay true for {format_duration(duration)}")
        if waiting := self._dependencies.activation_obstacle(view, instances.goal):
            return waiting
        if obstacle := instances.limiter.try_activate(instance):
            return InstanceStatus(Phase.Blocked, obstacle)
        instance.activate(values_read(compiled.when, view.bindings), by)
        return None

    def _is_release_due(self, view: View, instance: Instance, compiled: CompiledGoal) -> bool:
        if not instance.fits_spec:
            return True
        if compiled.release_when is not None:
            instance.expressions["releaseWhen"] = view.is_true(compiled.release_when)
            if not instance.expressions["releaseWhen"]:
                instance.release_timer.reset()
                return False
        instance.release_timer.keep_running(view)
        return instance.release_timer.has_lasted(view, compiled.spec.release_after) and not self._lifecycle.is_draining

    def _rest(self, view: View, instances: InstanceSet, instance: Instance) -> InstanceStatus:
        record = instance.record
        note = joined(record.not_reverted, record.note)
        if instance.matches:
            if fault := self._dependencies.fault(view, instances.goal):
                return fault._replace(message=joined(fault.message, note))
        elif not note and not record.reverts:
            # Its runs still count against maxRuns should the item match again.
            counted_until = max(record.run_times, default=0.0) + instances.limiter.limits.per
            if counted_until <= view.now:
                instances.remove(instance, may_wait=True)
            view.wake_at(counted_until)
        return InstanceStatus(Phase.Inactive, note)

    def _unknown(self, view: View, instance: Instance, cause: str) -> InstanceStatus:
        self._scheduler.withdraw(instance)
        self._drop_forbidden_holds(view, instance)
        return InstanceStatus(Phase.Unknown, cause)

    def _drop_forbidden_holds(self, view: View, instance: Instance) -> None:
        """Keeps the holds of an instance that cannot evaluate, unless its account has lost the right to them."""
        with suppress(Unavailable):
            if not all(view.may_write(hold) for holds in instance.record.holds.values() for hold in holds):
                instance.want({})


def _first_needed(
    unbound: dict[str, Unknown], actions: tuple[Action, ...], others: frozenset[str] = frozenset()
) -> Unknown | None:
    """Gives why a variable that these transitions read is not bound, if one is not."""
    needed = others.union(*(action.reads for action in actions))
    return next((error for name, error in unbound.items() if name in needed), None)
