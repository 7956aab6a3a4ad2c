import json
import random

import pytest

from goalkeeper.objects.digests import same
from goalkeeper.objects.paths import value_at
from goalkeeper.objects.saved_values import ANNOTATION
from goalkeeper.objects.stale_entries import stale_entries
from tests.unit.objects.editing import SHIFT, Editor, of, route, rule


def service(*roles):
    """Each role is patched in by an operator that has lost the state of the one before."""
    editor = Editor(of("v1", "Service", spec={"selector": {"role": "east"}}))
    for role in roles:
        editor.values = []
        editor.patch({"spec": {"selector": {"role": role}}})
    return editor


@pytest.mark.parametrize(("now", "stale"), [("west", []), ("theirs", []), ("east", ["east"])])
def test_an_entry_is_stale_only_if_its_field_is_back(now, stale):
    editor = service("west")
    editor.edit(lambda spec: spec["selector"].update(role=now))

    assert [entry.value for entry in stale_entries(editor.obj, [])] == stale
    assert stale_entries(editor.obj, editor.values) == []


def test_an_entry_stays_under_a_later_patch_that_wrote_its_value():
    assert stale_entries(service("west", "east").obj, []) == []


def test_a_list_entry_is_judged_where_it_has_moved_to():
    editor = Editor(route(rule("/", 90), rule("/api", 0)))
    editor.patch(sets=SHIFT)
    editor.edit(lambda spec: spec["rules"].insert(0, rule("/new", 90)))

    assert stale_entries(editor.obj, []) == []


def garbled(value, chance):
    if chance.random() < 0.04:
        return chance.choice((None, "", "x", "\0#7", -1, 99, [], {}, [[]], ["x"]))
    if isinstance(value, dict):
        return {key: garbled(each, chance) for key, each in value.items() if chance.random() > 0.02}
    return [garbled(each, chance) for each in value if chance.random() > 0.05] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(5))
def test_randomly_garbled_entries_stop_no_patch(seed):
    editor, chance = Editor(route(rule("/", 90), rule("/api", 50))), random.Random(seed)
    editor.patch(sets=SHIFT)
    annotations = editor.obj["metadata"]["annotations"]
    document = json.loads(annotations[ANNOTATION])

    for _ in range(100):
        annotations[ANNOTATION] = json.dumps(
            document | {"fields": [garbled(each, chance) for each in document["fields"]]}
        )
        assert all(same(entry.value, value_at(editor.obj, entry.path)) for entry in stale_entries(editor.obj, []))
