"""What survives a restart.

This is a stored format: every field's name and meaning is fixed, and a new field needs a default. `record_format`
reads and writes it. Times are steady in memory and wall times when stored, except where a comment says otherwise.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, PlainSerializer, TypeAdapter

from goalkeeper.core.model.hold import Hold
from goalkeeper.objects.identity import Json, Object, Ref
from goalkeeper.objects.patches import Subresource
from goalkeeper.objects.paths import Path
from goalkeeper.objects.saved_values import SavedValue

InstanceState: TypeAlias = Literal["inactive", "adopted", "active", "reverting", "releasing"]


def _ref_by_name(ref: Ref) -> Object:
    fields = {"api_version": ref.api_version, "kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
    return fields | {"cluster": ref.cluster} if ref.cluster else fields


def _hold_by_name(hold: Hold) -> Object:
    fields = {name: value for name, value in zip(Hold._fields, hold, strict=True) if value}
    if hold.entries is not None:
        fields["entries"] = hold.entries
    return fields | {"target": _ref_by_name(hold.target)}


StoredRef: TypeAlias = Annotated[Ref, PlainSerializer(_ref_by_name, return_type=Any)]
StoredHold: TypeAlias = Annotated[Hold, PlainSerializer(_hold_by_name, return_type=Any)]
RevertKey: TypeAlias = tuple[Ref, str]


@dataclass(frozen=True, slots=True)
class PendingRevert:
    """An instance's duty to restore one saved value. The value is in the target's SavedValuesRecord."""

    target: StoredRef
    value_id: str
    transition: str = ""  # the one that first wrote the field, which decides when it goes back
    subresource: Subresource = ""
    spec: str = ""  # the digest of the last spec that was seen to name the target

    @property
    def key(self) -> RevertKey:
        return self.target.unversioned, self.value_id


def by_key(reverts: Iterable[PendingRevert]) -> dict[RevertKey, PendingRevert]:
    """Indexes pending reverts, and keeps their order."""
    return {revert.key: revert for revert in reverts}


_REVERTS = TypeAdapter(list[PendingRevert])

# Stored as a list, because the order matters and a JSON object does not promise to keep it.
StoredReverts: TypeAlias = Annotated[
    dict[RevertKey, PendingRevert],
    BeforeValidator(lambda stored: by_key(_REVERTS.validate_python(stored))),
    PlainSerializer(lambda reverts: list(reverts.values()), return_type=list[PendingRevert]),
]


@dataclass(slots=True)
class Progress:
    """Where a run stands."""

    number: int = 0
    started_at: float = 0.0
    index: int = 0
    transition_started_at: float | None = None
    child: StoredRef | None = None  # this transition's Job or Task
    failed_jobs: int = 0
    failures: int = 0
    retry_at: float = 0.0
    error: str = ""
    passed_error: str = ""  # the last one that `onFailure: continue` went past
    skipped: tuple[str, ...] = ()  # the transitions that `if` or `once` has left out
    request: str = ""  # the id of the approval that waits
    requests: int = 0  # how many it has made
    is_request_shown: bool = False


@dataclass(slots=True)
class Memory:
    """What transitions remember between runs. Fields and their values appear only as digests."""

    done_once: list[str] = field(default_factory=list)
    normalised: dict[str, tuple[str, str]] = field(default_factory=dict)  # field: what was sent, what was stored
    altered: dict[str, str] = field(default_factory=dict)  # field: what was sent, if a third value was stored
    applied: dict[str, str] = field(default_factory=dict)  # transition and object: the fields it last applied
    managers: dict[str, str] = field(default_factory=dict)  # transition: the field manager that it applies with
    children: dict[str, list[tuple[StoredRef, str]]] = field(default_factory=dict)  # transition: Jobs or Tasks, series
    results: dict[str, Json] = field(default_factory=dict)  # by transition; kept only if something reads them
    unanswered: dict[str, StoredRef] = field(default_factory=dict)  # transition: a child that may have been created


@dataclass(slots=True)
class InstanceRecord:
    """One instance of a Goal. Only `Instance` changes it; `run` and `memory` are lent to the current run."""

    goal: StoredRef | None = None
    item: StoredRef | None = None
    item_uid: str = ""
    spec: str = ""
    state: InstanceState = "inactive"
    activated_at: float = 0.0  # always a wall time, as the names of Jobs are made from it
    holds: dict[str, tuple[StoredHold, ...]] = field(default_factory=dict)  # by transition
    reverts: StoredReverts = field(default_factory=dict)
    revert_order: list[str] = field(default_factory=list)  # their transitions as they ran; if empty, as in `reverts`
    memory: Memory = field(default_factory=Memory)
    run: Progress | None = None
    runs_ever: int = 0
    run_times: list[float] = field(default_factory=list)
    ran: bool = False  # in this activation
    completed: bool = False  # the last run of this activation reached its end
    met_max_runs: bool = False  # in this activation
    failed: str = ""
    rolls_back: bool = False  # it failed with `onFailure: revert`
    fruitless_runs: int = 0  # in a row
    retry_at: float = 0.0
    last_run: tuple[float, float, str] | None = None  # start and end, always as wall times, and the outcome
    last_error: str = ""
    answers: tuple[str, ...] = ()  # the UIDs of the last Interventions that answered its approvals
    note: str = ""  # shown until the next activation, as is the next
    not_reverted: str = ""


@dataclass(slots=True)
class GoalRecord:
    """What a Goal's instances share."""

    activation_times: list[float] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class AnnotatedOnly:
    """A saved value of format 1, which is in the target's annotation and is trusted only if it matches `before`."""

    id: str
    path: Path
    before: str
    written: tuple[str, ...]
    owner: str = ""


@dataclass(slots=True)
class SavedValuesRecord:
    """The earlier values of one object's fields, whichever Goals changed them."""

    target: StoredRef
    uid: str
    values: list[SavedValue] = field(default_factory=list)
    unverified: list[SavedValue] = field(default_factory=list)  # adopted, and not yet seen to be still in place
    annotated_only: list[AnnotatedOnly] = field(default_factory=list)


@dataclass(slots=True)
class OrphanRecord:
    """The pending reverts of an instance whose Goal or item is gone, kept in case one of that name comes back."""

    goal: StoredRef
    item: StoredRef | None
    orphaned_at: float  # always a wall time
    reverts: list[PendingRevert]
    objects: list[SavedValuesRecord]
    activation: InstanceRecord | None = None  # if the Goal vanished while no operator led, as in a restore from backup
