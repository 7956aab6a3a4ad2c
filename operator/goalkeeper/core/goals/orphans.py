"""Keeps the saved values of deleted Goals and items, so that a successor can still fail back."""

from dataclasses import dataclass, replace

from goalkeeper.core.goals.object_values import ObjectValues
from goalkeeper.core.model import record_format
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.rank import Level
from goalkeeper.core.model.records import InstanceRecord, OrphanRecord, PendingRevert, SavedValuesRecord, by_key
from goalkeeper.core.scheduling.heap import Heap
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.scheduling.status_queue import StatusQueue
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.objects.identity import Json, Ref

KEPT_FOR = 7 * 24 * 3600.0
RESUMED_WITHIN = 3600.0  # after that, a Goal of the same name is a new one that has to activate by itself
MAX_ORPHANS = 20_000


@dataclass(slots=True, eq=False)
class _Orphan:
    record: OrphanRecord
    clock: Clock

    @property
    def key(self) -> str:
        return record_format.orphan_key(self.record.goal, self.record.item)

    def stored_form(self) -> Json:
        return record_format.dump(self.record, self.clock)


class OrphanedReverts:
    """Holds them for a week, or for as long as their Goal is in a dry run. After that only the annotation is left."""

    def __init__(self, saves: SaveBuffer, statuses: StatusQueue, timers: Timers, clock: Clock) -> None:
        self._saves = saves
        self._statuses = statuses
        self._timers = timers
        self._clock = clock
        self._by_goal: dict[Ref, dict[Ref | None, _Orphan]] = {}
        self._by_target: dict[Ref, dict[Ref, dict[_Orphan, Ref]]] = {}  # by Goal and unversioned object
        self._expiry: Heap[_Orphan, float] = Heap()
        self._pinned: dict[Ref, None] = {}

    def clear(self) -> None:
        self._by_goal, self._by_target, self._expiry = {}, {}, Heap()
        self._timers.set(self, None)

    def items_of(self, goal: Ref) -> list[Ref | None]:
        return list(self._by_goal.get(goal, ()))

    def has(self, goal: Ref, item: Ref | None) -> bool:
        return item in self._by_goal.get(goal, ())

    def has_any(self, goal: Ref) -> bool:
        return goal in self._by_goal

    def count(self, goal: Ref) -> int:
        """Gives the number of values that are kept for a Goal."""
        return sum(len(orphan.record.reverts) for orphan in self._by_goal.get(goal, {}).values())

    def targets_of(self, goal: Ref, item: Ref) -> list[Ref]:
        """Gives the objects besides itself on which an item has left values."""
        orphan = self._by_goal.get(goal, {}).get(item)
        return list(_other_targets(orphan.record).values()) if orphan else []

    def targets(self, goal: Ref) -> list[Ref]:
        """Gives the objects for which `on_object` finds something."""
        return sorted({target for orphans in self._by_target.get(goal, {}).values() for target in orphans.values()})

    def on_object(self, goal: Ref, target: Ref) -> list[OrphanRecord]:
        """Gives those of a Goal that have values on this object, the newest first. Its own as an item is left out."""
        orphans = self._by_target.get(goal, {}).get(target.unversioned, ())
        records = (orphan.record for orphan in orphans)
        return sorted(records, key=lambda record: (-record.orphaned_at, record.item.label if record.item else ""))

    def keep(
        self,
        goal: Ref,
        item: Ref | None,
        reverts: list[PendingRevert],
        objects: list[SavedValuesRecord],
        activation: InstanceRecord | None = None,
        *,
        taken_from: str,
    ) -> None:
        """Stores what is left of the instance with this key, and anything that an earlier one of that name left."""
        if reverts or activation:
            sources = [taken_from, *(record_format.saved_values_key(each.target) for each in objects)]
            if earlier := self.take(goal, item):
                reverts, objects = list(by_key([*earlier.reverts, *reverts]).values()), [*earlier.objects, *objects]
            orphan = self.load(OrphanRecord(goal, item, self._clock.wall, reverts, objects, activation))
            self._saves.changed(orphan)
            self._saves.store_first([orphan], before=sources)

    def load(self, record: OrphanRecord) -> _Orphan:
        """Takes in a record, and schedules its expiry."""
        orphan = self._by_goal.setdefault(record.goal, {})[record.item] = _Orphan(record, self._clock)
        for key, target in _other_targets(record).items():
            self._by_target.setdefault(record.goal, {}).setdefault(key, {})[orphan] = target
        if record.goal not in self._pinned:
            self._expiry.put(orphan, min(self._clock.steady(record.orphaned_at), self._clock.now) + KEPT_FOR)
        self._schedule()
        return orphan

    def take(self, goal: Ref, item: Ref | None) -> OrphanRecord | None:
        """Removes what is kept under this name, and gives it."""
        orphan = self._by_goal.get(goal, {}).pop(item, None)
        if orphan is None:
            return None
        if not self._by_goal[goal]:
            del self._by_goal[goal]
        for key in _other_targets(orphan.record):
            by_target = self._by_target[goal]
            del by_target[key][orphan]
            if not by_target[key]:
                del by_target[key]
            if not by_target:
                del self._by_target[goal]
        self._expiry.discard(orphan)
        self._saves.delete(orphan.key)
        self._schedule()
        return orphan.record

    def take_values(self, record: OrphanRecord, target: Ref, ids: set[str]) -> OrphanRecord:
        """Removes these values of one object, and gives them. The others expire when they would have."""
        self.take(record.goal, record.item)
        taken, rest = (replace(record, reverts=[], objects=[]) for _ in range(2))
        for revert in record.reverts:
            is_taken = revert.target.unversioned == target.unversioned and revert.value_id in ids
            (taken if is_taken else rest).reverts.append(revert)
        for part in (taken, rest):
            for values in record.objects:
                on_it = {each.value_id for each in part.reverts if each.target.unversioned == values.target.unversioned}
                part.objects += [ObjectValues(values).keeping(on_it)] if on_it else []
        if rest.reverts or rest.activation:
            self._saves.changed(self.load(rest))
        return taken

    def activation_in(self, orphan: OrphanRecord) -> InstanceRecord | None:
        """Gives the activation that a successor goes on with, if there is a recent one."""
        return orphan.activation if self._clock.wall - orphan.orphaned_at < RESUMED_WITHIN else None

    def pin(self, goal: Ref, is_pinned: bool) -> None:
        """Stops or restarts the expiry of a Goal's values."""
        if is_pinned == (goal in self._pinned):
            return
        if is_pinned:
            self._pinned[goal] = None
        else:
            del self._pinned[goal]
        for orphan in self._by_goal.get(goal, {}).values():
            if is_pinned:
                self._expiry.discard(orphan)
            else:
                orphan.record.orphaned_at, orphan.record.activation = self._clock.wall, None
                self._expiry.put(orphan, self._clock.now + KEPT_FOR)
                self._saves.changed(orphan)
        self._schedule()

    def wake(self) -> None:
        """Drops those that have expired, and the oldest while there are too many."""
        while (first := self._expiry.first()) and (first[1] <= self._clock.now or len(self._expiry) > MAX_ORPHANS):
            record = first[0].record
            self.take(record.goal, record.item)
            if record.item and _other_targets(record):  # its Goal's status may name them
                self._statuses.changed(record.goal, Level.background)

    def _schedule(self) -> None:
        first = self._expiry.first()
        self._timers.set(self, self._clock.now if len(self._expiry) > MAX_ORPHANS else first and first[1])


def _other_targets(record: OrphanRecord) -> dict[Ref, Ref]:
    """Gives the objects besides its item that it has values on, by their unversioned names."""
    item = record.item and record.item.unversioned
    return {each.target.unversioned: each.target for each in record.reverts if each.target.unversioned != item}
