"""Sends a worker process's writes, all of which are to a Task's status."""

from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import Response
from goalkeeper.kube.client import JSON, JSON_PATCH, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import Json, Object, version_of
from goalkeeper.runtime.executors.writes import refused
from goalkeeper.runtime.watch.trimming import trim


async def send_status(kube: ApiClient, write: Write, task: Object | None) -> Response:
    """Sends a write as an update of `task`, which costs the API server less than a patch. Without one, it patches."""
    if task is not None and version_of(task) == version_of(write.body):
        method, content_type, body = "PUT", JSON, _updated(task, write.body)
    else:
        method, content_type, body = "PATCH", JSON_PATCH, _operations(write.body)
    target = write.target
    try:
        reply = await kube.request(
            method,
            path_of(target.api_version, write.resource, target.namespace, target.name) + "/status",
            body,
            query={"fieldManager": write.manager, "fieldValidation": "Ignore"},  # nobody would read a warning
            content_type=content_type,
            timeout=write.timeout,
        )
    except ApiError as error:
        return refused(write, error)
    return Response(write.id, reply.status, trim(reply.body))


def _updated(task: Object, patch: Object) -> Json:
    status = (task.get("status") or {}) | patch["status"]
    return task | {"status": {field: value for field, value in status.items() if value is not None}}


def _operations(patch: Object) -> Json:
    """Gives a JSON patch, since a merge patch would drop a null inside a result."""
    # The server treats these as in the merge patch: the metadata as preconditions, and a null field as a removal.
    return [
        {"op": "add", "path": f"/{part}/{field}", "value": value}
        for part in ("metadata", "status")
        for field, value in patch[part].items()
    ]
