"""Keeps a record from being stored before another that it relies on.

The state is stored record by record, so a crash can keep any part of a save that has not been answered.
"""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from goalkeeper.core.model.effects import Emit, SaveState


@dataclass(slots=True, eq=False)
class _QueuedSave:
    save: SaveState
    followers: Collection[str]
    blocked_keys: int  # how many of its records wait for an earlier save


class SaveOrder:
    """Queues saves by key. One leaves once it is first for all of its records, so none can wait in a circle."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._queues: dict[str, dict[_QueuedSave, None]] = {}
        self._unanswered: dict[int | None, _QueuedSave] = {}

    def __bool__(self) -> bool:
        return bool(self._queues)

    def holds_back(self, key: str) -> bool:
        return key in self._queues

    def add(self, save: SaveState, followers: Collection[str] = ()) -> None:
        """Sends a save in its turn. No later value of the keys in `followers` leaves until it is answered."""
        queued = _QueuedSave(save, followers, sum(map(self.holds_back, save.records)))
        for key in (*save.records, *followers):
            self._queues.setdefault(key, {})[queued] = None
        if followers:
            self._unanswered[save.id] = queued
        if not queued.blocked_keys:
            self._emit(save)
            self._leave(queued, save.records)

    def take_answer(self, save_id: int) -> list[str]:
        """Sends the saves that have waited for this one, and gives the keys that are no longer held back."""
        queued = self._unanswered.pop(save_id, None)
        return self._leave(queued, queued.followers) if queued else []

    def clear(self) -> None:
        self._queues, self._unanswered = {}, {}

    def _leave(self, queued: _QueuedSave, keys: Iterable[str]) -> list[str]:
        freed, leaving = [], deque((queued, key) for key in keys)
        while leaving:
            queued, key = leaving.popleft()
            queue = self._queues[key]
            was_first = next(iter(queue)) is queued
            del queue[queued]
            if not queue:
                del self._queues[key]
                freed.append(key)
            elif was_first and key in (first := next(iter(queue))).save.records:
                first.blocked_keys -= 1
                if not first.blocked_keys:
                    self._emit(first.save)
                    leaving += ((first, each) for each in first.save.records)
        return freed
