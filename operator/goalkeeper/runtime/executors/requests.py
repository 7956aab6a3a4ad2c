"""Starts the engine's writes and calls, and brings back their answers. None is sent without the Lease."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from goalkeeper.core.model.effects import HttpCall, Write
from goalkeeper.core.model.inputs import Input, Response
from goalkeeper.kube.client import ApiClient
from goalkeeper.runtime.executors.calls import HttpCaller
from goalkeeper.runtime.executors.writes import send_write
from goalkeeper.runtime.support import metrics
from goalkeeper.runtime.support.background import BackgroundTasks
from goalkeeper.runtime.support.clock import SteadyClock
from goalkeeper.runtime.watch.requested import RequestedWatches

log = logging.getLogger(__name__)


class RequestExecutor:
    """Carries out `Write` and `HttpCall`. Critical writes go through `critical_kube`, unless they are remote."""

    def __init__(
        self,
        *,
        kube: ApiClient,
        critical_kube: ApiClient,
        tasks: BackgroundTasks,
        clock: SteadyClock,
        feed: Callable[[Input], None],
        may_act: Callable[[], bool],
        watches: RequestedWatches,
        send_remote: Callable[[Write], Awaitable[Response]],
    ) -> None:
        self._kube = kube
        self._critical_kube = critical_kube
        self._tasks = tasks
        self._clock = clock
        self._feed = feed
        self._may_act = may_act
        self._watches = watches
        self._send_remote = send_remote
        self._caller = HttpCaller(kube, may_act)
        self._open: dict[int, asyncio.Task[Any]] = {}

    def start(self, request: Write | HttpCall) -> None:
        """Sends a request, and feeds its `Response` to the engine."""
        self._open[request.id] = self._tasks.spawn(self._send(request))

    def cancel(self, request_id: int) -> None:
        """Gives up on a request. The engine gets no response."""
        if task := self._open.pop(request_id, None):
            task.cancel()

    def cancel_all(self) -> None:
        """Gives up on every request."""
        for request_id in list(self._open):
            self.cancel(request_id)

    async def close(self) -> None:
        """Closes the connections of HTTP calls."""
        await self._caller.close()

    async def _send(self, request: Write | HttpCall) -> None:
        if not self._may_act():
            answer = Response(request.id, 0, message="not sent: this process is no longer sure to be the leader")
        elif isinstance(request, Write):
            answer = await self._write(request)
        else:
            answer = await self._caller.call(request)
            log.debug("%s: call %s: HTTP %d", request.origin.owner, request.origin.transition, answer.status)
            metrics.CALLS.labels(f"{answer.status // 100}xx" if answer.status else "none").inc()
        if self._open.pop(request.id, None):
            self._feed(answer)

    async def _write(self, write: Write) -> Response:
        sent_at = self._clock.now()
        if write.target.cluster:
            answer = await self._send_remote(write)
        else:
            answer = await send_write(self._critical_kube if write.origin.level == "critical" else self._kube, write)
            self._watches.answered(write, answer)
        log.debug("%s: %s %s: HTTP %d", write.origin.owner, write.verb, write.target, answer.status)
        metrics.WRITES.labels(write.origin.level, write.origin.action).inc()
        if write.drifted_at is not None:
            metrics.DRIFT_TO_WRITE.labels(write.origin.level).observe(max(0.0, sent_at - write.drifted_at))
        return answer
