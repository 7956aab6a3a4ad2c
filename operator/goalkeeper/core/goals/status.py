"""Builds the status of a Goal. It is only ever written: no decision reads it back."""

import heapq
import json
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from goalkeeper.api.status import MAX_LISTED_HOLDS, MAX_LISTED_INSTANCES
from goalkeeper.core.evaluation.authority import MAX_PRIORITY_LABEL, SCOPE_LABEL
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.neighbours import OVERDUE
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model.clock import timestamp
from goalkeeper.core.model.conditions import condition, phase_status, present
from goalkeeper.core.model.phases import InstanceStatus, Phase
from goalkeeper.core.model.rank import Level
from goalkeeper.core.model.text import joined, one_line
from goalkeeper.objects.identity import Object

MAX_LISTED_BYTES = 48_000

_Shown: TypeAlias = list[tuple[InstanceStatus, Instance]]


def goal_status(
    goal: Goal,
    instances: Iterable[Instance],
    holds: HoldTable,
    remark: str,
    stored: Object,
    wall: float,
    *,
    left_patched: str,
    is_overdue: bool,
) -> Object | None:
    """Gives the status, or None until every instance has seen the present spec, lest an old `Ready` pass for new."""
    shown: _Shown = []
    for instance in instances:
        status = instance.status
        if status is None and instance.delays_status and not is_overdue:
            return None
        if status is not None and (instance.matches or instance.record.state != "inactive" or status.message):
            shown.append((status, instance))
    worst = heapq.nsmallest(
        MAX_LISTED_INSTANCES, shown, key=lambda each: (each[0].phase, not each[0].message, each[1].rank)
    )
    counts = Counter(status.phase for status, _ in shown)
    phase, message = _summary(goal, worst, counts)
    if is_overdue and phase < Phase.Met:
        message = joined(message, OVERDUE)
    elif is_overdue and not goal.tally.is_current:  # what it read has changed, so it may have drifted
        phase, message = Phase.Pending, OVERDUE
    message = one_line(joined(message, left_patched, remark, _remark_on_labels(goal)), 800)
    result = phase_status(phase.name, message, goal.generation, stored, wall)
    if problem := joined(_not_reverted(shown), one_line(left_patched, 800)):
        result["conditions"].append(condition("Reverted", False, "NotReverted", problem, goal.generation, stored, wall))
    details = {
        "priority": goal.rank.level.name,
        "scope": goal.rank.scope.name,
        "counts": {each.name: counts[each] for each in sorted(counts)},
        "instances": _within_size([_entry(status, instance, holds) for status, instance in worst]),
    }
    return result | present(details)


def _summary(goal: Goal, worst: _Shown, counts: Counter[Phase]) -> tuple[Phase, str]:
    if (whole := goal.whole_phase) is not None:
        return whole, {Phase.Invalid: goal.invalid, Phase.Unknown: goal.problem}.get(whole, "")
    if not worst:
        return Phase.Inactive, ""
    phase = worst[0][0].phase
    # A field that was not reverted is worth telling even while other instances are Met.
    status, instance = next((each for each in worst if each[0].message), worst[0]) if phase >= Phase.Met else worst[0]
    if instance.item is None or not status.message:
        return phase, status.message
    others = f" (and {counts[phase] - 1} more)" if phase < Phase.Met and counts[phase] > 1 else ""
    return phase, f"{instance.item.label}{others}: {status.message}"


def _not_reverted(shown: _Shown) -> str:
    affected = [
        instance
        for _, instance in shown
        if instance.revert_problem or instance.record.not_reverted or instance.lost_values
    ]
    if not affected:
        return ""
    first = min(affected, key=lambda instance: instance.rank)
    others = f" (and {len(affected) - 1} more instances)" if len(affected) > 1 else ""
    return one_line(joined(first.revert_problem, first.record.not_reverted, first.lost_values or ""), 800) + others


def _remark_on_labels(goal: Goal) -> str:
    labels, remarks, ceiling = goal.namespace_labels or {}, [], goal.authority.ceiling
    actions = (*goal.compiled.actions, *goal.compiled.release_actions) if goal.compiled else ()
    asked = (goal.asked_level, *(Level[each.transition.priority] for each in actions if each.transition.priority))
    if min(asked) < ceiling:
        by = f"the Namespace's {MAX_PRIORITY_LABEL}" if labels.get(MAX_PRIORITY_LABEL) in Level.__members__ else ""
        remarks.append(f"priority lowered to {ceiling.name} by {by or '--default-max-priority'}")
    for label, values in ((MAX_PRIORITY_LABEL, Level.__members__), (SCOPE_LABEL, ("environment", "workspace"))):
        if label in labels and labels[label] not in values:
            remarks.append(f"the Namespace's {label} is ignored: it must be one of {', '.join(values)}")
    return joined(*remarks)


def _entry(status: InstanceStatus, instance: Instance, holds: HoldTable) -> Object:
    record, item = instance.record, instance.item
    entry: Object = {"kind": item.kind, "namespace": item.namespace, "name": item.name} if item else {}
    entry |= {
        "phase": status.phase.name,
        "message": status.message,
        "active": record.state == "active",
        "expressions": dict(instance.expressions),
        "transition": instance.run and instance.run.transition,
        "holds": [] if holds.overruled(instance) else _listed_holds(instance),
        "intervention": status.intervention,
        "wouldWrite": list(status.would_write),
    }
    if status.approval:
        entry["approval"] = dict(zip(("request", "message", "expiresAt"), status.approval, strict=True))
    if status.overruled_by:
        entry["overruledBy"] = dict(zip(("goal", "criterion"), status.overruled_by, strict=True))
    if record.last_run:
        started_at, finished_at, outcome = record.last_run
        entry["lastRun"] = {
            "startedAt": timestamp(started_at),
            "finishedAt": timestamp(finished_at),
            "outcome": outcome,
        }
    return present(entry)


def _listed_holds(instance: Instance) -> list[str]:
    """Names each field once, also if several transitions set it."""
    listed: dict[str, None] = {}
    for hold in (hold for each in instance.record.holds.values() for hold in each):
        listed[one_line(str(hold), 200)] = None
        if len(listed) == MAX_LISTED_HOLDS:
            break
    return list(listed)


def _within_size(entries: list[Object]) -> list[Object]:
    size = 0
    for count, entry in enumerate(entries[1:], start=1):
        size += len(json.dumps(entry))
        if size > MAX_LISTED_BYTES:
            return entries[:count]
    return entries
