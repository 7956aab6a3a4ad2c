"""Lets a field whose earlier value is already stored be patched again without waiting for a save.

All that a restart must then know is that the new value is Goalkeeper's own, and the annotation in the same write says
so. It is safe to believe that much: whoever forges it can only have their own edit replaced by the stored value.
"""

from dataclasses import replace

from goalkeeper.core.model.records import SavedValuesRecord
from goalkeeper.objects.annotation import annotated_ids, read_annotation
from goalkeeper.objects.digests import ABSENT, digest
from goalkeeper.objects.identity import Object
from goalkeeper.objects.paths import ELEMENT, value_at
from goalkeeper.objects.saved_values import ANNOTATION_PATH, SavedValue


def only_rewrites(before: SavedValuesRecord, after: SavedValuesRecord, current: Object, body: Object) -> bool:
    """Gives whether a patch only gives new values to plain fields that are saved, and its annotation says which.

    They must be annotated already. Then a revert has something to write, which stops a patch that outlives a crash.
    """
    annotation = value_at(body, ANNOTATION_PATH)
    if not annotation or '"omitted"' in annotation or len(before.values) != len(after.values):
        return False
    annotated = annotated_ids(current)
    return after.annotated_only == before.annotated_only and all(
        old == new
        or (_is_plain(new) and new.id in annotation and new.id in annotated and _is_same_but_for_the_write(old, new))
        for old, new in zip(before.values, after.values, strict=True)
    )


def with_annotated_rewrites(values: list[SavedValue], current: Object) -> list[SavedValue]:
    """Adds to each value what the annotation says was last written there, if that is what the field holds."""
    strange = {each.id for each in values if _is_plain(each) and not each.is_written(value_at(current, each.path))}
    if not strange:
        return values
    latest = {each.id: _last_written(each) for each in read_annotation(current).values if each.id in strange}
    return [
        replace(each, written=(*each.written, *latest[each.id]))
        if each.id in latest and digest(value_at(current, each.path)) in latest[each.id]
        else each
        for each in values
    ]


def _is_plain(saved: SavedValue) -> bool:
    """Gives whether it is a scalar outside any list, which no write can move or add defaults to."""
    is_scalar = isinstance(saved.value, str | int | float | bool)
    return is_scalar and not saved.subresource and not any(step.startswith(ELEMENT) for step in saved.path)


def _is_same_but_for_the_write(old: SavedValue, new: SavedValue) -> bool:
    is_settled = old.unconfirmed is None or not old.unconfirmed.is_first
    return is_settled and replace(new, written=old.written, unconfirmed=old.unconfirmed) == old


def _last_written(saved: SavedValue) -> tuple[str, ...]:
    return saved.written[-2:] if saved.written[-1:] == (ABSENT,) else saved.written[-1:]
