import pytest

from goalkeeper.kube.shapes import fault_in_object


def service(**metadata):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db", "resourceVersion": "7", **metadata}}


def test_an_object_needs_only_its_type_name_and_version():
    assert fault_in_object(service()) == fault_in_object(service(labels=None, annotations={"a": ""})) == ""


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("resourceVersion", each) for each in (None, 7, "", "x", "-1", "7\n", "\u0667", "9" * 20)),
        ("generation", "1"),
        ("namespace", []),
        ("uid", {}),
        ("labels", 3),
        ("annotations", {"a": None}),
    ],
)
def test_a_malformed_field_is_named(field, value):
    assert f"metadata.{field} is not" in fault_in_object(service(**{field: value}))


@pytest.mark.parametrize("answer", [None, [], "ok", {"kind": "Status"}, service(name=[]), service() | {"metadata": 1}])
def test_what_is_no_object_is_refused(answer):
    assert "lacks" in fault_in_object(answer)
