"""Folds and stores the Incidents of one term of leadership."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from goalkeeper.core.engine import Engine
from goalkeeper.core.model.clock import backoff
from goalkeeper.core.model.rank import Level
from goalkeeper.core.model.timeline import TimelineEntry
from goalkeeper.incidents.episode import Episode
from goalkeeper.incidents.log import Changes, IncidentLog
from goalkeeper.incidents.timeline import ROUTINE
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Ref, uid_of
from goalkeeper.runtime.incidents import metrics
from goalkeeper.runtime.incidents.pacing import PROMPT, UPKEEP, WritePacer
from goalkeeper.runtime.incidents.store import IncidentStore, is_namespace_gone
from goalkeeper.runtime.support.background import BackgroundTasks, wait_for_event, wait_until
from goalkeeper.runtime.support.rate_limits import TokenBucket

log = logging.getLogger(__name__)

_DELAY = 0.08  # most failovers are Met by then, so one write tells all; and a crash loses little
_MANY_STATUSES = 16  # after a storm they go first
_MIN_INTERVAL = 1.0  # between two writes for one Goal
_FULL_DELAY = 15.0  # for more of the same in a timeline that is full, and so costly to write
_MAX_UNFOLDED = 64  # for each Goal; folding this many takes about a millisecond
_MAX_REFUSALS = 15  # ten minutes' worth
_POLL = 0.02
_REVIEW_EVERY = 1.0
_EXPIRE_EVERY = 60.0
_RELIST_EVERY = 24 * 3600.0


class IncidentTerm:
    """One leader's Incidents. `add` only files an entry: folding and writing wait for their turn."""

    def __init__(
        self,
        store: IncidentStore,
        incidents: IncidentLog,
        tasks: BackgroundTasks,
        engine: Callable[[], Engine],
        may_act: Callable[[], bool],
        status_backlog: Callable[[], int],
        scopes: tuple[str, ...],
    ) -> None:
        self._store = store
        self._incidents = incidents
        self._tasks = tasks
        self._engine = engine
        self._may_act = may_act
        self._pacer = WritePacer(
            busy=lambda: engine().busy or status_backlog() > _MANY_STATUSES, urgent=lambda: engine().urgent
        )
        self._unfolded: dict[Ref, list[TimelineEntry]] = {}
        # Until a namespace's Open Incidents are read, a write could begin a second one for an episode.
        self._held: dict[str, dict[Ref, int]] = {scope: {} for scope in scopes}
        self._unreadable: set[str] = set()
        self._not_before: dict[Ref, float] = {}
        self._failures: dict[Ref, int] = {}
        self._suspects: set[Ref] = set()
        self._has_news = True
        self._warnings = TokenBucket(burst=5, rate=1 / 60)
        self._wake = asyncio.Event()
        self._running: set[asyncio.Task[Any]] = set()
        for job in (self._write_when_due(), self._review(), *map(self._load, scopes)):
            self._spawn(job)

    @property
    def backlog(self) -> int:
        return len(self._pacer) + sum(map(len, self._held.values()))

    def add(self, entry: TimelineEntry) -> None:
        goal, now = entry.goal, time.monotonic()
        episode = self._incidents.open_episode(goal)
        if not (entry.is_episodic or episode or goal in self._unfolded):
            return
        unfolded = self._unfolded.setdefault(goal, [])
        unfolded.append(entry)
        if len(unfolded) >= _MAX_UNFOLDED:
            self._fold(goal)
        if episode and episode.timeline.omitted and _is_more_of_the_same(entry, episode):
            lane, delay = int(Level[entry.level]), _FULL_DELAY
        elif entry.level == "critical" or entry.type == "ApprovalRequested":
            lane, delay = PROMPT, _DELAY
        else:
            lane, delay = int(Level[entry.level]), _DELAY
        self._pacer.note_work(now)
        self._enqueue(goal, lane, now + delay)

    def stop(self) -> None:
        for task in self._running:
            task.cancel()
        metrics.count_open(())

    async def flush(self, seconds: float) -> None:
        self._pacer.is_finishing = True
        self._wake.set()
        await wait_until(lambda: not self._may_act() or not self._is_worth_waiting_for(), seconds)
        if waiting := self._pacer.unwritten:
            log.warning("Stopping with the Incidents of %d Goals not up to date", waiting)

    def _is_worth_waiting_for(self) -> bool:
        return bool(self._pacer.unwritten) or any(self._held[scope] for scope in self._held.keys() - self._unreadable)

    def _spawn(self, job: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.spawn(job)
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def _enqueue(self, goal: Ref, lane: int, due: float) -> None:
        if not self._pacer:
            self._wake.set()
        self._pacer.add(goal, lane, max(due, self._not_before.get(goal, 0.0)))

    def _fold(self, goal: Ref) -> None:
        for entry in self._unfolded.pop(goal, ()):
            self._incidents.add(entry)
        self._has_news = True

    # Writing

    async def _write_when_due(self) -> None:
        while True:
            self._wake.clear()
            if self._may_act() and (next_ := self._pacer.start_next(time.monotonic())):
                self._spawn(self._write(*next_))
                await asyncio.sleep(0)
            else:
                await wait_for_event(self._wake, _POLL if self._pacer else None)

    async def _write(self, goal: Ref, lane: int) -> None:
        began = time.monotonic()
        is_flapping = goal in self._unfolded and not self._pacer.is_finishing
        self._fold(goal)
        held = self._held.get(self._incidents.namespace_of(goal), self._held.get(""))
        if held is not None:
            if self._incidents.has_changes(goal):
                held[goal] = min(lane, held.get(goal, lane))
        elif self._incidents.has_changes(goal):
            self._not_before[goal] = time.monotonic() + _MIN_INTERVAL
            if error := await self._store_changes(goal, self._incidents.take_changes(goal, is_flapping=is_flapping)):
                self._retry(goal, lane, error)
            else:
                self._failures.pop(goal, None)
                if self._incidents.has_changes(goal):
                    self._enqueue(goal, Level.background, time.monotonic())
        self._pacer.done(goal, time.monotonic() - began)
        self._wake.set()

    async def _store_changes(self, goal: Ref, changes: Changes) -> ApiError | None:
        """Gives the error of a change that is to be tried again."""
        failure = None
        for ref, episode in changes.items():
            try:
                await (self._store.put(episode.to_object()) if episode else self._store.delete(ref))
            except ApiError as error:
                if is_namespace_gone(error):
                    continue
                if not error.transient and self._warnings.take(time.monotonic()):
                    log.warning("Cannot %s %s: %s", "write" if episode else "delete", ref, error)
                has_hope = episode and (not episode.is_closed or self._failures.get(goal, 0) < _MAX_REFUSALS)
                if error.transient or has_hope:
                    self._incidents.put_back(goal, ref, episode)
                    failure = error
        return failure

    def _retry(self, goal: Ref, lane: int, error: ApiError) -> None:
        failures = self._failures[goal] = self._failures.get(goal, 0) + 1
        if self._pacer.is_finishing and failures > 1:
            return
        delay = max(backoff(failures, 1.0, 4.0 if error.transient else 60.0), error.retry_after)
        self._enqueue(goal, lane, time.monotonic() + delay)

    # Reading what earlier leaders stored

    async def _load(self, scope: str) -> None:
        failures = 0
        while True:
            try:
                if scope in self._held:
                    await self._load_open(scope)
                async for page in self._store.pages(scope, "Closed"):
                    await wait_until(lambda: not self._engine().busy, 10.0)
                    for incident in page:
                        self._incidents.load(incident, time.time())
            except ApiError as error:
                failures += 1
                self._unreadable.add(scope)
                if not error.transient and failures == 1:
                    advice = "; apply the CRDs of this version" if error.status == 404 else ""
                    log.warning("Cannot list Incidents, so none is stored for now: %s%s", error, advice)
                await asyncio.sleep(max(backoff(failures, 0.5, 4.0 if error.transient else 15.0), error.retry_after))
            else:
                failures = 0
                self._incidents.finish_loading(scope)
                self._expire()
                await asyncio.sleep(_RELIST_EVERY)

    async def _load_open(self, scope: str) -> None:
        found = []
        async for page in self._store.pages(scope, "Open"):
            found += page
            await wait_until(lambda: not self._engine().urgent, 0.25)
        for incident in reversed(found):  # they are listed by name, and so by their starts
            self._incidents.load(incident, time.time())
            await asyncio.sleep(0)
        self._has_news = True
        for goal, lane in self._held.pop(scope).items():
            self._enqueue(goal, lane, time.monotonic())

    # Upkeep

    async def _review(self) -> None:
        expired_at = time.monotonic()
        while True:
            await asyncio.sleep(_REVIEW_EVERY)
            await wait_until(lambda: not self._engine().busy, 10.0)
            now = time.monotonic()
            self._not_before = {goal: at for goal, at in self._not_before.items() if at > now}
            if self._may_act():
                self._close_what_is_over()
            if now - expired_at > _EXPIRE_EVERY:
                expired_at = now
                self._expire()
            if self._has_news:
                self._has_news = False
                metrics.count_open(self._incidents.open_episodes())

    def _close_what_is_over(self) -> None:
        """Closes at the second look, since the engine's own word on the end may still be on its way at the first."""
        engine, suspects, self._suspects = self._engine(), self._suspects, set()
        for goal, episode in list(self._incidents.unconfirmed.items()):
            if goal in self._unfolded or engine.progress.is_in_episode(goal, episode.uid) is not False:
                continue
            if goal not in suspects:
                self._suspects.add(goal)
                continue
            current = engine.get(goal)
            self._incidents.close_unrecorded(
                episode, time.time(), is_deleted=current is None or uid_of(current) != episode.uid
            )
            self._has_news = True
            self._enqueue(goal, Level.normal, time.monotonic())

    def _expire(self) -> None:
        self._incidents.expire(time.time())
        for goal in self._incidents.changed_goals():
            if goal not in self._pacer:
                self._enqueue(goal, UPKEEP, time.monotonic())


def _is_more_of_the_same(entry: TimelineEntry, episode: Episode) -> bool:
    """Whether an entry leaves the Incident's summary as it is."""
    if entry.type == "Recovered":
        return episode.outcome == "Recovered"
    if entry.type in ("Failed", "Overruled"):
        return episode.outcome == entry.type
    return entry.type in ROUTINE
