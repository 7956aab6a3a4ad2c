"""Asks a compiled action what it would send, in the way that a run does."""

from collections.abc import Callable
from dataclasses import dataclass, field

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.rank import Rank
from goalkeeper.core.model.records import Memory, Progress
from goalkeeper.core.scheduling.actor import PendingRequest
from goalkeeper.core.transitions.attempt import Attempt, RunState
from goalkeeper.core.transitions.edit import Edit
from goalkeeper.core.transitions.identity import RunIdentity
from goalkeeper.core.transitions.write_batch import WriteBatch
from goalkeeper.objects.annotation import annotated
from goalkeeper.objects.identity import Object, Ref
from goalkeeper.objects.saving import save


@dataclass(eq=False)
class ProposalHost:
    """A RunHost that holds nothing and stores nothing, and only keeps the requests that are proposed."""

    rank: Rank
    goal: Ref
    requests: list[PendingRequest] = field(default_factory=list)

    def known_edits(self, transition: str) -> None:
        return None

    def admit(self, view: View, transition: str, edits: list[Edit]) -> None:
        return None

    def waits_for_other_patch(self, view: View, edit: Edit, rank: Rank) -> bool:
        return False

    def before_patch(self, edit: Edit) -> tuple[Object, Callable[[Response], None] | None]:
        """Adds the annotation with the saved values, which admission sees too."""
        plan, current = edit.plan, edit.current
        assert plan is not None and current is not None
        if edit.on.mode != "revertible" or plan.subresource:
            return plan.body, None
        return annotated(plan.body, current, save((), current, plan, str(self.goal)).values), None

    def after_write(self, edit: Edit, stored: Object) -> None:
        pass

    def may_start(self, rank: Rank | None) -> bool:
        return True

    def awaits_save(self, target: Ref) -> bool:
        return False

    def propose(self, requests: list[PendingRequest]) -> None:
        self.requests += requests

    def cancel_call(self, call_id: int) -> None:
        pass

    def progressed(self, *, before_next_effect: bool) -> None:
        pass


def new_attempt(
    identity: RunIdentity, rank: Rank, clock: Clock, allowed_hosts: tuple[str, ...]
) -> tuple[Attempt, list[PendingRequest]]:
    """Gives the first attempt of a first run, and the list that gathers what it proposes."""
    host = ProposalHost(rank, identity.owner)
    run = RunState(
        host=host,
        identity=identity,
        progress=Progress(),
        memory=Memory(),
        allowed_hosts=allowed_hosts,
        keeps_results=False,
    )
    return Attempt(run, WriteBatch(clock), rank), host.requests
