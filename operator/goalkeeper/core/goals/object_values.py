"""The saved values of one object, and the instances that must restore each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.rewrites import with_annotated_rewrites
from goalkeeper.core.model.records import AnnotatedOnly, SavedValuesRecord
from goalkeeper.objects.annotation import from_format_1
from goalkeeper.objects.digests import digest, same
from goalkeeper.objects.identity import Object, uid_of
from goalkeeper.objects.patches import PatchPlan
from goalkeeper.objects.paths import Path, is_within, overlap, value_at
from goalkeeper.objects.places import Locator
from goalkeeper.objects.saved_values import ANNOTATION_PATH, SavedValue, awaits_write, flattened, may_yet_land, nested
from goalkeeper.objects.saving import Saving, carry_over, follow

LONGEST_WRITE = 65.0  # the API server gives up on a request after a minute
LOOK_AGAIN = 0.25  # another's write that fails changes nothing, and so wakes nobody


class PreparedPatch(NamedTuple):
    """A patch whose values are being saved. It is decided again afterwards, mostly with the same result."""

    current: Object
    plan: PatchPlan
    owner: Instance
    record: SavedValuesRecord
    saving: Saving
    body: Object


class ObjectValues:
    """A SavedValuesRecord, with what is known of it only in memory."""

    __slots__ = ("doubt_until", "followed", "owners", "prepared", "record")

    def __init__(self, record: SavedValuesRecord) -> None:
        self.record = record
        self.owners: dict[str, dict[Instance, None]] = {}  # by value
        self.followed: Object | None = None  # the version of the object that `record` fits
        self.prepared: PreparedPatch | None = None
        self.doubt_until = 0.0  # if set, a write got no clear answer, and may land until then

    def find(self, value_id: str) -> SavedValue | None:
        return next((saved for saved in self.record.values if saved.id == value_id), None)

    def ids(self) -> set[str]:
        record = self.record
        return {each.id for each in (*record.values, *record.unverified)} | {each.id for each in record.annotated_only}

    def keeping(self, ids: set[str]) -> SavedValuesRecord:
        """Gives the record with only these values."""
        record = self.record
        return replace(
            record,
            values=_only(record.values, ids),
            unverified=_only(record.unverified, ids),
            annotated_only=[each for each in record.annotated_only if each.id in ids],
        )

    def brought_up_to(self, current: Object) -> SavedValuesRecord:
        """Gives the record as it applies to this version of the object, which may be a re-created one."""
        record = self.record
        values, unresolved = list(record.values), []
        for old in record.annotated_only:
            if saved := from_format_1(current, old.path, old.before, old.written, old.owner):
                values.append(saved)
            else:
                unresolved.append(old)
        values = with_annotated_rewrites(values, current)
        if record.unverified:
            values = _merged(with_annotated_rewrites(record.unverified, current), values, current)
        if record.uid != uid_of(current):
            values = carry_over(values, current)
            unresolved = [old for old in unresolved if is_still_patched(old, current)]
        return SavedValuesRecord(record.target, uid_of(current), follow(values, current), [], unresolved)

    def not_adopted(self, followed: SavedValuesRecord, current: Object) -> Iterator[tuple[str, Path]]:
        """Yields the id and path of each unverified value that `followed` has dropped, though its field is not back."""
        if self.record.uid != followed.uid:
            return
        kept, unverified = flattened(followed.values), self.record.unverified
        locator, annotation = Locator(), value_at(current, ANNOTATION_PATH) or ""
        for saved in (each for each in unverified if each.id not in kept):
            is_oldest = not any(lies_over(saved, other, other.path) for other in unverified)
            has_landed = not saved.unconfirmed or saved.id in annotation
            if not (is_oldest and has_landed):
                continue
            if isinstance(path := locator.locate(saved, current), str):
                continue
            saved_again = [later.value for later in kept.values() if later.path == path]
            if not any(same(saved.value, each) for each in (value_at(current, path), *saved_again)):
                yield saved.id, path

    def is_in_doubt(self, current: Object) -> bool:
        """Gives whether a write without a clear answer could still change this version of the object."""
        return bool(self.doubt_until) and may_yet_land(self.record.values, current)

    def without_unsent(self, current: Object) -> list[SavedValue]:
        """Gives the values as they are if no write that was prepared for this version ever lands."""
        values = self.record.values
        if not may_yet_land(values, current):
            return values
        return follow(values, {**current, "metadata": {**current["metadata"], "resourceVersion": ""}})


def is_still_patched(old: AnnotatedOnly, current: Object) -> bool:
    """Gives whether a field has what the first release wrote there."""
    found = digest(value_at(current, old.path))
    return found != old.before and found in old.written


def lies_over(later: SavedValue, earlier: SavedValue, path: Path) -> bool:
    """Gives whether a value has to go back before an earlier one can, at this path."""
    return later.number > earlier.number and (overlap(later.path, path) or later.id == earlier.covered_by)


def _only(values: list[SavedValue], ids: set[str]) -> list[SavedValue]:
    if all(saved.id in ids for saved in values):
        return values
    return nested({key: saved for key, saved in flattened(values).items() if key in ids or saved.causes})


def _merged(adopted: list[SavedValue], present: list[SavedValue], current: Object) -> list[SavedValue]:
    """Adds the adopted values that are in place or on their way, and orders them before all that were saved since.

    One that is in both lists lay beneath an adopted one, and stays there.
    """
    known, flat = flattened(present), flattened(adopted)
    others = {key: saved for key, saved in known.items() if key not in flat}
    lowest = min((saved.number for saved in others.values()), default=None)
    # An adopted value that covers a present one is the later of the two, and their numbers already say so.
    lies_on_top = any(saved.covered_by in flat for saved in others.values())
    shift = 0 if lowest is None or lies_on_top else min(lowest - 1 - max(saved.number for saved in flat.values()), 0)
    flat = {key: replace(known.get(key, saved), number=saved.number + shift) for key, saved in flat.items()}
    for key, saved in flat.items():
        if saved.covered_by not in flat or flat[saved.covered_by].unconfirmed:
            flat[key] = _covered(saved, nested(others))
    kept = flattened(carry_over(nested(flat | others), current))
    is_kept = {key: key in kept or key in known or awaits_write(saved, current) for key, saved in flat.items()}
    return nested({key: kept.get(key, saved) for key, saved in flat.items() if is_kept[key]} | others)


def _covered(adopted: SavedValue, present: list[SavedValue]) -> SavedValue:
    """Links an adopted value to a parent that was saved while it was away, if that holds what it wrote."""
    for later in present:
        is_parent = later.path != adopted.path and is_within(adopted.path, later.path)
        if is_parent and adopted.is_written(value_at(later.value, adopted.path[len(later.path) :])):
            return replace(adopted, covered_by=later.id)
    return adopted
