"""Background tasks whose failure is never lost, and two small ways to wait."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from goalkeeper.runtime.support.errors import ClusterRestoredError

log = logging.getLogger(__name__)

_KOPF_DISCOVERY = ("_read_old_api", "_read_new_apis", "_read_version")


class BackgroundTasks:
    """Runs tasks, and puts the first exception that ends one in `failure`. Expected faults never get this far."""

    def __init__(self) -> None:
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._running: set[asyncio.Task[Any]] = set()
        self._closed = False

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Starts a task."""
        task = asyncio.create_task(coroutine)
        self._running.add(task)
        task.add_done_callback(self._ended)
        if self._closed:
            task.cancel()
        return task

    def fail(self, error: BaseException) -> None:
        """Stops the operator. A later error is only logged."""
        if not self.failure.done():
            self.failure.set_result(error)
        elif not isinstance(error, ClusterRestoredError):  # several watches notice that at once
            log.error("Another internal error while stopping", exc_info=error)

    def cancel(self) -> None:
        """Cancels every task, and any that is started later."""
        self._closed = True
        for task in self._running:
            task.cancel()

    async def cancel_all(self) -> None:
        """Like `cancel`, and gives the tasks a second to end."""
        self.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=1)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    """Waits until the event is set, or the time is up."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def wait_until(condition: Callable[[], bool], seconds: float | None = None) -> bool:
    """Polls a condition, and gives its last value. It is for rare moments, such as start and stop."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.02)
    return condition()


def report_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Logs what the event loop could not handle.

    uvloop reports a fatal error for a TLS connection that is closed while data is on its way, as when a watch stops
    just after it began. Whoever still uses such a connection gets an error of their own.

    kopf's discovery sends several requests at once. It raises the first failure, and abandons the other requests.
    """
    task = context.get("future")
    if isinstance(task, asyncio.Task) and getattr(task.get_coro(), "__name__", "") in _KOPF_DISCOVERY:
        log.debug("Another discovery request has failed: %s", context.get("exception"))
        return
    is_tls = context["message"] == "Fatal error on SSL protocol"
    # The transport cannot be asked: `is_closing` is false for one that the peer has closed.
    if not (is_tls and str(context.get("exception")).endswith("the handler is closed")):
        loop.default_exception_handler(context)
