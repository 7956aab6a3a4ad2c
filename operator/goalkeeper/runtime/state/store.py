"""The engine's durable records, in ConfigMaps of the operator's namespace. `layout.py` describes what is stored.

A key stays in the shard where it began, so no crash can lose it between two. Shards fill one after another: work
that starts together shares a shard, and whatever is saved during one commit goes out together in the next.

A save takes these steps:
1. A record that does not fit in its shard is stored in parts. From then on a pointer stands for it.
2. Each record is put into its shard, in memory.
3. The shards are committed, and the save is answered. A critical save is answered sooner, when its delta is stored.
4. Deltas and parts that the commit has outdated are deleted.

The first change of a term has every shard committed. That undoes a write of the last leader that has landed since the
listing, and stops or outdates one that is still on its way.
"""

import asyncio
import contextlib
import itertools
import logging
import secrets
import time
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, NamedTuple

from goalkeeper.core.model.effects import SaveState
from goalkeeper.core.model.inputs import Input, Response
from goalkeeper.kube.client import ApiClient
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Json, Object
from goalkeeper.runtime.state import layout
from goalkeeper.runtime.state.config_maps import StateConfigMaps, keep_trying
from goalkeeper.runtime.state.layout import Revision
from goalkeeper.runtime.state.parts import PartUpload
from goalkeeper.runtime.state.shard import Shard
from goalkeeper.runtime.support.background import BackgroundTasks

log = logging.getLogger(__name__)

_COALESCE = 0.5
# A commit costs more than the write that it is for. So in a series of saves, it waits for the next pause.
_SERIES_GAP = 0.25
_PAUSE = 0.005
_LONGEST_GATHER = 0.08
_ORPHAN_WAIT = 600.0
# Beyond these, a commit that many critical saves share is quicker than a delta for each.
_MAX_DELTAS = 32
_MAX_DELTA_BYTES = 64 * 1024


class _LargeRecord(NamedTuple):
    """A value that is not in its shard yet. It has no text if it cannot be encoded."""

    text: str | None
    revision: Revision
    since: Revision  # the shard has no value of this record from this revision on


class _PendingSave(NamedTuple):
    """A save with an id, until all of its records are in their shards."""

    save_id: int
    keys: tuple[str, ...]
    critical: bool
    waits_for: dict[str, Revision]


class _AfterCommit(NamedTuple):
    revisions: dict[Shard, Revision]
    callback: Callable[[], object]

    @property
    def is_due(self) -> bool:
        return all(shard.committed >= revision for shard, revision in self.revisions.items())


class ConfigMapStateStore:
    """Carries out `SaveState` for one term of leadership. Only critical work uses `critical_kube`."""

    def __init__(
        self,
        *,
        kube: ApiClient,
        critical_kube: ApiClient,
        namespace: str,
        tasks: BackgroundTasks,
        feed: Callable[[Input], None],
        may_act: Callable[[], bool],
        exclusive: bool,
    ) -> None:
        self._config_maps = StateConfigMaps(kube, namespace, may_act)
        self._critical_config_maps = StateConfigMaps(critical_kube, namespace, may_act)
        self._tasks = tasks
        self._feed = feed
        self._exclusive = exclusive
        self._term = 0
        self._changes = itertools.count(1)
        self._shards: dict[str, Shard] = {}
        self._untouched: list[Shard] = []  # those that were listed, until the first change
        self._filling: Shard | None = None
        self._homes: dict[str, Shard] = {}
        self._in_parts: dict[str, str] = {}  # the whole text of each record for which its shard has a pointer
        self._large: dict[str, _LargeRecord] = {}
        self._uploading: set[str] = set()
        self._pending: list[_PendingSave] = []
        self._unanswered: set[int] = set()
        self._after_commit: list[_AfterCommit] = []
        self._committing: dict[Shard, Revision] = {}  # with the revision to reach without delay
        self._deltas = 0
        self._saved_at = self._gather_until = 0.0
        self._running: set[asyncio.Task[Any]] = set()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def unsaved(self) -> int:
        """How many records have changes that are not in their shard's ConfigMap yet."""
        return len(self._large) + sum(len(shard.unsaved) for shard in self._shards.values())

    async def load(self) -> dict[str, Json]:
        """Reads every record, and tidies up after the last leader. After an ApiError, use a new store."""
        stored, version = await self._config_maps.list()
        records = layout.read_records(stored)
        # The resourceVersion also outranks a deposed leader whose only write is still on its way.
        self._term = max([version, *(layout.revision_of(each).term + 1 for each in stored)])
        for each in layout.with_role(stored, "shard"):
            self._shard(layout.name_of(each)).restore(each)
        for key, record in records.items():
            self._homes[key] = self._shard(record.shard)
            self._put(self._homes[key], key, record.text)
            if record.whole_text != record.text:
                self._in_parts[key] = record.whole_text
        for shard in self._shards.values():
            outdated = [key for key in shard.texts if self._homes.get(key) is not shard]
            for key in outdated:
                shard.put(key, None, self._next_revision())
                self._homes.setdefault(key, shard)
            if any(key in records for key in outdated):  # now, or this copy would come back once the other is deleted
                await shard.commit()
        self._outdate_deltas(layout.with_role(stored, "delta"))
        if orphans := layout.unused_parts(stored):
            self._spawn(self._delete_orphans(orphans))
        self._untouched = list(self._shards.values())
        self._flush_soon()
        return {key: record.value for key, record in records.items()}

    def save(self, save: SaveState) -> None:
        """Stores records. A save with an id is answered once its own records are stored, however long that takes."""
        for key, record in save.records.items():
            self._change(key, record, critical=save.critical)
        self._flush_soon()
        if save.id is not None:
            now = time.monotonic()
            is_in_series = not save.critical and now - self._saved_at < _SERIES_GAP
            self._saved_at, self._gather_until = now, now + _PAUSE if is_in_series else 0.0
            self._unanswered.add(save.id)
            large = {key: self._large[key].revision for key in save.records if key in self._large}
            self._pending.append(_PendingSave(save.id, tuple(save.records), save.critical, large))
        self._start_pending()

    def flush(self) -> None:
        """Commits every change now."""
        self._stop_timer()
        self._commit(self._shards.values())

    def abandon(self) -> None:
        """Ends the term. What is not stored yet never will be."""
        self._stop_timer()
        self._unanswered.clear()
        for task in self._running:
            task.cancel()

    def _outdate_deltas(self, deltas: list[Object]) -> None:
        """Rewrites every key of the last leader's deltas, so that none counts by the time the first is deleted."""
        for delta in deltas:
            for key, (home, _) in layout.entries_of(delta).items():
                self._shard(home).touch(self._next_revision(), key)
        self._delete_after_commit([layout.name_of(delta) for delta in deltas], self._shards.values())

    def _change(self, key: str, record: Json, *, critical: bool) -> None:
        if record is None:
            self._large.pop(key, None)
            if key in self._homes:
                self._put_whole(self._homes[key], key, None)
            return
        try:
            text = layout.encode(record)
        except TypeError as error:  # its text gives the cause, and no value
            if key not in self._large or self._large[key].text is not None:
                log.error("Cannot store the record %s, so the work that needs it waits: %s", key, error)
            self._set_large(key, None)
            return
        shard = self._home_of(key)
        if text == self._in_parts.get(key, shard.texts.get(key)):
            self._large.pop(key, None)
        elif shard.fits(key, text, critical=critical):
            self._large.pop(key, None)
            self._put_whole(shard, key, text)
        elif key not in self._large or self._large[key].text != text:
            self._set_large(key, text)
            if key not in self._uploading:
                self._uploading.add(key)
                self._spawn(self._upload(key))

    def _set_large(self, key: str, text: str | None) -> None:
        revision = self._next_revision()
        self._large[key] = _LargeRecord(text, revision, self._large[key].since if key in self._large else revision)

    def _put_whole(self, shard: Shard, key: str, text: str | None) -> None:
        self._in_parts.pop(key, None)
        self._put(shard, key, text)

    def _put(self, shard: Shard, key: str, text: str | None) -> None:
        earlier = shard.texts.get(key)
        if text != earlier:
            while self._untouched:
                self._untouched.pop().touch(self._next_revision())
            shard.put(key, text, self._next_revision())
            if parts := layout.parts_of(earlier):
                self._delete_after_commit(parts, [shard])

    async def _upload(self, key: str) -> None:
        """Stores the latest value of a large record, until there is no later one."""
        while (large := self._large.get(key)) and large.text is not None:
            upload = PartUpload(self._config_maps, key, large.text, is_wanted=partial(self._is_latest, key, large))
            # A later large value does not stop it, or a record that keeps changing would never be stored.
            if await upload.run() and key in self._large and self._large[key].since <= large.revision:
                self._in_parts[key] = large.text
                self._put(self._home_of(key), key, layout.pointer_to(upload.names))
                if self._is_latest(key, large):
                    del self._large[key]
                else:
                    self._large[key] = self._large[key]._replace(since=Revision(self._term, large.revision.change + 1))
                self._start_pending()
                self._flush_soon()
            else:
                self._spawn(self._config_maps.delete_unused(upload.names))
        self._uploading.discard(key)

    def _is_latest(self, key: str, large: _LargeRecord) -> bool:
        return key in self._large and self._large[key].revision == large.revision

    def _start_pending(self) -> None:
        """Goes on with each save whose records, or later values of them, are all in their shards."""
        pending, self._pending = self._pending, []
        for each in pending:
            if any(key in self._large and self._large[key].since <= at for key, at in each.waits_for.items()):
                self._pending.append(each)
                continue
            answer = partial(self._answer, each.save_id)
            if not each.critical:
                self._commit(self._shards.values())
                self._after(self._shards.values(), answer)
                continue
            homes = {key: self._homes[key] for key in each.keys if key in self._homes}
            self._store_delta({key: shard for key, shard in homes.items() if key in shard.unsaved}, answer)

    def _store_delta(self, homes: dict[str, Shard], answer: Callable[[], None]) -> None:
        """Answers when the delta is stored or its shards are, so a delta that fails or hangs only costs time."""
        self._after(homes.values(), answer)
        data = {key: layout.delta_entry(shard.name, shard.texts.get(key)) for key, shard in homes.items()}
        if not data or self._deltas >= _MAX_DELTAS or sum(map(len, data.values())) > _MAX_DELTA_BYTES:
            self._commit(homes.values())
            return
        name = layout.DELTA_PREFIX + secrets.token_hex(8)
        delta = layout.config_map(name, "delta", data, self._next_revision())
        revisions = {shard: shard.revision for shard in homes.values()}

        async def create() -> None:
            try:
                await self._critical_config_maps.create(delta)
                answer()
            except ApiError:
                self._commit(revisions)
            self._after_revisions(revisions, lambda: self._spawn(delete()))

        async def delete() -> None:
            await self._config_maps.delete_unused([name])
            self._deltas -= 1

        self._deltas += 1
        self._spawn(create())

    def _answer(self, save_id: int) -> None:
        if save_id in self._unanswered:
            self._unanswered.remove(save_id)
            self._feed(Response(save_id, 200))

    def _after(self, shards: Iterable[Shard], callback: Callable[[], object]) -> None:
        """Calls back once every change made to these shards so far is stored."""
        self._after_revisions({shard: shard.revision for shard in shards if shard.unsaved}, callback)

    def _after_revisions(self, revisions: dict[Shard, Revision], callback: Callable[[], object]) -> None:
        waiter = _AfterCommit(revisions, callback)
        if waiter.is_due:
            asyncio.get_running_loop().call_soon(callback)
        else:
            self._after_commit.append(waiter)

    def _delete_after_commit(self, names: list[str], shards: Iterable[Shard]) -> None:
        self._after(shards, lambda: self._spawn(self._config_maps.delete_unused(names)))

    def _commit(self, shards: Iterable[Shard]) -> None:
        for shard in shards:
            if shard.unsaved:
                if shard not in self._committing:
                    self._spawn(self._keep_committing(shard))
                self._committing[shard] = shard.revision

    async def _keep_committing(self, shard: Shard) -> None:
        while shard.committed < self._committing[shard]:
            await self._gather()
            keys = list(shard.unsaved)
            await keep_trying(f"state in ConfigMap {self._config_maps.namespace}/{shard.name}", shard.commit)
            for key in keys:  # a deleted key keeps its shard until the deletion is stored
                if key not in shard.texts and key not in shard.unsaved and self._homes.get(key) is shard:
                    del self._homes[key]
            due = [each for each in self._after_commit if each.is_due]
            self._after_commit = [each for each in self._after_commit if not each.is_due]
            for each in due:
                each.callback()
        del self._committing[shard]

    async def _gather(self) -> None:
        """Waits while saves keep coming. They pause once the engine needs an answer."""
        latest = time.monotonic() + _LONGEST_GATHER
        while (delay := min(self._gather_until, latest) - time.monotonic()) > 0:
            await asyncio.sleep(max(delay, 0.001))

    async def _delete_orphans(self, orphans: set[str]) -> None:
        """Waits first, since a commit of another process that points to them may still be under way."""
        await asyncio.sleep(_ORPHAN_WAIT)
        with contextlib.suppress(ApiError):
            stored, _ = await self._config_maps.list()
            await self._config_maps.delete_unused(orphans & layout.unused_parts(stored))

    def _next_revision(self) -> Revision:
        return Revision(self._term, next(self._changes))

    def _shard(self, name: str) -> Shard:
        if name not in self._shards:
            self._shards[name] = Shard(self._config_maps, name, self._homes.setdefault, exclusive=self._exclusive)
        return self._shards[name]

    def _home_of(self, key: str) -> Shard:
        if key not in self._homes:
            numbers = itertools.count()
            while self._filling is None or not self._filling.has_room:
                self._filling = self._shard(f"{layout.SHARD_PREFIX}{next(numbers)}")
            self._homes[key] = self._filling
        return self._homes[key]

    def _flush_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_COALESCE, self.flush)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.spawn(coroutine)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
