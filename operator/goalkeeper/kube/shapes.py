"""Checks that what a server has sent is shaped like a Kubernetes object.

Another cluster or an aggregated API can answer anything, and the one engine that serves every tenant relies on this.
"""

import re

from goalkeeper.objects.identity import Json

_is_version = re.compile(r"[0-9]{1,19}").fullmatch  # so it fits in 64 bits, as the journal needs


def fault_in_object(obj: Json) -> str:
    """Names the first field that is malformed, if any. It quotes nothing of the server's."""
    match obj:
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()} as metadata}:
            return _fault_in_metadata(metadata)
    return "it lacks an apiVersion, a kind or a name"


def _fault_in_metadata(metadata: Json) -> str:
    version = metadata.get("resourceVersion")
    if not isinstance(version, str) or not _is_version(version):
        return "metadata.resourceVersion is not a number"
    if not isinstance(metadata.get("generation", 0), int):
        return "metadata.generation is not a number"
    for field in ("namespace", "uid"):
        if not isinstance(metadata.get(field, ""), str):
            return f"metadata.{field} is not a string"
    for field in ("labels", "annotations"):
        entries = metadata.get(field) or {}
        if not isinstance(entries, dict) or not all(isinstance(value, str) for value in entries.values()):
            return f"metadata.{field} is not a map of strings"
    return ""
