"""Leader election on a Lease. Clocks are never compared between processes: each times what it saw itself."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime

from goalkeeper.kube.client import FIELD_MANAGER, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Object, version_of
from goalkeeper.runtime.support.errors import ClusterRestoredError

log = logging.getLogger(__name__)

NAME = "goalkeeper"
_API_VERSION = "coordination.k8s.io/v1"
_DURATION = 15  # a standby takes a Lease that it has seen unchanged for this long
_VALIDITY = 10.0  # a leader acts for this long after it *sent* a renewal; the rest lets its last writes land
_RENEW_EVERY = 2.0
_POLL_EVERY = 0.5
_TIMEOUT = 3.0
_HEAD_START = 3.0  # after an outage the leader may renew first, which spares a takeover


class LeaderElector:
    """Competes for the Lease, and calls `changed` when it is won, lost, or renewed after a lapse.

    `term` changes whenever another process may have led in between. It is None while this one is a standby.
    """

    def __init__(
        self,
        kube: ApiClient,
        namespace: str,
        identity: str,
        *,
        changed: Callable[[], None],
        suspect: Callable[[], None],
    ) -> None:
        self.term: int | None = None
        self._kube = kube
        self._collection = path_of(_API_VERSION, "leases", namespace)
        self._identity = identity
        self._changed = changed
        self._suspect = suspect
        self._terms = 0
        self._valid_until = 0.0
        self._held: Object | None = None  # our own last write, while it is known to be the latest
        self._rival: Object = {}  # the spec last seen with another holder
        self._free_at = 0.0
        self._failing = False
        self._version = 0  # the latest that was read or written

    def valid(self) -> bool:
        """Whether this process holds the Lease, and no other can have taken it yet."""
        return time.monotonic() < self._valid_until

    async def run(self) -> None:
        """Takes the Lease when it is free, and renews it. Raises ClusterRestoredError."""
        while True:
            try:
                await self._attempt()
                self._failing = False
            except ApiError as error:
                self._held = None
                if error.status != 409:
                    self._note_failure(error)
            await asyncio.sleep(_RENEW_EVERY if self._held else _POLL_EVERY)

    async def release(self) -> None:
        """Lets a standby take over at once. Call it after `run` has been cancelled."""
        self._valid_until, self._version = 0.0, 0
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(1.5):
                while (lease := await self._read()) and lease["spec"].get("holderIdentity") == self._identity:
                    lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
                    try:
                        await self._write(lease)
                    except ApiError as error:
                        if error.status != 409:  # 409: a cancelled renewal has landed after all
                            raise

    async def _attempt(self) -> None:
        lease = self._held or await self._read()
        spec = (lease or {}).get("spec") or {}
        holder = spec.get("holderIdentity")
        if holder != self._identity:
            self._step_down()
            if holder and spec != self._rival:
                if holder != self._rival.get("holderIdentity"):
                    log.info("Standing by: %s leads", holder)
                self._rival = spec
                self._free_at = time.monotonic() + (spec.get("leaseDurationSeconds") or _DURATION)
            # An empty holder has let go. A deleted Lease is different: its holder may still be acting.
            if (holder or lease is None) and time.monotonic() < self._free_at:
                return
        await self._claim(lease, spec)

    async def _claim(self, lease: Object | None, spec: Object) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = spec | {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION, "renewTime": now}
        if spec.get("holderIdentity") != self._identity:
            claim |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        blank = {"apiVersion": _API_VERSION, "kind": "Lease", "metadata": {"name": NAME}}
        sent_at = time.monotonic()
        self._held = await self._write((lease or blank) | {"spec": claim})
        lapsed = not self.valid()
        self._valid_until = sent_at + _VALIDITY
        if self.term is None:
            self._terms += 1
            self.term = self._terms
        if lapsed:
            self._changed()

    def _step_down(self) -> None:
        if self.term is not None:
            self.term, self._valid_until = None, 0.0
            self._changed()

    def _note_failure(self, error: ApiError) -> None:
        if not self._failing:
            log.warning("Cannot reach the Lease: %s", error)
            if error.status == 0:
                self._suspect()
        self._failing = True
        if self._rival:
            self._free_at = max(self._free_at, time.monotonic() + _HEAD_START)

    async def _read(self) -> Object | None:
        try:
            lease: Object = (await self._kube.request("GET", f"{self._collection}/{NAME}", timeout=_TIMEOUT)).body
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        if version_of(lease) < self._version:
            raise ClusterRestoredError.went_back("the Lease", self._version, version_of(lease))
        self._version = version_of(lease)
        return lease

    async def _write(self, lease: Object) -> Object:
        exists = "resourceVersion" in lease["metadata"]
        method, path = ("PUT", f"{self._collection}/{NAME}") if exists else ("POST", self._collection)
        written: Object = (await self._kube.request(method, path, lease, query=FIELD_MANAGER, timeout=_TIMEOUT)).body
        self._version = version_of(written)
        return written
