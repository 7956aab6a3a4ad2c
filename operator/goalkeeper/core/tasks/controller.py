"""Keeps every TaskHandler in step with its object, and starts and stops the workers."""

from dataclasses import dataclass

from goalkeeper.core.cache.store import Store
from goalkeeper.core.cache.subscriptions import Subscriptions
from goalkeeper.core.evaluation.compile_queue import CompileQueue
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.evaluation.preload import Preload
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.conditions import phase_status
from goalkeeper.core.model.effects import Emit, Event
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.rank import Level, Rank, Scope
from goalkeeper.core.model.settings import Settings
from goalkeeper.core.model.text import one_line
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.scheduling.status_queue import StatusQueue
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.core.tasks.attempt import TaskAttempt
from goalkeeper.core.tasks.claim import Claim, outcome_of
from goalkeeper.core.tasks.external import ExternalAttempt
from goalkeeper.core.tasks.handler import Handler
from goalkeeper.core.tasks.housekeeper import TaskHousekeeper
from goalkeeper.core.tasks.index import TaskIndex
from goalkeeper.core.tasks.pool import WorkerPool
from goalkeeper.core.tasks.queue import TaskEntry
from goalkeeper.core.tasks.worker import TaskWorker
from goalkeeper.objects.identity import TASK, TASK_HANDLER, Object, Ref


@dataclass(eq=False, kw_only=True)
class TaskController:
    """Owns all Tasks and TaskHandlers. A standby indexes them; only the leader has workers."""

    settings: Settings
    store: Store
    subscriptions: Subscriptions
    evaluator: Evaluator
    scheduler: Scheduler
    holds: HoldTable
    statuses: StatusQueue
    timers: Timers
    lifecycle: Lifecycle
    clock: Clock
    emit: Emit

    def __post_init__(self) -> None:
        self.index = TaskIndex(
            settings=self.settings,
            store=self.store,
            holds=self.holds,
            subscriptions=self.subscriptions,
            timers=self.timers,
            clock=self.clock,
            on_chore=self._add_chore,
            on_change=self._offer,
            on_release=self._note_outcome,
        )
        self.pools: dict[str, WorkerPool] = {}
        self._housekeeper: TaskHousekeeper | None = None
        self._preloads: dict[Ref, Preload] = {}
        self._compilations = CompileQueue(self.scheduler, self.lifecycle, self._compile)

    @property
    def workers(self) -> list[TaskWorker]:
        return [worker for pool in self.pools.values() for worker in pool.workers.values()]

    def status(self, ref: Ref, stored: Object) -> Object | None:
        """Gives a TaskHandler's status, or None until it has been compiled."""
        queue = self.index.queue.by_handler.get(ref)
        if queue is None or (handler := queue.handler) is None:
            return None
        phase = "Invalid" if handler.invalid else "Suspended" if handler.is_suspended else "Ready"
        return phase_status(phase, handler.invalid, handler.generation, stored, self.clock.wall)

    # Leading

    def start(self) -> None:
        """Starts the workers and the housekeeper."""
        if self.settings.worker_pool == "cluster":
            for number in range(self.settings.workers):
                self.pool("").add(number)
        self._housekeeper = TaskHousekeeper(self.index, self.scheduler, self.lifecycle, self.clock)
        self.subscriptions.replace(self._housekeeper, dict.fromkeys((TASK, TASK_HANDLER)))
        self._housekeeper.revisit(self.index.entries.values())
        for ref in self.index.queue.by_handler:
            self.statuses.changed(ref, Level.normal)
            self._offer(ref.namespace)

    def stop(self) -> None:
        """Lets go of all claims without writing. They expire, or the next leader has taken them over."""
        workers, self.pools = self.workers, {}
        housekeeper, self._housekeeper = self._housekeeper, None
        for worker in workers:
            self.evaluator.retire(worker)
            for attempt in list(worker.batch):
                worker.drop(attempt.claim.entry)
        if housekeeper is not None:
            self.evaluator.retire(housekeeper)
        self._compilations.finish_all()

    # Changes in the cluster

    def handler_changed(self, ref: Ref) -> None:
        self._compilations.request(ref, Rank(Level.normal, Scope.task, "", ""))

    def namespace_changed(self, name: str) -> None:
        for queue in self.index.queue.by_handler.values():
            if queue.handler is not None and queue.handler_ref.namespace == name:
                queue.handler.place(self.store.namespace_labels(name) or {}, self.settings)

    def wall_clock_changed(self) -> None:
        """Sorts every Task anew, as `notBefore` and the time to live go by the wall clock."""
        if self._housekeeper is not None:
            self._housekeeper.revisit(self.index.entries.values())

    def _compile(self, ref: Ref) -> None:
        obj, queue = self.store.get(ref), self.index.queue.of(ref)
        if obj is None or queue.handler is None or not queue.handler.is_compiled_from(obj):
            if preload := self._preloads.pop(ref, None):
                preload.close()
            queue.handler = None if obj is None else self._new_handler(obj, queue.handler)
            for entry in queue.claimed:
                if entry.claimant is not None:
                    entry.claimant.wake()
            # A worker process has no chores, so a handler matters to its waiting Tasks only through their starts.
            if self._housekeeper is not None and (queue.is_rate_limited or not self.settings.external_types):
                self._housekeeper.revisit(queue.entries)
        if obj is None:
            self.statuses.discard(ref)
        elif self.lifecycle.is_acting:
            self.statuses.changed(ref, Level.normal)
        self.index.queue.review(queue)
        self._offer(ref.namespace)

    def _add_chore(self, entry: TaskEntry) -> None:
        if self._housekeeper is not None:
            self._housekeeper.add_chore(entry)

    def _note_outcome(self, entry: TaskEntry, task: Object) -> None:
        """Counts and reports an attempt by a worker process, which has no metrics and no right to create Events."""
        handler = entry.queue and entry.queue.handler
        if handler and handler.is_external and self.lifecycle.is_acting and not self.settings.external_types:
            status = task.get("status") or {}
            self.index.outcomes[outcome_of(status)] += 1
            if entry.phase == "Failed":
                self.emit(Event(entry.ref, entry.uid, "Failed", one_line(status.get("message") or ""), warning=True))

    # Workers

    def pool(self, name: str) -> WorkerPool:
        if name not in self.pools:
            self.pools[name] = WorkerPool(name, self.settings.workers, self._new_worker)
        return self.pools[name]

    def has_idle_worker(self, pool: str) -> bool:
        return bool(self.pools[pool].idle)

    def worker_is_busy(self, worker: TaskWorker) -> None:
        self.pools[worker.pool].idle.pop(worker, None)

    def worker_is_idle(self, worker: TaskWorker) -> None:
        pool = self.pools[worker.pool]
        if not pool.namespace:
            pool.idle[worker] = None
            return
        self.evaluator.retire(worker)
        pool.remove(worker)
        if not pool.workers:
            del self.pools[worker.pool]

    def _offer(self, namespace: str) -> None:
        """Wakes one idle worker if there is a Task to claim. Its claim leads back here for the next."""
        name = self.index.queue.pool_of(namespace)
        if self._housekeeper is not None and not self.lifecycle.is_draining and self.index.queue.has_work(name):
            self.pool(name).offer()

    # Building parts

    def _new_handler(self, obj: Object, earlier: Handler | None) -> Handler:
        handler = Handler(obj, earlier, self.settings.external_types, self.emit)
        handler.place(self.store.namespace_labels(handler.ref.namespace) or {}, self.settings)
        if (compiled := handler.compiled) is not None and not self.settings.external_types:
            self._preloads[handler.ref] = Preload(self.evaluator, handler.authority, compiled.queries, compiled.actions)
        return handler

    def _new_worker(self, pool: str, number: int) -> TaskWorker:
        return TaskWorker(
            pool,
            number,
            self.settings,
            self,
            index=self.index,
            evaluator=self.evaluator,
            scheduler=self.scheduler,
            lifecycle=self.lifecycle,
        )

    def new_attempt(self, worker: TaskWorker, entry: TaskEntry) -> TaskAttempt | ExternalAttempt:
        claim = Claim(
            entry,
            worker,
            worker.name,
            self.settings.task_lease,
            index=self.index,
            scheduler=self.scheduler,
            timers=self.timers,
            clock=self.clock,
            emit=self.emit,
        )
        if self.settings.external_types:
            return ExternalAttempt(claim, worker, lifecycle=self.lifecycle, emit=self.emit)
        return TaskAttempt(
            claim,
            worker,
            self.settings.allow_http_hosts,
            evaluator=self.evaluator,
            scheduler=self.scheduler,
            lifecycle=self.lifecycle,
            clock=self.clock,
            emit=self.emit,
        )
