"""Takes a checkpoint of the whole engine, and restores one into a new engine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from pydantic import ValidationError

from goalkeeper.core.cache.permissions import PermissionCache
from goalkeeper.core.checkpoint.cache import capture_cache, restore_objects, restore_queries
from goalkeeper.core.checkpoint.fairness import capture_fairness, restore_fairness
from goalkeeper.core.checkpoint.goals import actors_of, capture_goals, compile_goals, owners_of_records, restore_goals
from goalkeeper.core.checkpoint.ids import ById, Ids
from goalkeeper.core.checkpoint.state import (
    VERSION,
    ChangedRecordEntry,
    Checkpoint,
    EngineEntry,
    GoalLevelEntry,
    Sections,
)
from goalkeeper.core.checkpoint.tasks import capture_tasks, compile_handlers, has_outdated_run, restore_tasks
from goalkeeper.core.checkpoint.wakeups import capture_wakeups, restore_wakeups
from goalkeeper.core.goals.controller import GoalController
from goalkeeper.core.model.adapters import adapter_for
from goalkeeper.core.model.rank import Level
from goalkeeper.core.scheduling.heap import Heap
from goalkeeper.core.tasks.controller import TaskController
from goalkeeper.objects.identity import Json, Object

_ENTRIES_A_PART = 100


@dataclass(eq=False)
class Checkpointer:
    """Captures and restores the engine's state.

    Works only at a lull, since a write that is queued or in flight is a callback, which is not data.
    """

    _goals: GoalController
    _tasks: TaskController
    _permissions: PermissionCache

    @property
    def is_at_lull(self) -> bool:
        """Whether no work is ready and nothing but calls is in flight."""
        scheduler = self._tasks.scheduler
        if scheduler.evaluations or scheduler.requests or scheduler.loading or self._goals.lifecycle.is_draining:
            return False
        if scheduler.slow_lanes.next_due() is not None:  # a write waits for a slot there
            return False
        is_writing = any(each.write or each.is_save for each in scheduler.sequencer.in_flight.values())
        return not (is_writing or self._goals.saves.is_waiting or has_outdated_run(self._tasks))

    def capture(self, *, is_loaded: bool, sweep_at: float | None) -> Iterator[Object]:
        """Makes shallow copies, and only reads the engine. The parts may be drawn later, on another thread."""
        goals, tasks, ids = self._goals, self._tasks, Ids()
        engine = EngineEntry(
            now=goals.clock.now,
            wall_offset=goals.clock.wall_offset,
            is_acting=goals.lifecycle.is_acting,
            acting_since=goals.lifecycle.acting_since,
            is_loaded=is_loaded,
            loading_until=goals.lifecycle.loading_until,
            sweep_at=sweep_at,
            last_id=tasks.scheduler.last_id,
            last_watch_id=goals.store.last_watch_id,
            saves_due_at=goals.saves.due_at,
            last_task_sequence=tasks.index._sequence,
            orphan_expiry_id=ids[goals.orphans],
            interventions_id=ids[goals.interventions],
            interventions_looked_at=goals.interventions.looked_at,
            may_delete_interventions_at=goals.interventions.may_delete_at,
        )
        stale, changed = goals.statuses._announced.copy(), goals.saves._changed.copy()
        return _in_parts(
            {
                "engine": [engine],
                **capture_cache(goals.store, self._permissions, ids),
                **capture_goals(goals, tasks.scheduler, ids),
                **capture_tasks(tasks, ids),
                **capture_fairness(tasks.scheduler, goals.neighbours, [*actors_of(goals), *tasks.workers], ids),
                **capture_wakeups(goals.subscriptions, tasks.timers, ids),
                "stale_statuses": (GoalLevelEntry(ref, level.name) for ref, level in stale.items()),
                "changed_records": (ChangedRecordEntry(key, owner is None) for key, owner in changed.items()),
            }
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        """Fills a new engine. Raises ValueError if the entries do not fit together."""
        try:
            self._restore(checkpoint)
        except KeyError as error:
            raise ValueError(f"it refers to {error.args[0]}, which it does not have") from None

    def _restore(self, checkpoint: Checkpoint) -> None:
        goals, tasks, scheduler, (engine,) = self._goals, self._tasks, self._tasks.scheduler, checkpoint.engine
        parts: ById = {engine.orphan_expiry_id: goals.orphans, engine.interventions_id: goals.interventions}
        goals.interventions.looked_at = engine.interventions_looked_at
        goals.interventions.may_delete_at = engine.may_delete_interventions_at
        goals.clock.now, goals.clock.wall_offset = engine.now, engine.wall_offset
        # 1. Load the cache and compile the specs, as a standby would.
        restore_objects(goals.store, checkpoint)
        compile_goals(goals, checkpoint)
        compile_handlers(tasks, checkpoint)
        restore_queries(goals.store, self._permissions, checkpoint, parts)
        # 2. Put the instances and the workers where they stood.
        goals.lifecycle.is_acting, goals.lifecycle.loading_until = engine.is_acting, engine.loading_until
        goals.lifecycle.acting_since = engine.acting_since
        goals.subscriptions._subscribers = {}  # nobody is to hear of what follows
        goals.subscriptions._topics = {}
        restore_goals(goals, scheduler, checkpoint, parts)
        restore_tasks(tasks, checkpoint, parts)
        # 3. Replace all that those steps have queued with what the recorded engine was waiting for.
        restore_wakeups(goals.subscriptions, tasks.timers, checkpoint, parts)
        restore_fairness(scheduler, goals.neighbours, checkpoint, parts)
        scheduler.evaluations, scheduler.last_id = Heap(), engine.last_id
        tasks.index._sequence = engine.last_task_sequence
        goals.statuses._announced = {each.ref: Level[each.level] for each in checkpoint.stale_statuses}
        saves, owners = goals.saves, owners_of_records(goals)
        saves.clear()
        saves._changed = {
            each.key: None if each.is_deleted else owners.get(each.key) for each in checkpoint.changed_records
        }
        saves._lazily_due_at = engine.saves_due_at


def read_checkpoint(parts: Iterable[Json]) -> Checkpoint:
    """Joins and checks the parts that `capture` gave, as JSON has stored them. Raises ValueError."""
    sections: dict[str, list[Json]] = {}
    for part in parts:
        match part:
            case {"version": int(version)} if version > VERSION:
                raise ValueError(f"it has version {version}, which a later release wrote")
            case {"version": int(), "section": str(name), "entries": list(entries)}:
                sections.setdefault(name, []).extend(entries)
            case _:
                raise ValueError("a part lacks its version, its section or its entries")
    try:
        checkpoint: Checkpoint = adapter_for(Checkpoint).validate_python(sections)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    return checkpoint


def _in_parts(sections: Sections) -> Iterator[Object]:
    for name, section in sections.items():
        entries = iter(section)
        while part := list(islice(entries, _ENTRIES_A_PART)):
            yield {"version": VERSION, "section": name, "entries": part}
