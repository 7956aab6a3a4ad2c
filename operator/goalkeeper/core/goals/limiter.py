"""Enforces a Goal's limits, which all of its instances share. Those that wait get their turn by rank."""

from collections.abc import Iterable

from goalkeeper.api.durations import format_duration
from goalkeeper.api.goal import Limits
from goalkeeper.core.goals.condition_timer import Burst
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.model import record_format
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.records import GoalRecord
from goalkeeper.core.scheduling.heap import Heap
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.objects.identity import Json

DEFAULT_LIMITS = Limits()


class Limiter:
    """Counts the instances that meet `when`, are active and are in a run.

    A restart counts the stored records, so one that frees a slot is stored before one that takes it. The next taker is
    not known yet, so the Goal's own record is stored between the two.
    """

    def __init__(
        self, goal: Goal, instances: Iterable[Instance], saves: SaveBuffer, timers: Timers, clock: Clock
    ) -> None:
        self._goal = goal
        self._instances = instances  # a live view
        self._saves = saves
        self._timers = timers
        self._clock = clock
        self.record = GoalRecord()
        self.halted = False
        self.is_stored = False
        self._burst: Burst | None = None
        self._triggered: dict[Instance, None] = {}
        self._active: dict[Instance, None] = {}
        self._running: dict[Instance, None] = {}
        self._awaiting_activation: Heap[Instance, tuple[str, ...]] = Heap()
        self._awaiting_run: Heap[Instance, tuple[str, ...]] = Heap()

    @property
    def limits(self) -> Limits:
        return self._goal.limits or DEFAULT_LIMITS

    @property
    def key(self) -> str:
        return self._goal.uid

    def stored_form(self) -> Json:
        return record_format.dump(self.record, self._clock)

    @property
    def halt_message(self) -> str:
        return f"haltAbove: more than {self._count(self.limits.halt_above)} instances meet `when`"

    @property
    def max_runs_message(self) -> str:
        return f"maxRuns: {self._count(self.limits.max_runs)} runs within {format_duration(self.limits.per)}"

    def note_when(self, instance: Instance, is_true: bool) -> None:
        """Counts an instance for `haltAbove`. One that turns Unknown goes on counting as it last did."""
        _include(self._triggered, instance, is_true)
        self._review_halt()

    def join_burst(self) -> Burst | None:
        """Gives the deadline that an instance shares with others, if a limit will choose between them."""
        limits, now = self.limits, self._clock.now
        shared = (limits.halt_above, limits.max_active, limits.max_running, limits.max_activations)
        if self._goal.item_kind is None or all(limit is None for limit in shared):
            return None
        if self._burst is None or not self._burst.is_open(now):
            self._burst = Burst(now, now)
        self._burst.last = now
        return self._burst

    def try_activate(self, instance: Instance) -> str:
        """Counts the activation, or gives the limit that stands in its way."""
        if self.halted:
            return self.halt_message
        if obstacle := self._activation_obstacle(instance):
            self._awaiting_activation.put(instance, instance.rank.item)
            return obstacle
        if self.limits.max_activations is not None:
            self.record.activation_times.append(self._clock.now)
            self._store_before(instance)
        else:
            self._take_slot(instance, self.limits.max_active)
        return ""

    def try_run(self, instance: Instance) -> str:
        """Lets an instance start a run, or gives the shared limit that stands in its way."""
        if self.halted:
            return self.halt_message
        if self._is_full(self._running, self.limits.max_running):
            self._awaiting_run.put(instance, instance.rank.item)
            return f"maxRunning: {self._count(self.limits.max_running)} instances are in a run"
        self._take_slot(instance, self.limits.max_running)
        return ""

    def next_run_allowed_at(self, instance: Instance) -> float:
        """Gives the time from which `maxRuns` allows another run."""
        instance.forget_runs_until(self._clock.now - self.limits.per)
        return self._next_allowed_at(instance.record.run_times, self.limits.max_runs)

    def stop_waiting(self, instance: Instance) -> None:
        self._awaiting_activation.discard(instance)
        self._awaiting_run.discard(instance)

    def recount(self, instance: Instance) -> None:
        """Counts an instance by its present state. It counts as active until its changes are undone."""
        record, limits = instance.record, self.limits
        is_running = record.state == "active" and record.run is not None
        self._count_slot(self._active, instance, record.state in ("adopted", "active", "reverting"), limits.max_active)
        self._count_slot(self._running, instance, is_running, limits.max_running)
        self.wake()

    def wake(self) -> None:
        """Wakes the best waiting instance if there is room for it. Its evaluation leads back here for the next."""
        if self._goal.limits is None:
            return
        self._review_halt()
        if first := self._awaiting_activation.first():
            if not self._activation_obstacle(first[0]):
                first[0].wake()
            elif (time := self._next_activation_at()) > self._clock.now:
                self._timers.set(self, time)
        if (first := self._awaiting_run.first()) and not self._is_full(self._running, self.limits.max_running):
            first[0].wake()

    def _count_slot(
        self, members: dict[Instance, None], instance: Instance, has_slot: bool, limit: int | str | None
    ) -> None:
        if limit is not None and not has_slot and instance in members and not self._goal.dry_run:
            instance.save_before(self)
        _include(members, instance, has_slot)

    def _take_slot(self, instance: Instance, limit: int | str | None) -> None:
        """Has the instance stored after any that has freed a slot and is not stored yet."""
        if limit is not None and self._saves.holds_back(self.key):
            self._store_before(instance)

    def _store_before(self, instance: Instance) -> None:
        if not self._goal.dry_run:
            self.is_stored = True
            instance.save_after(self)

    def _review_halt(self) -> None:
        limit = self.limits.halt_above
        halted = limit is not None and len(self._triggered) > self._count(limit)
        if halted != self.halted:
            self.halted = halted
            # When the operator was the one cut off, clusters return one by one, and the last few only seem to be down.
            starts_over = not halted and self._goal.compiled is not None and self._goal.compiled.reads_other_clusters
            for instance in self._instances:
                if starts_over and instance.record.state != "active":
                    instance.when_timer.reset()
                instance.wake()

    def _activation_obstacle(self, instance: Instance) -> str:
        limits = self.limits
        if instance not in self._active and self._is_full(self._active, limits.max_active):
            return f"maxActive: {self._count(limits.max_active)} instances are active"
        if self._next_activation_at() > self._clock.now:
            return f"maxActivations: {self._count(limits.max_activations)} within {format_duration(limits.per)}"
        return ""

    def _next_activation_at(self) -> float:
        times = self.record.activation_times
        while times and times[0] + self.limits.per <= self._clock.now:
            del times[0]
        return self._next_allowed_at(times, self.limits.max_activations)

    def _next_allowed_at(self, times: list[float], limit: int | str | None) -> float:
        return 0.0 if limit is None or len(times) < self._count(limit) else times[-self._count(limit)] + self.limits.per

    def _is_full(self, members: dict[Instance, None], limit: int | str | None) -> bool:
        return limit is not None and len(members) >= self._count(limit)

    def _count(self, limit: int | str | None) -> int:
        return max(self._goal.matches * int(limit[:-1]) // 100, 1) if isinstance(limit, str) else limit or 0


def _include(members: dict[Instance, None], instance: Instance, is_member: bool) -> None:
    if is_member:
        members[instance] = None
    else:
        members.pop(instance, None)
