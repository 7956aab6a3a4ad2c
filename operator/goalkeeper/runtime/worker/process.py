"""Wires a worker process together, runs it, and stops it cleanly."""

import asyncio
import gc
import logging
import secrets
import signal
import socket
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import uvloop

from goalkeeper.core.model.effects import CancelCall, Effect, InternalError, Write
from goalkeeper.core.model.functions import FunctionCall
from goalkeeper.core.model.inputs import ShutdownRequested, StartedLeading
from goalkeeper.core.model.settings import Settings
from goalkeeper.journal.recorder import Recorder
from goalkeeper.kube.client import ApiClient
from goalkeeper.kube.config import ClusterConfig
from goalkeeper.runtime.leader.driver import EngineDriver
from goalkeeper.runtime.support.background import BackgroundTasks, report_loop_error, wait_until
from goalkeeper.runtime.support.clock import SteadyClock
from goalkeeper.runtime.support.errors import ClusterRestoredError, StartupError
from goalkeeper.runtime.worker.functions import TaskFunction
from goalkeeper.runtime.worker.preflight import preflight
from goalkeeper.runtime.worker.runner import FunctionRunner
from goalkeeper.runtime.worker.watches import WorkerWatches
from goalkeeper.runtime.worker.writes import send_status

log = logging.getLogger(__name__)

_CANCEL_TIMEOUT = 1.0  # for cancelled functions to end
_HAND_BACK_TIMEOUT = 2.0
_WARN_EVERY = 10.0
_WARM_CONNECTIONS = 2


def run_worker(
    functions: Mapping[str, TaskFunction], namespace: str, settings: Settings, config: ClusterConfig, grace: float
) -> int:
    """Runs until a signal or a fatal error, and gives the exit code. Raises StartupError and KubeconfigError."""
    settings = replace(
        settings,
        identity=f"{socket.gethostname()}_{secrets.token_hex(4)}",
        external_types=tuple(functions),
        watch_namespaces=(namespace,),
        concurrency=settings.workers,
        worker_pool="cluster",
    )

    async def main() -> int:
        asyncio.get_running_loop().set_exception_handler(report_loop_error)
        kube, streams = ApiClient(config), ApiClient(config, reuse_connections=False)
        try:
            return await WorkerProcess(functions, settings, config, kube, streams).run(grace)
        finally:
            await kube.close()
            await streams.close()

    gc.freeze()  # or each full collection would visit all that has been imported
    return uvloop.run(main())


class WorkerProcess:
    """One engine that knows no Goal and needs no Lease: its claims alone keep it apart from other processes."""

    def __init__(
        self,
        functions: Mapping[str, TaskFunction],
        settings: Settings,
        config: ClusterConfig,
        kube: ApiClient,
        streams: ApiClient,
    ) -> None:
        self._settings = settings
        self._config = config
        self._kube = kube
        self._tasks = tasks = BackgroundTasks()
        self._stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._is_hurried = False
        self._may_update = False
        self._warned_at = -_WARN_EVERY
        recorder = Recorder(settings, None)
        self._engine = recorder.engine
        self._driver = driver = EngineDriver(
            recorder,
            SteadyClock(),
            carry_out=self._carry_out,
            may_step=lambda: True,
            ran=lambda: None,
            fail=tasks.fail,
            has_goals=False,
        )
        (self._namespace,) = settings.watch_namespaces
        self._runner = FunctionRunner(functions, settings.workers, driver.feed)
        self._watches = WorkerWatches(
            self._namespace, settings.external_types, kube=kube, streams=streams, tasks=tasks, feed=driver.feed
        )

    async def run(self, grace: float) -> int:
        """Gives the exit code. Raises StartupError."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        starting = self._tasks.spawn(self._start())
        ending: list[asyncio.Future[Any]] = [self._stop, self._tasks.failure]
        await asyncio.wait(ending, return_when=asyncio.FIRST_COMPLETED)
        starting.cancel()
        if not self._tasks.failure.done():
            await self._drain(grace)
        self._driver.stop()
        self._runner.cancel_all()
        await self._tasks.cancel_all()
        if not self._tasks.failure.done():
            return 0
        error = self._tasks.failure.result()
        if isinstance(error, StartupError):
            raise error
        if isinstance(error, ClusterRestoredError):
            log.error("Stopping, to be started anew, as etcd seems to be restored: %s", error)
        else:
            log.critical("Stopping after an internal error", exc_info=error)
        return 1

    async def _start(self) -> None:
        handlers, self._may_update = await preflight(self._kube, self._namespace)
        identity, types = self._settings.identity, ", ".join(self._settings.external_types)
        log.info("Started as %s against %s, for %s in %s", identity, self._kube.server, types, self._namespace)
        self._watches.start(handlers)
        self._driver.feed(StartedLeading({}))
        self._tasks.spawn(self._config.keep_fresh())
        self._tasks.spawn(self._kube.keep_warm(_WARM_CONNECTIONS))

    def _on_signal(self) -> None:
        if self._stop.done():
            self._is_hurried = True
        else:
            self._stop.set_result(None)

    async def _drain(self, grace: float) -> None:
        runner = self._runner
        waiting = f": waiting up to {grace:g}s for {runner.running} running, or until a second signal"
        log.info("Stopping%s", waiting if runner.running else "")
        self._driver.feed(ShutdownRequested())
        await wait_until(lambda: not runner.running or self._is_hurried, grace)
        runner.cancel_all()
        await wait_until(lambda: not runner.running, _CANCEL_TIMEOUT)
        runner.give_up()
        if not await wait_until(lambda: self._engine.drained, _HAND_BACK_TIMEOUT):
            log.warning("Stopping with claims that could not be ended. Their Tasks run again when they expire")

    def _carry_out(self, effect: Effect) -> None:
        """The operator writes handlers' statuses and Events, so those effects are left out."""
        match effect:
            case Write():
                self._tasks.spawn(self._write(effect))
            case FunctionCall():
                self._runner.start(effect)
            case CancelCall():
                self._runner.cancel(effect.id)
            case InternalError():
                log.error("%s: %s", effect.subject, effect.message, extra={"traceback": effect.traceback})

    async def _write(self, write: Write) -> None:
        response = await send_status(self._kube, write, self._engine.get(write.target) if self._may_update else None)
        log.debug("%s: %s: HTTP %d", write.target, write.origin.action, response.status)
        self._watches.answered(write, response)
        # 404 and 409 are the ordinary ways to lose a Task.
        if not response.ok and response.status not in (404, 409) and time.monotonic() >= self._warned_at + _WARN_EVERY:
            self._warned_at = time.monotonic()
            log.warning("%s: cannot %s: %s", write.target, write.origin.action, response.message)
        self._driver.feed(response)
