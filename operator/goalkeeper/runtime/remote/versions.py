"""Makes the engine take the older objects of a cluster that has been restored or rebuilt."""

from collections.abc import Iterator
from typing import NamedTuple

from goalkeeper.core.model.inputs import ListCompleted, ObjectDeleted
from goalkeeper.core.model.watch_scope import WatchScope
from goalkeeper.objects.identity import Json, Kind, Object, Ref, in_cluster, ref_of, uid_of, version_of


class _Given(NamedTuple):
    uid: str
    version: int
    epoch: int


class GivenVersions:
    """The newest version of each object that the engine may have. It ignores an older one, unless that is deleted.

    Only what a listing proves to be from an undone future is deleted, so an ordinary outage deletes nothing.
    """

    def __init__(self) -> None:
        self._kinds: dict[Kind, dict[tuple[str, str], _Given]] = {}
        self._epoch = 0

    def follow(self, kind: Kind) -> None:
        self._kinds.setdefault(kind, {})

    def forget(self, kind: Kind) -> None:
        self._kinds.pop(kind, None)

    def begin_epoch(self) -> None:
        """Notes that all requests start anew. What they bring cannot be older, unless the cluster has gone back."""
        self._epoch += 1

    def updated(self, obj: Object) -> Iterator[ObjectDeleted]:
        """Notes an object from a watch, and yields the deletion that must go before it, if any."""
        ref, version = ref_of(obj), version_of(obj)
        known = self._kinds[ref.type]
        old = known.get((ref.namespace, ref.name))
        if old is not None and old.epoch != self._epoch and (old.version > version or old.uid != uid_of(obj)):
            yield _deletion(ref, old)
        self._note(ref, uid_of(obj), version)

    def deleted(self, obj: Object) -> None:
        ref = ref_of(obj)
        known = self._kinds[ref.type]
        if (old := known.get((ref.namespace, ref.name))) and old.uid == uid_of(obj):
            del known[ref.namespace, ref.name]

    def written(self, target: Ref, body: Json) -> None:
        """Notes the answer to a write, which the engine caches too."""
        if body is not None and target.type in self._kinds:
            self._note(target, uid_of(body), version_of(body))

    def listed(self, listing: ListCompleted, scope: WatchScope) -> Iterator[ObjectDeleted]:
        """Yields the deletions of unlisted objects that the engine would take for newer than the listing."""
        known, uids = self._kinds[listing.kind], set(listing.uids)
        scope = scope if listing.namespaced else scope._replace(namespace="")
        for name, old in [(name, old) for name, old in known.items() if old.uid not in uids]:
            if scope.admits(ref := listing.kind.ref(*name)):
                if old.epoch != self._epoch and old.version > listing.version:
                    del known[name]
                    yield _deletion(ref, old)
                elif not scope.is_filtered and old.version <= listing.version:  # the engine drops this one itself
                    del known[name]

    def _note(self, ref: Ref, uid: str, version: int) -> None:
        known = self._kinds[ref.type]
        old = known.get((ref.namespace, ref.name))
        if old is None or old.epoch != self._epoch or old.version <= version:
            known[ref.namespace, ref.name] = _Given(uid, version, self._epoch)


def _deletion(ref: Ref, old: _Given) -> ObjectDeleted:
    metadata = {"name": ref.name, "uid": old.uid} | ({"namespace": ref.namespace} if ref.namespace else {})
    obj = {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}
    return ObjectDeleted(in_cluster(obj, ref.cluster))
