"""Keeps every Goal and ClusterGoal in step with its object, and starts and stops their instances."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from goalkeeper.core.cache.store import Store
from goalkeeper.core.cache.subscriptions import Subscriptions
from goalkeeper.core.evaluation.compile_queue import CompileQueue
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.evaluation.preload import Preload
from goalkeeper.core.goals.armed import CheckTimer
from goalkeeper.core.goals.deleted_items import DeletedItems
from goalkeeper.core.goals.dependencies import DependencyGraph
from goalkeeper.core.goals.for_each import ForEachTracker
from goalkeeper.core.goals.goal import Goal, placement_of
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.instance_set import InstanceSet
from goalkeeper.core.goals.intervention_controller import InterventionController
from goalkeeper.core.goals.interventions import InterventionIndex
from goalkeeper.core.goals.lost_state import LOST_ACTIVATION, was_active
from goalkeeper.core.goals.neighbours import THROTTLED, NeighbourReport
from goalkeeper.core.goals.orphans import OrphanedReverts
from goalkeeper.core.goals.runs import RunDriver
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.goals.schedule import ScheduleTimer
from goalkeeper.core.goals.status import goal_status
from goalkeeper.core.goals.stored_state import StoredGoal, read_state
from goalkeeper.core.goals.tally import InstanceTally
from goalkeeper.core.goals.timeline import TimelineReporter
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model.clock import Clock, timestamp
from goalkeeper.core.model.effects import Emit, Event
from goalkeeper.core.model.inputs import CheckResult
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.record_format import instance_key
from goalkeeper.core.model.records import InstanceRecord
from goalkeeper.core.model.settings import Settings
from goalkeeper.core.model.text import joined
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.scheduling.status_queue import StatusQueue
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.objects.identity import Json, Object, Ref, uid_of

_COMPILING = "compiling"


@dataclass(slots=True, eq=False)
class ManagedGoal:
    """A Goal and the parts that work for it."""

    goal: Goal
    preload: Preload | None = None
    instances: InstanceSet | None = None  # while this process leads
    tracker: ForEachTracker | None = None
    schedule: ScheduleTimer | None = None
    check: CheckTimer | None = None
    has_lost_state: bool = False  # until it is edited
    unreadable_keys: list[str] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class GoalController:
    """Owns all Goals. A standby compiles them and loads what they observe; only the leader gives them instances."""

    settings: Settings
    store: Store
    subscriptions: Subscriptions
    evaluator: Evaluator
    queue: Scheduler
    intervention_index: InterventionIndex
    timeline: TimelineReporter
    holds: HoldTable
    saves: SaveBuffer
    statuses: StatusQueue
    saved: SavedValueStore
    runs: RunDriver
    orphans: OrphanedReverts
    deleted_items: DeletedItems
    dependencies: DependencyGraph
    neighbours: NeighbourReport
    new_instance_set: Callable[[Goal], InstanceSet]
    timers: Timers
    lifecycle: Lifecycle
    clock: Clock
    emit: Emit

    def __post_init__(self) -> None:
        self._by_namespace: dict[str, dict[str, ManagedGoal]] = {}
        self._compilations = CompileQueue(self.queue, self.lifecycle, self._compile)
        self.interventions = InterventionController(
            index=self.intervention_index,
            instances_of=lambda ref: managed.instances if (managed := self.get(ref)) else None,
            on_steering=self._check_now,
            namespace=self.settings.namespace,
            store=self.store,
            scheduler=self.queue,
            statuses=self.statuses,
            timeline=self.timeline,
            timers=self.timers,
            lifecycle=self.lifecycle,
            clock=self.clock,
            emit=self.emit,
        )

    def get(self, ref: Ref) -> ManagedGoal | None:
        return self._by_namespace.get(ref.namespace, {}).get(ref.name)

    def all(self) -> list[ManagedGoal]:
        return [managed for goals in self._by_namespace.values() for managed in goals.values()]

    def instances(self) -> Iterator[tuple[InstanceSet, Instance]]:
        for managed in self.all():
            if (instances := managed.instances) is not None:
                yield from ((instances, instance) for instance in instances.by_item.values())

    def status(self, ref: Ref, stored: Object) -> Object | None:
        """Gives a Goal's status, or None if a later evaluation will have more to say."""
        managed = self.get(ref)
        if managed is None or managed.instances is None:
            return None
        goal, remark = managed.goal, ""
        is_overdue = ref in self.neighbours.overdue
        if managed.tracker and not managed.tracker.has_looked and not is_overdue:
            return None
        instances = managed.instances.by_item.values()
        if goal.dry_run and (count := self.orphans.count(ref) + sum(len(each.record.reverts) for each in instances)):
            remark = f"{count} patched {'field stays' if count == 1 else 'fields stay'} unreverted until dryRun is off"
        if managed.schedule is not None:
            remark = joined(remark, managed.schedule.remark)
        if managed.has_lost_state:
            remark = joined(LOST_ACTIVATION, remark)
        if ref in self.neighbours.throttling:
            remark = joined(THROTTLED, remark)
        knows_items = goal.compiled is not None and not (goal.problem or goal.dry_run)
        left = self.deleted_items.left_patched(goal.ref, managed.instances.by_item) if knows_items else ""
        status = goal_status(
            goal, instances, self.holds, remark, stored, self.clock.wall, left_patched=left, is_overdue=is_overdue
        )
        if status and managed.check:
            status["conditions"].append(managed.check.condition(stored))
        return status | managed.schedule.status_fields if status and managed.schedule else status

    # Changes in the cluster

    def goal_changed(self, ref: Ref) -> None:
        """Takes in a Goal that was added, edited, replaced or deleted."""
        managed, obj = self.get(ref), self.store.get(ref)
        if managed is not None and (obj is None or uid_of(obj) != managed.goal.uid):
            self._delete(managed)
            managed = None
        if obj is None:
            self.statuses.discard(ref)
            self.interventions.goal_changed(ref)
        elif managed is None or obj["metadata"].get("generation", 0) != managed.goal.generation:
            labels = self.store.namespace_labels(ref.namespace) or {}
            rank = placement_of(ref, obj.get("spec") or {}, labels, self.settings).rank
            if managed is not None:
                managed.goal.tally.expect(_COMPILING)
            self._compilations.request(ref, rank if managed is None else min(rank, managed.goal.rank))
        elif managed.instances is not None:
            managed.instances.status_changed()  # someone else may have written it

    def namespace_changed(self, name: str) -> None:
        """Ranks a namespace's Goals anew if its scope or priority label has changed."""
        labels = self.store.namespace_labels(name)
        for managed in self._by_namespace.get(name, {}).values():
            if managed.goal.is_placed_otherwise_by(labels):
                self._place(managed)
        for ref in self._compilations.waiting_in(name):
            self.goal_changed(ref)

    def reported(self, ref: Ref) -> None:
        """Hears that a Goal's status was given. What follows from its phase need not be more prompt than that."""
        self.interventions.goal_changed(ref)
        if (managed := self.get(ref)) and managed.check and managed.goal.ref == ref:
            managed.check.review()

    def checked(self, result: CheckResult) -> None:
        """Takes in the result of a Goal's dry runs."""
        managed = self.get(result.ref)
        if managed and managed.check and managed.instances and managed.check.take(result):
            managed.instances.status_changed()

    def _check_now(self, ref: Ref) -> None:
        if (managed := self.get(ref)) and managed.check:
            managed.check.wake()

    def wall_clock_changed(self) -> None:
        """Has schedules look again, and saves every record again, as the times in a stored one are wall times."""
        for managed in self.all():
            if managed.schedule is not None:
                managed.schedule.wake()
        if self.lifecycle.is_acting:
            self.interventions.start()
        for instances, instance in self.instances():
            for owner in (instance, instances.limiter):
                if owner.is_stored and not instances.goal.dry_run:
                    self.saves.changed(owner)

    def _compile(self, ref: Ref) -> None:
        managed, obj = self.get(ref), self.store.get(ref)
        if obj is None:
            return
        if managed is None:
            managed = ManagedGoal(Goal(obj, InstanceTally(ref, self.subscriptions)))
            self._by_namespace.setdefault(ref.namespace, {})[ref.name] = managed
        goal, was_dry_run = managed.goal, managed.goal.dry_run
        goal.read(obj, self.emit)
        managed.has_lost_state = False
        self.dependencies.put(goal)
        self.orphans.pin(ref, goal.dry_run)
        if goal.dry_run != was_dry_run:
            self._abandon(managed, "the Goal was put in dryRun")
            self._forget(managed, keeps_values=True)
        if self.lifecycle.is_acting and managed.instances is None:
            managed.instances = self.new_instance_set(goal)
        self._place(managed)
        goal.tally.finish(_COMPILING)

    def _place(self, managed: ManagedGoal) -> None:
        goal, compiled = managed.goal, managed.goal.compiled
        goal.place(self.store.namespace_labels(goal.ref.namespace) if goal.ref.namespace else {}, self.settings)
        if managed.preload is not None:
            managed.preload.close()
        if compiled is not None:
            queries = compiled.queries | ({"item": compiled.for_each} if compiled.for_each else {})
            managed.preload = Preload(
                self.evaluator, goal.authority, queries, compiled.actions + compiled.release_actions
            )
        if managed.instances is not None:
            self._evaluate_anew(managed, managed.instances)

    def _evaluate_anew(self, managed: ManagedGoal, instances: InstanceSet) -> None:
        """Has every instance look at the present spec and rank."""
        goal, compiled, earlier = managed.goal, managed.goal.compiled, managed.tracker
        for_each = compiled.for_each if compiled else None
        managed.tracker = None
        if for_each is not None:
            managed.tracker = ForEachTracker(instances, for_each, self.evaluator, self.queue, self.emit)
        if compiled is None:
            self.emit(Event(goal.ref, goal.uid, "Invalid", goal.invalid, warning=True))
        elif for_each is None:
            goal.item_kind = None
            if None not in instances.by_item:
                instances.add(InstanceRecord())
        reranked = [each for each in instances.by_item.values() if each.rank != goal.rank_of(each.item)]
        for instance in instances.by_item.values():
            instance.rank, instance.delays_status = goal.rank_of(instance.item), True
            instance.report(None)
            if compiled is not None and (for_each is None or instance.item is None):
                instances.set_match(instance, for_each is None and instance.item is None)
                instance.item_error = ""
            instance.wake()
        for instance in reranked:
            instance.assert_holds(reranked=True)
        if earlier is not None:
            earlier.retire()
        self._stop_timers(managed)
        if goal.check_every is not None:
            managed.check = CheckTimer(goal, goal.check_every, self.timers, self.clock, self.emit)
        if compiled is not None and compiled.spec.schedule is not None:
            managed.schedule = ScheduleTimer(compiled.spec.schedule, instances, self.timers, self.clock)
        instances.status_changed()

    def _stop_timers(self, managed: ManagedGoal) -> None:
        for timer in (managed.schedule, managed.check):
            if timer is not None:
                timer.retire()
        managed.schedule = managed.check = None

    def _abandon(self, managed: ManagedGoal, cause: str) -> None:
        if (instances := managed.instances) is not None:
            has_saved_values = any(each.record.reverts for each in instances.by_item.values())
            self.timeline.abandon(managed.goal, cause, has_saved_values=has_saved_values)

    def _delete(self, managed: ManagedGoal) -> None:
        goal = managed.goal
        self._abandon(managed, "the Goal was deleted")
        self._retire(managed)
        self._forget(managed)
        if managed.preload is not None:
            managed.preload.close()
        if managed.instances is not None:
            managed.instances.by_item.clear()  # they refer back to it, and the operator seldom looks for old cycles
        self.dependencies.remove(goal)
        self.orphans.pin(goal.ref, False)
        del self._by_namespace[goal.ref.namespace][goal.ref.name]
        if not self._by_namespace[goal.ref.namespace]:
            del self._by_namespace[goal.ref.namespace]

    def _forget(self, managed: ManagedGoal, *, keeps_values: bool = False) -> None:
        """Drops a Goal's stored state and its holds, and leaves its targets as they are.

        Saved values that it keeps stay in their object's list, so that overlapping ones still go back in order.
        """
        if (instances := managed.instances) is not None:
            for instance in instances.by_item.values():
                instance.want({})  # first, or one instance would inherit from the next
            for instance in instances.by_item.values():
                instances.forget(instance, keeps_values=keeps_values)
            instances.limiter.record.activation_times.clear()
            for key in (*managed.unreadable_keys, *([managed.goal.uid] if instances.limiter.is_stored else [])):
                self.saves.delete(key)

    def _retire(self, managed: ManagedGoal) -> None:
        self._stop_timers(managed)
        managed.goal.episode = ""
        if managed.tracker is not None:
            managed.tracker.retire()
        if managed.instances is not None:
            managed.instances.retire_all()

    # Leading

    def start(self, records: Mapping[str, Json]) -> None:
        """Gives every Goal its stored instances. All have their holds again before any is evaluated."""
        goals = sorted(self.all(), key=lambda managed: managed.goal.rank)
        state = read_state(records, {each.goal.uid: str(each.goal.ref) for each in goals}, self.clock)
        for record in state.saved_values:
            self.saved.load(record)
        for orphan in state.orphans:
            self.orphans.load(orphan)
        for stored in state.goals.values():
            self.saved.migrate(stored.values_in_format_1, stored.keys)
        for managed in goals:
            self._restore(managed, state.goals.pop(managed.goal.uid, StoredGoal()))
        unwatched: list[InstanceRecord] = []
        for uid, stored in state.goals.items():
            if stored.may_be_outside(self.settings.watch_namespaces):
                unwatched += stored.instances  # its records stay as they are, for when its namespace is watched again
            else:
                self._orphan(uid, stored)
        if not any(managed.unreadable_keys for managed in goals):  # or a value's owner may be in such a record
            self.saved.drop_unowned(besides=(revert for record in unwatched for revert in record.reverts.values()))
        for managed in goals:
            assert managed.instances is not None
            self._note_lost_state(managed, managed.instances)
            if managed.goal.dry_run and managed.instances.by_item:
                self._forget(managed, keeps_values=True)
            if managed.goal.tally.is_failed_over:
                times = (
                    each.record.activated_at
                    for each in managed.instances.by_item.values()
                    if each.record.state != "inactive"
                )
                since = min(filter(None, times), default=0.0)
                self.timeline.open(managed.goal, "Resumed", f"active since {timestamp(since)}" if since else "")
            self._evaluate_anew(managed, managed.instances)
        self.interventions.start()

    def stop(self) -> None:
        """Lets go of all that is in memory, and changes nothing that is stored."""
        for managed in self.all():
            self._retire(managed)
            managed.instances, managed.tracker, managed.unreadable_keys = None, None, []
            managed.goal.set_for_each_problem("")
        self.interventions.stop()
        self.saved.clear()
        self.orphans.clear()
        self._compilations.finish_all()

    def _restore(self, managed: ManagedGoal, stored: StoredGoal) -> None:
        instances = managed.instances = self.new_instance_set(managed.goal)
        if stored.unreadable:
            managed.goal.mark_unreadable(stored.unreadable)
            managed.unreadable_keys = stored.keys
            return
        if stored.record is not None:
            instances.limiter.record, instances.limiter.is_stored = stored.record, True
        for record in stored.instances:
            instance = instances.add(record)
            instance.is_stored = True
            self.saved.take_up(instance)
            instance.assert_holds()
            instances.limiter.note_when(instance, record.state == "active")
            instances.recount(instance)
            if stored.is_in_format_1 and record.reverts:  # that does not name its Goal, which a successor needs
                instance.progressed(before_next_effect=False)

    def _note_lost_state(self, managed: ManagedGoal, instances: InstanceSet) -> None:
        goal = managed.goal
        needs_record = goal.compiled is not None and goal.compiled.needs_record and not goal.dry_run
        if needs_record and not instances.by_item and not self.orphans.has_any(goal.ref):
            managed.has_lost_state = was_active((self.store.get(goal.ref) or {}).get("status") or {})
            if managed.has_lost_state:
                self.emit(Event(goal.ref, goal.uid, "StateLost", LOST_ACTIVATION, warning=True))

    def _orphan(self, uid: str, deleted: StoredGoal) -> None:
        """Takes in the records of a Goal that was deleted while no operator led."""
        goal = next((record.goal for record in deleted.instances if record.state != "inactive"), None)
        if goal is not None and self.store.get(goal) is None and any(record.reverts for record in deleted.instances):
            self.timeline.abandon_deleted(goal, uid)
        for record in deleted.instances:
            key = instance_key(uid, record.item)
            reverts, objects = self.saved.abandon(list(record.reverts.values()), key, None)
            if record.goal is not None:
                self.orphans.keep(record.goal, record.item, reverts, objects, _activation_of(record), taken_from=key)
        for key in deleted.keys:
            self.saves.delete(key)


def _activation_of(record: InstanceRecord) -> InstanceRecord | None:
    """Gives what an active instance's successor takes over. Its timers start again, and its reverts travel apart."""
    if record.state != "active":
        return None
    run = record.run and replace(record.run, started_at=0.0, transition_started_at=None, retry_at=0.0)
    return replace(record, item_uid="", reverts={}, run=run, run_times=[], retry_at=0.0)
