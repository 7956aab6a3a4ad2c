"""The health of one list and watch: whether the engine can trust what it has been told.

Whoever consumes the objects (kopf, or a `Reflector`) keeps the resourceVersion and comes back for the next stream.
"""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Literal

import aiohttp
import orjson

from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import Input, ListCompleted, WatchFailed, WatchSynced
from goalkeeper.core.model.watch_scope import EVERYTHING, WatchScope
from goalkeeper.kube.client import METADATA_LIST, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import NAMESPACE, Json, Kind, Object, cluster_name, version_of
from goalkeeper.runtime.support import metrics
from goalkeeper.runtime.support.background import BackgroundTasks, wait_for_event
from goalkeeper.runtime.watch.selectors import selectors_of
from goalkeeper.runtime.watch.versions import VersionCheck

log = logging.getLogger(__name__)

LIST_TIMEOUT = 30.0
OPEN_TIMEOUT = 5.0

# The server ends each watch after this long. One that outlives it has gone silent.
_WATCH_SECONDS = (20, 30)
_REMOTE_WATCH_SECONDS = (8, 12)  # the way to another cluster has more that can drop one connection without a word
_SILENCE_GRACE = 5.0
_QUIET = 0.025
_ERROR_EVENT = b'{"type":"ERROR"'


class RelistNeeded(Exception):
    """The watch cannot go on from its resourceVersion. `event` is the server's 410 event, if it sent one."""

    def __init__(self, error: ApiError, event: bytes = b"") -> None:
        super().__init__(str(error))
        self.status = error.status
        self.event = event


def watch_seconds(*, is_remote: bool = False) -> int:
    """How long a new watch should last. It varies, so that watches are not all renewed at once."""
    return random.randint(*(_REMOTE_WATCH_SECONDS if is_remote else _WATCH_SECONDS))


class WatchConnection:
    """Tells the engine, through `report`, when a kind is listed, lost and caught up. It backs off after failures."""

    def __init__(
        self,
        kind: Kind,
        *,
        streams: ApiClient,
        tasks: BackgroundTasks,
        report: Callable[[Input], None],
        suspect: Callable[[], None],
        watch_id: int = 0,
        scope: WatchScope = EVERYTHING,
    ) -> None:
        self.kind = kind
        self.scope = scope
        self.selectors = selectors_of(scope)
        self._id = watch_id
        self.resource = ""
        self.namespaced = False
        self.replicas_path = ""
        self.state: Literal["loading", "live", "lost"] = "loading"
        self.reason = ""  # why it was last lost
        self.is_refused = False  # it is lost, for lack of a right
        self.is_unserved = False  # it is lost, as the cluster does not serve its kind
        self.heard_at = time.monotonic()  # the last proof that the server serves this kind to us
        self.tried_at = time.monotonic()
        self._streams = streams
        self._tasks = tasks
        self._report = report
        self._suspect = suspect
        self._failures = 0
        self._in_outage = False
        self._versions = VersionCheck(kind)
        self._confirming = False
        self._hurry = asyncio.Event()  # set: drop the connection, or stop backing off
        self._response: aiohttp.ClientResponse | None = None
        self._activity = 0
        self._delivered = 0

    @property
    def path(self) -> str:
        """The kind's collection, in the scope's namespace or in all."""
        return path_of(self.kind.api_version, self.resource, self.scope.namespace if self.namespaced else "")

    @property
    def settled(self) -> bool:
        """Whether the engine has been told how this watch stands."""
        return self.state != "loading" and not self._confirming

    def confirm(self) -> None:
        """Reports `WatchSynced` or `WatchFailed`, as a connection made after this moment shows."""
        self._confirming = True
        self.reconnect()

    def reconnect(self) -> None:
        """Drops the watch, or ends a back-off, so that the consumer opens a new one."""
        self._hurry.set()
        if self._response is not None:
            self._response.close()

    def delivered(self, obj: Object) -> None:
        """Notes that the consumer has passed this object on to the engine."""
        self._versions.saw(obj)
        self._activity += 1
        version = obj["metadata"].get("resourceVersion", "")
        if version.isdecimal():
            self._delivered = int(version)

    def wrote(self, write: Write, answer: Json) -> None:
        """Notes a write to an object of this kind that has succeeded."""
        if self.scope.admits(write.target._replace(namespace=write.target.namespace or self.scope.namespace)):
            self._versions.wrote(write, answer)

    def listed(self, uids: tuple[str, ...], version: str) -> None:
        """Reports a listing whose objects have all been delivered."""
        log.debug("Listed %d of %s", len(uids), self.kind)
        self._recovered()
        self._report(
            ListCompleted(self.kind, self.resource, self.namespaced, uids, int(version), self.replicas_path, self._id)
        )

    def trying(self) -> None:
        """Notes that the consumer is still at work on this kind."""
        self.tried_at = time.monotonic()

    def begin_listing(self) -> None:
        """Notes that the consumer is about to ask for the first page of a listing."""
        self._versions.begin_listing()

    def got_page(self, page: Object, *, is_first: bool) -> None:
        """Notes a page of a listing, before its objects are delivered. Raises ClusterRestoredError."""
        self._versions.check(page)
        if not is_first:  # a first page proves nothing: a listing may fail after it for ever
            self.heard_at = time.monotonic()

    async def connect(
        self, version: str, open_stream: Callable[[], Awaitable[aiohttp.ClientResponse]]
    ) -> aiohttp.ClientResponse | None:
        """Opens a watch from `version`. After a failure it gives None when the next try is due, or raises RelistNeeded.

        Raises ClusterRestoredError if the server comes back from an outage behind what is known of it.
        """
        self.trying()
        self._hurry.clear()
        self._versions.resume_from(version)
        try:
            if self.state == "lost" and self._versions.is_enabled:
                self._versions.begin_listing()
                self._versions.check(await self._list_one(*self._versions.last_changed))
            return await open_stream()
        except ApiError as error:
            await self._watch_failed(error)
            return None

    async def lines(
        self, response: aiohttp.ClientResponse, content: aiohttp.StreamReader, seconds: int
    ) -> AsyncGenerator[bytes, None]:
        """The events of one watch. They end quietly when the next watch may be opened, or with RelistNeeded."""
        began = time.monotonic()
        failure, event = None, b""
        try:
            async with contextlib.aclosing(self._stream(response, content, seconds)) as lines:
                async for line in lines:
                    if line.startswith(_ERROR_EVENT):
                        status = orjson.loads(line)["object"]
                        failure = ApiError(status.get("code", 500), status.get("message", "the watch failed"))
                        event = line if failure.status == 410 else b""
                        break
                    self.heard_at = self.tried_at = time.monotonic()
                    self._failures = 0
                    yield line
        except ApiError as error:
            failure = error
        if failure is not None:
            await self._watch_failed(failure, event)
        elif not self._hurry.is_set() and time.monotonic() - began < 0.2:
            await asyncio.sleep(0.2)  # a server that ends every watch at once must not make us spin

    def begin_poll(self) -> bool:
        """Notes that a consumer that polls is about to read. Gives whether that read answers a `confirm`."""
        self._hurry.clear()
        return self._confirming

    async def end_poll(self, *, confirms: bool, pause: float) -> None:
        """Notes that the read's result has been delivered, and waits until the next is due."""
        self._failures = 0
        if confirms and not self._hurry.is_set():
            self._confirming = False
            self._report(WatchSynced(self.kind, self._id))
        await wait_for_event(self._hurry, pause)

    async def failed(self, error: ApiError) -> None:
        """Reports a failure, and waits until the next attempt is due."""
        if error.status == 0 and self.state == "live":
            self._suspect()
        self.is_refused, self.is_unserved = error.status == 403, error.status == 404
        self.lost(self._explain(error))
        if self._in_outage and not error.transient:  # a server that is just starting refuses for a moment
            self._failures = 0
        self._in_outage = error.transient
        ceiling = 3.0 if error.transient else 15.0
        delay = min(0.2 * 2**self._failures, ceiling) * random.uniform(0.7, 1)
        self._failures = min(self._failures + 1, 10)
        self._hurry.clear()
        self.tried_at = time.monotonic() + error.retry_after
        await asyncio.sleep(max(0.1, error.retry_after))
        await wait_for_event(self._hurry, delay)

    def lost(self, reason: str) -> None:
        """Reports that the cache of this kind cannot be trusted."""
        if self.state != "lost":
            metrics.WATCH_LOSSES.inc()
            log.warning("No watch: %s", reason)
        changed = self.state != "lost" or reason != self.reason or self._confirming
        self.state, self.reason, self._confirming = "lost", reason, False
        if changed:
            self._report(WatchFailed(self.kind, reason, self._id))

    async def _watch_failed(self, error: ApiError, event: bytes = b"") -> None:
        if error.status == 410 or "too large resource version" in str(error).lower():
            self.lost(f"catching up with {self.kind} after a gap in its watch")
            await asyncio.sleep(min(0.05 * 2**self._failures, 5))
            self._failures = min(self._failures + 1, 10)
            raise RelistNeeded(error, event)
        await self.failed(error)
        if error.status == 404:
            raise RelistNeeded(error)

    async def _stream(
        self, response: aiohttp.ClientResponse, content: aiohttp.StreamReader, seconds: int
    ) -> AsyncGenerator[bytes, None]:
        opened = time.monotonic()
        self._response = response
        proving = self._tasks.spawn(self._catch_up()) if self._confirming or self.state == "lost" else None
        rest = b""
        try:
            while not self._hurry.is_set():
                chunk = await _read(content, max(opened + seconds + _SILENCE_GRACE - time.monotonic(), 1))
                if not chunk:
                    if time.monotonic() - opened > seconds / 2:
                        self.heard_at, self._failures = time.monotonic(), 0
                    return
                self._activity += 1
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    yield line
        except TimeoutError:
            raise ApiError(0, "it went silent") from None
        except (aiohttp.ClientError, OSError) as error:
            if not self._hurry.is_set():
                raise self._streams.connection_failed(error, seconds) from None
        finally:
            self._response = None
            response.close()
            if proving is not None:
                proving.cancel()

    async def _catch_up(self) -> None:
        """Reports `WatchSynced` once a new watch has replayed what was missed: it is quiet, or past a new version."""
        head, quiet, rounds = None, 0, 0
        # Several short rounds, since one long one could pass while the event loop is busy and reads nothing.
        while quiet < (8 if self.state == "lost" else 3) and (head is None or self._delivered < head):
            before = self._activity
            await asyncio.sleep(_QUIET)
            quiet = quiet + 1 if self._activity == before else 0
            rounds += 1
            if head is None and quiet == 0 and rounds >= 4:
                head = await self._head()
        if not self._hurry.is_set():
            self._confirming = False
            self._recovered()
            self._report(WatchSynced(self.kind, self._id))

    async def _head(self) -> int | None:
        try:
            return version_of(await self._list_one())
        except ApiError:
            await asyncio.sleep(0.5)
            return None

    async def _list_one(self, namespace: str = "", name: str = "") -> Object:
        """Lists this object or any, with the server's current version. It avoids the pool, which could be dead."""
        path = path_of(self.kind.api_version, self.resource, namespace) if name else self.path
        # A label selector would make the server read on until it finds a match.
        query = {"limit": "1"} | selectors_of(WatchScope(name=name or self.scope.name))
        response = await self._streams.request("GET", path, query=query, accept=METADATA_LIST, timeout=OPEN_TIMEOUT)
        page: Object = response.body
        return page

    def _recovered(self) -> None:
        if self.state == "lost":
            log.info("Watching %s again", self.kind)
        self.state, self.is_refused = "live", False

    def _explain(self, error: ApiError) -> str:
        if error.status == 403 and self.resource:
            resource = ".".join(filter(None, (self.resource, self.kind.group)))
            if self.kind.cluster:
                place = f" in namespace {self.scope.namespace}" if self.namespaced and self.scope.namespace else ""
                cluster = cluster_name(self.kind.cluster)
                return f"the kubeconfig of cluster {cluster} may not list and watch {resource}{place}"
            if self.kind == NAMESPACE and self.scope.name:
                return f"the operator may not get Namespace {self.scope.name}: add that to its Role there"
            if not self.namespaced:
                return f"the operator may not list and watch {resource} at the cluster scope: that takes a ClusterRole"
            namespace = self.scope.namespace
            place = (
                f"namespace {namespace}: add that to its Role or" if namespace else "all namespaces: add that to its"
            )
            return f"the operator may not list and watch {resource} in {place} ClusterRole"
        if error.status == 404:
            return f"the cluster does not serve {self.kind}: check apiVersion and kind, or install its CRD"
        return f"cannot watch {self.kind}: {error}"


async def _read(content: aiohttp.StreamReader, seconds: float) -> bytes:
    async with asyncio.timeout(seconds):
        return await content.readany()
