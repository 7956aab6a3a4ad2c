"""A small blocking Kubernetes client on plain JSON. It shares no code with the operator that it checks."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlencode

import urllib3
import yaml

from tests.support.waiting import eventually

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


def documents(*sources):
    """Flattens dicts, YAML text, paths of YAML files, and iterables of those."""
    for source in sources:
        if isinstance(source, dict):
            yield source
        elif isinstance(source, str):
            yield from filter(None, yaml.load_all(source, yaml.CSafeLoader))
        elif hasattr(source, "read_text"):
            yield from documents(source.read_text())
        else:
            yield from documents(*source)


class Api:
    """Kinds are named as in a manifest: "ConfigMap", "Goal"."""

    def __init__(self, url, ca_file, token):
        self.url, self.ca_file, self.token = url, ca_file, token
        self._pool = urllib3.PoolManager(ca_certs=str(ca_file), maxsize=32, retries=False, timeout=120)
        self._resources = {}

    def request(self, method, path, body=None, *, content_type="application/json", **params):
        query = urlencode({name: value for name, value in params.items() if value is not None})
        response = self._pool.request(
            method,
            f"{self.url}{path}?{query}" if query else self.url + path,
            body=None if body is None else json.dumps(body),
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": content_type},
        )
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer = response.json() if is_json else response.data.decode()
        if response.status >= 400:
            raise ApiError(response.status, answer.get("message") if is_json else answer)
        return answer

    def path(self, kind, name=None, namespace=None, subresource=None, *, api_version=None):
        prefix, resource = self._resource(kind, api_version)
        scope = ["namespaces", namespace] if namespace and resource["namespaced"] else []
        steps = [*scope, resource["name"], name, subresource]
        return "/".join([prefix, *(quote(step, safe="") for step in steps if step)])

    def apply(self, *sources, namespace=None, manager="test"):
        """Forced server-side apply, in order. Returns the last object stored."""
        stored = None
        for body in documents(*sources):
            path = self._path_of(body, namespace, body["metadata"]["name"])
            params = {"fieldManager": manager, "force": "true", "fieldValidation": "Strict"}
            stored = self.request("PATCH", path, body, content_type=PATCH_TYPES["apply"], **params)
        return stored

    def create(self, body, *, namespace=None, **params):
        path = self._path_of(body, namespace)
        return self.request("POST", path, body, fieldManager="test", fieldValidation="Strict", **params)

    def create_many(self, bodies, *, threads=8):
        """Creates in parallel, so in no particular order."""
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.create, bodies))

    def get(self, kind, name, namespace=None):
        """The object, or None if it is absent."""
        return self._unless_absent("GET", self.path(kind, name, namespace))

    def list(self, kind, namespace=None, *, labels=None, fields=None):
        path = self.path(kind, None, namespace)
        return self.request("GET", path, labelSelector=labels, fieldSelector=fields)["items"]

    def patch(self, kind, name, namespace, body, *, type="merge", subresource=None, manager="test"):
        path = self.path(kind, name, namespace, subresource)
        return self.request("PATCH", path, body, content_type=PATCH_TYPES[type], fieldManager=manager)

    def delete(self, kind, name, namespace=None):
        self._unless_absent("DELETE", self.path(kind, name, namespace), propagationPolicy="Background")

    def delete_all(self, kind, namespace=None, *, labels=None):
        self._unless_absent("DELETE", self.path(kind, None, namespace), labelSelector=labels)

    def status(self, kind, name, namespace=None):
        return (self.get(kind, name, namespace) or {}).get("status", {})

    def data(self, name, namespace):
        """The data of a ConfigMap."""
        return (self.get("ConfigMap", name, namespace) or {}).get("data", {})

    def wait_for_phase(self, kind, name, namespace, phase, **waiting):
        """Returns the status once it has this phase and, if it tells, describes the current generation."""

        def reached():
            stored = self.get(kind, name, namespace) or {}
            status = stored.get("status", {})
            assert status.get("phase") == phase, f"{kind} {name} is not {phase}: {status}"
            generation = stored["metadata"]["generation"]
            assert status.get("observedGeneration", generation) == generation, f"{kind} {name} is stale: {status}"
            return status

        return eventually(reached, **waiting)

    def _unless_absent(self, method, path, **params):
        try:
            return self.request(method, path, **params)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _path_of(self, body, namespace, name=None):
        namespace = body["metadata"].get("namespace") or namespace or "default"
        return self.path(body["kind"], name, namespace, api_version=body["apiVersion"])

    def _resource(self, kind, api_version):
        def discovered():
            self._discover()
            return self._resources[kind, api_version]

        # A new CRD takes a moment to be served.
        return self._resources.get((kind, api_version)) or eventually(discovered, timeout=20)

    def _discover(self):
        groups = self.request("GET", "/apis")["groups"]
        for version in ["v1", *(served["groupVersion"] for group in groups for served in group["versions"])]:
            prefix = "/api/v1" if version == "v1" else f"/apis/{version}"
            for resource in (self._unless_absent("GET", prefix) or {}).get("resources", []):
                if "/" not in resource["name"]:
                    self._resources[resource["kind"], version] = prefix, resource
                    self._resources.setdefault((resource["kind"], None), (prefix, resource))
