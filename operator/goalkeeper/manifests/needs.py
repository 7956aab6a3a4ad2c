"""The rights that a policy needs of its service account and of kubeconfigs, as far as its spec shows them."""

from collections.abc import Iterable
from typing import NamedTuple

from goalkeeper.api.crds import DEFINITIONS
from goalkeeper.api.goal import GoalSpec
from goalkeeper.api.probe import ProbeSpec
from goalkeeper.api.query import Query
from goalkeeper.api.remote_cluster import RemoteClusterSpec
from goalkeeper.api.task import TaskHandlerSpec
from goalkeeper.core.model.hold import verb_for
from goalkeeper.core.transitions.actions.base import Action
from goalkeeper.core.transitions.actions.creating import CreateAction
from goalkeeper.core.transitions.actions.editing import TargetedAction
from goalkeeper.manifests.custom_kinds import CRD, defined_by, guess_resource
from goalkeeper.manifests.findings import Finding
from goalkeeper.manifests.reader import Manifest
from goalkeeper.manifests.targets import Policy, literal
from goalkeeper.manifests.yaml_values import FieldPath
from goalkeeper.objects.identity import GROUP, NAMESPACE, REMOTE_CLUSTER, SECRET, Json, Kind
from goalkeeper.objects.kinds import KindInfo, builtin

EVERYWHERE = ""
RBAC_GROUP = "rbac.authorization.k8s.io"

_OF_A_WORKER = (
    ("taskhandlers", "list"),
    ("taskhandlers", "watch"),
    ("tasks", "list"),
    ("tasks", "watch"),
    ("tasks/status", "patch"),
    ("tasks/status", "update"),
)

CustomKinds = dict[tuple[str, str], KindInfo]


class Need(NamedTuple):
    """One right."""

    namespace: str  # or EVERYWHERE
    group: str
    resource: str
    verb: str
    name: str | None  # None: any
    cluster: str | None = ""  # a RemoteCluster's name; empty for the operator's own cluster, None for any other


def custom_kinds(manifests: Iterable[Manifest]) -> CustomKinds:
    """Goalkeeper's own kinds, and those whose CRD is among the manifests, by group and kind."""
    kinds = {(GROUP, each.kind): KindInfo(each.plural, each.namespaced) for each in DEFINITIONS}
    for each in filter(None, (defined_by(manifest.obj) for manifest in manifests)):
        kinds[each.group, each.kind] = KindInfo(each.resource, each.namespaced)
    return kinds


class Needs:
    """Works out the `rights` that a policy needs. `gaps` says where they are wider or narrower than they should be."""

    def __init__(self, policy: Policy, kinds: CustomKinds, operator_namespace: str) -> None:
        self.policy = policy
        self.account_namespace = policy.manifest.ref.namespace or operator_namespace
        self.rights: set[Need] = set()
        self.gaps: list[Finding] = []
        self._kinds = kinds
        self._home = policy.manifest.ref.namespace
        self._told: set[str] = set()

        for path, query in policy.query_paths():
            self._on_query(path, query, "get" if query.name else "list")
            if query.cluster and query.namespace_selector:
                self._add(path, NAMESPACE, "list", None, cluster=literal(query.cluster))
        for path, cluster in policy.cluster_fields():
            self._add(path, REMOTE_CLUSTER, "use", self.account_namespace, literal(cluster))
        for path, action in policy.actions():
            self._action(path, action)
        if isinstance(policy.spec, ProbeSpec):
            for secret in filter(None, (header.secret_key_ref for header in policy.spec.headers)):
                self._add(("spec", policy.spec.check), SECRET, "get", self.account_namespace, secret.name)
        if isinstance(policy.spec, RemoteClusterSpec):
            secret_name = policy.spec.kubeconfig_secret_ref.name
            self._add(("spec", "kubeconfigSecretRef"), SECRET, "get", self.account_namespace, secret_name)
        if isinstance(policy.spec, TaskHandlerSpec) and policy.spec.external:
            self.rights.update(Need(self._home, GROUP, resource, verb, None) for resource, verb in _OF_A_WORKER)
        if self.rights and policy.spec.service_account_name == "default":
            advice = "every Pod that names no account gets these rights too; name an account of its own"
            self._gap(("spec", "serviceAccountName"), advice)

    def rights_in(self, cluster: str) -> set[Need]:
        """Gives the rights of its account if `cluster` is empty, and else those of that RemoteCluster's kubeconfig."""
        wanted = (cluster, None) if cluster else ("",)
        return {need._replace(cluster="") for need in self.rights if need.cluster in wanted}

    def _action(self, path: FieldPath, action: Action) -> None:
        transition = action.transition
        if isinstance(action, TargetedAction):
            self._on_target(path, action)
        elif isinstance(action, CreateAction):
            metadata = (transition.job and transition.job.metadata) or {}
            namespace = literal(metadata.get("namespace", self.account_namespace))
            cluster = literal((transition.job and transition.job.cluster) or "")
            self._add(path, action.child_kind, "create", namespace, cluster=cluster)
        elif transition.apply:
            self._apply(path, transition.apply.object, literal(transition.apply.cluster or ""))
        elif http := transition.http:
            for secret in http.secrets:
                if (name := literal(secret.name)) is None:
                    self._gap(path, "a Secret's name is computed, so nothing is granted; add get on those Secrets")
                else:
                    self._add(path, SECRET, "get", self.account_namespace, name)

    def _apply(self, path: FieldPath, obj: Json, cluster: str | None) -> None:
        api_version, kind, metadata = literal(obj.get("apiVersion")), literal(obj.get("kind")), obj.get("metadata")
        if not api_version or not kind:
            self._gap(path, "the kind is computed, so nothing is granted; add create and patch on it")
            return
        namespace = name = None
        if isinstance(metadata, dict):
            namespace, name = literal(metadata.get("namespace", self._home)), literal(metadata.get("name"))
        # The API server authorizes the create of an apply by name, unlike that of a POST.
        for verb in ("create", "patch"):
            self._add(path, Kind(api_version, kind), verb, namespace, name, cluster=cluster)
        if Kind(api_version, kind).group == RBAC_GROUP:
            self._gap(path, "the account must also hold, or may escalate or bind, what this grants; add that yourself")

    def _on_target(self, path: FieldPath, action: TargetedAction) -> None:
        verb, subresource = verb_for(action.mode, action.subresource)
        queries = self.policy.target_queries(action)
        if not queries:
            self._gap(path, f"the target comes from no query, so nothing is granted; add {verb} on what it gives")
        elif len({query.kind for query in queries.values()}) > 1:
            self._gap(path, f"the target may come from {' or '.join(queries)}, so {verb} is granted on each")
        for query in queries.values():
            if action.mode != "evicted" or query.kind == "Pod":
                self._on_query(path, query, verb, subresource)

    def _on_query(self, path: FieldPath, query: Query, verb: str, subresource: str = "") -> None:
        if literal(query.api_version) is None or literal(query.kind) is None:
            self._gap(path, f"the kind is computed, so nothing is granted; add {verb} on it")
            return
        namespace = literal(query.namespace or self._home)
        if self._home and query.namespace_selector and not query.namespace:
            namespace = None
        kind = Kind(query.api_version, query.kind)
        name, cluster = literal(query.name), literal(query.cluster or "")
        self._add(path, kind, verb, namespace, name, subresource, exists=not query.optional, cluster=cluster)

    def _add(
        self,
        path: FieldPath,
        kind: Kind,
        verb: str,
        namespace: str | None,
        name: str | None = None,
        subresource: str = "",
        *,
        exists: bool = False,
        cluster: str | None = "",
    ) -> None:
        """Adds one right. A namespace of None is known only at run time. `exists` means that the object must."""
        info = builtin(kind) or self._kinds.get((kind.group, kind.kind)) or self._guess(path, kind)
        writes = verb not in ("get", "list", "use")
        if cluster != "":
            self._add_watch(kind, info, namespace, subresource, cluster)
        is_handler = not isinstance(self.policy.spec, GoalSpec)
        if not info.namespaced:
            if writes and self._home:
                self._gap(path, f"only a ClusterGoal may write a {kind.kind}, so that is not granted")
                return
            # A request for the Namespace `shop` is authorised in `shop`, where a Role can be only if that exists.
            namespace = name if kind == NAMESPACE and name and exists else EVERYWHERE
        elif writes and is_handler:
            if namespace not in (None, self._home):
                self._gap(path, "a TaskHandler writes only in its own namespace, so that is not granted")
                return
            namespace = self._home
        elif namespace is None:
            # A ClusterGoal is meant to reach everywhere. For the others, say that it could be narrower.
            if self._home:
                advice = "bind the ClusterRole with a RoleBinding in each if you know them"
                self._gap(path, f"the namespaces are known only at run time, so it is granted in all; {advice}")
            namespace = EVERYWHERE
        resource = "/".join(filter(None, (info.resource, subresource)))
        self.rights.add(Need(namespace, kind.group, resource, verb, name, cluster))

    def _add_watch(
        self, kind: Kind, info: KindInfo, namespace: str | None, subresource: str, cluster: str | None
    ) -> None:
        """Adds what it takes to follow a kind in another cluster, where the operator has no rights of its own."""
        where = (info.namespaced and namespace) or EVERYWHERE
        # No name is given, since the watches of single objects are merged into one when there are many.
        self.rights.update(Need(where, kind.group, info.resource, verb, None, cluster) for verb in ("list", "watch"))
        if subresource == "scale" and not builtin(kind):
            name = f"{info.resource}.{kind.group}"
            self.rights.add(Need(EVERYWHERE, CRD.group, "customresourcedefinitions", "get", name, cluster))

    def _guess(self, path: FieldPath, kind: Kind) -> KindInfo:
        plural = guess_resource(kind.kind)
        self._gap(path, f"{kind} is taken to be the namespaced resource {plural}; add its CRD to the files to be sure")
        return KindInfo(plural, True)

    def _gap(self, path: FieldPath, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.gaps.append(Finding.at(self.policy.manifest, path, message, "warning"))
