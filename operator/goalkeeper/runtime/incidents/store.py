"""The requests that read and write Incidents. Each raises ApiError."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from goalkeeper.kube.client import FIELD_MANAGER, JSON_PATCH, METADATA, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import API_VERSION, INCIDENT, Json, Object, Ref, ref_of

_RESOURCE = "incidents"
_PAGE_BYTES = 256 * 1024  # about 2 ms of decoding
_TIMEOUT = 5.0
_IS_OPEN = {"op": "test", "path": "/status/phase", "value": "Open"}


class IncidentStore:
    """Writes an Incident with one request. It leaves the metadata alone, since notification Goals annotate it."""

    def __init__(self, kube: ApiClient, may_act: Callable[[], bool]) -> None:
        self._kube = kube
        self._may_act = may_act
        self._open: set[Ref] = set()  # known to exist

    async def pages(self, namespace: str, phase: str) -> AsyncIterator[list[Object]]:
        """Lists the Incidents of one phase. An empty namespace means all."""
        query, limit = {"fieldSelector": f"status.phase={phase}"}, 10
        while True:
            path = path_of(API_VERSION, _RESOURCE, namespace)
            response = await self._kube.request("GET", path, query=query | {"limit": str(limit)})
            items = [each | {"apiVersion": API_VERSION, "kind": INCIDENT.kind} for each in response.body["items"]]
            if phase == "Open":
                self._open.update(map(ref_of, items))
            yield items
            if not (token := response.body["metadata"].get("continue")):
                return
            query["continue"], limit = token, max(10, min(200, _PAGE_BYTES * len(items) // response.size))

    async def put(self, incident: Object) -> None:
        """Creates an Incident, or replaces its status. An Open one that somebody has deleted is made again."""
        ref = ref_of(incident)
        first, second, cue = (self._patch, self._create, 404) if ref in self._open else (self._create, self._patch, 409)
        try:
            await first(ref, incident)
        except ApiError as error:
            if error.status != cue:
                raise
            await second(ref, incident)
        if incident["status"]["phase"] == "Open":
            self._open.add(ref)
        else:
            self._open.discard(ref)

    async def delete(self, ref: Ref) -> None:
        self._open.discard(ref)
        try:
            await self._send("DELETE", ref.namespace, ref.name)
        except ApiError as error:
            if error.status != 404:
                raise

    async def _create(self, ref: Ref, incident: Object) -> None:
        await self._send("POST", ref.namespace, None, incident, query=FIELD_MANAGER, accept=METADATA)

    async def _patch(self, ref: Ref, incident: Object) -> None:
        body = [{"op": "add", "path": "/status", "value": incident["status"]}]
        options = {"query": FIELD_MANAGER, "accept": METADATA, "content_type": JSON_PATCH}
        if incident["status"]["phase"] == "Open":
            # This may arrive after the next leader has closed the Incident. Only a leader gets to send it again.
            try:
                await self._send("PATCH", ref.namespace, ref.name, [_IS_OPEN, *body], **options)
                return
            except ApiError as error:
                if error.status != 422:
                    raise
        await self._send("PATCH", ref.namespace, ref.name, body, **options)

    async def _send(self, method: str, namespace: str, name: str | None, body: Json = None, **options: Any) -> None:
        if not self._may_act():
            raise ApiError(0, "this process is no longer sure to be the leader")
        path = path_of(API_VERSION, _RESOURCE, namespace, name)
        await self._kube.request(method, path, body, timeout=_TIMEOUT, **options)


def is_namespace_gone(error: ApiError) -> bool:
    """Whether a create was refused because its namespace is deleted, or is being deleted."""
    match error.body:
        case {"code": 404, "details": {"kind": "namespaces"}}:
            return True
        case {"details": {"causes": [{"reason": "NamespaceTerminating"}, *_]}}:
            return True
    return False
