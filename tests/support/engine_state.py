"""Walks all that an engine holds, whatever its classes are."""

from collections import deque
from enum import Enum
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType

import orjson

from goalkeeper.core.checkpoint.cache import _selections
from goalkeeper.core.checkpoint.checkpointer import read_checkpoint
from goalkeeper.core.checkpoint.wakeups import Ended
from goalkeeper.core.engine import Engine
from goalkeeper.core.goals.saved_values import ObjectRecord
from goalkeeper.core.scheduling.heap import Heap
from goalkeeper.journal import entries
from goalkeeper.objects.identity import ref_of

_CALLABLES = (FunctionType, MethodType, BuiltinMethodType, partial)
_PLAIN = (str, int, float, type(None), Enum, frozenset)
_ACTORS = ("Instance", "ForEachTracker", "TaskWorker", "TaskHousekeeper", "InterventionController")

# Fields that a checkpoint leaves out, because no decision rests on what they hold at a lull.
NOT_CAPTURED = {
    # Made from the spec
    *("Goal.compiled", "Handler.compiled", "Preload._queries", "Preload._actions", "ForEachTracker._query"),
    "ScheduleTimer._schedule",
    # Caches
    *("Selection._order", "DependencyGraph._cycles", "KindCache.trimmer", "Instance._transition_by_hold"),
    *("ObjectValues.prepared", "Sequencer.remote", "OrphanedReverts._by_target"),
    # For metrics
    *("Scheduler.preemptions", "Scheduler._last_level", "TaskIndex.outcomes", "TaskIndex.phases"),
    # Only for requests whose responses are taken in order, which calls are not
    *("Scheduler.evaluations_done", "InFlightRequest.evaluations_before", "InFlightRequest.started_at"),
    "InFlightRequest.rank",
    # Set before each use
    *(f"{actor}.{field}" for actor in _ACTORS for field in ("ready_since", "queued_rank")),
    *("Attempt.rank", "Run.actions"),
}
# Tables that are only looked up, or whose users sort them.
UNORDERED = {
    *("Subscriptions._subscribers", "Subscriptions._topics", "Selection.members", "_Index.objects"),
    *("Selection.where_results", "KindCache.managers", "KindCache.provisional", "Sequencer.in_flight"),
    *("HoldTable._wanted", "HoldTable._overruled", "HoldTable._by_object", "OrphanedReverts._pinned"),
    *("Limiter._triggered", "Limiter._active", "Limiter._running", "InstanceTally._failed_over"),
    *("InstanceTally._awaited", "InterventionIndex.by_ref", "InterventionIndex._by_goal"),
    *("DependencyGraph._goals", "DependencyGraph._edges", "DependencyGraph._dependents"),
    *("WriteBatch.done", "WriteBatch._admitted", "WriteBatch._failures", "WriteBatch._delays"),
    *("Store.loading", "TaskController._preloads", "TypeQueue.claimed", "TaskIndex.unfinished", "ClaimQueue._heads"),
}


def stored(checkpoint):
    """A checkpoint's parts as a reader of the journal gets them."""
    return [orjson.loads(entries.line(entries.STATE, part))[1] for part in checkpoint]


def restored(parts, settings):
    engine = Engine(settings)
    engine.restore(read_checkpoint(parts))
    return engine


def reachable(engine):
    """Every container, object and text that the engine keeps alive, apart from compiled specs."""
    found, pending = {}, [engine]
    while pending:
        value = pending.pop()
        if id(value) in found or isinstance(value, (*_CALLABLES, int, float, Enum)) or value is None:
            continue
        found[id(value)] = value
        if isinstance(value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, Heap):
            pending += (part for item in value.items() for part in item)
        elif isinstance(value, list | tuple | deque | set | frozenset):
            pending += value
        elif not isinstance(value, str):
            pending += _fields(value).values()
    return list(found.values())


def assert_same_state(live, copy):
    """Compares two engines field by field. A part that one has at several places must be one part in the other."""
    twins, pending, unordered = {}, deque([(live, copy, "Engine")]), deque()
    while pending or unordered:
        if pending:
            _compare(*pending.popleft(), live, twins, pending, unordered)
            continue
        one, other, place = unordered.popleft()  # by now, the parts that are its keys have been paired
        keys = {twins.get(id(key), key): key for key in one}
        assert keys.keys() == other.keys(), f"{place}: {list(one)} became {list(other)}"
        for twin, key in keys.items():
            is_table = place.endswith(("_Index.objects", "where_results", "_dependents", "Index._by_goal"))
            (unordered if is_table else pending).append((one[key], other[twin], f"{place}[]"))


def _compare(one, other, place, live, twins, pending, unordered):
    if isinstance(one, _CALLABLES) or (type(one) is dict and "apiVersion" in one and one == other):
        return
    if isinstance(one, _PLAIN):
        assert one == other, f"{place}: {one!r} became {other!r}"
        return
    if other is None and isinstance(one, ObjectRecord) and one.stored_form() is None:  # either deletes the record
        return
    if isinstance(other, Ended):
        twins[id(one)] = other
        assert all(one not in (*cache.watches.all, *_selections(cache)) for cache in live._store.kinds.values())
        return
    assert type(one) is type(other), f"{place}: {one!r} became {other!r}"
    if isinstance(one, Heap):
        one, other = ([entry[::2] for entry in sorted(heap._live.values())] for heap in (one, other))
    elif isinstance(one, dict):
        one, other = list(one.items()), list(other.items())
    if isinstance(one, list | tuple | deque | type({}.values())):
        assert len(one) == len(other), f"{place}: {one!r} became {other!r}"
        pending.extend((mine, theirs, place) for mine, theirs in zip(one, other, strict=True))
    elif id(one) in twins and type(one).__hash__ is object.__hash__:
        assert twins[id(one)] is other, f"{place}: is another {type(one).__name__}"
    elif id(one) not in twins:
        twins[id(one)] = other
        theirs = _fields(other)
        for name, value in _fields(one).items():
            field = f"{type(one).__name__}.{name}"
            if not _is_spent(one, field, live):
                (unordered if field in UNORDERED else pending).append((value, theirs[name], field))


def _is_spent(owner, field, engine):
    """Whether a field holds something that will never be used again."""
    match field:
        case "TaskAttempt._run":
            return owner.claim.ending is not None
        case "ObjectValues.followed":
            return owner.followed is None or owner.followed is not engine.get(ref_of(owner.followed))
        case "ManagedGoal.preload":
            return owner.goal.compiled is None
        case "Goal.namespace_labels" | "Goal._written":  # copies of what did not change its rank or its spec
            return True
        case "ObjectRecord.target":  # in whichever API version
            return True
    return False


def _fields(value):
    slots = [slot for base in type(value).__mro__ for slot in vars(base).get("__slots__", ())]
    names = [*getattr(value, "__dict__", ()), *slots]
    return {name: getattr(value, name) for name in names if f"{type(value).__name__}.{name}" not in NOT_CAPTURED}
