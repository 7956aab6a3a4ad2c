"""Finds the entries of the saved-values annotation that nobody owns, and that lead back to nothing."""

from goalkeeper.objects.annotation import annotated_ids, read_annotation
from goalkeeper.objects.digests import same
from goalkeeper.objects.identity import Object
from goalkeeper.objects.paths import overlap, value_at
from goalkeeper.objects.places import Locator
from goalkeeper.objects.saved_values import SavedValue


def stale_entries(current: Object, values: list[SavedValue]) -> list[SavedValue]:
    """Gives those besides `values` whose field has its earlier value again, as a deleted item may leave them.

    One that overlaps another entry stays, since undoing that one may bring its patch back.
    """
    unknown = annotated_ids(current) - {saved.id for saved in values}
    if not unknown:
        return []
    annotation, locator = read_annotation(current), Locator()

    def is_back(entry: SavedValue) -> bool:
        path = locator.locate(entry, current)
        return not (isinstance(path, str) or entry.side_effects) and same(value_at(current, path), entry.value)

    back = {entry.id: entry for entry in annotation.values if entry.id in unknown and is_back(entry)}
    others = [entry.path for entry in (*annotation.values, *annotation.omitted) if entry.id not in back]
    return [entry for entry in back.values() if not any(overlap(entry.path, path) for path in others)]
