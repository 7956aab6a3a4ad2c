"""The loop around the engine: inputs in, steps, effects out. It decides nothing."""

import asyncio
import time
from collections.abc import Callable

from goalkeeper.core.model.effects import Effect, HttpCall, SaveState, Write
from goalkeeper.core.model.inputs import Input
from goalkeeper.journal.recorder import Recorder
from goalkeeper.runtime.support import metrics
from goalkeeper.runtime.support.clock import SteadyClock

# An event takes a few rounds of the event loop to get from its socket to the engine, and all must fit in 5 ms.
_TURN = 0.0003
_ROUNDS = 3
_TASK_TURN = 0.001
_TICK = 0.001  # a finer clock would only fill the journal


class EngineDriver:
    """Runs the engine in short turns on the event loop. `ran` is called after each, and `fail` if the engine raises.

    An engine without Goals gets no critical work, so its turns are longer, begin at once and are not measured.
    """

    def __init__(
        self,
        recorder: Recorder,
        clock: SteadyClock,
        *,
        carry_out: Callable[[Effect], None],
        may_step: Callable[[], bool],
        ran: Callable[[], None],
        fail: Callable[[BaseException], None],
        has_goals: bool = True,
    ) -> None:
        self._recorder = recorder
        self._clock = clock
        self._carry_out = carry_out
        self._may_step = may_step
        self._ran = ran
        self._fail = fail
        self._has_goals = has_goals
        self._turn_seconds, self._rounds = (_TURN, _ROUNDS) if has_goals else (_TASK_TURN, 0)
        self._loop = asyncio.get_running_loop()
        self._now = 0.0
        self._scheduled = False
        self._looked_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at: float | None = None
        self._stopped = False

    def feed(self, item: Input) -> None:
        """Gives the engine an input, after the time."""
        if self._stopped:
            return
        try:
            self._tick(_TICK)
            self._recorder.handle(item)
        except Exception as error:
            self._crash(error)
        self.wake()

    def wake(self) -> None:
        """Schedules a turn."""
        if not self._scheduled:
            self._scheduled = True
            self._looked_at = time.perf_counter()
            self._loop.call_soon(self._turn_after, self._rounds)

    def stop(self) -> None:
        """Gives the engine no more inputs or turns."""
        self._stopped = True

    def _tick(self, resolution: float) -> None:
        if self._clock.now() - self._now > resolution:
            tick = self._clock.tick()
            self._now = tick.now
            self._recorder.handle(tick)

    def _turn_after(self, rounds: int) -> None:
        """Lets the events that are on their way reach the engine first, unless critical work is waiting already."""
        if rounds and not self._recorder.engine.urgent:
            self._loop.call_soon(self._turn_after, rounds - 1)
        else:
            self._turn()

    def _turn(self) -> None:
        self._scheduled = False
        if self._stopped:
            return
        began = time.perf_counter()
        if self._has_goals:
            metrics.LOOK_GAP.observe(began - self._looked_at)
        try:
            if self._work(began):
                self.wake()
                self._looked_at = began
            else:
                self._set_timer(self._recorder.engine.next_wake())
            self._ran()
        except Exception as error:
            self._crash(error)

    def _work(self, began: float) -> bool:
        """Steps until the turn is over. True if there may be more to do."""
        due = self._timer_at is not None and self._now < self._timer_at <= self._clock.now()
        self._tick(0 if due else _TICK)
        critical = self._dispatch()
        before = time.perf_counter()
        while not critical:
            if not self._may_step():
                return False
            progressed = self._recorder.step()
            critical = self._dispatch()
            if not progressed:
                return False
            after = time.perf_counter()
            if self._has_goals:
                metrics.SLICE_TIME.observe(after - before)
            if after - began > self._turn_seconds:
                break
            before = after
        return True

    def _dispatch(self) -> bool:
        """Carries out the engine's effects. True if a critical request now waits for the event loop to send it."""
        critical = False
        for effect in self._recorder.take_effects():
            self._carry_out(effect)
            if isinstance(effect, Write | HttpCall):
                critical |= effect.origin.level == "critical"
            elif isinstance(effect, SaveState):
                critical |= effect.critical
        return critical

    def _set_timer(self, at: float | None) -> None:
        if at == self._timer_at and self._timer is not None:
            return
        if self._timer is not None:
            self._timer.cancel()
        self._timer_at, self._timer = at, None
        if at is not None:
            # Waking each second at least tells the engine soon when the wall clock is set.
            self._timer = self._loop.call_later(min(max(at - self._clock.now(), _TICK), 1.0), self._ring)

    def _ring(self) -> None:
        self._timer = None
        self.wake()

    def _crash(self, error: Exception) -> None:
        """Stops for good, since the engine's state can no longer be trusted."""
        self._stopped = True
        self._fail(error)
