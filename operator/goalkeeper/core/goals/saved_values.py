"""Keeps the earlier values of patched fields, and which instance must restore each.

The operator's state is the authority. The annotation on the target is a copy for people and for `goalkeeper revert`,
since anyone who can edit the target can edit it. `rewrites` has the one thing that is believed of it, and
`objects.saved_values` explains the values themselves.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.object_values import (
    LONGEST_WRITE,
    LOOK_AGAIN,
    ObjectValues,
    PreparedPatch,
    is_still_patched,
    lies_over,
)
from goalkeeper.core.goals.rewrites import only_rewrites
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model import record_format
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.rank import Rank
from goalkeeper.core.model.records import InstanceRecord, OrphanRecord, PendingRevert, SavedValuesRecord, by_key
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.transitions.edit import MAX_TARGETS, Edit, describe_fields
from goalkeeper.objects.annotation import annotated
from goalkeeper.objects.digests import same
from goalkeeper.objects.identity import NAMESPACE, Json, Object, Ref, ref_of, uid_of
from goalkeeper.objects.kinds import builtin
from goalkeeper.objects.patches import PatchPlan
from goalkeeper.objects.paths import Path, overlap
from goalkeeper.objects.saved_values import SavedValue, may_yet_land
from goalkeeper.objects.saving import confirm, save
from goalkeeper.objects.stale_entries import stale_entries

_WILL_BE_SENT_AGAIN = (409, 429)
_NOT_ADOPTED = "will not get back the value that a deleted Goal or item had saved: it has been changed since"

_key_of = lru_cache(maxsize=256)(record_format.saved_values_key)  # one patch asks for it seven times


class SavedValueStore:
    """All saved values, by object. Overlapping Goals share one list, so they can be released in any order."""

    def __init__(self, saves: SaveBuffer, holds: HoldTable, clock: Clock) -> None:
        self._saves = saves
        self._holds = holds
        self._clock = clock
        self._objects: dict[Ref, ObjectValues] = {}
        _warm_up(clock)

    def get(self, target: Ref) -> ObjectValues | None:
        return self._objects.get(target.unversioned)

    def stored_form(self, target: Ref) -> Json:
        entry = self.get(target)
        return entry and record_format.dump(entry.record, self._clock)

    def clear(self) -> None:
        self._objects = {}

    # Loading

    def load(self, record: SavedValuesRecord) -> None:
        """Adds stored values to those that are known. The last process may have left a write on its way."""
        entry = self._entry(record.target, record.uid)
        known, mine = entry.ids(), entry.record
        waiting = {each.id for each in mine.unverified}
        entry.doubt_until = self._clock.now + LONGEST_WRITE
        entry.record = replace(
            mine,
            values=[*mine.values, *(each for each in record.values if each.id not in known)],
            unverified=[*mine.unverified, *(each for each in record.unverified if each.id not in waiting)],
            annotated_only=[*mine.annotated_only, *(each for each in record.annotated_only if each.id not in known)],
        )
        entry.followed = None

    def migrate(self, records: list[SavedValuesRecord], keys: list[str]) -> None:
        """Adds the values that format 1 kept in the instances' records with these keys."""
        for record in records:
            self.load(record)
        if records:
            self._saves.store_first([ObjectRecord(self, record.target) for record in records], before=keys)

    def take_up(self, instance: Instance) -> None:
        """Makes a loaded instance the owner of its values. One that is missing had been restored already."""
        for revert in list(instance.record.reverts.values()):
            entry = self.get(revert.target)
            if entry is not None and revert.value_id in entry.ids():
                entry.owners.setdefault(revert.value_id, {})[instance] = None
            else:
                instance.remove_revert(revert.key)

    def drop_unowned(self, besides: Iterable[PendingRevert]) -> None:
        """Ends a load. Any other value that no instance owns was saved for a write that never began."""
        kept: dict[Ref, set[str]] = {}
        for revert in besides:
            kept.setdefault(revert.target.unversioned, set()).add(revert.value_id)
        for target, entry in list(self._objects.items()):
            self._store(entry, entry.keeping({*entry.owners, *kept.get(target, ())}))

    # Saving

    def waits_for_other_patch(self, view: View, instance: Instance, edit: Edit, rank: Rank) -> bool:
        """Gives whether a better instance is saving values of this object, and if so looks again soon.

        Patches can share a value. Each would then change it during the other's save, and neither would ever be sent.
        """
        entry = self.get(edit.target) if edit.on.mode == "revertible" or instance.record.reverts else None
        other = entry and entry.prepared
        if not other or other.owner is instance or not other.owner.saves_ahead_of(rank, ref_of(other.current)):
            return False
        view.wake_at(view.now + LOOK_AGAIN)
        return True

    def before_patch(self, instance: Instance, edit: Edit) -> tuple[Object, Callable[[Response], None] | None]:
        """Saves what a patch is about to change, and gives its body and what to do with the response."""
        plan, current, target = edit.plan, edit.current, edit.target
        assert plan is not None and current is not None
        saved_part = plan if edit.on.mode == "revertible" else self._part_already_saved(instance, target, current, plan)
        if saved_part is None:
            return plan.body, None
        entry = self.follow(target, current) or self._entry(target, uid_of(current))
        entry.followed = current
        prepared = _prepare(entry, instance, current, plan, saved_part)
        record, saving, body = prepared.record, prepared.saving, prepared.body
        reverts = [
            PendingRevert(target, key, edit.transition, plan.subresource, instance.record.spec)
            for key in saving.relied_on
        ]
        is_new_owner = any(revert.key not in instance.record.reverts for revert in reverts)
        if not is_new_owner and only_rewrites(entry.record, record, current, body):
            self._store(entry, record)  # the state has the earlier values, and the annotation tells of this write
        elif is_new_owner or record != entry.record:
            for revert in reverts:
                self._own(instance, entry, revert)
            self._store(entry, record)
            instance.save_before_next_effect(ObjectRecord(self, target), only_on=target)
        if instance.awaits_save(target) or instance.awaits_save(None):
            entry.prepared = prepared
        if not record.values:
            self._store(entry, record)

        def on_response(response: Response) -> None:
            # After a late answer the watch has shown a newer version, and `follow` has drawn its own conclusions.
            if self.get(target) is not entry or not may_yet_land(entry.record.values, current):
                return
            if response.ok:
                entry.doubt_until = 0.0
                self.replace_values(entry, confirm(entry.record.values, saving.relied_on, saved_part, response.body))
                if any(saved.side_effects for saved in entry.record.values):  # only this response shows them for sure
                    self._saves.changed(ObjectRecord(self, target), urgent=True)
            elif not response.is_refusal:
                entry.doubt_until = self._clock.now + LONGEST_WRITE
            elif response.status not in _WILL_BE_SENT_AGAIN and not entry.doubt_until:
                self.replace_values(entry, entry.without_unsent(current), by=instance)

        return body, on_response

    def _part_already_saved(
        self, instance: Instance, target: Ref, current: Object, plan: PatchPlan
    ) -> PatchPlan | None:
        """Gives the fields of a patch without `revert` that this instance must restore all the same.

        An earlier transition or an earlier spec has saved them. Its own write must not pass for someone else's change.
        """
        entry = self.follow(target, current) if instance.record.reverts else None
        if entry is None or instance.record.state != "active":
            return None
        paths = [saved.path for saved in entry.record.values if instance in entry.owners.get(saved.id, ())]
        fields = {path: value for path, value in plan.fields.items() if any(overlap(path, each) for each in paths)}
        return plan._replace(fields=fields) if fields else None

    # Following the objects

    def follow(self, target: Ref, current: Object) -> ObjectValues | None:
        """Brings an object's values up to this version of it, and gives them if any are left."""
        entry = self.get(target)
        if entry is not None and entry.followed is not current:
            entry.followed = current
            followed = entry.brought_up_to(current)
            if entry.record.unverified:
                _warn_of_values_not_adopted(entry, followed, current)
            self._store(entry, followed)
            if not (entry.record.annotated_only or entry.is_in_doubt(current)):
                entry.doubt_until = 0.0
        return self.get(target)

    def follow_all(self, view: View, instance: Instance) -> None:
        """Follows the objects that an instance has patched, as small changes are easier to follow than one big one."""
        absent = []
        for target in dict.fromkeys(revert.target for revert in instance.record.reverts.values()):
            if (current := view.peek_whole(target)) is not None:
                if not view.is_outdated(target):  # a later write would seem not to have landed
                    self.follow(target, current)
            elif view.is_known_to_be_absent(target):
                absent.append(target)
        # A deleted object may be restored from a backup, but a Goal that patches Pods for months must stay bounded.
        if oldest := set(islice(absent, max(len(absent) - MAX_TARGETS // 10, 0))):
            self.give_up(instance, [each for each in instance.record.reverts.values() if each.target in oldest])

    # Restoring and handing over

    def replace_values(self, entry: ObjectValues, values: list[SavedValue], by: Instance | None = None) -> None:
        """Stores an object's new list. With `by`, the other owners decide again, as their patches rest on the old."""
        others = [each for owners in entry.owners.values() for each in owners if by is not None and each is not by]
        if self._store(entry, replace(entry.record, values=values)):
            for other in others:
                other.wake()

    def expect(self, instance: Instance, entry: ObjectValues, remaining: list[SavedValue]) -> None:
        """Notes what a revert will leave in values that stay, lest that pass for a change if its answer is lost."""
        written = {saved.id: saved.written for saved in remaining}
        values = [
            replace(saved, written=(*saved.written, *news))
            if (news := [each for each in written.get(saved.id, ()) if each not in saved.written])
            else saved
            for saved in entry.record.values
        ]
        if self._store(entry, replace(entry.record, values=values)):
            target = entry.record.target
            instance.save_before_next_effect(ObjectRecord(self, target), only_on=target)

    def drop(self, entry: ObjectValues, ids: Iterable[str]) -> None:
        """Forgets values that cannot be restored, for all of their owners."""
        self._store(entry, entry.keeping(entry.ids() - set(ids)))

    def give_up(self, instance: Instance, reverts: list[PendingRevert]) -> None:
        """Ends an instance's reverts, because their objects are gone or it is."""
        for revert in reverts:
            self._disown(instance, revert)

    def transfer(self, revert: PendingRevert, giver: Instance, heir: Instance, hold: Hold) -> None:
        """Hands a saved value to the instance that now holds the field.

        The new holder must restore the original value, not the one that it overwrote.
        """
        self._inherit(heir, revert, hold)
        self._store_heir_first(heir, revert, giver.key)
        self._disown(giver, revert)

    def transfer_along(self, revert: PendingRevert, giver: Instance, heir: Instance, later: PendingRevert) -> None:
        """Hands a saved value to the owner of a later one that has to go back first."""
        if entry := self.get(revert.target):
            self._own(heir, entry, replace(later, value_id=revert.value_id), inherited=True)
        self._store_heir_first(heir, revert, giver.key)
        self._disown(giver, revert)

    def share_with_holders(self, instance: Instance) -> None:
        """Has whoever else holds a field that this instance has saved restore it too."""
        for revert in list(instance.record.reverts.values()):
            if entry := self.get(revert.target):
                self._offer_to_holders(entry, revert, instance)

    def abandon(
        self, reverts: list[PendingRevert], key: str, owner: Instance | None
    ) -> tuple[list[PendingRevert], list[SavedValuesRecord]]:
        """Offers the reverts of the instance with this key to others. Gives those that are left, with their values."""
        left = []
        for revert in reverts:
            entry = self.get(revert.target)
            if entry is not None and revert.value_id in entry.ids():
                self._offer_to_holders(entry, revert, owner)
                if heir := next((each for each in entry.owners.get(revert.value_id, ()) if each is not owner), None):
                    self._store_heir_first(heir, revert, key)
                else:
                    left.append(revert)
        left = self._with_those_beneath(left)
        ids: dict[Ref, set[str]] = {}
        for revert in left:
            ids.setdefault(revert.target.unversioned, set()).add(revert.value_id)
        return left, [self._objects[target].keeping(on_it) for target, on_it in ids.items()]

    def adopt(self, instance: Instance, orphan: OrphanRecord) -> None:
        """Gives an instance the values that its predecessor left. Only those still in place will be restored."""
        self._load_unverified(instance, orphan.objects)
        for revert in orphan.reverts:
            if entry := self.get(revert.target):
                self._own(instance, entry, revert)
        self._store_adopter_first(instance, orphan)

    def adopt_for_holds(self, heir: Instance, orphan: OrphanRecord, holds: dict[str, Hold]) -> None:
        """Does the same with another item's values. `holds` has the heir's hold on the field of each, by id."""
        self._load_unverified(heir, orphan.objects)
        for revert in orphan.reverts:
            self._inherit(heir, revert, holds[revert.value_id])
        self._store_adopter_first(heir, orphan)

    def _store_heir_first(self, heir: Instance, revert: PendingRevert, giver_key: str) -> None:
        inherited = heir.record.reverts.get(revert.key)
        if inherited and (heir.awaits_save(inherited.target) or heir.awaits_save(None)):
            self._saves.store_first([heir], before=[giver_key])

    def _store_adopter_first(self, instance: Instance, orphan: OrphanRecord) -> None:
        objects = (ObjectRecord(self, record.target) for record in orphan.objects)
        self._saves.store_first([instance, *objects], before=[record_format.orphan_key(orphan.goal, orphan.item)])

    def _load_unverified(self, instance: Instance, records: list[SavedValuesRecord]) -> None:
        for record in records:
            self.load(replace(record, values=[], unverified=[*record.values, *record.unverified]))
            instance.save_before_next_effect(ObjectRecord(self, record.target))

    def _with_those_beneath(self, reverts: list[PendingRevert]) -> list[PendingRevert]:
        """Adds the earlier values that these lie over, whoever owns them, as only these lead back to those."""
        found = by_key(reverts)
        for revert in (unseen := list(reverts)):
            entry = self._objects[revert.target.unversioned]
            later = entry.find(revert.value_id)
            for saved in entry.record.values:
                if later is not None and lies_over(later, saved, saved.path):
                    beneath = replace(revert, value_id=saved.id, subresource=saved.subresource)
                    if found.setdefault(beneath.key, beneath) is beneath:
                        unseen.append(beneath)
        return list(found.values())

    def _offer_to_holders(self, entry: ObjectValues, revert: PendingRevert, owner: Instance | None) -> None:
        record = entry.record
        paths = [each.path for each in record.values if each.id == revert.value_id]
        paths += [each.path for each in record.annotated_only if each.id == revert.value_id]
        for holder, hold in self._holds.granted_on(revert.target):
            is_heir = (
                holder is not owner and hold.mode == "revertible" and any(overlap(hold.path, each) for each in paths)
            )
            if is_heir and isinstance(holder, Instance):
                self._inherit(holder, revert, hold)
                return

    def _inherit(self, heir: Instance, revert: PendingRevert, hold: Hold) -> None:
        transition = heir.transition_holding(hold)
        if entry := self.get(revert.target):
            inherited = PendingRevert(hold.target, revert.value_id, transition, hold.subresource, heir.record.spec)
            self._own(heir, entry, inherited, inherited=True)

    def _entry(self, target: Ref, uid: str) -> ObjectValues:
        return self._objects.setdefault(target.unversioned, ObjectValues(SavedValuesRecord(target, uid)))

    def _own(self, instance: Instance, entry: ObjectValues, revert: PendingRevert, *, inherited: bool = False) -> None:
        entry.owners.setdefault(revert.value_id, {})[instance] = None
        instance.add_revert(revert)
        if inherited:
            instance.progressed(before_next_effect=True)
            if instance.record.state != "active" or instance.record.rolls_back:
                instance.wake()

    def _disown(self, instance: Instance, revert: PendingRevert) -> None:
        instance.remove_revert(revert.key)
        entry = self.get(revert.target)
        if entry is not None and (owners := entry.owners.get(revert.value_id)) is not None:
            owners.pop(instance, None)
            if not owners:
                self.drop(entry, [revert.value_id])

    def _store(self, entry: ObjectValues, record: SavedValuesRecord) -> bool:
        """Replaces the record, and ends the reverts of values that it no longer has. Gives whether it changed."""
        is_changed, entry.record = record != entry.record, record
        ids, target = entry.ids(), record.target
        for key in [key for key in entry.owners if key not in ids]:
            for owner in entry.owners.pop(key):
                owner.remove_revert((target.unversioned, key))
        if not ids and self.get(target) is entry:
            del self._objects[target.unversioned]
        if is_changed:
            self._saves.changed(ObjectRecord(self, target))
        return is_changed


def _warn_of_values_not_adopted(entry: ObjectValues, followed: SavedValuesRecord, current: Object) -> None:
    paths: dict[Instance, list[Path]] = {}
    for key, path in entry.not_adopted(followed, current):
        for owner in entry.owners.get(key, ()):
            paths.setdefault(owner, []).append(path)
    for owner, changed in paths.items():
        fields = describe_fields(changed, followed.target)
        owner.announce("NotReverted", f"{fields} {_NOT_ADOPTED}", warning=True)


def _warm_up(clock: Clock) -> None:
    """Builds the serialisers and loads the built-in kinds, which would cost the first failover 20 ms."""
    builtin(NAMESPACE)
    record_format.dump(InstanceRecord(), clock)
    record_format.dump(SavedValuesRecord(NAMESPACE.ref("", ""), ""), clock)


def _prepare(
    entry: ObjectValues, instance: Instance, current: Object, plan: PatchPlan, saved_part: PatchPlan
) -> PreparedPatch:
    earlier, entry.prepared = entry.prepared, None
    if earlier and earlier.current is current and earlier.record is entry.record and earlier.owner is instance:
        is_same = earlier.plan.verb == plan.verb and earlier.plan.subresource == plan.subresource
        if is_same and saved_part is plan and same(earlier.plan.body, plan.body) and earlier.plan.fields == plan.fields:
            return earlier
    saving = save(entry.record.values, current, saved_part, str(instance.goal.ref))
    unresolved = [old for old in entry.record.annotated_only if is_still_patched(old, current)]
    record = replace(entry.record, values=saving.values, annotated_only=unresolved)
    body = plan.body
    if not plan.subresource:
        body = annotated(body, current, in_annotation(saving.values), stale_entries(current, saving.values))
    return PreparedPatch(current, saved_part, instance, record, saving, body)


def in_annotation(values: list[SavedValue]) -> list[SavedValue]:
    """Leaves out the values that go back through a subresource, since that write could not take them out again."""
    return [saved for saved in values if not saved.subresource]


@dataclass(frozen=True, slots=True)
class ObjectRecord:
    """Stands for an object's record in the SaveBuffer. It is looked up when it leaves, and may be gone by then."""

    store: SavedValueStore
    target: Ref

    @property
    def key(self) -> str:
        return _key_of(self.target)

    def stored_form(self) -> Json:
        return self.store.stored_form(self.target)
