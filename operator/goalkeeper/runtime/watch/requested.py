"""The watches that the engine has asked for in one cluster."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from goalkeeper.core.model.effects import StartWatch, StopWatch, Write
from goalkeeper.core.model.inputs import Input, ListCompleted, ObjectDeleted, ObjectUpdated, Response
from goalkeeper.kube.client import ApiClient
from goalkeeper.objects.identity import API_VERSION, Kind, Object
from goalkeeper.runtime.support.background import BackgroundTasks
from goalkeeper.runtime.watch.connection import WatchConnection
from goalkeeper.runtime.watch.members import FilteredMembers
from goalkeeper.runtime.watch.reflector import Reflector
from goalkeeper.runtime.watch.trimming import trim, updated_with_managers

_SUSPECT_EVERY = 5.0

Deliver = Callable[[str, Object], None]


class RequestedWatches:
    """Starts and stops watches. After a network fault it renews the connections of `pools`."""

    def __init__(
        self,
        *,
        kube: ApiClient,
        streams: ApiClient,
        tasks: BackgroundTasks,
        feed: Callable[[Input], None],
        pools: Sequence[ApiClient] = (),
    ) -> None:
        self._kube = kube
        self._streams = streams
        self._tasks = tasks
        self._feed = feed
        self._pools = pools
        self._suspected_at = -_SUSPECT_EVERY
        self._connections: dict[tuple[Kind, int], WatchConnection] = {}
        self._by_kind: dict[Kind, list[WatchConnection]] = {}  # with those that a subclass makes
        self._reflectors: dict[tuple[Kind, int], asyncio.Task[Any]] = {}
        self._members: dict[Kind, FilteredMembers] = {}

    def watch(self, start: StartWatch) -> None:
        """Carries out `StartWatch`."""
        kind, scope, key = start.kind, start.scope, (start.kind, start.id)
        members = self._members.setdefault(kind, FilteredMembers(kind, self._deliver))
        has_listed = False

        def report(event: Input) -> None:
            nonlocal has_listed
            if isinstance(event, ListCompleted):
                has_listed = True
                members.on_listed(start.id, event.uids)
            self._feed(event)

        def admits(namespace: str, name: str) -> bool:
            return has_listed and scope.admits(kind.ref(namespace or scope.namespace, name))

        members.add(start.id, None if scope.is_filtered else admits)
        connection = self._connections[key] = self._new_connection(kind, report, watch_id=start.id, scope=scope)
        self._reflectors[key] = self._reflect(connection, partial(members.on_event, start.id))

    def unwatch(self, stop: StopWatch) -> None:
        """Carries out `StopWatch`."""
        self._reflectors.pop((stop.kind, stop.id)).cancel()
        connection = self._connections.pop((stop.kind, stop.id))
        connection.reconnect()  # closes its connection now, so that it reports no more
        self._by_kind[stop.kind].remove(connection)
        if not self._by_kind[stop.kind]:
            del self._by_kind[stop.kind]
        self._members[stop.kind].remove(stop.id)
        if stop.is_last:
            del self._members[stop.kind]

    def confirm(self, kind: Kind) -> None:
        """Carries out `ConfirmWatch`."""
        for connection in self._all():
            if connection.kind == kind and connection.state != "loading":
                connection.confirm()

    def answered(self, write: Write, answer: Response) -> None:
        """Notes how a write has ended: what it did must show in later listings, and silence may be a network fault."""
        if answer.ok:
            for connection in self._by_kind.get(write.target.type, ()):
                connection.wrote(write, answer.body)
        elif answer.status == 0 and write.timeout >= 1:  # a shorter timeout says nothing about the server
            self.suspect()

    def suspect(self) -> None:
        """Reconnects everything. When one connection has lost the server, the quiet ones may be dead too."""
        now = time.monotonic()
        if now - self._suspected_at >= _SUSPECT_EVERY:
            self._suspected_at = now
            for pool in self._pools:
                self._tasks.spawn(pool.distrust_connections())
            self.reconnect_all()

    def reconnect_all(self) -> None:
        """Has every live watch go on over a new connection."""
        for connection in self._all():
            if connection.state == "live":
                connection.reconnect()

    def _all(self) -> list[WatchConnection]:
        return list(self._connections.values())

    def _new_connection(self, kind: Kind, report: Callable[[Input], None], **options: Any) -> WatchConnection:
        connection = WatchConnection(
            kind, streams=self._streams, tasks=self._tasks, report=report, suspect=self.suspect, **options
        )
        self._by_kind.setdefault(kind, []).append(connection)
        return connection

    def _reflect(self, connection: WatchConnection, deliver: Deliver, **options: Any) -> asyncio.Task[Any]:
        reflector = Reflector(connection, kube=self._kube, streams=self._streams, deliver=deliver, **options)
        return self._tasks.spawn(reflector.run())

    def _deliver(self, event: str, obj: Object) -> None:
        if event == "DELETED":
            self._feed(ObjectDeleted(trim(obj)))
        else:
            self._feed(ObjectUpdated(trim(obj)) if obj["apiVersion"] == API_VERSION else updated_with_managers(obj))
