"""Passes the saved values of a Goal's deleted items to its other instances."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.object_values import ObjectValues
from goalkeeper.core.goals.orphans import OrphanedReverts
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.records import OrphanRecord, SavedValuesRecord
from goalkeeper.objects.identity import Object, Ref
from goalkeeper.objects.paths import Path, overlap
from goalkeeper.objects.places import Locator

UNTIL_NEXT_RELEASE = "stays until another item holds the field and is released"


@dataclass(eq=False)
class DeletedItems:
    """Hands over late, so that an item may be deleted just before the next one activates as well as just after.

    Another Goal gets nothing from here: what it finds in a field, days later perhaps, is what it must restore.
    """

    _orphans: OrphanedReverts
    _saved: SavedValueStore

    def pass_values_to(self, view: View, heir: Instance, items: Container[Ref | None]) -> None:
        """Gives an instance the values of the fields that it holds with `revert`. `items` adopt their own."""
        goal = heir.goal.ref
        if not self._orphans.has_any(goal):
            return
        by_target: dict[Ref, list[Hold]] = {}
        for hold in (hold for holds in heir.record.holds.values() for hold in holds if hold.mode == "revertible"):
            by_target.setdefault(hold.target, []).append(hold)
        for target, holds in by_target.items():
            orphans = [each for each in self._orphans.on_object(goal, target) if each.item not in items]
            if not orphans or (current := view.peek_whole(target)) is None:
                continue
            locator = Locator()
            for orphan in orphans:
                paths = _paths(orphan, target, current, locator)
                if held := {key: hold for key, path in paths for hold in reversed(holds) if overlap(hold.path, path)}:
                    taken = self._orphans.take_values(orphan, target, set(held))
                    self._saved.adopt_for_holds(heir, taken.reverts, taken.objects, held)
                    self._saved.follow_all(view, heir)

    def value_ids(self, goal: Ref, target: Ref, items: Container[Ref | None]) -> dict[str, bool]:
        """Gives the values that are kept for a Goal on an object, and whether one of `items` will adopt each."""
        return {
            key: orphan.item in items
            for orphan in self._orphans.on_object(goal, target)
            for record in _records(orphan, target)
            for key in ObjectValues(record).ids()
        }

    def warn_of_what_stays(self, view: View, instance: Instance, item: Ref) -> None:
        """Tells of other objects that a deleted item leaves patched."""
        targets = dict.fromkeys(revert.target for revert in self._orphans.reverts_of(instance.goal.ref, item))
        if left := [each for each in targets if each.unversioned != item.unversioned and view.peek(each)]:
            others = f" and {len(left) - 1} more" if len(left) > 1 else ""
            message = f"the item was deleted, so its patch of {left[0]}{others} {UNTIL_NEXT_RELEASE}"
            instance.announce("LeftFailedOver", message, warning=True)


def _records(orphan: OrphanRecord, target: Ref) -> list[SavedValuesRecord]:
    return [record for record in orphan.objects if record.target.unversioned == target.unversioned]


def _paths(orphan: OrphanRecord, target: Ref, current: Object, locator: Locator) -> Iterator[tuple[str, Path]]:
    """Yields each value's id and its path in this version of the object, whose lists may have changed."""
    for record in _records(orphan, target):
        for saved in (*record.values, *record.unverified):
            found = locator.locate(saved, current)
            yield saved.id, saved.path if isinstance(found, str) else found
        yield from ((old.id, old.path) for old in record.annotated_only)
