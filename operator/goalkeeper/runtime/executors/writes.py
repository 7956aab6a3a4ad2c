"""Sends the engine's API writes, each exactly once."""

import math
import re

import orjson

from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import Response
from goalkeeper.kube.client import JSON, MERGE_PATCH, ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.kube.shapes import fault_in_object
from goalkeeper.objects.identity import Json
from goalkeeper.runtime.watch.trimming import trim

_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

# verb: method, content type, subresource
_REQUESTS = {
    "strategic": ("PATCH", "application/strategic-merge-patch+json", ""),
    "merge": ("PATCH", MERGE_PATCH, ""),
    "apply": ("PATCH", "application/apply-patch+yaml; charset=utf-8", ""),
    "status": ("PATCH", MERGE_PATCH, "/status"),
    "create": ("POST", JSON, ""),
    "evict": ("POST", JSON, "/eviction"),
    "delete": ("DELETE", JSON, ""),
}


async def send_write(kube: ApiClient, write: Write, *, is_dry_run: bool = False) -> Response:
    """Sends a write. A failure, too, is a `Response`. The answer to a dry run may lack a version."""
    method, content_type, subresource = _REQUESTS[write.verb]
    target = write.target
    if write.subresource:
        subresource = f"/{write.subresource}"
    try:
        name = None if write.verb == "create" else target.name
        reply = await kube.request(
            method,
            path_of(target.api_version, write.resource, target.namespace, name) + subresource,
            _as_yaml(write.body) if write.verb == "apply" else write.body,
            query=_query(write),
            content_type=content_type,
            account=None if target.cluster else write.account,
            timeout=write.timeout,
        )
    except ApiError as error:
        return refused(write, error)
    if write.verb in ("delete", "evict"):  # the answer is the object or a Status, and nothing reads it
        return Response(write.id, reply.status)
    if not is_dry_run and (fault := fault_in_object(reply.body)):
        return Response(write.id, 502, message=f"its API gave a malformed answer ({fault})")
    return Response(write.id, reply.status, trim(reply.body))


def refused(write: Write, error: ApiError) -> Response:
    """Gives the response to a write that has failed."""
    return Response(write.id, error.status, _status_of(error), str(error))


def _status_of(error: ApiError) -> Json:
    """The server's Status. An overloaded server sends plain text, so its `Retry-After` is put where a Status has it."""
    if error.body is None and error.retry_after:
        return {"kind": "Status", "code": error.status, "details": {"retryAfterSeconds": math.ceil(error.retry_after)}}
    return error.body


def _as_yaml(body: Json) -> bytes:
    """Encodes the body of an apply. The library's own encoding would escape an emoji in a way that YAML refuses."""
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(body).decode()).encode()


def _query(write: Write) -> dict[str, str]:
    if write.verb in ("delete", "evict"):
        return {}
    query = {"fieldManager": write.manager}
    if write.verb != "status":
        query["fieldValidation"] = "Strict"
    if write.verb == "apply":
        query["force"] = "true"
    return query
