"""The connections to one remote cluster, for as long as it answers without a break."""

import asyncio
from collections.abc import Callable
from functools import partial

from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import Input, Response, WatchFailed
from goalkeeper.kube.client import ApiClient
from goalkeeper.kube.config import ClusterConfig
from goalkeeper.runtime.executors.access import AccessReviewer
from goalkeeper.runtime.executors.writes import send_write
from goalkeeper.runtime.remote.resolver import ClusterResolver
from goalkeeper.runtime.support import metrics
from goalkeeper.runtime.support.background import BackgroundTasks
from goalkeeper.runtime.watch.requested import RequestedWatches

_MAX_RESPONSE_BYTES = 256 * 2**20


class ClusterLink:
    """Has tasks of its own, whose failure ends only this link. It calls `suspect` when a request has failed."""

    def __init__(self, config: ClusterConfig, *, feed: Callable[[Input], None], suspect: Callable[[], None]) -> None:
        self.tasks = BackgroundTasks()
        self._config = config
        self._feed = feed
        self._suspect = suspect
        self._is_open = True
        self._resolver = ClusterResolver()
        connect = partial(
            ApiClient,
            config,
            resolver=self._resolver,
            max_response_bytes=_MAX_RESPONSE_BYTES,
            on_error=metrics.count_api_error,
        )
        self._kube, self._critical_kube, self._streams = connect(), connect(), connect(reuse_connections=False)
        self.watches = RequestedWatches(
            kube=self._kube,
            streams=self._streams,
            tasks=self.tasks,
            feed=self._pass_on,
            pools=(self._kube, self._critical_kube),
        )
        self.access = AccessReviewer(kube=self._kube, tasks=self.tasks, feed=self._pass_on)
        self.access.start_polling()
        self.tasks.spawn(self._critical_kube.keep_warm(1))

    @property
    def kube(self) -> ApiClient:
        """The connections for ordinary requests."""
        return self._kube

    def use_credentials_of(self, config: ClusterConfig) -> None:
        """Changes the identity with no gap in the watches, since a token may rotate every few minutes."""
        self._config.take_credentials_of(config)
        self.watches.reconnect_all()
        self.access.recheck_all()

    async def send(self, write: Write) -> Response:
        """Sends a write, unless the link ends first."""
        kube = self._critical_kube if write.origin.level == "critical" else self._kube
        sending: asyncio.Task[Response] = self.tasks.spawn(send_write(kube, write))
        try:
            await asyncio.wait([sending])
        finally:
            sending.cancel()
        if not self._is_open or sending.cancelled() or sending.exception():  # the next listing has the last word
            return Response(write.id, 0, message="the connection to the API server broke")
        answer = sending.result()
        self.watches.answered(write, answer)
        if answer.status in (0, 401):
            self._suspect()
        return answer

    def stop(self) -> None:
        """Ends its watches, reviews and writes at once."""
        self._is_open = False
        self.tasks.cancel()

    async def close(self) -> None:
        """Closes the connections."""
        self.stop()
        for kube in (self._kube, self._critical_kube, self._streams):
            await kube.close()
        await self._resolver.close()

    def _pass_on(self, item: Input) -> None:
        if self._is_open:
            self._feed(item)
            if isinstance(item, WatchFailed):
                self._suspect()
