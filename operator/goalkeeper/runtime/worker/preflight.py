"""Checks at the start that a worker process can do its work, so that it never idles in silence."""

import asyncio
from typing import NamedTuple

from goalkeeper.kube.client import ApiClient, path_of
from goalkeeper.kube.errors import ApiError
from goalkeeper.objects.identity import API_VERSION, GROUP, Object
from goalkeeper.runtime.support.errors import StartupError

_RIGHTS = (
    ("list", "tasks", ""),
    ("watch", "tasks", ""),
    ("patch", "tasks", "status"),
    ("list", "taskhandlers", ""),
    ("watch", "taskhandlers", ""),
)


class Preflight(NamedTuple):
    """The namespace's TaskHandlers, and whether the worker may also update a Task's status."""

    handlers: list[Object]
    may_update: bool


async def preflight(kube: ApiClient, namespace: str) -> Preflight:
    """Checks the worker's rights, and lists the TaskHandlers. Raises StartupError."""
    try:
        allowed = await asyncio.gather(*(_may(kube, namespace, *right) for right in _RIGHTS))
        missing = [
            f"{verb} {resource}/{subresource}".rstrip("/")
            for (verb, resource, subresource), is_allowed in zip(_RIGHTS, allowed, strict=True)
            if not is_allowed
        ]
        if missing:
            raise StartupError(
                f"this user may not {', '.join(missing)} in namespace {namespace}: "
                "`goalkeeper rbac` prints the Role for an external TaskHandler"
            )
        may_update = await _may(kube, namespace, "update", "tasks", "status")
        listing = await kube.request("GET", path_of(API_VERSION, "taskhandlers", namespace))
    except ApiError as error:
        cause = "Goalkeeper's CRDs are not installed" if error.status == 404 else error
        raise StartupError(f"cannot use {kube.server}: {cause}") from None
    return Preflight(listing.body["items"], may_update)


async def _may(kube: ApiClient, namespace: str, verb: str, resource: str, subresource: str) -> bool:
    about = {"group": GROUP, "resource": resource, "subresource": subresource}
    return await kube.review({"namespace": namespace, "verb": verb, **about})
