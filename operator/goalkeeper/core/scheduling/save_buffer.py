"""Collects changed records, and decides when they are handed over to be stored."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import Emit, SaveState
from goalkeeper.core.model.inputs import Response
from goalkeeper.core.model.rank import Level, Rank
from goalkeeper.core.scheduling.actor import Actor
from goalkeeper.core.scheduling.save_order import SaveOrder
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.objects.identity import Json

GATHERING_TIME = 0.25


class Recorded(Protocol):
    """Whatever has a record in the operator's state."""

    @property
    def key(self) -> str: ...

    def stored_form(self) -> Json: ...


@dataclass(slots=True)
class _Batch:
    """The calls of `store_first` that can share one save."""

    first: dict[str, Recorded] = field(default_factory=dict)
    followers: dict[str, None] = field(default_factory=dict)
    critical: bool = False


class SaveBuffer:
    """A record is serialised only when it leaves, so a thousand changes to it cost one dump."""

    def __init__(self, scheduler: Scheduler, clock: Clock, emit: Emit) -> None:
        self._scheduler = scheduler
        self._clock = clock
        self._emit = emit
        self._changed: dict[str, Recorded | None] = {}
        self._urgent: dict[str, None] = {}
        self._lazily_due_at: float | None = None
        self._order = SaveOrder(emit)
        self._batch: _Batch | None = None
        self._held_back: dict[str, Recorded | None] = {}

    @property
    def due_at(self) -> float | None:
        return self._clock.now if self._urgent or self._batch else self._lazily_due_at

    @property
    def is_waiting(self) -> bool:
        """Whether any record has to wait until another is stored."""
        return bool(self._batch or self._order)

    def holds_back(self, key: str) -> bool:
        """Whether a change to this record would wait until another is stored."""
        return self._order.holds_back(key) or (self._batch is not None and key in self._batch.followers)

    def changed(self, owner: Recorded, *, urgent: bool = False) -> None:
        """Notes a change. An urgent one leaves at the end of this step, and others within `GATHERING_TIME`."""
        self._changed[owner.key] = owner
        if urgent:
            self._urgent[owner.key] = None
        else:
            self._schedule()

    def delete(self, key: str, *, may_wait: bool = False) -> None:
        """Deletes a record. With `may_wait` that goes along with the next save, so a cluster at rest sees no write."""
        self._changed[key] = None
        if not may_wait:
            self._schedule()

    def store_first(self, owners: Collection[Recorded], *, before: Collection[str], critical: bool = False) -> None:
        """Has these records stored before any change to others, so that a crash loses nothing that moves between them.

        Call it once `owners` have what they take over, and while the others still have it too.
        """
        first, batch = {owner.key: owner for owner in owners}, self._batch
        if batch and (any(key in batch.first for key in before) or any(key in batch.followers for key in first)):
            self._send_batch()
        batch = self._batch = self._batch or _Batch()
        batch.first |= first
        batch.followers |= dict.fromkeys(before)
        batch.critical |= critical

    def save_for(
        self, actor: Actor, owners: list[Recorded], rank: Rank, on_response: Callable[[Response], None]
    ) -> None:
        """Starts the save that a request of this rank waits for. A critical one carries only what is urgent."""
        self._send_batch()
        save_id, critical = self._scheduler.begin_save(actor, rank, on_response), rank.level is Level.critical
        for owner in owners:
            self.changed(owner, urgent=True)
        if any(self._order.holds_back(owner.key) for owner in owners):
            self._order.add(SaveState(self._take_now(owners), save_id, critical))
        else:
            self._emit(SaveState(self._take(self._urgent if critical else self._changed), save_id, critical))

    def flush(self, *, at_once: bool = False) -> None:
        """Hands over all changes, if one of them is due."""
        self._send_batch()
        due_at = self.due_at
        if due_at is not None and (at_once or due_at <= self._clock.now):
            is_urgent = at_once or bool(self._urgent)
            if records := self._take(self._changed):
                self._emit(SaveState(records, self._scheduler.new_id() if is_urgent else None))

    def receive_response(self, response: Response) -> None:
        """Lets the changes go that have waited for a save, if this is its answer."""
        for key in self._order.take_answer(response.id):
            if key in self._held_back:
                self._changed.setdefault(key, self._held_back.pop(key))
                self._urgent[key] = None

    def clear(self) -> None:
        self._changed, self._urgent, self._lazily_due_at = {}, {}, None
        self._batch, self._held_back = None, {}
        self._order.clear()

    def _schedule(self) -> None:
        if self._lazily_due_at is None:
            self._lazily_due_at = self._clock.now + GATHERING_TIME

    def _send_batch(self) -> None:
        if batch := self._batch:
            self._batch = None
            save = SaveState(self._take_now(batch.first.values()), self._scheduler.new_id(), batch.critical)
            self._order.add(save, batch.followers)

    def _take_now(self, owners: Iterable[Recorded]) -> dict[str, Json]:
        """Serialises these, even if they are held back. A deletion or a successor under the same key is still due."""
        records = {}
        for owner in owners:
            key = owner.key
            records[key] = owner.stored_form()
            self._held_back.pop(key, None)
            if self._changed.get(key) == owner:
                del self._changed[key]
                self._urgent.pop(key, None)
        return records

    def _take(self, keys: Iterable[str]) -> dict[str, Json]:
        """Serialises these changes, which include all urgent ones, and sets aside those that are held back."""
        records = {}
        for key in list(keys):
            owner = self._changed.pop(key)
            if self._order.holds_back(key):
                self._held_back[key] = owner
            else:
                records[key] = owner and owner.stored_form()
        self._urgent = {}
        if not self._changed:
            self._lazily_due_at = None
        return records
