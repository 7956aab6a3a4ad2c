"""What the actions that write or hold existing objects have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from goalkeeper.core.evaluation.compiler import CompiledQuery, SpecCompiler, SpecExpression
from goalkeeper.core.evaluation.queries import RenderedQuery
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.errors import Unknown, blamed_on
from goalkeeper.core.model.hold import Hold, HoldMode
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.records import Memory
from goalkeeper.core.scheduling.actor import PendingRequest
from goalkeeper.core.transitions.actions.base import Action
from goalkeeper.core.transitions.attempt import Attempt
from goalkeeper.core.transitions.edit import MAX_TARGETS, Edit, check_stored, describe_fields
from goalkeeper.core.transitions.identity import FieldManagers
from goalkeeper.core.transitions.outcomes import Failure, Outcome
from goalkeeper.objects.identity import Json, Object, Ref, ref_of
from goalkeeper.objects.patches import PatchPlan, Subresource
from goalkeeper.objects.saved_values import ANNOTATION, ANNOTATION_PATH


class EditAction(Action):
    """An action whose targets, and whose effect on each, can be read off the cache. A Goal holds them."""

    mode: HoldMode = "set"
    subresource: Subresource = ""
    value_reads: frozenset[str] = frozenset()  # the variables that the written values use

    @abstractmethod
    def edits(self, view: View, memory: Memory, managers: FieldManagers, **extra: Json) -> list[Edit]:
        """Works out what it means for each target. Raises Forbidden unless the account may write them all."""

    @abstractmethod
    def request(self, view: View, attempt: Attempt, edit: Edit) -> PendingRequest:
        """Builds the write for one pending edit."""

    def describe(self, edit: Edit) -> str:
        """Says what a dry run would do. Values are left out, as whoever reads status may not read the object."""
        return f"{self.kind} {edit.target}"

    def perform(self, view: View, attempt: Attempt) -> Outcome | None:
        run, batch = attempt.run, attempt.batch
        edits = run.host.known_edits(self.name) or self.edits(view, run.memory, run.identity.managers)
        admitted = batch.admit([edit.target for edit in edits if edit.pending])
        pending = [edit for edit in edits if edit.pending and edit.target in admitted]
        ready = [edit for edit in pending if batch.is_ready(view, edit.target, edit.current)]
        if ready:
            if held := run.host.admit(view, self.name, edits):
                return held
            ready = [edit for edit in ready if not run.host.waits_for_other_patch(view, edit, attempt.rank)]
            built = [(edit.target, self.request(view, attempt, edit)) for edit in ready]
            requests = [request for target, request in built if not run.host.awaits_save(target)]
            if run.host.may_start(attempt.rank) and requests:
                first = requests[0].effect
                if run.drifted_at is not None and not batch.in_flight and isinstance(first, Write):
                    requests[0] = requests[0]._replace(effect=replace(first, drifted_at=run.drifted_at))
                run.host.propose(requests)
        return batch.outcome([edit.target for edit in pending])

    def take_response(self, attempt: Attempt, edit: Edit, response: Response) -> None:
        """Notes what a write did. One that left a field at its old value has failed."""
        run = attempt.run
        run.begun, run.drifted_at = run.begun or attempt.batch.had_effect, None
        stored = edit.plan.stored(response.body) if response.ok and edit.plan is not None else None
        if response.ok and run.hooks is not None:
            run.hooks.wrote(self.kind, edit, stored)
        if stored is not None:
            not_taken, has_news = check_stored(edit, stored, run.memory)
            run.host.after_write(edit, stored)
            if has_news:
                run.host.progressed(before_next_effect=False)
            if not_taken:
                cause = f"the server accepted the write but kept the old {describe_fields(not_taken, edit.target)}"
                attempt.batch.fail(edit.target, Failure(f"{cause}; a mutating webhook or a default may be the cause"))

    def check_annotation(self, plan: PatchPlan, field: str) -> None:
        """Raises Unknown if the write would touch the saved-values annotation."""
        if ANNOTATION_PATH in plan.fields or (self.mode == "revertible" and ANNOTATION_PATH[:2] in plan.fields):
            raise Unknown(f"{field}: the annotation {ANNOTATION} is not for Goals to change")


class TargetedAction(EditAction):
    """An EditAction whose `target` gives observed objects."""

    is_predictable = True
    needs_whole_target: ClassVar[bool] = False
    target: SpecExpression

    def compile_target(self, compiler: SpecCompiler, source: str, variables: frozenset[str]) -> None:
        self.target = compiler.target(f"{self.field}.target", source, variables, needs_whole=self.needs_whole_target)

    def preload(self, view: View, queries: Mapping[str, RenderedQuery]) -> None:
        if query := queries.get(self.target.expression.variable or ""):
            view.require_write(Hold(query.place, query.resource, self.mode, subresource=self.subresource))

    def may_empty(self, variable: str, query: CompiledQuery) -> bool:
        return self.has_effect and query.is_list and variable in self.target.expression.reads

    def targets(self, view: View) -> dict[Ref, Object | None]:
        """Evaluates `target`. An optional object that is absent gives None."""
        value = view.evaluate(self.target)
        if value == {}:
            absent = view.named.get(self.target.expression.variable or "")
            return {} if absent is None else {absent: None}
        targets: dict[Ref, Object | None] = {}
        for each in value if isinstance(value, list) else [value]:
            if each != {}:
                try:
                    ref = ref_of(each)
                    targets[ref] = view.observed[ref]
                except (KeyError, TypeError, AttributeError):
                    raise Unknown(f"{self.target.field}: must give an observed object or a list of them") from None
                # An expression can spell out the name of an object of which only some fields are cached.
                if self.needs_whole_target and view.peek(ref) is not view.peek_whole(ref):
                    raise Unknown(f"{self.target.field}: must take {ref} from the variable that observes it")
        if len(targets) > MAX_TARGETS:
            raise Unknown(f"{self.target.field}: gives more than {MAX_TARGETS} objects")
        return targets

    def permitted(self, view: View, target: Ref) -> Hold:
        """Gives the hold on a target as a whole. Raises Forbidden unless the account may write it."""
        hold = Hold(target, view.kind(target.type).resource, self.mode, subresource=self.subresource)
        with blamed_on(self.field):
            view.require_write(hold)
        return hold
