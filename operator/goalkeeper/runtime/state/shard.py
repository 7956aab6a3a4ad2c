"""One ConfigMap of state records, and the commit that brings it up to date."""

from collections.abc import Callable

from goalkeeper.objects.identity import Object, version_of
from goalkeeper.runtime.state import layout
from goalkeeper.runtime.state.config_maps import StateConfigMaps
from goalkeeper.runtime.state.layout import Revision
from goalkeeper.runtime.support.errors import ClusterRestoredError

# A shard takes new keys up to these limits. Its records may then grow, for as long as they fit.
_FILL_KEYS = 200
_FILL_BYTES = 40 * 1024
_MAX_BYTES = 96 * 1024
_MAX_BYTES_IF_CRITICAL = 512 * 1024  # parts would cost a critical save a second request
_ALWAYS_FITS = 256
_NEVER_FITS = 48 * 1024
_NO_KEY = "none"


class Shard:
    """Stores records in one ConfigMap.

    `exclusive` says that no other process writes to it, so whatever else it is found to hold is wrong. Even without
    that, the first commit puts its own records right, as a dead process's last write may have landed since the listing.
    """

    def __init__(
        self, config_maps: StateConfigMaps, name: str, home_of: Callable[[str, "Shard"], "Shard"], *, exclusive: bool
    ) -> None:
        self.name = name
        self.texts: dict[str, str] = {}  # as they should be
        self.unsaved: dict[str, Revision] = {}  # the keys whose last change is not known to be stored
        self.revision = Revision()  # of the last change
        self.committed = Revision()  # the revision that is known to be stored
        self._config_maps = config_maps
        self._home_of = home_of  # gives a key's shard, which is the one offered if it has none yet
        self._exclusive = exclusive
        self._size = 0
        self._version: int | None = None  # None: it does not exist
        self._must_reload = False

    @property
    def has_room(self) -> bool:
        """Whether it takes new keys."""
        return len(self.texts) < _FILL_KEYS and self._size < _FILL_BYTES

    def fits(self, key: str, text: str, *, critical: bool) -> bool:
        """Whether a record can be held as it is. If not, it goes into parts."""
        size = self._size - len(self.texts.get(key, "")) + len(text)
        limit = _MAX_BYTES_IF_CRITICAL if critical else _MAX_BYTES
        return len(text) <= _ALWAYS_FITS or (len(text) <= _NEVER_FITS and size <= limit)

    def restore(self, stored: Object) -> None:
        """Takes over a ConfigMap that was listed."""
        self.texts = dict(layout.data_of(stored))
        self._size = sum(len(key) + len(text) for key, text in self.texts.items())
        self._version = version_of(stored)

    def put(self, key: str, text: str | None, revision: Revision) -> None:
        """Changes or deletes a record, for the next commit."""
        if key in self.texts:
            self._size -= len(key) + len(self.texts.pop(key))
        if text is not None:
            self._size += len(key) + len(text)
            self.texts[key] = text
        self.unsaved[key] = self.revision = revision

    def touch(self, revision: Revision, key: str = "") -> None:
        """Has this record, or any, committed though it has not changed."""
        key = key or next(iter(self.texts), _NO_KEY)
        self.put(key, self.texts.get(key), revision)

    async def commit(self) -> None:
        """Stores every change made so far, in one conditional write. After an ApiError, call it again."""
        wrong_keys = await self._reload() if self._must_reload else set()
        revision = self.revision
        self._must_reload = True
        await self._write({key: self.texts.get(key) for key in sorted(wrong_keys.union(self.unsaved))}, revision)
        self._must_reload = False
        self.committed = revision
        self.unsaved = {key: changed for key, changed in self.unsaved.items() if changed > revision}

    async def _write(self, changes: dict[str, str | None], revision: Revision) -> None:
        if self._version is None:
            written = await self._config_maps.create(layout.config_map(self.name, "shard", dict(self.texts), revision))
        else:
            metadata = {
                "resourceVersion": str(self._version),
                "labels": {layout.FORMAT_LABEL: str(layout.FORMAT)},
                # `follows` makes every commit a change, so an earlier one that is still under way can no longer land.
                "annotations": {
                    layout.REVISION_ANNOTATION: str(revision),
                    "goalkeeper.dev/follows": str(self._version),
                },
                "managedFields": [{}],  # turns off the tracking of owners, which would double the size
            }
            written = await self._config_maps.patch(self.name, {"metadata": metadata, "data": changes})
        self._version = version_of(written)

    async def _reload(self) -> set[str]:
        """Learns what is stored, after a conflict or a lost answer. Gives the keys that must be put right."""
        stored = await self._config_maps.get(self.name)
        if stored is None:
            self._version = None
            return set()
        layout.require_known_format(stored)
        if self._version is not None and version_of(stored) < self._version:
            raise ClusterRestoredError.went_back(f"ConfigMap {self.name}", self._version, version_of(stored))
        self._version = version_of(stored)
        data = layout.data_of(stored)
        different = {key for key in (*data, *self.texts) if data.get(key) != self.texts.get(key)}
        if self._exclusive:
            return different
        if self.committed != Revision():
            return set()
        # A key that was added keeps to one shard, or a stale copy would count whenever its shard is written last.
        return {key for key in different if key in self.texts or self._home_of(key, self) is not self}
