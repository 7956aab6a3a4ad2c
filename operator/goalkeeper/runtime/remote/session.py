"""Carries out the engine's effects for one cluster key, across outages and changes of the kubeconfig."""

import asyncio
import copy
import logging
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from goalkeeper.core.model.effects import (
    ConfirmWatch,
    StartAccessReview,
    StartWatch,
    StopAccessReview,
    StopWatch,
    Write,
)
from goalkeeper.core.model.inputs import (
    Input,
    ListCompleted,
    ObjectDeleted,
    ObjectUpdated,
    Permission,
    Response,
    WatchFailed,
)
from goalkeeper.kube.client import ApiClient
from goalkeeper.objects.identity import Kind, cluster_name, in_cluster, remote_cluster_of
from goalkeeper.runtime.remote.kubeconfig import RemoteKubeconfig
from goalkeeper.runtime.remote.link import ClusterLink
from goalkeeper.runtime.remote.versions import GivenVersions
from goalkeeper.runtime.support.errors import ClusterRestoredError
from goalkeeper.runtime.support.redaction import without_exception_texts

log = logging.getLogger(__name__)

_RESTART_EVERY = 5.0

RemoteEffect: TypeAlias = StartWatch | StopWatch | ConfirmWatch | StartAccessReview | StopAccessReview


class ClusterRoute(NamedTuple):
    """A kubeconfig that has just been seen to lead to the cluster with this key."""

    key: str
    uid_digest: str
    kubeconfig: RemoteKubeconfig


class ClusterSession:
    """Remembers what the engine has asked for. Without a route its watches have failed, and no write is sent.

    `retire` is given each link that has ended, and `idle` is called when nothing is asked of it any more.
    """

    def __init__(
        self,
        key: str,
        *,
        feed: Callable[[Input], None],
        suspect: Callable[[], None],
        retire: Callable[[ClusterLink], None],
        idle: Callable[[], None],
    ) -> None:
        self.key = key
        self._feed = feed
        self._suspect = suspect
        self._retire = retire
        self._idle = idle
        self._route: ClusterRoute | None = None
        self._link: ClusterLink | None = None
        self._no_link = ""
        self._watches: dict[tuple[Kind, int], StartWatch] = {}
        self._permissions: dict[Permission, None] = {}
        self._writes = 0
        self._versions = GivenVersions()
        self._restarted_at = -_RESTART_EVERY

    @property
    def is_idle(self) -> bool:
        return not (self._watches or self._permissions or self._writes)

    @property
    def kube(self) -> ApiClient | None:
        """Its connections, while it has a route."""
        return self._link.kube if self._link else None

    def set_route(self, route: ClusterRoute | None, otherwise: str) -> None:
        """Connects or disconnects. `otherwise` says why there is no route."""
        old, self._route = self._route, route
        if route is None:
            self._disconnect(otherwise)
        elif old is None or self._link is None or _destination(old) != _destination(route):
            self._disconnect("listing its objects again")
            self._connect()
        elif route != old:
            self._link.use_credentials_of(route.kubeconfig.config)

    def carry_out(self, effect: RemoteEffect) -> None:
        match effect:
            case StartWatch():
                self._watches[effect.kind, effect.id] = effect
                self._versions.follow(effect.kind)
            case StopWatch():
                del self._watches[effect.kind, effect.id]
                if effect.is_last:
                    self._versions.forget(effect.kind)
            case StartAccessReview():
                self._permissions[effect.permission] = None
            case StopAccessReview():
                self._permissions.pop(effect.permission, None)
        if self._link is not None:
            _carry_out(self._link, effect)
        elif isinstance(effect, StartWatch | ConfirmWatch):  # later, as the engine takes no input amid its effects
            asyncio.get_running_loop().call_soon(self._fail_watches, effect.kind)
        if self.is_idle:
            self._idle()

    async def send(self, write: Write) -> Response:
        self._writes += 1
        try:
            if self._link is None:
                return Response(write.id, 0, message=f"not sent: {self._no_link}")
            answer = await self._link.send(write)
            if answer.ok:
                self._versions.written(write.target, answer.body)
            return answer
        finally:
            self._writes -= 1
            if self.is_idle:
                self._idle()

    def _connect(self) -> None:
        if self._route is None or self._link is not None:
            return
        self._versions.begin_epoch()
        config = copy.copy(self._route.kubeconfig.config)  # the link changes its credentials
        link = self._link = ClusterLink(config, feed=self._pass_on, suspect=self._suspect)
        link.tasks.failure.add_done_callback(partial(self._restart, link))
        for start in self._watches.values():
            link.watches.watch(start)
        for permission in self._permissions:
            link.access.check(permission)

    def _disconnect(self, cause: str) -> None:
        self._no_link = f"cluster {cluster_name(self.key)}: {cause}"
        if (link := self._link) is not None:
            self._link = None
            link.stop()
            self._retire(link)
            self._fail_watches()

    def _fail_watches(self, only: Kind | None = None) -> None:
        for kind, watch in list(self._watches) if self._link is None else ():
            if only in (None, kind):
                self._feed(WatchFailed(kind, self._no_link, watch))

    def _restart(self, link: ClusterLink, failure: asyncio.Future[BaseException]) -> None:
        if link is not self._link:
            return
        error, ref = failure.result(), remote_cluster_of(self.key)
        if isinstance(error, ClusterRestoredError):
            log.warning("%s seems to be restored or rebuilt: %s", ref, error)
            self._disconnect("listing its objects again, as it seems to be restored or rebuilt")
        else:
            frames = without_exception_texts("".join(traceback.format_exception(error)))
            log.error("%s: internal error, please report it\n%s", ref, frames)
            self._disconnect(f"internal error, please report it: {type(error).__name__}")
        now = time.monotonic()
        self._restarted_at = max(now, self._restarted_at + _RESTART_EVERY)
        asyncio.get_running_loop().call_later(self._restarted_at - now, self._connect)

    def _pass_on(self, item: Input) -> None:
        """Marks objects with the key, so that no cluster can speak for another."""
        undone: list[ObjectDeleted] = []
        if isinstance(item, ObjectUpdated | ObjectDeleted):
            item = replace(item, object=in_cluster(item.object, self.key))
            if isinstance(item, ObjectUpdated):
                undone += self._versions.updated(item.object)
            else:
                self._versions.deleted(item.object)
        elif isinstance(item, ListCompleted):
            undone += self._versions.listed(item, self._watches[item.kind, item.watch].scope)
        for each in (*undone, item):
            self._feed(each)


def _destination(route: ClusterRoute) -> tuple[str, str, str | None]:
    return route.uid_digest, route.kubeconfig.address, route.kubeconfig.config.configuration.proxy


def _carry_out(link: ClusterLink, effect: RemoteEffect) -> None:
    match effect:
        case StartWatch():
            link.watches.watch(effect)
        case StopWatch():
            link.watches.unwatch(effect)
        case ConfirmWatch():
            link.watches.confirm(effect.kind)
        case StartAccessReview():
            link.access.check(effect.permission)
        case StopAccessReview():
            link.access.uncheck(effect.permission)
