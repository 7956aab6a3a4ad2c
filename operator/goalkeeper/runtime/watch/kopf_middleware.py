"""Follows kopf's requests, to learn what kopf does not say: that a listing is complete, or a watch is in trouble.

kopf has a real aiohttp session, and gets every page and event that the server sends. Two things are changed for it.
A refused request looks like a failed connection, which kopf retries, where a 403 or a 5xx would end it. And JSON that
is nested too deeply for Python is cut, since one such object would end kopf each time that it lists.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from typing import Any, cast

import aiohttp

from goalkeeper.kube import nesting
from goalkeeper.kube.client import ApiClient
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Json, Object, uid_of
from goalkeeper.runtime.support.errors import ClusterRestoredError
from goalkeeper.runtime.watch.connection import LIST_TIMEOUT, OPEN_TIMEOUT, RelistNeeded, WatchConnection


class _DepthLimitedResponse(aiohttp.ClientResponse):
    _decoded: Json = None

    async def json(self, **_: Any) -> Json:
        if self._decoded is None:
            self._decoded = nesting.decode(await self.read())
        return self._decoded


class _EventStream:
    """The body of a watch response, read through its `WatchConnection`."""

    def __init__(self, content: aiohttp.StreamReader, lines: AsyncIterator[bytes]) -> None:
        self._content = content
        self._lines = lines

    def iter_chunked(self, _size: int) -> AsyncIterator[bytes]:
        return self._lines

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)


class _Listing:
    """The objects of one listing. kopf runs a task for each, so it is complete only when the last handler has run."""

    def __init__(self) -> None:
        self.uids: list[str] = []
        self.unseen: set[str] = set()
        self.all_seen = asyncio.Event()


class KopfMiddleware:
    """Tells each `WatchConnection` about kopf's lists and watches. `stop` ends this kopf, with the cause."""

    def __init__(
        self, streams: ApiClient, connections: Iterable[WatchConnection], stop: Callable[[Exception], None]
    ) -> None:
        self.session = streams.new_session(self._handle, response_class=_DepthLimitedResponse)
        self._streams = streams
        self._connections = list(connections)
        self._stop = stop
        self._listings: dict[WatchConnection, _Listing] = {}

    def listed_object_seen(self, connection: WatchConnection, obj: Object) -> None:
        """Notes that the handler of a listed object has run."""
        if listing := self._listings.get(connection):
            listing.unseen.discard(uid_of(obj))
            if not listing.unseen:
                listing.all_seen.set()

    async def _handle(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        connection = next((each for each in self._connections if request.url.path.endswith(each.path)), None)
        if connection is None:  # discovery
            async with self._streams.deadline(LIST_TIMEOUT):
                return await send(request)
        response = None
        try:
            if "watch" in request.url.query:
                response = await self._watch(connection, request, send)
            else:
                response = await self._list(connection, request, send)
        except RelistNeeded as error:
            self._relist(error)
        except ClusterRestoredError as error:
            self._stop(error)
            await asyncio.Event().wait()  # kopf must not try again before it is cancelled
        if response is None:
            raise aiohttp.ClientConnectionError
        return response

    async def _list(
        self, connection: WatchConnection, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse | None:
        is_first = "continue" not in request.url.query
        connection.trying()
        if is_first:
            connection.begin_listing()
        try:
            async with self._streams.deadline(LIST_TIMEOUT):
                response = await send(request)
                page = await response.json()
        except ApiError as error:
            await connection.failed(error)
            return None
        connection.got_page(page, is_first=is_first)
        if is_first:
            self._listings[connection] = _Listing()
        listing = self._listings[connection]
        uids = [uid_of(item) for item in page["items"]]
        listing.uids += uids
        listing.unseen.update(uids)
        return response

    async def _watch(
        self, connection: WatchConnection, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse | None:
        async def open_stream() -> aiohttp.ClientResponse:
            async with self._streams.deadline(OPEN_TIMEOUT):
                return await send(request)

        version, seconds = request.url.query["resourceVersion"], int(request.url.query["timeoutSeconds"])
        await self._finish_listing(connection, version)
        response = await connection.connect(version, open_stream)
        if response is not None:
            lines = self._lines(connection.lines(response, response.content, seconds))
            response.content = cast(aiohttp.StreamReader, _EventStream(response.content, lines))
        return response

    async def _lines(self, lines: AsyncGenerator[bytes, None]) -> AsyncIterator[bytes]:
        try:
            async with contextlib.aclosing(lines):
                async for line in lines:
                    yield nesting.shallow(line) + b"\n"
        except RelistNeeded as error:
            if error.event:
                yield error.event + b"\n"
            else:
                self._relist(error)

    def _relist(self, error: RelistNeeded) -> None:
        """Restarts kopf, which relists only after a 410 event. A kind that was gone (404) sends one on its return."""
        if error.status != 404:
            self._stop(error)

    async def _finish_listing(self, connection: WatchConnection, version: str) -> None:
        if listing := self._listings.get(connection):
            while listing.unseen:
                listing.all_seen.clear()
                await listing.all_seen.wait()
            del self._listings[connection]
            connection.listed(tuple(listing.uids), version)
