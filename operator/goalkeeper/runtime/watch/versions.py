"""Notices when objects go back to earlier versions, as they do when etcd is restored from a snapshot.

A watch that resumes from a version that the server has not reached yet is accepted, and then says nothing. And if the
restore has moved the server's own version forward, single objects are still older than those in the cache.
"""

from collections import OrderedDict
from typing import NamedTuple

from goalkeeper.core.model.effects import Write
from goalkeeper.objects.identity import STANDING_KINDS, Json, Kind, Object, uid_of, version_of
from goalkeeper.objects.kinds import builtin
from goalkeeper.runtime.support.errors import ClusterRestoredError

_REMEMBERED_OBJECTS = 5000  # a restore undoes the latest changes, so those are enough


class _Progress(NamedTuple):
    """What only a restore can lower. Any later write lifts the version again, but not the other two."""

    version: int = 0
    generation: int = 0
    is_deleted: bool = False


class VersionCheck:
    """Compares each listing of a kind with what its watch and the answers to writes have shown before."""

    def __init__(self, kind: Kind) -> None:
        # Any tenant can name the kind of an aggregated API, whose versions may mean anything.
        self.is_enabled = kind in STANDING_KINDS or builtin(kind._replace(cluster="")) is not None
        self.last_changed = ("", "")  # the namespace and name of the object that a restore would undo first
        self._kind = kind
        self._position = 0
        self._newest = 0
        self._recent: OrderedDict[str, _Progress] = OrderedDict()
        self._answered: OrderedDict[str, _Progress] = OrderedDict()  # a listing that is under way may predate these

    def resume_from(self, version: str) -> None:
        """Notes the version from which a watch goes on."""
        if self.is_enabled:
            self._position = max(self._position, int(version))

    def saw(self, obj: Object) -> None:
        """Notes an object that was listed, changed or deleted."""
        if self.is_enabled:
            metadata, progress = obj["metadata"], _progress_of(obj)
            _remember(self._recent, uid_of(obj), progress)
            if progress.version > self._newest:
                self._newest, self.last_changed = progress.version, (metadata.get("namespace", ""), metadata["name"])

    def wrote(self, write: Write, answer: Json) -> None:
        """Notes a write that has succeeded. The engine caches its result, of which the watch may never tell."""
        if not self.is_enabled:
            return
        progress = _Progress(is_deleted=True) if write.deleted_uid else _progress_of(answer)
        _remember(self._answered, write.deleted_uid or uid_of(answer), progress)
        if progress.is_deleted or progress.version > self._newest:
            self._newest = max(self._newest, progress.version)
            self.last_changed = write.target.namespace, write.target.name

    def begin_listing(self) -> None:
        """Notes that a consistent listing is about to be asked for, which must show every write answered so far."""
        for uid, progress in self._answered.items():
            _remember(self._recent, uid, progress)
            self._position = max(self._position, progress.version)
        self._answered.clear()

    def check(self, page: Object) -> None:
        """Raises ClusterRestoredError if a page of that listing is older than what was known before it."""
        if not self.is_enabled:
            return
        if version_of(page) < self._position:
            raise ClusterRestoredError.went_back(f"the list of {self._kind}", self._position, version_of(page))
        for item in page.get("items") or ():
            if known := self._recent.get(uid_of(item)):
                _compare(f"{self._kind.kind} {item['metadata']['name']}", known, _progress_of(item))


def _progress_of(obj: Object) -> _Progress:
    metadata = obj["metadata"]
    return _Progress(version_of(obj), metadata.get("generation", 0), "deletionTimestamp" in metadata)


def _remember(objects: OrderedDict[str, _Progress], uid: str, progress: _Progress) -> None:
    known = objects.pop(uid, None)
    objects[uid] = progress if known is None else _Progress._make(map(max, known, progress))
    if len(objects) > _REMEMBERED_OBJECTS:
        objects.popitem(last=False)


def _compare(what: str, known: _Progress, found: _Progress) -> None:
    if found.version < known.version:
        raise ClusterRestoredError.went_back(what, known.version, found.version)
    if found.generation < known.generation:
        raise ClusterRestoredError.went_back(what, known.generation, found.generation, field="generation")
    if known.is_deleted and not found.is_deleted:
        raise ClusterRestoredError(f"{what} was deleted, and is back with the same UID")
