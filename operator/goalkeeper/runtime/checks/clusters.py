"""The requests of one check, each to the cluster that it is about."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import Permission, Response, ServiceAccount
from goalkeeper.core.model.watch_scope import WatchScope
from goalkeeper.kube.client import ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Kind, Object, Ref, cluster_name, in_cluster
from goalkeeper.objects.kinds import builtin
from goalkeeper.runtime.checks.access import CheckAccess
from goalkeeper.runtime.checks.dry_runs import CheckFailed, dry_run_client
from goalkeeper.runtime.executors.writes import send_write
from goalkeeper.runtime.watch.discovery import ServedKind, discover
from goalkeeper.runtime.watch.selectors import selectors_of

_REQUEST_COST = 0.001  # seconds; it keeps the requests of one namespace's checks to about 100 a second
_PAGE_BYTES = 64 * 1024  # about 2 ms of decoding and trimming
_ATTRIBUTES = ("verb", "group", "resource", "subresource", "namespace", "name")


class CheckedClusters:
    """Reads and makes dry runs. It holds no client that could do more. Any method may raise CheckFailed."""

    def __init__(self, access: CheckAccess) -> None:
        self.access = access
        self._served: dict[Kind, ServedKind] = {}
        self._honours_dry_runs: dict[Kind, bool] = {}
        self._worked = 0.0

    @contextmanager
    def working(self) -> Iterator[None]:
        """Counts the time of a block that does not wait."""
        began = time.thread_time()
        try:
            yield
        finally:
            self._worked += time.thread_time() - began

    async def pause(self) -> None:
        """Lets other work go first."""
        worked, self._worked = self._worked, 0.0
        await self.access.pause(worked)

    def client(self, key: str = "") -> ApiClient:
        """Gives the client for the cluster with this key."""
        return dry_run_client(partial(self._connect, key), cluster_name(key))

    async def discover(self, kind: Kind) -> ServedKind:
        """Raises ApiError if the cluster does not serve the kind."""
        if kind not in self._served:
            self._served[kind] = await discover(self.client(kind.cluster), kind)
        return self._served[kind]

    async def pages(self, kind: Kind, scope: WatchScope, account: ServiceAccount) -> AsyncIterator[list[Object]]:
        """Lists objects as the operator does, with its own rights. Raises ApiError.

        Someone who runs the command need not have those rights, and then reads with the account's.
        """
        try:
            async for page in self._pages(kind, scope, None):
                yield page
        except ApiError as error:
            if error.status != 403 or self.access.is_operator or kind.cluster:
                raise
            try:
                async for page in self._pages(kind, scope, account):
                    yield page
            except ApiError as refusal:
                raise CheckFailed(f"you may not list {kind}, and as its account: {refusal}") from None

    async def find(self, ref: Ref, account: ServiceAccount) -> Object | None:
        """Gives one object, or None if it is absent or terminating. Raises ApiError."""
        found = [
            obj async for page in self.pages(ref.type, WatchScope(ref.namespace, ref.name), account) for obj in page
        ]
        return next((obj for obj in found if "deletionTimestamp" not in obj["metadata"]), None)

    async def allows(self, permission: Permission) -> bool:
        kube = self.client(permission.cluster)
        attributes = {name: getattr(permission, name) for name in _ATTRIBUTES}
        try:
            return await kube.review(attributes, None if permission.cluster else permission.account)
        except ApiError as error:
            if self.access.is_operator:  # it may not impersonate the account, so the engine goes without the right too
                return False
            raise CheckFailed(str(error)) from None

    async def honours_dry_runs(self, kind: Kind) -> bool:
        """Gives False for an aggregated API with storage of its own making, which might carry out a dry run."""
        if kind not in self._honours_dry_runs and not builtin(kind):
            kube = self.client(kind.cluster)
            entries = (await kube.request("GET", path_of(kind.api_version))).body.get("resources") or ()
            # Only Kubernetes' own storage layer, which is what implements dry runs, publishes this hash.
            stored = (each for each in entries if each["kind"] == kind.kind and each.get("storageVersionHash"))
            self._honours_dry_runs[kind] = any(stored)
        return self._honours_dry_runs.get(kind, True)

    async def dry_run(self, write: Write) -> Response:
        response = await send_write(self.client(write.target.cluster), write, is_dry_run=True)
        is_object = response.ok and write.verb not in ("delete", "evict")
        return replace(response, body=in_cluster(response.body, write.target.cluster)) if is_object else response

    async def _pages(
        self, kind: Kind, scope: WatchScope, account: ServiceAccount | None
    ) -> AsyncIterator[list[Object]]:
        kube, served = self.client(kind.cluster), await self.discover(kind)
        namespace = scope.namespace if served.namespaced else ""
        identity = {"apiVersion": kind.api_version, "kind": kind.kind}
        if account is not None and scope.name and (namespace or not served.namespaced):  # it may get, and not list
            try:
                path = path_of(kind.api_version, served.resource, namespace, scope.name)
                yield [(await kube.request("GET", path, account=account)).body]
            except ApiError as error:
                if error.status != 404:
                    raise
            return
        path, query = path_of(kind.api_version, served.resource, namespace), {"limit": "20"} | selectors_of(scope)
        while True:
            response = await kube.request("GET", path, query=query, account=account)
            items = response.body.get("items") or []
            yield [in_cluster(each | identity, kind.cluster) for each in items]
            if not (token := response.body["metadata"].get("continue")):
                return
            query |= {"continue": token, "limit": str(max(10, min(500, _PAGE_BYTES * len(items) // response.size)))}

    async def _connect(self, key: str) -> ApiClient:
        self._worked += _REQUEST_COST
        await self.pause()
        return await self.access.connect(key) if key else self.access.kube
