"""The writes of one transition, one for each target, and what became of them."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.rank import Rank
from goalkeeper.core.scheduling.actor import PendingRequest
from goalkeeper.core.transitions.outcomes import Failure, Working
from goalkeeper.objects.identity import TASK, Object, Ref, version_of
from goalkeeper.objects.paths import value_at

PAUSE = 1.0
FORBIDDEN_RETRY = 30.0  # so that a grant takes effect within a minute, however long the backoff has grown

_SERVER_BUSY = (0, 429, 503)
_SPARE_TARGETS = 10


class WriteDelay(NamedTuple):
    """Why a write to one target waits before it is decided again, and until when."""

    since: float
    until: float
    outdated_version: int | None  # after a conflict: go on as soon as another version is seen
    cause: str


class WriteBatch:
    """Tracks each target until it is written or has failed.

    After a conflict or a busy server the write is decided again, which spends no retry, until the timeout.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.done: dict[Ref, None] = {}
        self.in_flight: dict[Ref, float] = {}
        self.had_effect = False
        self._admitted: dict[Ref, None] = {}
        self._quota = 0
        self._failures: dict[Ref, Failure] = {}
        self._delays: dict[Ref, WriteDelay] = {}

    def admit(self, pending: list[Ref]) -> Collection[Ref]:
        """Gives the targets that belong to this batch.

        It takes on some that turn up meanwhile, but not without end: the rest is drift, which limits can see.
        """
        if not self.in_flight and not self.done:
            self._admitted, self._quota = {}, 2 * len(pending) + _SPARE_TARGETS
        for target in pending:
            if len(self._admitted) < self._quota:
                self._admitted[target] = None
        return self._admitted

    def is_ready(self, view: View, target: Ref, current: Object | None) -> bool:
        """Gives whether a write to this target may be proposed now."""
        if target in self.done or target in self.in_flight or target in self._failures or view.is_outdated(target):
            return False
        delay = self._delays.get(target)
        if delay is None or view.now >= delay.until or delay.outdated_version not in (None, _version(current)):
            return True
        view.wake_at(delay.until)
        return False

    def request(
        self,
        write: Write,
        rank: Rank,
        current: Object | None,
        then: Callable[[Response], None] | None = None,
        subject: str = "",
    ) -> PendingRequest:
        """Wraps a write so that the batch hears of it.

        `then` sees the response next, and may `fail` or `reopen` the target. A failure names `subject`, or the target.
        """

        def on_start(_id: int) -> None:
            self.in_flight[write.target] = self._clock.now

        def on_response(response: Response) -> None:
            self._record(write, _version(current), response, subject)
            if then is not None:
                then(response)

        return PendingRequest(write, rank, on_start, on_response)

    def fail(self, target: Ref, failure: Failure) -> None:
        """Counts a target as failed, whatever the server said."""
        self.done.pop(target, None)
        self._failures[target] = failure

    def reopen(self, target: Ref) -> None:
        """Lets a target be written once more."""
        self.done.pop(target, None)
        self._failures.pop(target, None)

    def outcome(self, pending: Collection[Ref]) -> Working | Failure | None:
        """Sums up the batch. `pending` are the targets that are not as they should be."""
        unfinished = [target for target in pending if target not in self.done]
        if self.in_flight or any(target not in self._failures for target in unfinished):
            causes = (self._delays[target].cause for target in unfinished if target in self._delays)
            return Working(next(causes, ""))
        failures = [self._failures[target] for target in unfinished]
        if len(failures) <= 1:
            return next(iter(failures), None)
        return Failure(
            f"{failures[0].cause} (and {len(failures) - 1} more)",
            any(failure.retryable for failure in failures),
            min(failure.longest_delay for failure in failures),
        )

    def _record(self, write: Write, version: int, response: Response, subject: str) -> None:
        target, status, now = write.target, response.status, self._clock.now
        started_at = self.in_flight.pop(target)
        self.had_effect = self.had_effect or not response.is_refusal
        if _is_success(write, response):
            self.done[target] = None
            return
        cause = f"{subject or target}: {response.message or f'HTTP {status}'}"
        if write.verb == "evict" and status == 429 and not _is_throttled(response):
            self._failures[target] = Failure(f"eviction refused for {cause}")
            return
        conflicts = is_conflict(write, response)
        since = self._delays[target].since if target in self._delays else started_at
        if (conflicts or status in _SERVER_BUSY) and now < since + write.timeout:
            self._delays[target] = WriteDelay(
                since, now + PAUSE, version if conflicts else None, "" if conflicts else cause
            )
        elif status == 403:
            self._failures[target] = Failure(cause, longest_delay=FORBIDDEN_RETRY)
        else:
            self._failures[target] = Failure(cause, retryable=conflicts or status not in (400, 405, 413, 415, 422))


def is_conflict(write: Write, response: Response) -> bool:
    """Gives whether the write was refused because its object has changed since it was read."""
    if response.status == 404:
        return write.verb in ("strategic", "merge") and not write.subresource
    if response.status == 422:  # the object was replaced by another of the same name
        return "metadata.uid" in response.message or "uid mismatch" in response.message
    return response.status == 409


def _is_throttled(response: Response) -> bool:
    """Gives whether a 429 is for overload: it names a time to wait, and no disruption budget."""
    causes = value_at(response.body, ("details", "causes"))
    reasons = [value_at(cause, ("reason",)) for cause in causes] if isinstance(causes, list) else []
    return bool(value_at(response.body, ("details", "retryAfterSeconds"))) and "DisruptionBudget" not in reasons


def _is_success(write: Write, response: Response) -> bool:
    if write.verb in ("delete", "evict") and response.status == 404:
        return True
    # A Task of that name can only be this very one, from before a crash.
    return response.ok or (write.verb == "create" and write.target.type == TASK and response.status == 409)


def _version(obj: Object | None) -> int:
    return 0 if obj is None else version_of(obj)
