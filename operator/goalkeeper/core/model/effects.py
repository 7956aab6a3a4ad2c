"""Everything that the engine can ask of its driver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from goalkeeper.core.model.functions import FunctionCall
from goalkeeper.core.model.inputs import Permission, ServiceAccount
from goalkeeper.core.model.timeline import TimelineEntry
from goalkeeper.core.model.watch_scope import EVERYTHING, WatchScope
from goalkeeper.objects.identity import Json, Kind, Object, Ref

Verb: TypeAlias = Literal["strategic", "merge", "apply", "create", "delete", "evict", "status"]
BodyFormat: TypeAlias = Literal["json", "form", "text"]


class Origin(NamedTuple):
    """Who a write or a call is for."""

    owner: Ref  # the Goal, ClusterGoal or Task
    item: str  # the forEach item's label, or empty
    transition: str  # empty for a revert and for a Task's own record
    action: str  # the contract's action name, or revert, claim, renew, finish, note, expire
    level: str


@dataclass(frozen=True, slots=True)
class StartWatch:
    """List and watch these objects of a kind, and keep trying. Never sent for the standing kinds.

    The watches of a kind may overlap. An object counts as deleted when none of them has it any more. A driver may
    deliver more than the scope, and one that always lists the whole kind answers with `watch=0`.
    """

    kind: Kind
    id: int = 0
    scope: WatchScope = EVERYTHING


@dataclass(frozen=True, slots=True)
class StopWatch:
    """Nothing reads from this watch any more."""

    kind: Kind
    id: int = 0
    is_last: bool = True  # of its kind


@dataclass(frozen=True, slots=True)
class ConfirmWatch:
    """Prove that a kind's quiet watches are not dead. Answer for each with `WatchSynced` or `WatchFailed`."""

    kind: Kind


@dataclass(frozen=True, slots=True)
class StartAccessReview:
    """Find out whether an account has a permission, and keep the answer current."""

    permission: Permission


@dataclass(frozen=True, slots=True)
class StopAccessReview:
    """Nothing depends on this permission any more."""

    permission: Permission


@dataclass(frozen=True, slots=True, kw_only=True)
class Write:
    """One API request, sent once: the engine decides every retry. `body` is complete, preconditions included.

    strategic, merge  PATCH of the object or its `subresource`, with strict field validation
    apply             forced server-side apply, with strict field validation
    create            POST, with strict field validation
    delete            DELETE; the body is DeleteOptions
    evict             POST to the eviction subresource; the body is the Eviction
    status            merge PATCH of a Task's status subresource
    """

    id: int = 0
    verb: Verb
    target: Ref
    resource: str
    subresource: str = ""  # "scale", which takes and answers with a Scale, or "status"
    body: Json
    account: ServiceAccount | None  # to impersonate, except in another cluster; None for the operator's own upkeep
    manager: str
    timeout: float
    origin: Origin
    drifted_at: float | None = None  # on the first write of a run: when its cause arrived, in steady time

    @property
    def deleted_uid(self) -> str:
        """The UID of the object that it deletes or evicts, if it does."""
        if self.verb not in ("delete", "evict"):
            return ""
        return str(self.body.get("deleteOptions", self.body)["preconditions"]["uid"])


class CallHeader(NamedTuple):
    """A header whose value is `prefix` and then `value`, or else that key of that Secret in the account's namespace."""

    name: str
    value: str = ""
    secret: str = ""
    key: str = ""
    prefix: str = ""


class CallField(NamedTuple):
    """A top-level field of the body, whose value is that key of that Secret in the account's namespace."""

    name: str
    secret: str
    key: str


class SecretUrl(NamedTuple):
    """A URL that the engine never sees. So the driver must check its host, with `may_reach`."""

    secret: str
    key: str
    allowed_hosts: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class HttpCall:
    """One HTTP request to a host that the engine has allowed. A Secret that cannot be read is answered with 0."""

    id: int = 0
    method: str
    url: str  # already percent-encoded; with `url_from` it is secret:NAME/KEY, which is only for showing
    headers: tuple[CallHeader, ...]
    body: Json  # None sends no body
    account: ServiceAccount
    timeout: float
    origin: Origin
    url_from: SecretUrl | None = None
    body_format: BodyFormat = "json"  # the body of a form maps each key to a text or a list of texts
    secret_fields: tuple[CallField, ...] = ()
    ca_bundle: str = ""  # PEM, to trust in place of the system's certificates
    success_on: tuple[int, ...] = ()  # besides 2xx


@dataclass(frozen=True, slots=True)
class CancelCall:
    """Nobody waits for this call any more. A response to it is ignored."""

    id: int


@dataclass(frozen=True, slots=True)
class SaveState:
    """Store these records durably; None deletes one. A later value of a key replaces an earlier one.

    With an id, a transition may wait: store at once, keep trying, and answer with 200. Without one, within a second.
    A `critical` one should wait for no other save. Until the answer, a crash may keep any of the records and lose the
    others. Keys are valid ConfigMap keys.
    """

    records: dict[str, Json]
    id: int | None = None
    critical: bool = False


@dataclass(frozen=True, slots=True)
class StatusChanged:
    """The status of a Goal or TaskHandler may be out of date. Not sent again until after `StatusRequested`.

    A status costs more to work out and to write than a repair does, so the driver asks for it when it has room.
    """

    ref: Ref
    level: str  # the Goal's priority, after any cap
    is_misleading: bool = False  # the stored one may say that all is well, so this goes first in its level


@dataclass(frozen=True, slots=True, kw_only=True)
class StatusUpdate:
    """Answers `StatusRequested`. `status` is None if the object is gone, or a later `StatusChanged` will follow."""

    ref: Ref
    status: Object | None
    uid: str = ""
    version: int = 0  # of the object in the engine's cache
    is_stored: bool = False  # that version has this very status


@dataclass(frozen=True, slots=True)
class Event:
    """Something worth a log line and a Kubernetes Event."""

    subject: Ref
    uid: str
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class CheckRequested:
    """Try this inactive Goal's transitions as dry runs, when there is room. Answer with one `CheckResult`."""

    ref: Ref


@dataclass(frozen=True, slots=True)
class InternalError:
    """A fault in Goalkeeper itself, met while deciding for `subject`. The traceback is for the log alone."""

    subject: Ref
    message: str
    traceback: str


Effect: TypeAlias = (
    StartWatch
    | StopWatch
    | ConfirmWatch
    | StartAccessReview
    | StopAccessReview
    | Write
    | HttpCall
    | FunctionCall
    | CancelCall
    | SaveState
    | StatusChanged
    | StatusUpdate
    | Event
    | TimelineEntry
    | CheckRequested
    | InternalError
)
Emit: TypeAlias = Callable[[Effect], None]
