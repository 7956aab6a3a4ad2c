"""The one place that writes the status of Goals, ClusterGoals and TaskHandlers. Repairs go first.

The engine says `StatusChanged`. When there is room, this asks with `StatusRequested`, and writes the `StatusUpdate`.
"""

import asyncio
import heapq
import itertools
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from goalkeeper.core.model.effects import StatusChanged, StatusUpdate
from goalkeeper.core.model.inputs import Input, StatusRequested
from goalkeeper.core.model.rank import Level
from goalkeeper.kube.client import FIELD_MANAGER, JSON_PATCH, METADATA, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Ref, version_of
from goalkeeper.runtime.support.background import BackgroundTasks, wait_for_event
from goalkeeper.runtime.watch.manager import standing_resource

log = logging.getLogger(__name__)

_DEBOUNCE = 0.1
_MIN_INTERVAL = 1.0  # between two writes to one object
_CONCURRENCY = 8
_IDLE_AFTER = 0.05  # a shorter pause in the engine's work is only the gap between two writes
_TRICKLE_AGE = 2.0
_TRICKLE_INTERVAL = 0.05
_OVERDUE_AGE = 5.0
_TURN = 0.001
_REMEMBER_WRITES = 600.0  # far longer than a live watch lags
_LAST_REQUESTS = 500
_LAST_WRITES = 32


class _StatusWrite(NamedTuple):
    at: float
    version: int | None  # None: the write may or may not have landed


class StatusWriter:
    """Writes statuses by level, each at most once a second, and slowly while the engine is `busy` or `urgent`."""

    def __init__(
        self,
        *,
        kube: ApiClient,
        tasks: BackgroundTasks,
        feed: Callable[[Input], None],
        may_act: Callable[[], bool],
        busy: Callable[[], bool],
        urgent: Callable[[], bool],
    ) -> None:
        self._kube = kube
        self._tasks = tasks
        self._feed = feed
        self._may_act = may_act
        self._busy = busy
        self._urgent = urgent
        self._due: dict[str, list[tuple[float, Ref]]] = {level: [] for level in Level.__members__}  # heaps
        self._queued: set[Ref] = set()
        self._requested: dict[Ref, str] = {}  # with their levels
        self._writing: set[Ref] = set()
        self._written: OrderedDict[Ref, _StatusWrite] = OrderedDict()  # the engine's cache may not show these yet
        self._failures: dict[Ref, int] = {}
        self._wake = asyncio.Event()
        self._busy_at = 0.0
        self._started_at = 0.0
        self._sleeping = True
        self._finished = False

    @property
    def backlog(self) -> int:
        """How many statuses wait to be written."""
        return len(self._queued) + self.in_progress

    @property
    def in_progress(self) -> int:
        """How many statuses are being worked out or written."""
        return len(self._requested) + len(self._writing)

    def engine_ran(self) -> None:
        """Notes whether the engine still has work."""
        if self._busy():
            self._busy_at = time.monotonic()

    def changed(self, change: StatusChanged) -> None:
        """Queues an object whose status may be out of date."""
        due, waiting = time.monotonic() + _DEBOUNCE, self._due[change.level]
        if change.is_misleading and waiting:
            due = min(due, waiting[0][0] - 1e-6)
        self._enqueue(change.ref, change.level, due)
        if self._sleeping:
            self._wake.set()

    def update(self, update: StatusUpdate) -> None:
        """Writes a requested status, unless the cluster is known to have it."""
        level = self._requested.pop(update.ref, None)
        self._wake.set()
        if level is None:
            return
        if update.status is None or self._is_stored(update):
            self._failures.pop(update.ref, None)
        elif len(self._writing) < _LAST_WRITES:  # only `finish` asks for more
            self._writing.add(update.ref)
            self._started_at = time.monotonic()
            self._tasks.spawn(self._write(update, level))

    def clear(self) -> None:
        """Forgets all that waits. The engine reports every status anew when it leads again."""
        self._due = {level: [] for level in Level.__members__}
        self._queued, self._requested, self._failures = set(), {}, {}

    def finish(self) -> None:
        """Writes the most important statuses now, and nothing after. The next leader catches up with the rest."""
        self._finished = True
        waiting = ((ref, level) for level, due in self._due.items() for _, ref in due)
        for ref, level in list(itertools.islice(waiting, _LAST_REQUESTS)):
            if ref not in self._writing and ref not in self._requested:
                self._request(ref, level)

    async def run(self) -> None:
        """Requests statuses as they fall due, until `finish`."""
        while not self._finished:
            self._wake.clear()
            more = self._may_act() and self._request_due()
            self._sleeping = not self.backlog
            if more:
                await asyncio.sleep(0)
            else:
                await wait_for_event(self._wake, None if self._sleeping else 0.02 if self._may_act() else 0.25)

    def _request_due(self) -> bool:
        """Requests the statuses that are due. True if it stopped only to let other work run."""
        now = time.monotonic()
        while self._written and next(iter(self._written.values())).at < now - _REMEMBER_WRITES:
            self._written.popitem(last=False)
        while level := self._next_level(now):
            if time.monotonic() - now > _TURN:
                return True
            _, ref = heapq.heappop(self._due[level])
            self._queued.discard(ref)
            allowed_at = self._written[ref].at + _MIN_INTERVAL if ref in self._written else 0
            if ref in self._writing or ref in self._requested or now < allowed_at:
                self._enqueue(ref, level, max(allowed_at, now + _DEBOUNCE))
            else:
                self._request(ref, level)
        return False

    def _request(self, ref: Ref, level: str) -> None:
        self._requested[ref] = level
        self._feed(StatusRequested(ref))

    def _enqueue(self, ref: Ref, level: str, due: float) -> None:
        if ref not in self._queued:
            self._queued.add(ref)
            heapq.heappush(self._due[level], (due, ref))

    def _next_level(self, now: float) -> str | None:
        """The best level with a status that may be written now, so that a failover's goes before small repairs'."""
        return next((level for level, due in self._due.items() if due and self._has_slot(now - due[0][0], now)), None)

    def _has_slot(self, age: float, now: float) -> bool:
        if not self._busy() and now - self._busy_at > _IDLE_AFTER:
            return age >= 0 and self.in_progress < _CONCURRENCY
        if self._urgent() and age < _OVERDUE_AGE:
            return False
        if age >= _OVERDUE_AGE and not self._urgent():
            return self.in_progress < _CONCURRENCY // 4
        return age >= _TRICKLE_AGE and not self.in_progress and now - self._started_at >= _TRICKLE_INTERVAL

    def _is_stored(self, update: StatusUpdate) -> bool:
        """Whether the cluster has this status. The engine's cache cannot tell if it is older than our last write."""
        written = self._written.get(update.ref)
        is_current = written is None or (written.version is not None and update.version >= written.version)
        return update.is_stored and is_current

    async def _write(self, update: StatusUpdate, level: str) -> None:
        ref, version = update.ref, None
        try:
            if not self._may_act():
                raise ApiError(0, "this process is no longer sure to be the leader")
            reply = await self._kube.request(
                "PATCH",
                path_of(ref.api_version, standing_resource(ref.type), ref.namespace, ref.name) + "/status",
                [
                    {"op": "test", "path": "/metadata/uid", "value": update.uid},
                    {"op": "add", "path": "/status", "value": update.status},
                ],
                query=FIELD_MANAGER,
                content_type=JSON_PATCH,
                accept=METADATA,
                timeout=10,
            )
            version = version_of(reply.body)
            self._failures.pop(ref, None)
        except ApiError as error:
            self._retry(ref, level, error)
        self._written.pop(ref, None)
        self._written[ref] = _StatusWrite(time.monotonic(), version)
        self._writing.discard(ref)
        self._wake.set()

    def _retry(self, ref: Ref, level: str, error: ApiError) -> None:
        """Queues a status again after a back-off. For a deleted object the engine then gives no status."""
        failures = self._failures[ref] = self._failures.get(ref, 0) + 1
        if failures == 3 and not error.transient:
            log.warning("Cannot write the status of %s: %s", ref, error)
        delay = min(2 ** min(failures - 1, 6), 4 if error.transient else 60)
        self._enqueue(ref, level, time.monotonic() + max(delay, error.retry_after))
