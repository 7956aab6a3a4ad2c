"""The instances of one Goal."""

from collections.abc import Callable

from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.limiter import Limiter
from goalkeeper.core.goals.orphans import OrphanedReverts
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.records import InstanceRecord
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.scheduling.status_queue import StatusQueue
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.objects.identity import Ref

_FAILED_OVER = ("adopted", "active", "reverting", "releasing")


class InstanceSet:
    """Adds and removes instances, and keeps the counts that the Goal's limits and dependents use."""

    def __init__(
        self,
        goal: Goal,
        new_instance: Callable[["InstanceSet", InstanceRecord], Instance],
        *,
        saved: SavedValueStore,
        orphans: OrphanedReverts,
        evaluator: Evaluator,
        statuses: StatusQueue,
        saves: SaveBuffer,
        timers: Timers,
        clock: Clock,
    ) -> None:
        self._new_instance = new_instance
        self._saved = saved
        self._orphans = orphans
        self._evaluator = evaluator
        self._statuses = statuses
        self._timers = timers
        self.goal = goal
        self.by_item: dict[Ref | None, Instance] = {}
        self.on_values_left: Callable[[], None] = lambda: None
        self.limiter = Limiter(goal, self.by_item.values(), saves, timers, clock)

    def add(self, record: InstanceRecord, *, delays_status: bool = True) -> Instance:
        instance = self.by_item[record.item] = self._new_instance(self, record)
        instance.delays_status = delays_status
        return instance

    def remove(self, instance: Instance, *, may_wait: bool = False) -> None:
        """Removes an instance whose item is gone, or that has nothing left to remember."""
        self.set_match(instance, False)
        self._retire(instance)
        del self.by_item[instance.item]
        self.forget(instance, may_wait=may_wait)
        self.status_changed()

    def forget(self, instance: Instance, *, may_wait: bool = False, keeps_values: bool = False) -> None:
        """Drops an instance's state and leaves its targets as they are. It or a successor keeps its saved values."""
        instance.want({})
        if keeps_values:
            self._saved.share_with_holders(instance)
            instance.start_over()
        else:
            reverts = list(instance.record.reverts.values())
            left, objects = self._saved.abandon(reverts, instance.key, instance)
            self._orphans.keep(self.goal.ref, instance.item, left, objects, taken_from=instance.key)
            self._saved.give_up(instance, reverts)
            instance.forget(may_wait=may_wait)
            if instance.item and self._orphans.targets_of(self.goal.ref, instance.item):
                self.on_values_left()
        self.limiter.note_when(instance, False)
        self.limiter.stop_waiting(instance)
        self.recount(instance)

    def adopt_orphans(self, instance: Instance) -> None:
        """Gives an instance the saved values that one of the same name has left."""
        if not self.goal.dry_run and (orphan := self._orphans.take(self.goal.ref, instance.item)):
            activation = self._orphans.activation_in(orphan)
            if activation is not None and activation.spec == self.goal.spec_digest:
                instance.resume(activation)
            self._saved.adopt(instance, orphan)
            instance.adopt()

    def has_orphans(self, item: Ref) -> bool:
        return not self.goal.dry_run and self._orphans.has(self.goal.ref, item)

    def orphaned_items(self) -> list[Ref]:
        return [item for item in self._orphans.items_of(self.goal.ref) if item and item.type == self.goal.item_kind]

    def orphaned_targets(self) -> list[Ref]:
        return self._orphans.targets(self.goal.ref)

    def recount(self, instance: Instance) -> None:
        """Counts an instance by its present state."""
        record = instance.record
        # An `onRelease` that has failed for good must not keep other Goals failed over.
        has_stopped = record.state == "releasing" and bool(record.failed)
        is_failed_over = record.state in _FAILED_OVER and not has_stopped and not self.goal.dry_run
        self.goal.tally.set_failed_over(instance, is_failed_over)
        self.limiter.recount(instance)

    def set_match(self, instance: Instance, matches: bool) -> None:
        self.goal.matches += matches - instance.matches
        instance.matches = matches

    def wake_all(self) -> None:
        for instance in self.by_item.values():
            instance.wake()

    def status_changed(self) -> None:
        self._statuses.changed(self.goal.ref, self.goal.rank.level)

    def retire_all(self) -> None:
        """Gives the instances no more slices, and changes nothing that is stored."""
        for instance in self.by_item.values():
            self._retire(instance)
            self.goal.tally.set_failed_over(instance, False)
        self._timers.set(self.limiter, None)
        self.goal.matches = 0

    def _retire(self, instance: Instance) -> None:
        self._evaluator.retire(instance)
        instance.report(None)
        self.goal.tally.finish(instance)
