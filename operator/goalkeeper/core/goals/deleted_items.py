"""Passes the saved values of a Goal's deleted items to its other instances, and tells of those that stay."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from goalkeeper.core.cache.store import Store
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.object_values import ObjectValues
from goalkeeper.core.goals.orphans import OrphanedReverts
from goalkeeper.core.goals.rewrites import with_annotated_rewrites
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.records import OrphanRecord, SavedValuesRecord
from goalkeeper.core.transitions.edit import describe_fields
from goalkeeper.objects.digests import digest
from goalkeeper.objects.identity import Object, Ref
from goalkeeper.objects.paths import Path, overlap, value_at
from goalkeeper.objects.places import Locator
from goalkeeper.objects.saved_values import SavedValue, awaits_write
from goalkeeper.objects.saving import is_in_place

_LEFT = "an item that is gone {verb} {fields} patched, until another item holds and releases it"

_ItemTest = Callable[[Ref | None], bool]
_ValueTest = Callable[[SavedValue, Object], bool]


@dataclass(eq=False)
class DeletedItems:
    """Hands over late, so that an item may be deleted just before the next one activates as well as just after.

    Another Goal gets nothing from here: what it finds in a field, days later perhaps, is what it must restore.
    """

    _orphans: OrphanedReverts
    _saved: SavedValueStore
    _store: Store

    def pass_values_to(self, view: View, heir: Instance, items: Container[Ref | None]) -> None:
        """Gives an instance the values of the fields that it holds with `revert`.

        `items` adopt their own, unless it is about to overwrite one: that would no longer be in place by then.
        """
        goal = heir.goal.ref
        if not self._orphans.has_any(goal):
            return
        by_target: dict[Ref, list[Hold]] = {}
        for hold in (hold for holds in heir.record.holds.values() for hold in holds if hold.mode == "revertible"):
            by_target.setdefault(hold.target, []).append(hold)
        for target, holds in by_target.items():
            orphans = self._orphans.on_object(goal, target)
            if not orphans or (current := view.peek_whole(target)) is None:
                continue
            locator = Locator()
            unmet = [hold for hold in holds if hold.value != digest(value_at(current, hold.path))]
            for orphan in orphans:
                taking = unmet if orphan.item in items else holds
                paths = _paths(orphan, target, current, locator) if taking else ()
                if held := {key: hold for key, path in paths for hold in reversed(taking) if overlap(hold.path, path)}:
                    taken = self._orphans.take_values(orphan, target, set(held))
                    self._saved.adopt_for_holds(heir, taken, held)
                    self._saved.follow_all(view, heir)

    def value_ids(self, goal: Ref, target: Ref) -> set[str]:
        """Gives the values that are kept for a Goal on an object."""
        records = (record for orphan in self._orphans.on_object(goal, target) for record in _records(orphan, target))
        return {key for record in records for key in ObjectValues(record).ids()}

    def warn_of_what_stays(self, instance: Instance, item: Ref) -> None:
        """Announces the fields of other objects that a deleted item leaves patched, or has a write on its way to."""
        goal = instance.goal.ref
        targets = self._orphans.targets_of(goal, item)
        for verb, is_left in (("has left", is_in_place), ("may have left", awaits_write)):
            if fields := self._fields(goal, targets, lambda each: each == item, is_left):
                problem = _LEFT.format(verb=verb, fields=fields)
                instance.announce("NotReverted", problem, warning=True)
                instance.add_to_timeline("NotReverted", problem)
                return

    def left_patched(self, goal: Ref, items: Container[Ref | None]) -> str:
        """Names the fields that still have what deleted items wrote there."""
        targets = self._orphans.targets(goal)
        fields = self._fields(goal, targets, lambda each: each is not None and each not in items, is_in_place)
        return fields and _LEFT.format(verb="has left", fields=fields)

    def _fields(self, goal: Ref, targets: list[Ref], counts: _ItemTest, is_left: _ValueTest) -> str:
        found = ((target, self._paths_left(goal, target, counts, is_left)) for target in targets)
        left = (describe_fields(paths, target) for target, paths in found if paths)
        first = next(left, "")
        return f"{first} (among others)" if next(left, "") else first  # counting thousands would hold up the scheduler

    def _paths_left(self, goal: Ref, target: Ref, counts: _ItemTest, is_left: _ValueTest) -> list[Path]:
        if (current := self._store.whole(target)) is None:
            return []
        orphans = (each for each in self._orphans.on_object(goal, target) if counts(each.item))
        records = (record for orphan in orphans for record in _records(orphan, target))
        stored = [saved for record in records for saved in (*record.values, *record.unverified)]
        values = with_annotated_rewrites(stored, current)
        return list(dict.fromkeys(saved.path for saved in values if is_left(saved, current)))


def _records(orphan: OrphanRecord, target: Ref) -> list[SavedValuesRecord]:
    return [record for record in orphan.objects if record.target.unversioned == target.unversioned]


def _paths(orphan: OrphanRecord, target: Ref, current: Object, locator: Locator) -> Iterator[tuple[str, Path]]:
    """Yields each value's id and its path in this version of the object, whose lists may have changed."""
    for record in _records(orphan, target):
        for saved in (*record.values, *record.unverified):
            found = locator.locate(saved, current)
            yield saved.id, saved.path if isinstance(found, str) else found
        yield from ((old.id, old.path) for old in record.annotated_only)
