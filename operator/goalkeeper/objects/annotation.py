"""The `goalkeeper.dev/saved-values` annotation: a copy of an object's saved values that people and commands can read.

Anyone who can edit the object can edit it, so the operator believes only its own state. Format 2 is

    {"version": 2, "object": {"group", "kind", "namespace", "name"}, "fields": [{"path", "value", "id", "owner", ...}]}

where each field is a SavedValue without its defaults. A value that does not fit is replaced by `"omitted": true`.
`object` also has `cluster`, the clusterId, if the operator runs in another one.
Format 1 has only `version` and `fields: [{path, value}]`.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import TypeAdapter

from goalkeeper.objects.digests import digest
from goalkeeper.objects.identity import Json, Object, cluster_identity, ref_of
from goalkeeper.objects.paths import ELEMENT, Path, identity_in, is_position, value_at, value_under
from goalkeeper.objects.saved_values import ANNOTATION, ANNOTATION_PATH, SavedValue

FORMAT_VERSION = 2
MAX_VALUE_BYTES = 32 * 1024
MAX_ANNOTATIONS_BYTES = 256 * 1024  # the API server's limit on all keys and values together

_MAX_BYTES = 128 * 1024
_HEADROOM = 1024  # for the annotations that controllers add
_SAVED_VALUE = TypeAdapter(SavedValue)
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


class AnnotatedValues(NamedTuple):
    """What an annotation holds."""

    version: int  # 0 if there is none, it cannot be read, or it was copied from another object
    values: list[SavedValue]  # in format 1 these have no owner, and no `written` to tell whether others changed them
    omitted: list[SavedValue]  # too large: all but the path, id and owner is in the operator's state alone


def read_annotation(obj: Object) -> AnnotatedValues:
    """Reads either format, and skips whatever is not well formed.

    To restore from the annotation alone, pass `values` and their ids to `plan_undo`. Values of format 1 need
    `as_if_in_place` first.
    """
    version, fields = _fields(obj)
    values: list[SavedValue] = []
    omitted: list[SavedValue] = []
    for number, field in enumerate(fields):
        try:
            saved = _SAVED_VALUE.validate_python(
                {"id": format_1_id(field["path"]), "number": number - len(fields), "value": None} | field
            )
            _check_paths(saved)
        except (ValueError, RecursionError):
            continue
        (omitted if field.get("omitted") else values).append(saved)
    return AnnotatedValues(version, values, omitted)


def annotated_ids(obj: Object) -> set[str]:
    """Gives the ids of the entries, at less cost than reading them."""
    return {field["id"] for field in _fields(obj)[1] if "id" in field}


def as_if_in_place(saved: SavedValue, obj: Object) -> SavedValue:
    """Lets a value of format 1 be restored over whatever the field holds now."""
    return saved if saved.written else replace(saved, written=(digest(value_at(obj, saved.path)),))


def annotation_text(obj: Object, values: Iterable[SavedValue], settled: Iterable[SavedValue] = ()) -> str | None:
    """Gives the annotation for `obj`, or None if it should have none. It always fits beside the other annotations.

    Entries that are there and are in neither list stay, since `goalkeeper revert` may be their only way back.
    """
    values = list(values)
    known = {key for saved in (*values, *settled) for key in (saved.id, format_1_id(saved.path))}
    fields = [field for field in _fields(obj)[1] if field.get("id", format_1_id(field["path"])) not in known]
    fields += [_SAVED_VALUE.dump_python(saved, mode="json", exclude_defaults=True) for saved in values]
    if not fields:
        return None
    others = (obj["metadata"].get("annotations") or {}).items()
    used = sum(_size(key) + _size(str(text)) for key, text in others if key != ANNOTATION)
    head = _encode({"object": _identity(obj), "version": FORMAT_VERSION})[:-1] + ',"fields":['
    room = min(MAX_ANNOTATIONS_BYTES - used - _HEADROOM, _MAX_BYTES) - _size(head)
    texts = _fitted(fields, room)
    return head + ",".join(texts) + "]}" if texts else None


def annotated(
    body: Object, current: Object, values: Iterable[SavedValue], settled: Iterable[SavedValue] = ()
) -> Object:
    """Adds the annotation to a merge or strategic patch of `current`. The patch is unchanged if it is up to date."""
    metadata, before = body.get("metadata", {}), current["metadata"].get("annotations") or {}
    changes = metadata.get("annotations", {})
    if changes is None:
        changes = dict.fromkeys(before)
    after = {key: text for key, text in (before | changes).items() if text is not None}
    after[ANNOTATION] = before.get(ANNOTATION, "")
    text = annotation_text({**current, "metadata": {**current["metadata"], "annotations": after}}, values, settled)
    if text == before.get(ANNOTATION) and ANNOTATION not in changes:
        return body
    return {**body, "metadata": {**metadata, "annotations": changes | {ANNOTATION: text}}}


def from_format_1(
    obj: Object, path: Sequence[str], before: str, written: Iterable[str], owner: str = ""
) -> SavedValue | None:
    """Turns a record of format 1 into a SavedValue, taking the value from the object's annotation.

    Gives None unless the annotation has a value at `path` whose digest is `before`. Equal records give equal ids.
    """
    path = tuple(path)
    fields = (field for field in _fields(obj)[1] if tuple(field["path"]) == path and not field.get("omitted"))
    field = next((field for field in fields if digest(field.get("value")) == before), None)
    if field is None:
        return None
    # Format 1 kept no order. A parent was always saved after the values under it, so it is undone first.
    saved = SavedValue(
        format_1_id(path), _with_protocols(obj, path), field.get("value"), owner, "", tuple(written), -len(path)
    )
    if path[-2:] == ("strategy", "type") and saved.value == "Recreate":
        defaults = (*path[:-1], "rollingUpdate")  # format 1 kept no side effects, and this one blocks the way back
        found = (digest(value_at(obj, defaults)),)
        effect = SavedValue(
            format_1_id(defaults) + "+", defaults, None, owner, "", found, -len(path), causes=(saved.id,)
        )
        return replace(saved, side_effects=(effect,))
    return saved


def _with_protocols(obj: Object, path: Path) -> Path:
    """In format 1, a port's step without a protocol also named the only port with that number."""
    steps: list[str] = []
    for step in path:
        entries = value_at(obj, tuple(steps))
        keys = identity_in(step) if step.startswith(ELEMENT) else None
        if isinstance(keys, dict) and isinstance(entries, list) and value_under(entries, step) is None:
            alike = [entry for entry in entries if all(value_under(entry, key) == keys[key] for key in keys)]
            if len(alike) == 1 and "protocol" in alike[0]:
                step = f'{step[:-1]},"?protocol":{_encode(alike[0]["protocol"])}}}'
        steps.append(step)
    return tuple(steps)


def _fields(obj: Object) -> tuple[int, list[Object]]:
    text = value_at(obj, ANNOTATION_PATH)
    if not text:
        return 0, []
    try:
        document = json.loads(text)
        _encode(document).encode()  # a lone surrogate could not be written back
    except (TypeError, ValueError, RecursionError):
        return 0, []
    version, fields = value_under(document, "version"), value_under(document, "fields")
    if version not in (1, FORMAT_VERSION) or not isinstance(fields, list):
        return 0, []
    if version == FORMAT_VERSION and document.get("object") != _identity(obj):
        return 0, []
    return int(version), [field for field in fields if _is_field(field)]


def _is_field(field: Json) -> bool:
    path = value_under(field, "path")
    if not (isinstance(path, list) and path and all(isinstance(step, str) for step in path)):
        return False
    return isinstance(field.get("id", ""), str)


def _check_paths(saved: SavedValue) -> None:
    """Raises ValueError if a step cannot be read."""
    write = saved.unconfirmed
    if not saved.path or (write and not write.path):
        raise ValueError("empty path")
    leaves = (step for leaf, _ in saved.leaves for step in leaf)
    for step in (*saved.path, *leaves, *(write.path + write.root if write else ())):
        if is_position(step):
            int(step[2:])
        elif step.startswith(ELEMENT):
            identity_in(step)
    for effect in saved.side_effects:
        _check_paths(effect)


def _fitted(fields: list[Object], room: int) -> list[str]:
    """Replaces the largest values by markers until all fits, and then leaves out markers."""
    texts = [_encode(field) for field in fields]
    sizes = [_size(text) + 1 for text in texts]
    total = sum(sizes)
    for index in sorted(range(len(fields)), key=lambda index: -sizes[index]):
        if sizes[index] <= MAX_VALUE_BYTES and total <= room:
            break
        marker = {key: value for key, value in fields[index].items() if key in ("id", "path", "owner")}
        texts[index] = _encode(marker | {"omitted": True})
        total += _size(texts[index]) + 1 - sizes[index]
    while texts and total > room:
        total -= _size(texts.pop()) + 1
    return texts


def _identity(obj: Object) -> dict[str, str]:
    """Identifies the annotated object, but not by its UID, which a restore from backup changes."""
    ref = ref_of(obj)
    identity = {"group": ref.type.group, "kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
    # Without the id, a command that is run in that cluster would take the values for those of a Goal that is gone.
    return identity | {"cluster": cluster[1:]} if (cluster := cluster_identity(ref.cluster)) else identity


def format_1_id(path: Sequence[str]) -> str:
    """Gives the id of a value of format 1, which had none of its own."""
    return digest(list(path))[:12]


def _size(text: str) -> int:
    return len(text.encode())
