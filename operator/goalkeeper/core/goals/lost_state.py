"""Notices that stored state has been lost, from what is left elsewhere. It only reports, and decides nothing."""

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.deleted_items import UNTIL_NEXT_RELEASE, DeletedItems
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.instance_set import InstanceSet
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.transitions.edit import describe_fields
from goalkeeper.objects.annotation import read_annotation
from goalkeeper.objects.identity import Object
from goalkeeper.objects.paths import value_at
from goalkeeper.objects.saved_values import ANNOTATION_PATH
from goalkeeper.objects.saving import is_in_place

LOST_ACTIVATION = "it was active, but its state in the operator's namespace is lost or damaged, so it has started over"


def was_active(stored_status: Object) -> bool:
    """Gives whether the last status that was written shows an active instance."""
    return any(entry.get("active") for entry in stored_status.get("instances") or ())


def lost_values(
    view: View, instances: InstanceSet, instance: Instance, saved: SavedValueStore, deleted: DeletedItems
) -> str:
    """Names the fields that an observed object's annotation says this Goal has patched, and nobody will restore."""
    goal = instances.goal.ref
    owner = str(goal)
    for ref, obj in view.observed.items():
        if value_at(obj, ANNOTATION_PATH) and view.peek_whole(ref) is obj:
            entry, annotated = saved.get(ref), read_annotation(obj)
            known, kept = entry.ids() if entry else set(), deleted.value_ids(goal, ref, instances.by_item)
            in_place = (each for each in annotated.values if is_in_place(each, obj))
            unowned = [each for each in (*in_place, *annotated.omitted) if each.owner == owner and each.id not in known]
            if paths := [each.path for each in unowned if each.id not in kept]:
                cause = "the operator's state has lost the earlier value; `goalkeeper revert` can restore it"
                return f"{describe_fields(paths, ref)} will not be reverted: {cause}"
            if not instance.is_triggered and (paths := [each.path for each in unowned if not kept[each.id]]):
                return f"a deleted item's patch of {describe_fields(paths, ref)} {UNTIL_NEXT_RELEASE}"
    return ""
