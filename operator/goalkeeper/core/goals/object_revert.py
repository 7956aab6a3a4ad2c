"""Restores the saved values that one transition left on one object, or hands them to whoever holds their fields."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from goalkeeper.core.cache.store import Store
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.instance import Instance, RevertAttempt
from goalkeeper.core.goals.object_values import LONGEST_WRITE, LOOK_AGAIN, ObjectValues, is_still_patched, lies_over
from goalkeeper.core.goals.saved_values import SavedValueStore, in_annotation
from goalkeeper.core.goals.timeline import changes
from goalkeeper.core.holds import Conflict
from goalkeeper.core.model.effects import Origin, Write
from goalkeeper.core.model.errors import Loading, Unknown, blamed_on
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.records import PendingRevert
from goalkeeper.core.scheduling.actor import PendingRequest
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.transitions.actions.base import REQUEST_TIMEOUT
from goalkeeper.core.transitions.edit import conditional, describe_fields
from goalkeeper.core.transitions.outcomes import Failure, Held, Working
from goalkeeper.core.transitions.write_batch import WriteBatch, is_conflict
from goalkeeper.objects.annotation import annotated
from goalkeeper.objects.digests import digest
from goalkeeper.objects.identity import Object, Ref
from goalkeeper.objects.managers import manager_of
from goalkeeper.objects.patches import Subresource
from goalkeeper.objects.paths import Path, describe_path, is_within, overlap, value_at
from goalkeeper.objects.saved_values import SavedValue
from goalkeeper.objects.saving import for_another_write, is_in_place
from goalkeeper.objects.undo import Deferred, Undo, confirm_undo, plan_undo

Obstacle: TypeAlias = Failure | Held | Unknown
Step: TypeAlias = PendingRequest | Working | Obstacle | None

MAX_REFUSALS = 3

_IN_DOUBT = "waiting to see whether a write without an answer has landed"


@dataclass(slots=True)
class _Work:
    """All that one decision about one object rests on."""

    view: View
    instance: Instance
    attempt: RevertAttempt
    batch: WriteBatch
    target: Ref
    current: Object
    entry: ObjectValues
    reverts: list[PendingRevert]
    holds: list[tuple[Instance, Hold]]  # of others

    def still_due(self) -> list[PendingRevert]:
        return [revert for revert in self.reverts if revert.key in self.instance.record.reverts]


@dataclass(eq=False)
class ObjectReverter:
    """Decides the next step for one object. Its write restores the fields and takes them out of the annotation."""

    _saved: SavedValueStore
    _scheduler: Scheduler
    _store: Store

    def advance(
        self,
        view: View,
        instance: Instance,
        attempt: RevertAttempt,
        batch: WriteBatch,
        target: Ref,
        reverts: list[PendingRevert],
    ) -> Step:
        """Gives the write to propose, or what is in the way. None means that these reverts are done."""
        if target in batch.in_flight:
            return Working()
        try:
            with blamed_on("revert"):
                current = view.get(target)
                if view.is_outdated(target):  # a patched value would seem to be back already
                    return Working()
                entry = None if current is None else self._saved.follow(target, current)
                if current is None or entry is None:
                    self._saved.give_up(instance, reverts)
                    return None
                holds = _binding_holds(view, instance, target)
                return self._decide(_Work(view, instance, attempt, batch, target, current, entry, reverts, holds))
        except Loading:
            raise
        except Unknown as unknown:
            return unknown

    def _decide(self, work: _Work) -> Step:
        self._hand_to_holders(work)
        if waiting := self._end_unresolved(work):
            return waiting
        while due := work.still_due():
            undo = self._plan(work, due, work.attempt.refusals.get(work.target, []))
            remaining = for_another_write(in_annotation(undo.remaining))
            body = undo.patch if undo.subresource else annotated(undo.patch, work.current, remaining, undo.settled)
            if undo.patch or (body and not work.entry.is_in_doubt(work.current)):
                return self._write(work, body, undo)
            if self._scheduler.sequencer.writing(work.target):  # values are shared, so anyone's patch counts
                work.view.wake_at(work.view.now + LOOK_AGAIN)
                return Working()
            if work.entry.is_in_doubt(work.current) and (step := self._fence(work)):
                return step
            self._settle(work, undo)
            obstacles = [self._pass_on(work, deferred) for deferred in undo.waiting]
            if len(work.still_due()) == len(due):
                return next(filter(None, obstacles), Failure(f"{self._fields(work)} cannot be restored"))
        return None

    def _plan(self, work: _Work, due: list[PendingRevert], refusals: list[str]) -> Undo:
        held: dict[Path, str] = {}
        for _, hold in work.holds:
            held[hold.path] = hold.value if held.get(hold.path, hold.value) == hold.value else ""
        ways = {revert.value_id: revert.subresource for revert in due}
        values = [_by_way_of(ways.get(saved.id), saved, work) for saved in work.entry.without_unsent(work.current)]
        ids = set(ways)
        while True:
            undo = plan_undo(values, work.current, ids, held, refusals)
            # A repair may have put a value of an earlier transition on top of this one.
            own = (saved for saved in values if work.instance in work.entry.owners.get(saved.id, ()))
            on_top = {
                saved.id for saved in own if any(lies_over(saved, each.saved, each.path) for each in undo.waiting)
            }
            if on_top <= ids:
                return undo
            ids |= on_top

    # Writing

    def _write(self, work: _Work, body: Object, undo: Undo | None) -> Step:
        view, instance, batch, target = work.view, work.instance, work.batch, work.target
        subresource = undo.subresource if undo else ""
        on = Hold(target, view.kind(target.type).resource, "set", subresource=subresource)
        if whole := next(((holder, hold) for holder, hold in work.holds if not hold.path), None):
            return Held(Conflict(*whole), [on])
        with blamed_on(self._fields(work)):
            view.require_write(on)
        batch.done.pop(target, None)  # one object can take several writes
        if not batch.is_ready(view, target, work.current):
            return batch.outcome([target])
        if undo is not None:
            self._saved.expect(instance, work.entry, undo.remaining)
        if instance.awaits_save(work.entry.record.target):
            instance.is_recorded(instance.rank)
            return Working()
        managers = instance.managers
        write = Write(
            verb="merge",
            target=target,
            resource=on.resource,
            subresource=subresource,
            body=conditional(body, work.current),
            account=view.authority.account,
            manager=managers.of("revert"),
            timeout=REQUEST_TIMEOUT,
            origin=Origin(instance.goal.ref, managers.item, "", "revert", instance.rank.level.name),
        )
        basis = work.entry.record.values

        def on_response(response: Response) -> None:
            if undo is not None and undo.patch and response.ok:
                after = (self._store.stored(target) if subresource == "scale" else None) or response.body
                values = changes(list(dict.fromkeys(undo.paths.values())), work.current, after)
                instance.add_to_timeline("Reverted", action="revert", target=target, values=values)
            # If the list has changed meanwhile, the next decision finds these values back in place.
            if undo is not None and work.entry.record.values == basis and self._saved.get(target) is work.entry:
                self._take_response(work, undo, write, response)

        return batch.request(write, instance.rank, work.current, on_response, subject=self._fields(work))

    def _take_response(self, work: _Work, undo: Undo, write: Write, response: Response) -> None:
        if response.ok:
            work.entry.doubt_until = 0.0
            self._settle(work, confirm_undo(undo, response.body), was_written=True)
        elif response.status == 422 and not is_conflict(write, response):
            # The server may refuse only a field that it had filled in itself, such as a cluster IP taken meanwhile.
            refusals = [*work.attempt.refusals.get(work.target, ()), response.message]
            if len(refusals) <= MAX_REFUSALS and self._plan(work, work.still_due(), refusals).patch != undo.patch:
                work.attempt.refusals[work.target] = refusals
                work.batch.reopen(work.target)

    def _fence(self, work: _Work) -> Step:
        """Stops a write without an answer for good, by making a new version of the object, or else waits it out."""
        values = work.entry.record.values
        annotatable = for_another_write(in_annotation(values))
        if any(saved.unconfirmed for saved in annotatable) and (body := annotated({}, work.current, annotatable)):
            return self._write(work, body, None)
        return self._wait_out_doubt(work)

    def _wait_out_doubt(self, work: _Work) -> Working | None:
        until = min(work.entry.doubt_until, work.view.now + LONGEST_WRITE)
        if work.view.now >= until:
            return None
        work.view.wake_at(until)
        return Working(_IN_DOUBT)

    # Ending reverts

    def _settle(self, work: _Work, undo: Undo, *, was_written: bool = False) -> None:
        """Stores what is left after an undo, and reports each value that will never go back."""
        stored = self._store.get(work.target) or work.current
        kept = [
            each
            for each in undo.failed
            if was_written and each.saved.id in undo.paths and is_in_place(each.saved, stored)
        ]
        kept = [each for each in kept if not each.saved.causes]
        lost = [each for each in undo.failed if each not in kept]
        for saved in undo.changed:
            self._report_changed(work, saved.path)
        for each in lost:
            work.instance.note_not_reverted(f"{_field(work, each.saved.path)} was not reverted: {each.cause}")
        self._saved.replace_values(work.entry, undo.remaining, by=work.instance)
        self._saved.drop(work.entry, [each.saved.id for each in lost])
        if kept:
            work.batch.fail(work.target, Failure(f"{_field(work, kept[0].saved.path)}: {kept[0].cause}"))

    def _end_unresolved(self, work: _Work) -> Working | None:
        """Ends the reverts of format 1 whose values are not in the annotation, which was their only place."""
        due = {revert.value_id for revert in work.still_due()}
        for old in [each for each in work.entry.record.annotated_only if each.id in due]:
            if is_still_patched(old, work.current):
                cause = "its saved value was removed or altered"
                work.instance.note_not_reverted(f"{_field(work, old.path)} was not reverted: {cause}")
            elif digest(value_at(work.current, old.path)) != old.before:
                self._report_changed(work, old.path)
            elif waiting := self._wait_out_doubt(work):
                return waiting
            self._saved.drop(work.entry, [old.id])
        return None

    def _report_changed(self, work: _Work, path: Path) -> None:
        manager = manager_of(work.view.managers(work.target), [path], work.current) or "someone else"
        work.instance.note_not_reverted(f"{_field(work, path)} was not reverted: {manager} has changed it since")

    # Handing over

    def _hand_to_holders(self, work: _Work) -> None:
        """Gives each value to a holder of its field that will restore it later, or that relies on the patched value."""
        for revert in work.still_due() if work.holds else ():
            if saved := work.entry.find(revert.value_id):
                for holder, hold in work.holds:
                    if is_within(saved.path, hold.path) and _relies_on(hold, saved, work.current):
                        self._saved.transfer(revert, work.instance, holder, hold)
                        break

    def _pass_on(self, work: _Work, deferred: Deferred) -> Held | None:
        """Hands over a value that has to wait, or gives the hold that it waits for."""
        entry, instance, saved = work.entry, work.instance, deferred.saved
        revert = instance.record.reverts.get((work.target.unversioned, saved.id))
        if revert is None:
            return None
        in_the_way = [(holder, hold) for holder, hold in work.holds if overlap(hold.path, deferred.path)]
        for holder, hold in in_the_way:
            if _relies_on(hold, saved, work.current):
                self._saved.transfer(revert, instance, holder, hold)
                return None
        if in_the_way:
            return Held(Conflict(*in_the_way[0]), [])
        for later in reversed(entry.record.values):
            owners = (each for each in entry.owners.get(later.id, ()) if each is not instance)
            if lies_over(later, saved, deferred.path) and (heir := next(owners, None)):
                self._saved.transfer_along(
                    revert, instance, heir, heir.record.reverts[work.target.unversioned, later.id]
                )
                break
        return None

    def _fields(self, work: _Work) -> str:
        values = (work.entry.find(revert.value_id) for revert in work.still_due())
        paths = [saved.path for saved in values if saved is not None]
        return describe_fields(paths, work.target) if paths else str(work.target)


def _binding_holds(view: View, instance: Instance, target: Ref) -> list[tuple[Instance, Hold]]:
    """Gives the holds of others. One that has rolled back keeps its holds, but not their values."""
    return [
        (holder, hold)
        for holder, hold in view.holds_on(target)
        if isinstance(holder, Instance)
        and holder is not instance
        and not (holder.record.rolls_back and hold.mode == "revertible")
    ]


def _by_way_of(subresource: Subresource | None, saved: SavedValue, work: _Work) -> SavedValue:
    """Has a shared value go back by this instance's way, since that is what its rights are for.

    If it may also patch the object itself, it does: only that write takes the value out of the annotation.
    """
    if subresource is None or subresource == saved.subresource:
        return saved
    if not saved.subresource and work.view.may_write(
        Hold(work.target, work.view.kind(work.target.type).resource, "set")
    ):
        return saved
    return replace(saved, subresource=subresource)


def _relies_on(hold: Hold, saved: SavedValue, current: Object) -> bool:
    if hold.mode == "revertible":
        return True
    return hold.mode == "set" and hold.value == digest(value_at(current, hold.path)) and is_in_place(saved, current)


def _field(work: _Work, path: Path) -> str:
    return f"{describe_path(path)} of {work.target}"
