"""What one evaluation sees of the cluster. It notes all that is read, so that the reader hears of any change."""

from collections.abc import Callable, Hashable, Iterable

from goalkeeper.core.cache.kind_cache import KindCache
from goalkeeper.core.cache.permissions import PermissionCache, describe_permission
from goalkeeper.core.cache.projection import IDENTITY_ONLY, WHOLE, Projection
from goalkeeper.core.cache.selections import Selection, Terms
from goalkeeper.core.cache.store import NAMESPACE_LABELS, Freshness, Listing, Store
from goalkeeper.core.cache.subscriptions import Topics
from goalkeeper.core.cache.watches import Watch
from goalkeeper.core.evaluation.authority import Authority
from goalkeeper.core.evaluation.compiler import SpecExpression, SpecTemplate
from goalkeeper.core.evaluation.probes import require_known
from goalkeeper.core.evaluation.slices import GiveWay, SlicedEvaluation
from goalkeeper.core.evaluation.watch_scopes import scope_of_name
from goalkeeper.core.holds import Conflict, Holder, HoldsOn, HoldTable
from goalkeeper.core.model.clock import Clock, moment
from goalkeeper.core.model.errors import Forbidden, Loading, Unavailable, Unknown, Unreachable, blamed_on
from goalkeeper.core.model.hold import Hold, verb_for
from goalkeeper.core.model.inputs import Permission, ServiceAccount
from goalkeeper.core.model.rank import Rank, Scope
from goalkeeper.core.model.watch_scope import EVERYTHING, WatchScope
from goalkeeper.core.scheduling.sequencer import LATE_AFTER
from goalkeeper.expressions import Budget, EvaluationError
from goalkeeper.objects.identity import (
    CLUSTER_GOAL,
    NAMESPACE,
    REMOTE_CLUSTER,
    SECRET,
    Json,
    Kind,
    Object,
    Ref,
    cluster_key,
    cluster_name,
    labels_of,
    ref_of,
    remote_cluster_of,
)

_PLANNING_UNITS = 200_000
_STATUS: Projection = frozenset({("status",)})
_KUBECONFIG = ServiceAccount("", "")


class View:
    """Reads the cache and evaluates expressions with one account's rights. Any method may raise Unknown."""

    def __init__(
        self,
        store: Store,
        permissions: PermissionCache,
        holds: HoldTable,
        clock: Clock,
        authority: Authority,
        interval: float,
        sliced: SlicedEvaluation | None,
    ) -> None:
        self._store = store
        self._permissions = permissions
        self._holds = holds
        self._interval = interval
        self._kinds: dict[Kind, KindCache] = {}
        self._clusters: dict[str, str] = {}  # the keys of those that were found Reachable, by name
        self._budget = Budget()
        self.authority = authority
        self.now = clock.now
        self.wall = clock.wall
        self.sliced = sliced
        self.bindings: dict[str, Json] = {}
        self.observed: dict[Ref, Object] = {}
        self.named: dict[str, Ref] = {}  # variable: what its query names, even if that is absent
        self.topics: Topics = {}
        self.wake_time: float | None = None
        # Since when all that was read has been watched, and could be evaluated, without a gap.
        self.unbroken_since = max(cache.unbroken_since for cache in store.ranking_kinds)
        self.tolerated: list[str] | None = None  # in a dry run: the refusals that a real run would meet

    # The cluster

    def watch(self, kind: Kind, scope: WatchScope, projection: Projection) -> KindCache:
        """Gives the cache of a kind once it has these fields of these objects, and starts a watch if it takes one."""
        if kind.anywhere == SECRET:
            raise Forbidden("Secrets cannot be observed or written")
        if kind.cluster:
            self._reach(kind.cluster)
        elif self._store.namespaces and (place := _place_outside(self._store.namespaces, kind, scope)):
            raise Forbidden(f"cannot read {kind} {place}: the operator watches only what --watch-namespace names")
        return self._read_from(kind, self._store.watch(kind, scope, projection, self.now))

    def kind(self, kind: Kind) -> KindCache:
        """Gives the cache of a kind that this evaluation has read from."""
        return self._kinds[kind]

    def get(self, ref: Ref, projection: Projection = WHOLE) -> Object | None:
        """Gives one object with at least these fields, or None if it is absent or terminating."""
        self.topics[ref] = None
        if ref.cluster:
            self._reach(ref.cluster)
        scope = scope_of_name(ref.namespace, ref.name)
        if watch := self._filtered_watch_on(ref, scope, projection):
            self._read_from(ref.type, watch)
        else:
            self.watch(ref.type, scope, projection)
        return self._store.get(ref)

    def peek(self, ref: Ref) -> Object | None:
        """Gives whatever the cache has of an object, which may be only some fields. It neither waits nor follows it."""
        return self._store.get(ref)

    def peek_whole(self, ref: Ref) -> Object | None:
        """Gives an object if the cache has all of it anyway."""
        return self._store.whole(ref)

    def is_outdated(self, ref: Ref) -> bool:
        """Gives whether the cached object is known to be behind. If so, the reader hears when its watch catches up."""
        if is_outdated := self._store.is_outdated(ref):
            self.topics[ref] = None
        return is_outdated

    def is_known_to_be_absent(self, ref: Ref) -> bool:
        """Gives whether the object is watched anyway, and is not there."""
        cache = self._store.kinds.get(ref.type)
        if cache is None or not cache.is_current or self._store.get(ref) is not None:
            return False
        watch = cache.watches.serving(scope_of_name(ref.namespace, ref.name), IDENTITY_ONLY)
        return ref in cache.deleted or (watch is not None and watch.listed)

    def _filtered_watch_on(self, ref: Ref, scope: WatchScope, projection: Projection) -> Watch | None:
        """Finds a watch by label or field that spares this object a watch of its own: it has it, or soon may."""
        cache = self._store.kinds.get(ref.type)
        if cache is None or not any(watch.scope.is_filtered for watch in cache.watches.all):
            return None
        obj = cache.objects.get(ref)
        if obj is not None and (watch := cache.watches.containing(ref, obj, projection)):
            return watch
        if cache.watches.serving(scope, projection):
            return None
        near = (each for each in cache.watches.all if each.scope.admits(ref) and each.keeps(projection))
        return next((each for each in near if ref in cache.deleted or not (each.listed or each.lost)), None)

    def _read_from(self, kind: Kind, watch: Watch) -> KindCache:
        cache = self._store.kinds[kind]
        self.topics[kind] = self.topics[watch] = None
        if not watch.listed:
            self.topics[Listing(watch.id)] = None
            if not watch.lost:
                raise Loading(f"the list of {kind}", watch.asked_at, kind.cluster)
        if watch.lost or cache.lost:
            raise Unavailable(f"cannot read {kind}: {watch.lost or cache.lost}")
        self._kinds[kind] = cache
        self.unbroken_since = max(self.unbroken_since, cache.unbroken_since)
        return cache

    def deleted_job(self, ref: Ref) -> Object | None:
        """Gives the last state of a Job that is terminating or was recently deleted."""
        return self._store.stored(ref) or self._store.deleted_jobs.get(ref)

    def managers(self, ref: Ref) -> str:
        """Gives an object's managedFields as JSON text."""
        return self._store.managers(ref)

    def select(self, kind: Kind, terms: Terms) -> Selection:
        """Gives the objects that meet a list query's terms."""
        selection = self._store.select(kind, terms)
        self.topics[selection] = None
        while not selection.owner.build_index(selection):
            if self.sliced is not None:
                raise GiveWay
        return selection

    def namespaces(self, cluster: str = "") -> dict[str, dict[str, str]]:
        """Gives the labels of every Namespace, in order of name."""
        self.topics[NAMESPACE_LABELS] = None
        objects = self.watch(NAMESPACE.in_cluster(cluster), EVERYTHING, WHOLE).objects
        return {ref.name: labels_of(objects[ref]) for ref in sorted(objects)}

    def confirm_watches(self, deadline: float) -> None:
        """Raises Loading until each watch that was read has shown life near `deadline`.

        A timer that ran out while a watch was silently dead proves nothing.
        """
        waits = []
        for kind, cache in self._kinds.items():
            if cache.alive_at < deadline - LATE_AFTER:
                self.topics[Freshness(kind)] = None
                waits.append(Loading(f"a fresh look at {kind}", self._store.confirm(kind, self.now), kind.cluster))
        if waits:
            raise waits[0]

    # Other clusters

    def cluster(self, field: str, name: Json) -> str:
        """Gives the key of the cluster that a field names, once it is Reachable and the account may use it."""
        if name is None:
            return ""
        if not isinstance(name, str) or not name or scope_of_name("", name).name != name:
            raise Unknown(f"{field}.cluster: must give the name of a RemoteCluster, not {name!r:.80}")
        with blamed_on(field):
            return self._key_of(name)

    def _key_of(self, name: str) -> str:
        if name not in self._clusters:
            ref = REMOTE_CLUSTER.ref(self.authority.account.namespace, name)
            self.require("use", ref, "remoteclusters")
            if (remote := self.get(ref, _STATUS)) is None:
                raise Unavailable(f"{ref} does not exist")
            require_known(ref, remote)
            if remote["status"]["phase"] == "Unreachable":
                raise Unreachable(f"{ref} is Unreachable")
            self._clusters[name] = cluster_key(ref.namespace, name, remote["status"]["clusterId"])
        return self._clusters[name]

    def _reach(self, key: str) -> None:
        """Every read from another cluster and every right there passes through here, also for a stored reference."""
        if self._key_of(cluster_name(key)) != key:
            raise Unavailable(f"{remote_cluster_of(key)} now names another cluster than the one that was used")

    # Holds

    def conflict(
        self, wanted: list[Hold], better_than: Rank | None = None, *, besides: Holder | None = None
    ) -> Conflict | None:
        """Gives the best holder that stands in the way of these writes."""
        for hold in wanted:
            self.topics[HoldsOn(hold.target.unversioned)] = None
        return self._holds.conflict(wanted, better_than, besides=besides)

    def holds_on(self, target: Ref) -> Iterable[tuple[Holder, Hold]]:
        """Gives the granted holds on an object."""
        self.topics[HoldsOn(target.unversioned)] = None
        return self._holds.granted_on(target)

    # Rights

    def may(self, verb: str, target: Ref, resource: str, subresource: str = "") -> bool:
        """Gives whether the account has this right. In another cluster, the kubeconfig's identity must."""
        if target.cluster:
            self._reach(target.cluster)
        return self._permissions.allows(
            self._permission(verb, target, resource, subresource),
            anywhere_first=self.authority.scope is Scope.cluster,
            topics=self.topics,
            now=self.now,
        )

    def require(self, verb: str, target: Ref, resource: str, subresource: str = "") -> None:
        """Raises Forbidden unless the account has this right."""
        if not self.may(verb, target, resource, subresource):
            missing = self._permission(verb, target, resource, subresource)
            who = f"service account {'/'.join(missing.account)}"
            if target.cluster:
                who = f"the kubeconfig of {remote_cluster_of(target.cluster)}"
            raise Forbidden(f"{who} may not {describe_permission(missing)}")

    def require_write(self, hold: Hold, *, creates: bool = False) -> None:
        """Raises Forbidden unless scope and rights allow the write that this hold stands for."""
        try:
            self.authority.check_scope(hold.target)
            verb, subresource = verb_for(hold.mode, hold.subresource)
            self.require(verb, hold.target, hold.resource, subresource)
            if creates:
                self.require("create", hold.target, hold.resource)
        except Forbidden as refusal:
            if self.tolerated is None:
                raise
            self.tolerated.append(str(refusal))

    def may_write(self, hold: Hold) -> bool:
        """Gives whether scope and rights allow the write that this hold stands for."""
        try:
            self.require_write(hold)
        except Forbidden:
            return False
        return True

    def _permission(self, verb: str, target: Ref, resource: str, subresource: str) -> Permission:
        group = target.api_version.rpartition("/")[0]
        # The API server authorises a request for the Namespace `shop` in the namespace `shop`.
        namespace = target.name if resource == "namespaces" and not group else target.namespace
        account = _KUBECONFIG if target.cluster else self.authority.account
        return Permission(account, verb, group, resource, subresource, namespace, target.name, target.cluster)

    # Expressions

    def is_true(self, code: SpecExpression, /, **extra: Json) -> bool:
        """Evaluates a condition, with `extra` as further variables."""
        try:
            return bool(self._run(code, code.expression.is_true, code.expression.reads, extra))
        except EvaluationError as error:
            raise Unknown(f"{code.field}: {error}") from None

    def evaluate(self, code: SpecExpression) -> Json:
        """Gives the value of an expression."""
        try:
            return self._run(code, code.expression.evaluate, code.expression.reads, {})
        except EvaluationError as error:
            raise Unknown(f"{code.field}: {error}") from None

    def render(self, code: SpecTemplate, /, **extra: Json) -> Json:
        """Fills in a template, with `extra` as further variables."""
        if "self" in extra:  # each target's patch is planned anew in every slice
            self.extend_slice(_PLANNING_UNITS)
        try:
            return self._run(code, code.template.render, code.template.reads, extra)
        except EvaluationError as error:
            raise Unknown(f"{code.field}{error.path}: {error}") from None

    def extend_slice(self, units: int) -> None:
        """Lets this slice spend more, to make up for work that every slice of the evaluation repeats."""
        if self.sliced is not None:
            self.sliced.extend_slice(units)

    def _run(
        self,
        code: Hashable,
        run: Callable[[dict[str, Json], Budget], Json],
        reads: frozenset[str],
        extra: dict[str, Json],
    ) -> Json:
        bindings, budget = self._bindings(reads, extra), self._budget
        if self.sliced is None or not reads:
            return run(bindings, budget)
        key = (code, ref_of(extra["self"])) if "self" in extra else code
        return self.sliced.result(key, [bindings.get(name) for name in reads], budget, lambda: run(bindings, budget))

    def _bindings(self, reads: frozenset[str], extra: dict[str, Json]) -> dict[str, Json]:
        if "now" in reads and "now" not in extra:
            extra["now"] = moment(self.sliced.wall if self.sliced else self.wall)
            self.wake_at(self.now + self._interval)
        return {**self.bindings, **extra} if extra else self.bindings

    def wake_at(self, time: float) -> None:
        """Asks for another evaluation no later than this steady time."""
        if self.wake_time is None or time < self.wake_time:
            self.wake_time = time


def _place_outside(watched: tuple[str, ...], kind: Kind, scope: WatchScope) -> str:
    """Words where a read goes, if that is beyond the watched namespaces. There the cache would only seem empty."""
    if kind == NAMESPACE and scope.name:
        return "" if scope.name in watched else scope.name
    if kind in (NAMESPACE, CLUSTER_GOAL):
        return "at the cluster scope"
    if not scope.namespace:
        return "outside a namespace, or in all of them"
    return "" if scope.namespace in watched else f"in namespace {scope.namespace}"
