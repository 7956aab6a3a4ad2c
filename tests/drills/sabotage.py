"""Deliberate faults in the engine, patched in from outside, to show that the checks can fail.

`python sabotage.py NAME run ...` is `goalkeeper run ...` with one of them.
"""

import sys
import uuid
from dataclasses import replace
from unittest.mock import patch

from goalkeeper.core import holds
from goalkeeper.core.evaluation import queries, view
from goalkeeper.core.goals.deleted_items import DeletedItems
from goalkeeper.core.goals.dependencies import DependencyGraph
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.interventions import InterventionIndex
from goalkeeper.core.goals.limiter import Limiter
from goalkeeper.core.goals.reverts import Reverter
from goalkeeper.core.goals.run_hooks import InstanceHooks
from goalkeeper.core.goals.timeline import TimelineReporter
from goalkeeper.core.model.phases import Phase
from goalkeeper.core.model.rank import Level
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.tasks import claim
from goalkeeper.core.transitions.actions import approval
from goalkeeper.core.transitions.actions.base import Action
from goalkeeper.core.transitions.actions.delete import DeleteAction
from goalkeeper.core.transitions.identity import RunIdentity
from goalkeeper.incidents.log import IncidentLog
from goalkeeper.objects import identity
from goalkeeper.objects.identity import uid_of
from goalkeeper.objects.places import Locator


def ignore_priority():
    rank_of = Goal.rank_of
    return patch.object(Goal, "rank_of", lambda goal, item: rank_of(goal, item).at(Level.normal))


def ignore_holds():
    return patch.object(holds, "collides", lambda wanted, held: False)


def claim_blindly():
    task_write = claim.task_write

    def unconditional(entry, task, action, status):
        write = task_write(entry, task, action, status)
        return replace(write, body={"status": write.body["status"]}) if action == "claim" else write

    return patch.object(claim, "task_write", unconditional)


def ignore_limits():
    return patch.object(Limiter, "_is_full", lambda *_: False)


def skip_reverts():
    return patch.object(Reverter, "advance", lambda *_: None)


def use_own_rights():
    write = Action.write
    return patch.object(Action, "write", lambda *given, **named: replace(write(*given, **named), account=None))


def overlook(action):
    steering = InterventionIndex.steering

    def without_it(*given):
        found = steering(*given)
        return None if found and found.action == action else found

    return lambda: patch.object(InterventionIndex, "steering", without_it)


def take_any_answer():
    def answer(index, goal, *_):
        return next((each for each in index.on(goal) if each.action == "approve"), None)

    return patch.object(InterventionIndex, "answer", answer)


def reuse_requests():
    return patch.object(approval, "digest", lambda _: "0123456789")


def release_out_of_order():
    return patch.object(DependencyGraph, "release_obstacle", lambda *_: "")


def trust_unknown_probes():
    return patch.object(queries, "require_known", lambda *_: None)


def take_invalid_for_unreachable():
    require_known = view.require_known

    def lenient(ref, remote):
        if remote["status"]["phase"] == "Invalid":
            remote["status"] = remote["status"] | {"phase": "Unreachable"}
        require_known(ref, remote)

    return patch.object(view, "require_known", lenient)


def ignore_windows():
    return patch.object(Goal, "is_in_window", property(lambda goal: True))


def tell_names_of_a_cluster_apart():
    return patch.object(identity, "cluster_identity", lambda key: key)


def restore_by_position():
    return patch.object(Locator, "locate", lambda locator, saved, obj: saved.path)


def forget_keys_in_a_crash():
    new = RunIdentity.__new__

    def with_own_seed(cls, *given, **named):
        made = new(cls, *given, **named)
        return new(cls, *made[:2], uuid.uuid4().hex, *made[3:])

    return patch.object(RunIdentity, "__new__", with_own_seed)


def delete_blindly():
    return patch.object(
        DeleteAction, "_verb_and_body", lambda _, edit: ("delete", {"preconditions": {"uid": uid_of(edit.current)}})
    )


def hide_what_deleted_items_leave():
    return patch.object(DeletedItems, "left_patched", lambda *_: "")


def pass_on_no_values():
    return patch.object(DeletedItems, "pass_values_to", lambda *_: None)


def store_in_any_order():
    return patch.object(SaveBuffer, "store_first", lambda saves, owners, **_: list(map(saves.changed, owners)))


def leave_out_writes():
    return patch.object(InstanceHooks, "wrote", lambda *_: None)


def never_close():
    return patch.object(TimelineReporter, "review", lambda *_: None)


def forget_open_incidents():
    return patch.object(IncidentLog, "load", lambda *_: None)


def call_the_overruled_met():
    report = Instance.report

    def flattering(instance, status):
        report(instance, status._replace(phase=Phase.Met) if status and status.phase is Phase.Overruled else status)

    return patch.object(Instance, "report", flattering)


# Each with the invariants that may report it, and the state machine's casts that can show it.
SABOTAGES = {
    "rank": (ignore_priority, ("order", "holds"), ("ladder",)),
    "holds": (ignore_holds, ("holds",), ("duel",)),
    "claims": (claim_blindly, ("claims",), ("tasks",)),
    "limits": (ignore_limits, ("limits",), ("cordon",)),
    "reverts": (skip_reverts, ("reverts",), ("cordon",)),
    "rights": (use_own_rights, ("rights",), ("cordon",)),
    "pause": (overlook("pause"), ("interventions",), ("ladder",)),
    "release": (overlook("release"), ("interventions",), ("ladder",)),
    "answers": (take_any_answer, ("approvals",), ("gate",)),
    "requests": (reuse_requests, ("approvals",), ("gate",)),
    "dependsOn": (release_out_of_order, ("dependsOn",), ("chain",)),
    "probes": (trust_unknown_probes, ("sight",), ("probe",)),
    "credentials": (take_invalid_for_unreachable, ("sight",), ("outage",)),
    "windows": (ignore_windows, ("sight",), ("window",)),
    "aliases": (tell_names_of_a_cluster_apart, ("holds", "order", "reverts"), ("abroad",)),
    "entries": (restore_by_position, ("entries",), ("route",)),
    "keys": (forget_keys_in_a_crash, ("effects",), ("effects",)),
    "deletions": (delete_blindly, ("effects",), ("effects",)),
    "timeline": (leave_out_writes, ("incidents",), ("ladder",)),
    "closing": (never_close, ("incidents",), ("chain",)),
    "status": (call_the_overruled_met, ("status",), ("tug",)),
    "leftovers": (hide_what_deleted_items_leave, ("status",), ("drain",)),
    "heirs": (pass_on_no_values, ("reverts",), ("drain",)),
    "saves": (store_in_any_order, ("reverts",), ("drain",)),
    "resuming": (forget_open_incidents, ("incidents",), ()),
}

if __name__ == "__main__":
    from goalkeeper.cli.main import main

    with SABOTAGES[sys.argv.pop(1)][0]():
        main()
