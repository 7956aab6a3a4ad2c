"""Reads and writes stored records.

Format 2 has `version` and `saved_at` in every record, and these keys:

    UID            a Goal's GoalRecord
    UID.DIGEST     an InstanceRecord of that Goal
    saved.DIGEST   the SavedValuesRecord of one object
    orphan.DIGEST  an OrphanRecord

Format 1 has no `version`, only the first two keys, and references as lists. It kept saved values in the targets'
annotations alone, with their digests in the instance's `debts`.
"""

from dataclasses import dataclass, field
from typing import TypeVar

from goalkeeper.core.model.adapters import adapter_for
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.hold import Hold
from goalkeeper.core.model.records import (
    AnnotatedOnly,
    GoalRecord,
    InstanceRecord,
    OrphanRecord,
    PendingRevert,
    SavedValuesRecord,
    by_key,
)
from goalkeeper.objects.annotation import format_1_id
from goalkeeper.objects.digests import digest
from goalkeeper.objects.identity import Json, Object, Ref
from goalkeeper.objects.paths import Path, overlap

VERSION = 2
SAVED_VALUES, ORPHAN = "saved", "orphan"

Record = TypeVar("Record", GoalRecord, InstanceRecord, SavedValuesRecord, OrphanRecord)

_TIMES = ("retry_at", "started_at", "transition_started_at")
_LISTS_OF_TIMES = ("run_times", "activation_times")


def instance_key(goal_uid: str, item: Ref | None) -> str:
    return f"{goal_uid}.{digest(item and item.digest_form)}"


def saved_values_key(target: Ref) -> str:
    return f"{SAVED_VALUES}.{digest(target.unversioned.digest_form)}"


def orphan_key(goal: Ref, item: Ref | None) -> str:
    return f"{ORPHAN}.{digest((goal.digest_form, item and item.digest_form))}"


def dump(record: GoalRecord | InstanceRecord | SavedValuesRecord | OrphanRecord, clock: Clock) -> Json:
    """Gives a record as it is stored."""
    stored = adapter_for(type(record)).dump_python(record, mode="json", exclude_defaults=True)
    return {"version": VERSION, "saved_at": clock.wall, **_shifted(stored, clock.wall_offset)}


def load(kind: type[Record], stored: Json, clock: Clock) -> Record:
    """Reads a record of either format. Raises ValueError."""
    header = adapter_for(_Header).validate_python(stored)
    if header.version > VERSION:
        raise ValueError(f"it has format {header.version}, which a later release wrote")
    # A record from the future means that the wall clock was set back. Its timers then go on from where they stood.
    shift = min(clock.wall - header.saved_at, 0.0) - clock.wall_offset
    record: Record = adapter_for(kind).validate_python(_shifted(stored, shift))
    if header.version == 1 and isinstance(record, InstanceRecord):
        _migrate(record, adapter_for(_Format1).validate_python(stored))
    return record


def saved_values_in_format_1(stored: Json, owner: str) -> list[SavedValuesRecord]:
    """Gives what an instance's record of format 1 says of saved values, with one record for each value."""
    if adapter_for(_Header).validate_python(stored).version != 1:
        return []
    return [
        SavedValuesRecord(
            debt.target,
            debt.uid,
            annotated_only=[AnnotatedOnly(format_1_id(debt.path), debt.path, debt.before, debt.written, owner)],
        )
        for debt in adapter_for(_Format1).validate_python(stored).debts
    ]


@dataclass
class _Header:
    version: int = 1
    saved_at: float = 0.0


@dataclass
class _Debt:
    target: Ref
    uid: str
    path: Path
    before: str = ""
    written: tuple[str, ...] = ()


@dataclass
class _Format1:
    """The fields of an instance's record that format 2 has replaced."""

    claims: dict[str, tuple[Hold, ...]] = field(default_factory=dict)
    debts: list[_Debt] = field(default_factory=list)
    rationed: bool = False


def _migrate(record: InstanceRecord, old: _Format1) -> None:
    record.holds, record.met_max_runs = old.claims, old.rationed
    holders: dict[Ref, list[tuple[str, Hold]]] = {}
    for name, holds in old.claims.items():
        for hold in holds:
            holders.setdefault(hold.target, []).append((name, hold))
    reverts = []
    for debt in old.debts:
        names = (name for name, hold in holders.get(debt.target, ()) if overlap(hold.path, debt.path))
        name = next(names, "")
        reverts.append(PendingRevert(debt.target, format_1_id(debt.path), name, spec=record.spec if name else ""))
    record.reverts = by_key(reverts)
    if "was not reverted" in record.note:
        record.not_reverted, record.note = record.note, ""


def _shifted(stored: Object, seconds: float) -> Object:
    if not seconds:
        return stored
    shifted = dict(stored)
    for name, value in stored.items():
        if name in _TIMES and value and isinstance(value, int | float):
            shifted[name] = value + seconds
        elif name in _LISTS_OF_TIMES:
            shifted[name] = [time + seconds for time in adapter_for(list[float]).validate_python(value)]
        elif name == "run" and isinstance(value, dict):
            shifted[name] = _shifted(value, seconds)
    return shifted
