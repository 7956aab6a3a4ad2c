"""Stores the statuses of Probes. The engine has heard of each already, so no repair waits for this."""

import asyncio
import logging
from collections.abc import Callable
from typing import Protocol

from goalkeeper.kube.client import FIELD_MANAGER, JSON_PATCH, METADATA, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Object, Ref, version_of
from goalkeeper.runtime.support.background import BackgroundTasks, wait_until

log = logging.getLogger(__name__)

_CONCURRENCY = 4
_AFTER_REPAIRS = 0.05  # a changed phase may have just started one
_LONGEST_DEFERRAL = 1.0
_RETRY = 2.0


class StatusSource(Protocol):
    ref: Ref
    uid: str

    def status_to_store(self) -> Object | None: ...
    def note_stored(self, status: Object, version: int) -> None: ...


class ProbeStatusWriter:
    """Writes one status at a time in each namespace, so that many changes in one hold up no other."""

    def __init__(
        self, kube: ApiClient, tasks: BackgroundTasks, *, may_act: Callable[[], bool], urgent: Callable[[], bool]
    ) -> None:
        self._kube = kube
        self._tasks = tasks
        self._may_act = may_act
        self._urgent = urgent
        self._waiting: dict[str, dict[Ref, StatusSource]] = {}
        self._slots = asyncio.Semaphore(_CONCURRENCY)
        self._is_failing = False

    def changed(self, probe: StatusSource) -> None:
        """Has the Probe's status stored, unless it is already."""
        if probe.status_to_store() is not None:
            namespace = probe.ref.namespace
            if namespace not in self._waiting:
                self._waiting[namespace] = {}
                self._tasks.spawn(self._write_all(namespace))
            self._waiting[namespace][probe.ref] = probe

    async def _write_all(self, namespace: str) -> None:
        waiting = self._waiting[namespace]
        await asyncio.sleep(_AFTER_REPAIRS)
        while waiting:
            probe = waiting.pop(next(iter(waiting)))
            try:
                async with self._slots:
                    await wait_until(lambda: not self._urgent(), _LONGEST_DEFERRAL)
                    await self._write(probe)
            except ApiError as error:
                if error.status != 404 and not self._is_failing:
                    self._is_failing = True
                    log.warning("Cannot write the status of %s: %s", probe.ref, error)
                waiting.setdefault(probe.ref, probe)
                await asyncio.sleep(max(error.retry_after, _RETRY))
        del self._waiting[namespace]

    async def _write(self, probe: StatusSource) -> None:
        ref, status = probe.ref, probe.status_to_store()
        if status is None or not self._may_act():
            return
        reply = await self._kube.request(
            "PATCH",
            path_of(ref.api_version, f"{ref.kind.lower()}s", ref.namespace, ref.name) + "/status",
            [
                {"op": "test", "path": "/metadata/uid", "value": probe.uid},
                {"op": "add", "path": "/status", "value": status},
            ],
            query=FIELD_MANAGER,
            content_type=JSON_PATCH,
            accept=METADATA,
        )
        self._is_failing = False
        probe.note_stored(status, version_of(reply.body))
        self.changed(probe)
