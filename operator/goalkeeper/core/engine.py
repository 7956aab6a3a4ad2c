"""The engine: inputs in, effects out. The operator, `plan`, `test` and `replay` all drive this one class.

`handle` is cheap: it updates the cache and wakes whoever read what changed. Deciding happens in `step`, one slice at a
time and in rank order. The same inputs and steps always give the same effects.
"""

from collections.abc import Iterator

from goalkeeper.core.cache.permissions import PermissionCache
from goalkeeper.core.cache.selections import Selection
from goalkeeper.core.cache.store import Store
from goalkeeper.core.cache.subscriptions import Subscriptions
from goalkeeper.core.cache.watches import Watch
from goalkeeper.core.checkpoint.checkpointer import Checkpointer
from goalkeeper.core.checkpoint.state import Checkpoint
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.goals.wiring import build_goal_controller
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import Effect, StatusUpdate
from goalkeeper.core.model.gauges import Gauges
from goalkeeper.core.model.inputs import (
    AccessReviewResult,
    CheckResult,
    Input,
    ListCompleted,
    ObjectDeleted,
    ObjectUpdated,
    Permission,
    ProbeResult,
    Response,
    ShutdownRequested,
    StartedLeading,
    StatusRequested,
    StoppedLeading,
    Tick,
    WatchFailed,
    WatchSynced,
)
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.rank import Level
from goalkeeper.core.model.settings import Settings
from goalkeeper.core.progress import ProgressReport
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.scheduling.status_queue import StatusQueue
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.core.tasks.controller import TaskController
from goalkeeper.objects.identity import (
    CLUSTER_GOAL,
    GOAL,
    INTERVENTION,
    NAMESPACE,
    TASK,
    TASK_HANDLER,
    Json,
    Object,
    Ref,
    uid_of,
    version_of,
)

LOADING_TIMEOUT = 10.0
UNUSED_GRACE = 5.0  # a watch or an access review that nobody reads is kept this long, in case an edit brings it back


class Engine:
    """Makes every decision. It does no I/O, and knows the time only from `Tick`."""

    def __init__(self, settings: Settings) -> None:
        self._effects: list[Effect] = []
        emit = self._effects.append
        self._clock = clock = Clock()
        self._lifecycle = lifecycle = Lifecycle()
        self._subscriptions = subscriptions = Subscriptions()
        self._store = store = Store(subscriptions, emit, self._object_changed, settings.watch_namespaces)
        self._permissions = permissions = PermissionCache(subscriptions, emit)
        self._timers = timers = Timers()
        self._scheduler = scheduler = Scheduler(
            concurrency=settings.concurrency,
            orders_responses=not settings.external_types,
            store=store,
            clock=clock,
            emit=emit,
        )
        self._saves = saves = SaveBuffer(scheduler, clock, emit)
        self._statuses = statuses = StatusQueue(emit)
        self._holds = holds = HoldTable(subscriptions)
        evaluator = Evaluator(store, permissions, subscriptions, holds, scheduler, timers, clock, lifecycle)
        self._goals = build_goal_controller(
            settings=settings,
            store=store,
            subscriptions=subscriptions,
            evaluator=evaluator,
            scheduler=scheduler,
            holds=holds,
            saves=saves,
            statuses=statuses,
            timers=timers,
            lifecycle=lifecycle,
            clock=clock,
            emit=emit,
        )
        self._tasks = TaskController(
            settings=settings,
            store=store,
            subscriptions=subscriptions,
            evaluator=evaluator,
            scheduler=scheduler,
            holds=holds,
            statuses=statuses,
            timers=timers,
            lifecycle=lifecycle,
            clock=clock,
            emit=emit,
        )
        self.progress = ProgressReport(self._goals, self._tasks.index, store, scheduler, timers, clock)
        self._checkpointer = Checkpointer(self._goals, self._tasks, permissions)
        self.loaded = False  # what Goals observe has loaded, has failed, or has taken too long
        self._records_to_start_from: dict[str, Json] | None = None
        self._sweep_at: float | None = None

    # The cycle

    def handle(self, event: Input) -> None:
        """Takes in one thing that has happened."""
        self._apply(event)  # 1. Update the cache or the clock, and wake whoever that concerns.
        self._start_when_loaded()  # 2. A new leader acts only once it can rank every Goal.
        self._end_cycle()  # 3. Hand over the records that are due.

    def step(self) -> bool:
        """Does one slice of work, and gives whether there was any."""
        progressed = False
        if self._may_act:
            progressed, actor = self._scheduler.dispatch()  # 1. Start the requests that rank ahead of any evaluation.
            if actor is not None:
                self._scheduler.evaluate(actor)  # 2. The best one decides, and settles its holds before any write.
                self._scheduler.dispatch()  # 3. Start what it has decided on.
                progressed = True
        self._end_cycle()  # 4. Hand over the records that are due.
        return progressed

    def take_effects(self) -> list[Effect]:
        """Gives what the driver must do, each effect once."""
        effects = self._effects.copy()
        self._effects.clear()
        return effects

    def next_wake(self) -> float | None:
        """Gives the steady time at which the engine needs a `Tick`, if it does."""
        loading_until = self._lifecycle.loading_until
        loading = loading_until if not self.loaded and loading_until > self._clock.now else None
        times = (
            self._timers.next_due(),
            self._scheduler.next_deadline(),
            self._saves.due_at,
            self._sweep_at,
            self._goals.neighbours.due_at,
        )
        return min((time for time in (*times, loading) if time is not None), default=None)

    # What drivers may ask

    @property
    def urgent(self) -> bool:
        """Whether critical work is ready or in flight."""
        scheduler = self._scheduler
        ready = (scheduler.evaluations.first(), scheduler.requests.first()) if self._may_act else ()
        return bool(scheduler.sequencer.critical.in_flight) or any(
            first is not None and first[1].level is Level.critical for first in ready
        )

    @property
    def busy(self) -> bool:
        """Whether any work is ready, or a write is in flight and not yet late."""
        scheduler = self._scheduler
        is_ready = self._may_act and bool(scheduler.evaluations or scheduler.requests)
        return is_ready or scheduler.sequencer.next_in_order() is not None

    @property
    def drained(self) -> bool:
        """Whether a shutdown has nothing left to wait for."""
        is_working = self.busy or bool(self._scheduler.sequencer.in_flight) or self._saves.is_waiting
        return self._lifecycle.is_draining and not is_working and not any(each.batch for each in self._tasks.workers)

    def get(self, ref: Ref) -> Object | None:
        """Gives an object from the cache."""
        return self._store.get(ref)

    def status_of(self, ref: Ref) -> Object | None:
        """Gives the status of a Goal, TaskHandler or Intervention, or None if there is none to write just now."""
        obj = self.get(ref)
        if obj is None or not self._lifecycle.is_acting or self._lifecycle.is_draining:
            return None
        stored = obj.get("status") or {}
        if ref.type == INTERVENTION:
            return self._goals.interventions.status(ref, stored)
        return (self._tasks if ref.type == TASK_HANDLER else self._goals).status(ref, stored)

    def task_backlog(self, namespace: str | None = None) -> int:
        return self.progress.task_backlog(namespace)

    def gauges(self) -> Gauges:
        return self.progress.gauges()

    # Checkpoints

    @property
    def is_at_lull(self) -> bool:
        """Whether a checkpoint can be taken: no work is ready, and no write or save is in flight."""
        return self._records_to_start_from is None and not self._effects and self._checkpointer.is_at_lull

    def checkpoint(self) -> Iterator[Object]:
        """Gives its state at a lull, in parts that may be drawn later and on another thread."""
        return self._checkpointer.capture(is_loaded=self.loaded, sweep_at=self._sweep_at)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Makes a new engine go on from a checkpoint. Raises ValueError."""
        self._checkpointer.restore(checkpoint)
        self.loaded, self._sweep_at = checkpoint.engine[0].is_loaded, checkpoint.engine[0].sweep_at
        self._effects.clear()

    # Inputs

    def _apply(self, event: Input) -> None:
        store, now = self._store, self._clock.now
        match event:
            case Tick():
                self._tick(event)
            case Response():
                self._saves.receive_response(event)
                self._scheduler.receive_response(event)
            case ObjectUpdated() | ObjectDeleted():
                if store.note_event(event.object, now):
                    self._scheduler.receive_event(event)
            case AccessReviewResult():
                self._permissions.record(event)
            case ListCompleted():
                self._scheduler.receive_listing(event)
            case WatchSynced() | WatchFailed():
                self._scheduler.receive_watch_health(event)
            case ProbeResult():
                store.put_probe_result(event)
            case CheckResult():
                self._goals.checked(event)
            case StatusRequested():
                self._answer_with_status(event.ref)
            case StartedLeading():
                self._stop_acting()
                self._records_to_start_from = event.records
            case StoppedLeading():
                self._stop_acting()
            case ShutdownRequested():
                self._drain()

    def _tick(self, tick: Tick) -> None:
        clock = self._clock
        passed, clock.now = max(tick.now - clock.now, 0.0), max(tick.now, clock.now)
        if tick.wall_offset != clock.wall_offset:
            clock.wall_offset = tick.wall_offset
            self._goals.wall_clock_changed()
            self._tasks.wall_clock_changed()
        self._scheduler.time_passed(passed)
        self._goals.neighbours.review()
        self._timers.fire(clock.now)
        if self._sweep_at is not None and self._sweep_at <= clock.now:
            self._sweep_at = None
            self._drop_unused()

    def _object_changed(self, ref: Ref) -> None:
        kind = ref.type
        if kind == TASK:
            self._tasks.index.task_changed(ref)
        elif kind in (GOAL, CLUSTER_GOAL):
            self._goals.goal_changed(ref)
        elif kind == INTERVENTION:
            self._goals.interventions.changed(ref)
        elif kind == TASK_HANDLER:
            self._tasks.handler_changed(ref)
        elif kind == NAMESPACE:
            self._goals.namespace_changed(ref.name)
            self._tasks.namespace_changed(ref.name)

    def _answer_with_status(self, ref: Ref) -> None:
        self._statuses.discard(ref)
        obj, status = self.get(ref), self.status_of(ref)
        if obj is None:
            self._effects.append(StatusUpdate(ref=ref, status=None))
        else:
            uid, version, is_stored = uid_of(obj), version_of(obj), status == obj.get("status")
            self._effects.append(StatusUpdate(ref=ref, status=status, uid=uid, version=version, is_stored=is_stored))
            self._goals.reported(ref)

    # Leading

    @property
    def _may_act(self) -> bool:
        """False also while Goals, Namespaces or Interventions cannot be seen: any Goal may be gone or paused."""
        return self._lifecycle.is_acting and not any(cache.lost for cache in self._store.ranking_kinds)

    def _start_when_loaded(self) -> None:
        """Starts once every Goal is known. One that waits for its objects then holds up only those of worse rank."""
        lifecycle, now = self._lifecycle, self._clock.now
        if self.loaded and lifecycle.is_acting:
            return
        if not lifecycle.loading_until and all(cache.listed for cache in self._store.ranking_kinds):
            lifecycle.loading_until = now + LOADING_TIMEOUT
        if not lifecycle.loading_until:
            return
        if not self.loaded:
            self.loaded = not (self._store.loading or self._permissions.asked) or now >= lifecycle.loading_until
        if self._records_to_start_from is not None and not lifecycle.is_draining:
            records, self._records_to_start_from, lifecycle.is_acting = self._records_to_start_from, None, True
            lifecycle.acting_since = now
            self._goals.start(records)
            self._tasks.start()

    def _stop_acting(self) -> None:
        self._records_to_start_from = None
        if self._lifecycle.is_acting:
            self._lifecycle.is_acting = False
            self._goals.stop()
            self._tasks.stop()
            self._scheduler.reset()
            self._statuses.clear()
            self._holds.clear()
            self._saves.clear()

    def _drain(self) -> None:
        self._lifecycle.is_draining = True
        for actor in (*(actor for actor, _ in self._scheduler.requests.items()), *self._tasks.workers):
            actor.wake()

    # Upkeep

    def _end_cycle(self) -> None:
        self._saves.flush(at_once=self._lifecycle.is_draining)
        if self._sweep_at is None and self._subscriptions.abandoned:
            self._sweep_at = self._clock.now + UNUSED_GRACE

    def _drop_unused(self) -> None:
        for topic in self._subscriptions.take_unused():
            if isinstance(topic, Watch):
                self._store.drop(topic)
            elif isinstance(topic, Permission):
                self._permissions.drop(topic)
            elif isinstance(topic, Selection):
                topic.owner.drop(topic)
