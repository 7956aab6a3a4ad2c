"""Notices that stored state has been lost, from what is left elsewhere. It only reports, and decides nothing."""

from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.deleted_items import DeletedItems
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.transitions.edit import describe_fields
from goalkeeper.objects.annotation import read_annotation
from goalkeeper.objects.identity import Object
from goalkeeper.objects.paths import value_at
from goalkeeper.objects.saved_values import ANNOTATION_PATH
from goalkeeper.objects.saving import is_in_place

LOST_ACTIVATION = "it was active, but its state in the operator's namespace is lost or damaged, so it has started over"
_LOST_VALUE = (
    "the operator's state has lost the earlier value, or keeps it for a deleted Goal that had taken the field over; "
    "`goalkeeper revert` can restore it"
)


def was_active(stored_status: Object) -> bool:
    """Gives whether the last status that was written shows an active instance."""
    return any(entry.get("active") for entry in stored_status.get("instances") or ())


def lost_values(view: View, goal: Goal, saved: SavedValueStore, deleted: DeletedItems) -> str:
    """Names the fields that an observed object's annotation says this Goal has patched, and the state does not know."""
    owner = str(goal.ref)
    for ref, obj in view.observed.items():
        if value_at(obj, ANNOTATION_PATH) and view.peek_whole(ref) is obj:
            entry, annotated = saved.get(ref), read_annotation(obj)
            known = (entry.ids() if entry else set()) | deleted.value_ids(goal.ref, ref)
            patched = [*(each for each in annotated.values if is_in_place(each, obj)), *annotated.omitted]
            # An entry from before someone set the field looks as if it were in place once that is patched anew.
            saved_anew = {each.path for each in patched if each.id in known}
            paths = [each.path for each in patched if each.owner == owner and each.path not in saved_anew]
            if paths:
                return f"{describe_fields(paths, ref)} will not be reverted: {_LOST_VALUE}"
    return ""
