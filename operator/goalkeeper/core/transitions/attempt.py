"""What an action works with: the state of its run, and of this one try at its transition."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.rank import Rank
from goalkeeper.core.model.records import Memory, Progress
from goalkeeper.core.model.timeline import EntryType
from goalkeeper.core.scheduling.actor import PendingRequest
from goalkeeper.core.transitions.edit import Edit
from goalkeeper.core.transitions.identity import RunIdentity
from goalkeeper.core.transitions.outcomes import Held
from goalkeeper.core.transitions.write_batch import WriteBatch
from goalkeeper.objects.identity import Json, Object, Ref


class RunHost(Protocol):
    """What differs between a Goal's run and a Task's."""

    @property
    def rank(self) -> Rank: ...

    def known_edits(self, transition: str) -> list[Edit] | None:
        """Gives a transition's edits, if this evaluation has worked them out already."""

    def admit(self, view: View, transition: str, edits: list[Edit]) -> Held | None:
        """Gives the hold that is in the way of these edits, if there is one."""

    def waits_for_other_patch(self, view: View, edit: Edit, rank: Rank) -> bool:
        """Gives whether another's patch of this object, whose values are being saved, must be sent first."""

    def before_patch(self, edit: Edit) -> tuple[Object, Callable[[Response], None] | None]:
        """Gives the body to send for a patch, and what to do with the response."""

    def after_write(self, edit: Edit, stored: Object) -> None:
        """Hears what the server stored for a patch or an apply."""

    def may_start(self, rank: Rank | None) -> bool:
        """Gives whether a transition may start. With a rank it has an effect, which may need a save first."""

    def awaits_save(self, target: Ref) -> bool:
        """Gives whether a write to this object must wait until what `before_patch` saved is stored."""

    def propose(self, requests: list[PendingRequest]) -> None: ...

    def cancel_call(self, call_id: int) -> None: ...

    def progressed(self, *, before_next_effect: bool) -> None:
        """Hears that `Progress` or `Memory` has changed, and whether a restart must know before anything is sent."""


class GoalHooks(Protocol):
    """What only a Goal's run has: people who answer its approvals, and a timeline."""

    @property
    def is_triggered(self) -> bool:
        """False while an active instance's fault has ended, and it only waits for its release."""

    def begin_request(self, message: str) -> None:
        """Announces the approval in `Progress.request`."""

    def end_request(self, entry_type: EntryType, message: str) -> None: ...

    def take_answer(self, *, given_by: float) -> tuple[bool, str] | None:
        """Ends the request if it was answered by that wall time, and gives whether it is approved, and by whom."""

    def wrote(self, action: str, edit: Edit, stored: Object | None) -> None:
        """Hears of a write to a target that succeeded. `stored` is None after a deletion."""

    def sent(self, transition: str, action: str, outcome: str, child: Ref | None = None) -> None:
        """Hears that a Job or a Task was created, or that a call has succeeded."""


@dataclass(slots=True, eq=False, kw_only=True)
class RunState:
    """What the transitions of one run share."""

    host: RunHost
    hooks: GoalHooks | None = None
    identity: RunIdentity
    progress: Progress
    memory: Memory
    allowed_hosts: tuple[str, ...]
    keeps_results: bool
    begun: bool = False  # it may have had an effect, so it is finished even if the drift goes away
    drifted_at: float | None = None

    def set_result(self, transition: str, result: Json) -> None:
        if self.keeps_results:
            self.memory.results = {**self.memory.results, transition: result}


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at one transition. It is not stored: after a restart the transition starts over."""

    run: RunState
    batch: WriteBatch
    rank: Rank
    call_id: int | None = None
    call_response: Response | None = None
    saw_job: bool = False
    key_repairs: dict[Ref, bool] = field(default_factory=dict)  # of a refused apply: whether it has been sent

    @property
    def is_in_flight(self) -> bool:
        return bool(self.batch.in_flight) or (self.call_id is not None and self.call_response is None)
