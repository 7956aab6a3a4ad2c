"""Lists and watches one kind without kopf: a kind that is named at run time, Namespaces, RBAC or Tasks."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from goalkeeper.kube import nesting
from goalkeeper.kube.client import JSON, METADATA, METADATA_LIST, ApiClient
from goalkeeper.kube.errors import ApiError
from goalkeeper.kube.shapes import fault_in_object
from goalkeeper.objects.identity import Object, uid_of
from goalkeeper.runtime.support.background import wait_until
from goalkeeper.runtime.watch.connection import LIST_TIMEOUT, OPEN_TIMEOUT, RelistNeeded, WatchConnection, watch_seconds
from goalkeeper.runtime.watch.discovery import discover

log = logging.getLogger(__name__)

# How many objects of a burst are taken before others get the event loop. This must outpace the engine's writes,
# or their echoes pile up in front of the event that a critical Goal waits for.
_BURST = 64
_PAGE_BYTES = 256 * 1024  # about 2 ms of decoding
_GIVE_WAY = 10.0  # seconds a page


class Reflector:
    """Calls `deliver` with each event's type (LISTED, ADDED, MODIFIED or DELETED) and its object.

    Its first listing pauses between pages until `may_load`.
    """

    def __init__(
        self,
        connection: WatchConnection,
        *,
        kube: ApiClient,
        streams: ApiClient,
        deliver: Callable[[str, Object], None],
        metadata_only: bool = False,
        may_load: Callable[[], bool] = lambda: True,
    ) -> None:
        self._connection = connection
        self._kube = kube
        self._streams = streams
        self._deliver = deliver
        self._metadata_only = metadata_only
        self._may_load = may_load
        self._page_size = 50
        self._taken = 0

    async def run(self) -> None:
        """Lists and watches until it is cancelled. Raises ClusterRestoredError."""
        connection = self._connection
        while True:
            try:
                connection.resource, connection.namespaced, connection.replicas_path = await discover(
                    self._kube, connection.kind
                )
                version = await self._list()
                while True:
                    version = await self._watch(version)
            except RelistNeeded:
                continue
            except ApiError as error:
                await connection.failed(error)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                # An aggregated API can answer anything, and one odd kind must not stop the others.
                if connection.state != "lost":
                    log.warning("Cannot read the answer for %s", connection.kind, exc_info=True)
                await connection.failed(ApiError(422, f"its API gave a malformed answer ({error!r})"))

    async def _list(self) -> str:
        uids: list[str] = []
        token = ""
        while True:
            page = await self._page(token)
            for item in page["items"]:
                uids.append(uid_of(item))
                await self._pass_on("LISTED", item)
            token = page["metadata"].get("continue")
            if not token:
                version: str = page["metadata"]["resourceVersion"]
                self._connection.listed(tuple(uids), version)
                return version

    async def _page(self, token: str) -> Object:
        """One page of a consistent listing, sized so that decoding it does not hold up the scheduler."""
        connection = self._connection
        if not token:
            connection.begin_listing()
        elif connection.state == "loading":
            await wait_until(self._may_load, _GIVE_WAY)
        query = {"limit": str(self._page_size)} | ({"continue": token} if token else {}) | connection.selectors
        accept = METADATA_LIST if self._metadata_only else JSON
        response = await self._kube.request("GET", connection.path, query=query, accept=accept, timeout=LIST_TIMEOUT)
        page: Object = response.body
        items = page["items"] = page.get("items") or []
        for item in items:
            item["apiVersion"], item["kind"] = connection.kind.api_version, connection.kind.kind
        if items:
            self._page_size = max(10, min(500, _PAGE_BYTES * len(items) // response.size))
        connection.got_page(page, is_first=not token)
        return page

    async def _watch(self, version: str) -> str:
        """Follows one watch to its end, and gives the version from which to go on."""
        connection, seconds = self._connection, watch_seconds(is_remote=bool(self._connection.kind.cluster))
        query = {"watch": "1", "allowWatchBookmarks": "1", "resourceVersion": version, "timeoutSeconds": str(seconds)}
        query |= connection.selectors
        accept = METADATA if self._metadata_only else JSON
        response = await connection.connect(
            version, lambda: self._streams.open(connection.path, query, accept=accept, timeout=OPEN_TIMEOUT)
        )
        if response is None:
            return version
        async with contextlib.aclosing(connection.lines(response, response.content, seconds)) as lines:
            async for line in lines:
                event = nesting.decode(line)
                if event["type"] == "ERROR":
                    raise ApiError(500, event["object"].get("message", "the watch failed"))
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    await self._pass_on(event["type"], event["object"])
        return version

    async def _pass_on(self, event: str, obj: Object) -> None:
        if fault := fault_in_object(obj):
            raise ValueError(fault)
        self._deliver(event, obj)
        self._connection.delivered(obj)
        self._taken += 1
        if self._taken % _BURST == 0:
            await asyncio.sleep(0)
