"""One instance of a Goal: its states, the moves between them, and every change to its stored record.

    inactive    nothing is held or due
    adopted     it has taken over the saved values from before a dry run or a deletion, and holds nothing
    active      it holds its fields and repairs drift
    reverting   it is released, and restores saved values
    releasing   it runs `onRelease`

`reconciler` decides when to move. No other file assigns to an InstanceRecord, and a test holds that rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from goalkeeper.core.goals.condition_timer import ConditionTimer
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.interventions import Intervention
from goalkeeper.core.goals.timeline import TimelineReporter, news_in
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model import record_format
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import Emit, Event
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.phases import InstanceStatus, Phase
from goalkeeper.core.model.rank import Level, Rank, Stage
from goalkeeper.core.model.records import (
    InstanceRecord,
    InstanceState,
    Memory,
    PendingRevert,
    Progress,
    RevertKey,
)
from goalkeeper.core.model.text import joined, one_line
from goalkeeper.core.model.timeline import EntryType, Value
from goalkeeper.core.scheduling.actor import Actor, ReadyQueue
from goalkeeper.core.scheduling.save_buffer import Recorded, SaveBuffer
from goalkeeper.core.scheduling.sequencer import LATE_AFTER
from goalkeeper.core.transitions.identity import FieldManagers
from goalkeeper.core.transitions.run import Run
from goalkeeper.core.transitions.write_batch import WriteBatch
from goalkeeper.objects.identity import Json, Ref

Cause: TypeAlias = Literal["adopt", "resume", "activate", "release", "reverted", "finish"]

# For each cause, the states in which it can happen and the state that it leads to. `forget` starts a new record.
MOVES: dict[Cause, tuple[tuple[InstanceState, ...], InstanceState]] = {
    "adopt": (("inactive",), "adopted"),
    "resume": (("inactive",), "active"),
    "activate": (("inactive", "adopted", "active", "reverting", "releasing"), "active"),  # active: a new window
    "release": (("adopted", "active"), "reverting"),
    "reverted": (("reverting",), "releasing"),
    "finish": (("adopted", "reverting", "releasing"), "inactive"),
}

_ALARMING = (Phase.Failed, Phase.Unknown, Phase.Retrying, Phase.Blocked, Phase.Overruled)
_REMEMBERED_ANSWERS = 8


@dataclass(slots=True)
class RevertAttempt:
    """One try at restoring an instance's saved values. It is not stored."""

    batches: dict[str, WriteBatch] = field(default_factory=dict)  # by transition
    refusals: dict[Ref, list[str]] = field(default_factory=dict)  # what the server said against earlier patches


class Instance(Actor):
    """The state of a Goal for one forEach item, or of a Goal without forEach."""

    def __init__(
        self,
        goal: Goal,
        record: InstanceRecord,
        reconcile: Callable[["Instance"], None],
        *,
        queue: ReadyQueue,
        saves: SaveBuffer,
        holds: HoldTable,
        timeline: TimelineReporter,
        clock: Clock,
        emit: Emit,
    ) -> None:
        super().__init__(queue)
        self._reconcile = reconcile
        self._saves = saves
        self._holds = holds
        self._timeline = timeline
        self._clock = clock
        self._emit = emit
        self.goal = goal
        self.record = record
        self.item = record.item
        self.key = record_format.instance_key(goal.uid, record.item)
        self.rank = goal.rank_of(record.item)
        self.matches = False  # forEach gives its item, or it is the one instance of a Goal without forEach
        self.item_error = ""
        self.status: InstanceStatus | None = None  # None until it has been evaluated with the present spec
        self.delays_status = True  # the Goal's status is not written until it has reported
        self.expressions: dict[str, bool] = {}
        self.when_timer = ConditionTimer()
        self.release_timer = ConditionTimer()
        self.is_edited = False  # its holds are still those of an earlier spec
        self.run: Run | None = None
        self.changed_in_run: dict[Ref, None] = {}
        self.revert_attempt: RevertAttempt | None = None
        self.revert_problem = ""  # why a saved value that is due has not gone back
        self.lost_values: str | None = None  # those that only an annotation still has; None until it has looked
        self.is_stored = False
        self._unsaved: dict[str, Recorded] = {}  # what a restart must know before the next effect
        self._unsaved_for: dict[Ref | None, None] = {}  # the objects whose writes wait for that; None is every effect
        self._saving_for: dict[Ref | None, Rank] = {}  # those that wait for the save in flight
        self._save_began: float | None = None
        self._transition_by_hold: dict[Hold, str] = {}  # a cache
        record.goal = goal.ref

    # As an actor and a holder

    def evaluate(self) -> None:
        self._reconcile(self)

    @property
    def evaluation_rank(self) -> Rank:
        return self.rank if self.rank.stage is Stage.ordinary else self.rank._replace(stage=Stage.ordinary)

    def wake(self) -> None:
        if not self.retired:
            self.goal.tally.expect(self)
            super().wake()

    def notify(self, changed: Ref | None) -> None:
        if changed is not None and self.run is not None:
            self.changed_in_run[changed] = None
        super().notify(changed)

    def contested(self) -> None:
        """Saves at once, because a restart must know who wins even if the winner is Unknown by then."""
        if self.is_stored and not self.retired:
            self._saves.changed(self, urgent=True)

    @property
    def goal_label(self) -> str:
        return self.goal.ref.label

    @property
    def title(self) -> str:
        return f"{self.goal.ref} ({self.item.label})" if self.item else str(self.goal.ref)

    @property
    def managers(self) -> FieldManagers:
        names = self.goal.compiled.transition_names if self.goal.compiled else frozenset()
        return FieldManagers(self.goal.ref, self.item.label if self.item else "", names)

    @property
    def is_triggered(self) -> bool:
        """Whether `when` is true, or an Intervention stands in for it."""
        return self.when_timer.since is not None

    @property
    def fits_spec(self) -> bool:
        """False for what an edit of `forEach` has left behind. The spec's expressions are not about it."""
        return (self.item and self.item.type) == self.goal.item_kind

    # Moves

    def adopt(self) -> None:
        """Notes that it has been given the saved values of its predecessor."""
        if self.record.state == "inactive":
            self._move("adopt")
            self.record.ran = True
            self.record.activated_at = self._clock.wall

    def resume(self, activation: InstanceRecord) -> None:
        """Goes on with its predecessor's activation, so that a restore from backup repeats no `once` transition."""
        if self.record.state == "inactive":
            self._move("resume")
            self.record = replace(activation, item_uid=self.record.item_uid, reverts=self.record.reverts)
            if self.record.run is not None:
                self.record.run.started_at = self._clock.now
            self.assert_holds()

    def activate(self, values: tuple[Value, ...] = (), by: Intervention | None = None) -> None:
        """Begins an activation, also in the middle of a release. `values` are what `when` has read."""
        record = self.record
        record.ran = record.ran and record.state != "inactive"  # a release that is cut short must still run onRelease
        self.end_run("abandoned")
        self._move("activate")
        record.activated_at, record.note, record.not_reverted = self._clock.wall, "", ""
        record.completed = record.met_max_runs = False
        self.revert_problem = ""
        cause = "the schedule's window is open, and `when` is true" if self.goal.window else "`when` is true"
        self.announce("Activated", f"by {by}" if by else "`when` is true")
        cause, author = (by.with_reason, by.author) if by else (cause, "")
        self._timeline.open(self.goal, "Opened", cause, author=author)
        self.add_to_timeline("Activated", cause, author=author, values=values)

    def release(self, by: Intervention | None = None) -> None:
        """Ends the run, drops the holds, and begins to revert."""
        self.end_run("released")
        self.want({})
        self._move("release")
        self.announce("Released", f"by {by}; its holds are dropped" if by else "its holds are dropped")
        self.add_to_timeline("Released", by.with_reason if by else "", author=by.author if by else "")

    def begin_on_release(self) -> None:
        self._move("reverted")

    def finish(self, note: str = "") -> None:
        """Becomes inactive. `note` stays in status until the next activation."""
        self.record.note = one_line(joined(self.record.note, note))
        self._move("finish")
        if pending := next(iter(self.record.reverts.values()), None):  # which comes after the episode
            self.add_to_timeline("NotReverted", f"a revert is still owed to {pending.target}, which it no longer names")

    def forget(self, *, may_wait: bool = False) -> None:
        """Drops all state, and leaves the targets as they are. Its pending reverts must be looked after."""
        self.end_run("abandoned")
        self.want({})
        self.reset_timers()
        self.record = InstanceRecord(goal=self.goal.ref, item=self.item, spec=self.record.spec)
        self.revert_attempt, self.revert_problem, self._unsaved, self._unsaved_for = None, "", {}, {}
        if self.is_stored:
            self._saves.delete(self.key, may_wait=may_wait)

    def start_over(self) -> None:
        """Drops all state but its pending reverts, as `dryRun` is turned on or off. After that it has adopted them."""
        kept = self._only_reverts()
        self.forget()
        if kept.reverts:
            self.record = replace(kept, state="inactive")
            self.save_before_next_effect(self)
            if not self.goal.dry_run:
                self.adopt()

    def _only_reverts(self) -> InstanceRecord:
        record = self.record
        return InstanceRecord(
            goal=record.goal,
            item=record.item,
            item_uid=record.item_uid,
            spec=record.spec,
            state="adopted" if record.reverts else "inactive",
            ran=bool(record.reverts),
            reverts=record.reverts,
            revert_order=record.revert_order,
        )

    def take_edit(self) -> None:
        """Abandons the run and keeps the activation."""
        record, compiled = self.record, self.goal.compiled
        self.end_run("abandoned")
        self.reset_timers()
        self._clear_failures()
        self.is_edited, record.spec = True, self.goal.spec_digest
        if compiled is not None and any(action.reads_results for action in compiled.actions):
            record.completed = False  # the last run may have kept no results
        if record.state != "inactive":
            self.progressed(before_next_effect=True)

    def bind_item(self, uid: str) -> None:
        self.record.item_uid = uid

    def reset_timers(self) -> None:
        self.when_timer.reset()
        self.release_timer.reset()

    def _move(self, cause: Cause) -> None:
        record = self.record
        sources, destination = MOVES[cause]
        assert record.state in sources, f"an instance that is {record.state} cannot {cause}"
        record.state, memory = destination, record.memory
        record.memory = Memory(applied=memory.applied, managers=memory.managers, children=memory.children)
        self._clear_failures()
        self.progressed(before_next_effect=True)

    def _clear_failures(self) -> None:
        record, self.revert_attempt = self.record, None
        record.failed, record.rolls_back, record.last_error = "", False, ""
        record.fruitless_runs, record.retry_at = 0, 0.0

    # Runs

    def begin_run(self, spent: Callable[[str], bool]) -> Progress:
        """Starts the record of a new run. It keeps only the results of transitions that `once` will skip."""
        record = self.record
        if record.state == "active":
            record.ran, record.completed = True, False
            record.run_times.append(self._clock.now)
        record.memory.results = {name: each for name, each in record.memory.results.items() if spent(name)}
        record.runs_ever += 1
        record.run = Progress(number=record.runs_ever, started_at=self._clock.now)
        self.run_progressed(before_next_effect=True)
        return record.run

    def end_run(self, outcome: str) -> None:
        """Ends the run, if there is one, and shows it in status as the last."""
        if self.record.run is not None:
            self.end_request("ApprovalWithdrawn", f"the run is {outcome}")
            self.record.last_run = (self.record.run.started_at + self._clock.wall_offset, self._clock.wall, outcome)
        self._drop_run()

    def withdraw_run(self) -> None:
        """Takes back a run that had no effect, so that it does not count against `maxRuns`."""
        self.record.run_times = self.record.run_times[:-1]
        self.end_request("ApprovalWithdrawn", "the drift is gone")
        self._drop_run()

    def complete_run(self, passed_error: str) -> None:
        self.record.completed, self.record.last_error = True, passed_error
        self.end_run("succeeded")

    def fail_run(self, cause: str, *, rolls_back: bool) -> None:
        """Stays Failed until it is released or edited."""
        record = self.record
        record.failed, record.rolls_back = cause, rolls_back
        record.last_error, record.fruitless_runs, record.retry_at = "", 0, 0.0
        if rolls_back and self.goal.compiled is not None:
            # What is undone has to be done again after an edit, or a ramp would jump to its last step.
            undone = [action.name for action in self.goal.compiled.actions if action.is_undone_by_revert]
            record.memory.done_once = [name for name in record.memory.done_once if name not in undone]
        self.end_run("failed")
        self.progressed(before_next_effect=True)

    def note_drift_left(self, retry_at: float) -> None:
        """Counts the run that has just ended as one that left drift."""
        record = self.record
        record.fruitless_runs, record.retry_at = record.fruitless_runs + 1, retry_at
        if record.last_run is not None:
            record.last_run = (*record.last_run[:2], "left drift")

    def note_no_drift(self) -> None:
        if self.record.fruitless_runs:
            self.record.fruitless_runs, self.record.retry_at = 0, 0.0
            self.progressed(before_next_effect=False)

    def note_max_runs(self) -> None:
        self.record.met_max_runs = True

    def forget_runs_until(self, time: float) -> None:
        """Stops counting the runs that began no later than this against `maxRuns`."""
        times = self.record.run_times
        while times and times[0] <= time:
            del times[0]

    def _drop_run(self) -> None:
        if self.run is not None:
            self.run.abandon()
        self.run, self.changed_in_run = None, {}
        if self.record.run is not None:
            self.record.run = None
            # What the server made of a write cannot be learnt again, as a second one would seem not to take.
            (self.progressed if self.record.memory.normalised else self.run_progressed)(before_next_effect=True)

    # Approvals

    def show_request(self, message: str) -> None:
        """Announces the approval that its run has begun to wait for."""
        assert self.record.run is not None
        request = self.record.run.request
        self.announce("ApprovalRequested", f"request {request}: {message}", warning=True)

    def end_request(self, entry_type: EntryType, message: str, author: str = "") -> None:
        """Ends the wait for an approval, if there is one. Its id is never valid again."""
        progress = self.record.run
        if progress is not None and progress.request:
            request, progress.request, progress.transition_started_at = progress.request, "", None
            self.progressed(before_next_effect=True)
            self.announce(entry_type, f"request {request}: {f'by {author}' if author else message}")
            transition = (self.run and self.run.transition) or ""
            self.add_to_timeline(entry_type, message, transition=transition, request=request, author=author)

    def take_answer(self, answer: Intervention) -> None:
        self.record.answers = (*self.record.answers, answer.uid)[-_REMEMBERED_ANSWERS:]
        self.end_request("Approved" if answer.action == "approve" else "Rejected", answer.with_reason, answer.author)

    # Holds

    def want(self, holds: dict[str, tuple[Hold, ...]]) -> None:
        """Replaces the holds that it asks for, by transition."""
        holds = {name: each for name, each in holds.items() if each}
        if holds != self.record.holds:
            self.record.holds, self._transition_by_hold = holds, {}
            self.progressed(before_next_effect=False)
            self.assert_holds()

    def transition_holding(self, hold: Hold) -> str:
        """Names the first transition that asks for one of its holds."""
        if not self._transition_by_hold:
            by_transition = reversed(self.record.holds.items())
            self._transition_by_hold = {each: name for name, holds in by_transition for each in holds}
        return self._transition_by_hold[hold]

    def assert_holds(self, *, reranked: bool = False) -> None:
        wanted = tuple(hold for holds in self.record.holds.values() for hold in holds)
        self._holds.want(self, wanted, reranked=reranked)

    # Pending reverts

    def add_revert(self, revert: PendingRevert) -> None:
        """Takes on a revert. One that is inherited, or saved by a later repair, still takes its transition's place."""
        record = self.record
        if earlier := record.reverts.get(revert.key):
            if earlier.subresource != revert.subresource:  # its rights are now for this way
                record.reverts[revert.key] = replace(earlier, subresource=revert.subresource)
                self.progressed(before_next_effect=False)
            return
        if not record.reverts or revert.transition not in record.revert_order:
            order = [name for name in self.transitions_to_revert() if name != revert.transition]
            names = [action.name for action in self.goal.compiled.actions] if self.goal.compiled else []
            later = names[names.index(revert.transition) + 1 :] if revert.transition in names else []
            place = next((index for index, name in enumerate(order) if name in later), len(order))
            record.revert_order = [*order[:place], revert.transition, *order[place:]]
        record.reverts[revert.key] = revert
        self.is_stored = True
        self.save_before_next_effect(self, only_on=revert.target)

    def transitions_to_revert(self) -> list[str]:
        """Names the transitions that have pending reverts, in the order in which they ran."""
        pending = dict.fromkeys(revert.transition for revert in self.record.reverts.values())
        return [name for name in dict.fromkeys((*self.record.revert_order, *pending)) if name in pending]

    def remove_revert(self, key: RevertKey) -> None:
        if self.record.reverts.pop(key, None) is not None and not self.retired:
            self.is_stored = True
            self._saves.changed(self)

    def retry_reverts(self, cause: str, retry_at: float) -> None:
        """Ends this try at reverting, and sets the time of the next."""
        record, self.revert_attempt = self.record, None
        record.last_error, record.retry_at = cause, retry_at
        record.fruitless_runs += 1

    def note_revert_problem(self, problem: str) -> None:
        """Notes why a value that is due has not gone back, or with an empty text that none is left."""
        if problem and not self.revert_problem:
            self.announce("NotReverted", problem, warning=True)
        self.revert_problem = problem

    def note_lost_values(self, problem: str) -> None:
        if problem and not self.lost_values:
            self.announce("NotReverted", problem, warning=True)
            self.add_to_timeline("NotReverted", problem)
        self.lost_values = problem

    def note_not_reverted(self, text: str) -> None:
        """Reports a value that will never go back. It stays in status until the next activation."""
        self.record.not_reverted = one_line(joined(self.record.not_reverted, text))
        self.progressed(before_next_effect=False)
        self.announce("NotReverted", text, warning=True)
        self.add_to_timeline("NotReverted", text)

    # Reporting

    def report(self, status: InstanceStatus | None) -> None:
        """Replaces what it shows in status. None shows nothing."""
        earlier = self.status
        status = self.status = status and status._replace(message=one_line(status.message))
        self.goal.tally.move(earlier and earlier.phase, status and status.phase)
        if status is not None:
            self.delays_status = False
            if status.phase in _ALARMING and (earlier is None or earlier.phase != status.phase):
                self.announce(status.phase.name, status.message, warning=True)
            if self.goal.episode and (news := news_in(status, earlier)):
                entry_type, message, request = news
                transition = (self.run and self.run.transition) or ""
                self.add_to_timeline(entry_type, message, transition=transition, request=request)

    def add_to_timeline(self, entry_type: EntryType, message: str = "", **fields: Any) -> None:
        self._timeline.add(self.goal, entry_type, message, item=self.item.label if self.item else "", **fields)

    def announce(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Emits an Event on the Goal."""
        message = one_line(f"{self.item.label}: {message}" if self.item else message)
        self._emit(Event(self.goal.ref, self.goal.uid, reason, message, warning))

    # Storage

    @property
    def needs_record(self) -> bool:
        compiled = self.goal.compiled
        return bool(self.record.reverts) or (compiled is not None and compiled.needs_record)

    def stored_form(self) -> Json:
        # What a dry run pretends to do must not pass for real after a restart.
        return record_format.dump(self._only_reverts() if self.goal.dry_run else self.record, self._clock)

    def progressed(self, *, before_next_effect: bool) -> None:
        """Has its record saved: soon, or before the next effect if a restart would need it."""
        if not self.goal.dry_run and not self.retired:
            self.is_stored = True
            if before_next_effect and self.needs_record:
                self.save_before_next_effect(self)
            else:
                self._saves.changed(self)

    def run_progressed(self, *, before_next_effect: bool) -> None:
        """Has its record saved after a change in its run, which the next effect waits for only if the spec needs it."""
        compiled = self.goal.compiled
        self.progressed(before_next_effect=before_next_effect and (compiled is None or compiled.needs_record_of_runs))

    def save_before_next_effect(self, owner: Recorded, *, only_on: Ref | None = None) -> None:
        """Has a record saved at once, and makes the next effect wait for that, or only a patch of one object.

        Each new version of a target needs a new save, so one that keeps changing must not make the others wait.
        """
        self._unsaved[owner.key], self._unsaved_for[only_on] = owner, None
        self._saves.changed(owner, urgent=True)

    def save_after(self, owner: Recorded) -> None:
        """Has its own record saved before the next effect, and another stored before that."""
        self._saves.store_first([owner], before=[self.key], critical=self.rank.level is Level.critical)
        self.is_stored = True
        self.save_before_next_effect(self)

    def save_before(self, owner: Recorded) -> None:
        """Has its own record, if it has one, stored before any change to another."""
        if self.is_stored:
            self._saves.store_first([self], before=[owner.key], critical=self.rank.level is Level.critical)

    def is_recorded(self, rank: Rank) -> bool:
        """Gives whether a restart would know all that any effect needs, and starts the save that is due."""
        if self._unsaved and self._save_began is None:
            owners, self._unsaved, self._save_began = list(self._unsaved.values()), {}, self._clock.now
            self._saving_for, self._unsaved_for = dict.fromkeys(self._unsaved_for, rank), {}
            self._saves.save_for(self, owners, rank, self._saved)
        return not self.awaits_save(None)

    def awaits_save(self, target: Ref | None) -> bool:
        """Gives whether a patch of this object, or with None every effect, waits for a save."""
        return target in self._unsaved_for or target in self._saving_for

    def saves_ahead_of(self, rank: Rank, target: Ref) -> bool:
        """Gives whether a save is in flight for a better write to this object."""
        return target in self._saving_for and self._saving_for[target] < rank

    @property
    def has_waited_to_save(self) -> bool:
        return self._save_began is not None and self._clock.now >= self._save_began + LATE_AFTER

    def _saved(self, _response: Response) -> None:
        self._save_began, self._saving_for = None, {}
