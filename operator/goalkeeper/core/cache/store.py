"""The cached cluster: one cache for each kind, with only the objects and the fields that are read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from goalkeeper.core.cache.kind_cache import KindCache
from goalkeeper.core.cache.probe_results import ProbeResults
from goalkeeper.core.cache.projection import WHOLE, Projection
from goalkeeper.core.cache.selections import Selection, Selections, Terms
from goalkeeper.core.cache.subscriptions import Subscriptions
from goalkeeper.core.cache.watches import Watch
from goalkeeper.core.model.effects import ConfirmWatch, Emit, StartWatch, StopWatch
from goalkeeper.core.model.inputs import ListCompleted, ProbeResult
from goalkeeper.core.model.watch_scope import EVERYTHING, WatchScope
from goalkeeper.objects.identity import (
    API_VERSION,
    CLUSTER_FIELD,
    CLUSTER_GOAL,
    GOAL,
    INTERVENTION,
    JOB,
    NAMESPACE,
    PROBED_KINDS,
    STANDING_KINDS,
    TASK,
    Kind,
    Object,
    Ref,
    labels_of,
    ref_of,
    uid_of,
    version_of,
)
from goalkeeper.objects.paths import value_at

NAMESPACE_LABELS = "namespace labels"  # the topic touched when any Namespace comes, goes or is relabelled
REMEMBERED_DELETIONS = 1000

_COMPACTED_KINDS = (GOAL, TASK)  # they are kept whole, and come by the ten thousand


@dataclass(frozen=True, slots=True)
class Listing:
    """The topic touched when a watch that has not been listed yet is listed, fails or is replaced."""

    watch: int


class Freshness(NamedTuple):
    """The topic touched when a kind's watch has proved to be alive."""

    of: Kind


class Store:
    """Holds the watched objects, and wakes whoever read one that changed. `on_change` hears of every change."""

    def __init__(
        self, subscriptions: Subscriptions, emit: Emit, on_change: Callable[[Ref], None], namespaces: tuple[str, ...]
    ) -> None:
        self._subscriptions = subscriptions
        self._emit = emit
        self._on_change = on_change
        self.namespaces = namespaces  # the only ones that may be watched, if there are any
        self.kinds = {kind: self.new_cache(kind) for kind in STANDING_KINDS}
        for cache in self.kinds.values():
            cache.watches.all.append(Watch(0, EVERYTHING, WHOLE, 0.0))
        # While one of these cannot be seen, any Goal may be gone, paused or of another rank.
        self.ranking_kinds = [self.kinds[kind] for kind in (NAMESPACE, CLUSTER_GOAL, GOAL, INTERVENTION)]
        self.last_watch_id = 0
        self.loading: dict[Watch, None] = {}
        # A Job with a short TTL can finish and vanish between two evaluations of whoever waits for it.
        self.deleted_jobs: dict[Ref, Object] = {}
        self._probe_results = ProbeResults()

    def new_cache(self, kind: Kind) -> KindCache:
        return KindCache(Selections(partial(self.namespace_labels, cluster=kind.cluster)))

    def watch(self, kind: Kind, scope: WatchScope, projection: Projection, now: float) -> Watch:
        """Gives a watch that has these fields of these objects, and starts one if there is none."""
        cache = self.kinds.get(kind)
        if cache is None:
            cache = self.kinds[kind] = self.new_cache(kind)
        if cache.listed and not cache.namespaced and scope.namespace:
            scope = scope._replace(namespace="")
        if watch := cache.watches.serving(scope, projection):
            return watch
        may_span = not (self.namespaces or kind.cluster)  # a kubeconfig often has rights in some namespaces only
        scope, projection, is_merged = cache.watches.plan(scope, projection, may_span_namespaces=may_span)
        self.last_watch_id += 1
        watch = Watch(self.last_watch_id, scope, projection, now, is_merged)
        cache.watches.all.append(watch)
        cache.is_loading = True
        self.loading[watch] = self._subscriptions.abandoned[watch] = None  # until someone subscribes
        self._emit(StartWatch(kind, watch.id, scope))
        return watch

    def drop(self, watch: Watch) -> None:
        """Stops a watch that nobody reads, and forgets the objects that no other has."""
        kind, cache = next(
            ((kind, each) for kind, each in self.kinds.items() if watch in each.watches.all), (None, None)
        )
        if kind is None or cache is None or kind in STANDING_KINDS:
            return
        self._stop(kind, cache, watch)
        if not cache.watches.all:
            del self.kinds[kind]
            return
        for ref in self._refs_in(kind, watch.scope):
            obj = cache.objects[ref]
            if not any(other.scope.contains(ref, obj) for other in cache.watches.all):
                self._replace(cache, ref, obj, None, is_deleted=False)
        self._review_health(kind, cache, cache.unbroken_since)

    def stored(self, ref: Ref) -> Object | None:
        """Gives an object even if it is terminating."""
        cache = self.kinds.get(ref.type)
        return None if cache is None else cache.objects.get(ref)

    def get(self, ref: Ref) -> Object | None:
        """Gives an object. A terminating one counts as deleted."""
        return _unless_terminating(self.stored(ref))

    def whole(self, ref: Ref) -> Object | None:
        """Gives an object if all of its fields are cached."""
        obj = self.get(ref)
        return obj if obj is not None and self.kinds[ref.type].watches.containing(ref, obj, WHOLE) else None

    def is_outdated(self, ref: Ref) -> bool:
        """Gives whether a later version of an object is known, under another API version or name of its cluster."""
        mine = self.stored(ref)
        if mine is None:
            return False
        own_kind, identity = ref.type, ref.unversioned
        for kind, cache in self.kinds.items():
            if kind.kind != ref.kind or kind == own_kind or cache.lost:
                continue
            other = kind.ref(ref.namespace, ref.name)
            theirs = cache.objects.get(other)
            if theirs and other.unversioned == identity and version_of(theirs) > version_of(mine):
                return True
        return False

    def managers(self, ref: Ref) -> str:
        """Gives an object's managedFields as JSON text, as the watch last delivered them."""
        cache = self.kinds.get(ref.type)
        return "" if cache is None else cache.managers.get(ref, "")

    def namespace_labels(self, name: str, cluster: str = "") -> dict[str, str] | None:
        namespace = self.stored(NAMESPACE.in_cluster(cluster).ref("", name))
        return None if namespace is None else labels_of(namespace)

    def select(self, kind: Kind, terms: Terms) -> Selection:
        cache = self.kinds[kind]
        return cache.selections.select(terms, cache.objects)

    def put(self, obj: Object, managers: str = "", *, is_provisional: bool = False) -> None:
        """Takes the object unless a newer one is known: answers and watch events overtake each other."""
        ref = ref_of(obj)
        cache = self.kinds.get(ref.type)
        if cache is None:
            return
        old = cache.objects.get(ref)
        if old is not None and version_of(old) > version_of(obj):
            return
        projection = cache.watches.projection_for(ref, obj)
        if projection is not WHOLE:
            obj = cache.trimmer.trim(obj, projection)
            cache.managers.pop(ref, None)
        elif managers:
            cache.managers[ref] = managers
        if old is not None and uid_of(old) == uid_of(obj):
            if not _unless_terminating(old):  # there is no way back, so this change came before the deletion
                obj = _terminating(obj)
            is_known = version_of(old) == version_of(obj) and (is_provisional or ref not in cache.provisional)
            if is_known and (is_provisional or not cache.is_loading or obj == old):  # a new watch may keep more of it
                return
        # A claimed Task is soon replaced, and there are few of them.
        if ref.type in _COMPACTED_KINDS and value_at(obj, ("status", "phase")) != "Processing":
            obj = cache.trimmer.compact(obj)
        if is_provisional:
            cache.provisional[ref] = None
        elif cache.provisional:
            cache.provisional.pop(ref, None)
        # The key shares its strings with the object that is kept, not with the one that was decoded.
        self._replace(cache, ref_of(obj), old, obj)

    def put_probe_result(self, result: ProbeResult) -> None:
        """Gives a Probe or RemoteCluster its fresh status, now or when a watch brings it."""
        self._probe_results.record(result)
        if (probe := self.stored(result.ref)) is not None:
            self._replace(self.kinds[result.ref.type], result.ref, probe, probe)

    def mark_deleted(self, ref: Ref, uid: str) -> None:
        """Keeps a deleted object as a terminating one until the watch agrees, so no earlier event brings it back."""
        old = self.get(ref)
        if old is not None and uid_of(old) == uid:
            self._replace(self.kinds[ref.type], ref, old, _terminating(old))

    def remove(self, obj: Object) -> None:
        """Removes an object, unless another of the same name has replaced it."""
        ref = ref_of(obj)
        old = self.stored(ref)
        if old is not None and uid_of(old) == uid_of(obj):
            self._replace(self.kinds[ref.type], ref, old, None)

    def missing_from(self, listing: ListCompleted) -> list[Object]:
        """Gives the cached objects that a listing shows to be gone."""
        cache = self.kinds[listing.kind]
        watches = cache.watches.with_id(listing.watch)
        if not watches:
            return []
        scope = watches[0].scope if listing.watch else EVERYTHING
        scope = scope if listing.namespaced else scope._replace(namespace="")
        if scope == EVERYTHING and len(listing.uids) == len(cache.objects) and not cache.listed:
            return []
        # What a filter no longer selects may still exist. Another watch that has it will tell what became of it.
        others = (
            [each for each in cache.watches.all if each.listed and each not in watches] if scope.is_filtered else []
        )
        uids, objects = set(listing.uids), cache.objects
        unlisted = (
            (ref, objects[ref]) for ref in self._refs_in(listing.kind, scope) if uid_of(objects[ref]) not in uids
        )
        return [
            obj
            for ref, obj in unlisted
            if version_of(obj) <= listing.version
            and scope.contains(ref, obj)
            and not any(other.scope.contains(ref, obj) for other in others)
        ]

    def is_listing_about(self, listing: ListCompleted, ref: Ref) -> bool:
        cache = self.kinds.get(listing.kind) if listing.kind == ref.type else None
        watches = cache.watches.with_id(listing.watch) if cache else ()
        return any(not listing.namespaced or watch.scope.admits(ref) for watch in watches)

    def mark_listed(self, listing: ListCompleted, now: float) -> None:
        """Lets a watch's readers go on, and stops the watches that it replaces."""
        kind, cache = listing.kind, self.kinds[listing.kind]
        watches = cache.watches.with_id(listing.watch)
        if not watches:
            return
        if not cache.listed:
            cache.unbroken_since = now
        cache.resource, cache.namespaced = listing.resource, listing.namespaced
        cache.replicas_path = tuple(filter(None, listing.replicas_path.split(".")))
        cache.watched_to = listing.version if watches == cache.watches.all else max(cache.watched_to, listing.version)
        for watch in cache.watches.all if not cache.namespaced else ():
            watch.scope = watch.scope._replace(namespace="")
        fresh = [watch for watch in watches if not watch.listed]
        for watch in watches:
            watch.listed = True
            self.loading.pop(watch, None)
        for watch in reversed(fresh):
            for old in (
                [each for each in cache.watches.all if watch.replaces(each)] if watch in cache.watches.all else ()
            ):
                self._stop(kind, cache, old)
                self._subscriptions.move(old, watch)
        self.mark_current(kind, listing.watch, now)
        for watch in fresh:
            self._subscriptions.touch(Listing(watch.id))

    def mark_current(self, kind: Kind, watch_id: int, now: float) -> None:
        """Notes that a listed watch has shown that it works."""
        cache = self.kinds[kind]
        for watch in cache.watches.with_id(watch_id):
            if watch.listed:
                watch.lost, watch.alive_at = "", now
        if cache.confirming_since is not None and cache.alive_at >= cache.confirming_since:
            cache.confirming_since = None
        self._review_health(kind, cache, now)
        self._subscriptions.touch(Freshness(kind))

    def mark_lost(self, kind: Kind, watch_id: int, reason: str) -> None:
        """Notes that a watch is down, which makes its readers Unknown."""
        cache = self.kinds[kind]
        changed = [watch for watch in cache.watches.with_id(watch_id) if watch.lost != reason]
        for watch in cache.watches.with_id(watch_id):
            watch.lost = reason
            self.loading.pop(watch, None)
            if watch.listed:
                cache.confirming_since = None
        self._review_health(kind, cache, cache.unbroken_since)
        for watch in changed:
            self._subscriptions.touch(Listing(watch.id))

    def note_event(self, obj: Object, now: float) -> bool:
        """Notes that a watch has delivered this object, and gives whether its kind is watched."""
        cache = self.kinds.get(Kind(obj["apiVersion"], obj["kind"], obj["metadata"].get(CLUSTER_FIELD, "")))
        if cache is None:
            return False
        if len(cache.watches.all) == 1:  # of several, any might have sent it
            cache.watches.all[0].alive_at = now
        if "resourceVersion" in obj["metadata"]:
            cache.watched_to = max(cache.watched_to, version_of(obj))
        return True

    def confirm(self, kind: Kind, now: float) -> float:
        """Asks for proof that the watch is alive, and gives the time of asking."""
        cache = self.kinds[kind]
        if cache.confirming_since is None:
            cache.confirming_since = now
            self._emit(ConfirmWatch(kind))
        return cache.confirming_since

    def _stop(self, kind: Kind, cache: KindCache, watch: Watch) -> None:
        cache.watches.all.remove(watch)
        self.loading.pop(watch, None)
        self._emit(StopWatch(kind, watch.id, is_last=not cache.watches.all))
        self._subscriptions.touch(Listing(watch.id))

    def _review_health(self, kind: Kind, cache: KindCache, recovered_at: float) -> None:
        """Sums up a kind's watches. One that has never worked concerns only its own readers."""
        watches, was_listed = cache.watches.all, cache.listed
        cache.listed = cache.listed or any(watch.listed for watch in watches)
        cache.is_loading = not all(watch.listed for watch in watches)
        lost = next((watch.lost for watch in watches if watch.lost and (watch.listed or not cache.listed)), "")
        if (lost, cache.listed) != (cache.lost, was_listed):
            cache.lost, cache.unbroken_since = lost, cache.unbroken_since if lost else recovered_at
            self._subscriptions.touch(kind)

    def _refs_in(self, kind: Kind, scope: WatchScope) -> list[Ref]:
        objects = self.kinds[kind].objects
        if scope.name and scope.namespace:
            return [ref for ref in [kind.ref(scope.namespace, scope.name)] if ref in objects]
        return [ref for ref in objects if scope.admits(ref)] if scope.name or scope.namespace else list(objects)

    def _replace(
        self, cache: KindCache, ref: Ref, old: Object | None, new: Object | None, *, is_deleted: bool = True
    ) -> None:
        if new is None:
            del cache.objects[ref]
            cache.managers.pop(ref, None)
            cache.provisional.pop(ref, None)
            if old is not None and is_deleted:
                self._remember_deletion(cache, ref, old)
        else:
            if ref.api_version == API_VERSION and ref.type in PROBED_KINDS:
                new = self._probe_results.applied_to(ref, new)
            cache.objects[ref] = new
            cache.deleted.pop(ref, None)
        touch = self._subscriptions.touch
        for selection in list(cache.selections.object_changed(ref, *map(_unless_terminating, (old, new)))):
            touch(selection, ref)
        touch(ref, ref)
        if ref[:2] == NAMESPACE[:2] and (old is None or new is None or labels_of(old) != labels_of(new)):
            for each in list(self.kinds.values()):
                for selection, member in list(each.selections.namespace_relabelled(ref.name)):
                    touch(selection, member)
            touch(NAMESPACE_LABELS)
        self._on_change(ref)

    def _remember_deletion(self, cache: KindCache, ref: Ref, obj: Object) -> None:
        if not _unless_terminating(obj) and any(watch.scope.is_filtered for watch in cache.watches.all):
            cache.deleted[ref] = None
        if ref.type.anywhere == JOB:
            self.deleted_jobs[ref] = {"status": obj.get("status")}
        for latest in (cache.deleted, self.deleted_jobs):
            if len(latest) > REMEMBERED_DELETIONS:
                del latest[next(iter(latest))]


def _unless_terminating(obj: Object | None) -> Object | None:
    return None if obj is None or "deletionTimestamp" in obj["metadata"] else obj


def _terminating(obj: Object) -> Object:
    return {**obj, "metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z", **obj["metadata"]}}
