"""Claims a batch of Tasks, one after another so that their order is exact, and then runs them."""

from typing import Protocol

from goalkeeper.core.evaluation.authority import Authority
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.evaluation.slices import GiveWay
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.model.inputs import ServiceAccount
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.rank import Level, Scope, Stage
from goalkeeper.core.model.settings import Settings
from goalkeeper.core.scheduling.actor import Actor, PendingRequest
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.tasks.attempt import TaskAttempt
from goalkeeper.core.tasks.claim import Claim
from goalkeeper.core.tasks.external import ExternalAttempt
from goalkeeper.core.tasks.index import TaskIndex
from goalkeeper.core.tasks.queue import TaskEntry
from goalkeeper.objects.identity import TASK, TASK_HANDLER, version_of

_NOBODY = Authority(ServiceAccount("", ""), Scope.task, Level.normal)
_CLOCK_INTERVAL = 1.0  # how often an `until` that uses `now` is evaluated


class WorkerOwner(Protocol):
    """Whoever gives a worker its attempts, and keeps track of the workers that have no Task."""

    def new_attempt(self, worker: "TaskWorker", entry: TaskEntry) -> TaskAttempt | ExternalAttempt: ...

    def has_idle_worker(self, pool: str) -> bool: ...

    def worker_is_busy(self, worker: "TaskWorker") -> None: ...

    def worker_is_idle(self, worker: "TaskWorker") -> None: ...


class TaskWorker(Actor):
    """One of `--workers`. `pool` is its namespace, or empty if it serves all."""

    def __init__(
        self,
        pool: str,
        number: int,
        settings: Settings,
        owner: WorkerOwner,
        *,
        index: TaskIndex,
        evaluator: Evaluator,
        scheduler: Scheduler,
        lifecycle: Lifecycle,
    ) -> None:
        super().__init__(scheduler)
        self.pool = pool
        self.number = number
        self.name = f"{settings.identity}/{number}"
        self.rank = index.next_rank()
        self.batch: list[TaskAttempt | ExternalAttempt] = []
        self.is_occupied = False  # by a function, which may run on after its Task has been dropped
        self._settings = settings
        self._owner = owner
        self._index = index
        self._evaluator = evaluator
        self._scheduler = scheduler
        self._lifecycle = lifecycle
        self._is_filling = False

    def look_for_work(self) -> None:
        if not self._is_filling:
            self.rank, self._is_filling = self._index.next_rank(), True
            self.wake()

    def evaluate(self) -> None:
        view = self._evaluator.begin(_NOBODY, _CLOCK_INTERVAL, self)
        view.topics |= dict.fromkeys((TASK, TASK_HANDLER))
        if self._index.is_current:  # or it might run a Task that has been deleted
            self._drop_lost_claims(view)
            if not self.batch and not self._is_filling and not self.is_occupied:
                self.rank, self._is_filling = self._index.next_rank(), True
            if self._is_filling:
                self._fill(view)
            if not self.batch and not self.is_occupied:
                self._owner.worker_is_idle(self)
            elif self.batch and not self._is_filling:
                try:
                    self._work(view)
                except GiveWay:
                    self._evaluator.give_way(view, self)
        elif self.is_occupied:  # its function must hear that the claim has run out, in an outage above all
            self._drop_lost_claims(view)
        self._evaluator.end(view, self)

    def start_call(self, request: PendingRequest) -> None:
        self._scheduler.propose(self, [request])

    def drop(self, entry: TaskEntry) -> None:
        """Lets go of a Task without writing to it."""
        attempt = next(each for each in self.batch if each.claim.entry is entry)
        self.batch.remove(attempt)
        attempt.abandon()
        attempt.claim.drop()
        entry.claimant = None
        self._index.place(entry)

    def _drop_lost_claims(self, view: View) -> None:
        for claim in [each.claim for each in self.batch if each.claim.is_confirmed]:
            if claim.ending is not None:  # it may be written late: if the claim has passed to another, the write fails
                if not claim.is_ours or claim.cannot_finish:
                    self.drop(claim.entry)
            elif claim.is_ours and view.now < (valid_until := claim.valid_until):
                view.wake_at(valid_until)
            else:
                self.drop(claim.entry)

    def _fill(self, view: View) -> None:
        is_draining = self._lifecycle.is_draining
        if self.batch and not (last := self.batch[-1].claim).is_confirmed:
            if last.is_writing:
                return
            if last.is_ours and view.now < last.valid_until:
                last.confirm()
                view.wake_at(last.valid_until)
            elif last.in_doubt == version_of(last.task) and not is_draining:
                if _is_due(view, last):
                    self._propose_claim(last)
                return
            else:
                self.drop(last.entry)
        entry = None if is_draining else self._next_task(view)
        if entry is None:
            self._is_filling = False
            return
        self._owner.worker_is_busy(self)
        entry.claimant = self
        self.batch.append(self._owner.new_attempt(self, entry))
        self._propose_claim(self.batch[-1].claim)
        self._index.place(entry)

    def _next_task(self, view: View) -> TaskEntry | None:
        """Gives the next Task for the batch. One under a `rateLimit` is a batch of its own, to start when claimed."""
        if len(self.batch) >= self._settings.batch_size or (self.batch and _is_rate_limited(self.batch[0].claim.entry)):
            return None
        # A worker process starts its claims gradually, and the first workers must not take what idle ones could start.
        if self.batch and self._settings.external_types and self._owner.has_idle_worker(self.pool):
            return None
        entry, again_at = self._index.queue.choose(self.pool)
        if again_at is not None and not self.batch:
            view.wake_at(again_at)
        if entry is not None and self.batch and (_is_rate_limited(entry) or self._has_its_share(entry)):
            return None
        return entry

    def _has_its_share(self, entry: TaskEntry) -> bool:
        """Whether too few of that type wait to give every other worker of a worker process a batch as large."""
        settings, waiting = self._settings, len(entry.queue.eligible) if entry.queue else 0
        return bool(settings.external_types) and waiting <= len(self.batch) * (settings.workers - 1)

    def _propose_claim(self, claim: Claim) -> None:
        self._scheduler.propose(self, [claim.take(self._index.next_rank()._replace(stage=Stage.claim))])

    def _work(self, view: View) -> None:
        head = self.batch[0]
        if head.claim.ending is None:
            head.advance(view)
        requests: list[PendingRequest] = []
        for attempt in self.batch if self._lifecycle.is_draining else [head]:
            claim = attempt.claim
            if claim.ending is None and attempt is not head:
                attempt.hand_back("")
            if claim.ending is not None and not claim.is_writing and _is_due(view, claim):
                requests.append(claim.finish(claim.ending))
        self._scheduler.propose(self, requests)


def _is_rate_limited(entry: TaskEntry) -> bool:
    return entry.queue is not None and entry.queue.is_rate_limited


def _is_due(view: View, claim: Claim) -> bool:
    if view.now < claim.write_again_at:
        view.wake_at(claim.write_again_at)
    return view.now >= claim.write_again_at
