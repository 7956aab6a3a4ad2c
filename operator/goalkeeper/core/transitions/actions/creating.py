"""What the actions that create a Job or a Task have in common."""

from abc import abstractmethod
from typing import ClassVar

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.errors import blamed_on
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.transitions.actions.base import Action
from goalkeeper.core.transitions.attempt import Attempt
from goalkeeper.core.transitions.outcomes import Failure, Outcome
from goalkeeper.objects.digests import digest
from goalkeeper.objects.identity import GROUP, Json, Kind, Object, Ref
from goalkeeper.objects.paths import value_at

MAX_UNFINISHED = 10  # for each transition of each instance, so that a stalled cluster is not buried


class CreateAction(Action):
    """Creates one child object, under a name that a repeat after a crash finds again."""

    child_kind: ClassVar[Kind]
    child_resource: ClassVar[str]

    @abstractmethod
    def is_unfinished(self, child: Object) -> bool:
        """Gives whether a child is still at work."""

    def create(
        self, view: View, attempt: Attempt, manifest: Object, *, tries: int = 0, timeout: float | None = None
    ) -> Outcome | None:
        """Sees to it that the child exists, as `progress.child`. A name in the manifest becomes its prefix."""
        run, batch = attempt.run, attempt.batch
        if run.progress.child is None and (refusal := self._choose_child(view, attempt, manifest, tries)):
            return refusal
        target = run.progress.child
        assert target is not None
        view.topics[target] = None

        def on_response(response: Response) -> None:
            if response.ok and run.hooks is not None:
                run.hooks.sent(self.name, self.kind, "created", target)
            if not response.ok and not response.is_refusal:
                run.memory.unanswered[self.name] = target

        if not self.has_existed(view, target) or batch.in_flight:
            if batch.is_ready(view, target, None) and run.host.may_start(attempt.rank):
                body = _named(manifest, target, run.identity.owner)
                write = self.write(view, attempt, "create", target, self.child_resource, body, timeout=timeout)
                run.host.propose([batch.request(write, attempt.rank, None, on_response)])
            run.begun = run.begun or batch.had_effect
            if outcome := batch.outcome([target]):
                return outcome
        run.begun = True
        run.memory.unanswered.pop(self.name, None)
        return None

    def has_existed(self, view: View, child: Ref) -> bool:
        """Gives whether creating the child now would do its work twice."""
        return view.peek(child) is not None

    def room_after_name(self, manifest: Object) -> int:
        """Gives how many characters Kubernetes adds to the child's name."""
        return 0

    def _choose_child(self, view: View, attempt: Attempt, manifest: Object, tries: int) -> Failure | None:
        """Takes up the child that an earlier try at this repair left unfinished, rather than adding another."""
        run, identity, metadata = attempt.run, attempt.run.identity, manifest["metadata"]
        kind = self.child_kind.in_cluster(self.cluster(view))

        def may_be_unfinished(ref: Ref, series: str) -> bool:
            if (obj := view.peek(ref)) is not None:
                return self.is_unfinished(obj)
            is_unanswered = series == identity.series and ref == run.memory.unanswered.get(self.name)
            # A new leader begins to repair before it has listed the Tasks.
            is_unlisted = ref.namespace == metadata["namespace"] and not view.is_known_to_be_absent(ref)
            return (is_unanswered or is_unlisted) and not self.has_existed(view, ref)

        children = run.memory.children.get(self.name, ())
        earlier = [(ref, series) for ref, series in children if ref.type == kind and may_be_unfinished(ref, series)]
        child = next((ref for ref, series in earlier if series == identity.series), None)
        if child is None:
            if len(earlier) >= MAX_UNFINISHED:
                return Failure(f"{len(earlier)} {self.child_kind.kind}s from earlier runs have not finished")
            prefix = str(metadata.get("name") or f"{identity.managers.author.name}-{self.name}")
            name = child_name(prefix, (identity.seed, self.name, tries), self.room_after_name(manifest))
            child = kind.ref(metadata["namespace"], name)
            with blamed_on(self.field):
                view.authority.check_scope(child)
            earlier.append((child, identity.series))
        run.progress.child, run.memory.children[self.name] = child, earlier
        run.host.progressed(before_next_effect=True)
        return None


def child_name(prefix: str, identity: Json, room: int) -> str:
    """Gives a name of at most 63 characters, which is what a Job's may have, less `room`."""
    return f"{prefix.replace('.', '-')[: 46 - room].rstrip('-')}-{digest(identity)[:16]}"


def _named(manifest: Object, target: Ref, creator: Ref) -> Object:
    annotations = value_at(manifest, ("metadata", "annotations"))
    annotations = {f"{GROUP}/created-by": str(creator), **(annotations if isinstance(annotations, dict) else {})}
    identity = {"namespace": target.namespace, "name": target.name, "annotations": annotations}
    return {**manifest, "metadata": manifest["metadata"] | identity}
