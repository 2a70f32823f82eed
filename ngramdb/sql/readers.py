"""The databases and counters of an open store, kept for the sources that were asked about last."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ngramdb.options import Sources
from ngramdb.runtime.resources import Resources
from ngramdb.storage.checksums import checked_segments
from ngramdb.storage.folder import StoreFolder

if TYPE_CHECKING:
    from ngramdb.sql.counter import Counter
    from ngramdb.sql.database import Database
    from ngramdb.sql.scans import Scans

Reader = TypeVar("Reader")
KEPT_READERS = 6


class Readers:
    def __init__(self, folder: StoreFolder, resources: Resources) -> None:
        self._folder, self._resources = folder, resources
        self._kept: dict[tuple[Any, ...], Any] = {}
        self.decoded: dict[Any, Any] = {}
        """The partitions in memory, which all counters share."""

    def database(self, source: Sources) -> Database:
        return self._reader(Readers._new_database, source)

    def counter(self, source: Sources) -> Counter:
        return self._reader(Readers._new_counter, source)

    def scans(self, source: Sources) -> Scans:
        from ngramdb.sql.scans import Scans

        root, state = self._folder.root, self._folder.state
        return Scans(root, state.order, checked_segments(root, state, source))

    def close(self) -> None:
        self.decoded.clear()
        while self._kept:
            self._kept.popitem()[1].close()

    def _reader(self, make: Callable[[Readers, Scans], Reader], source: Sources) -> Reader:
        names = source if source is None or isinstance(source, str) else tuple(source)
        key = self._folder.state.generation, make, names
        if (reader := self._kept.get(key)) is None:
            reader = make(self, self.scans(names))
            # Those dropped are not closed, as a relation may still use them.
            current = [item for item in list(self._kept.items()) if item[0][0] == key[0]]
            self._kept = dict([*current[1 - KEPT_READERS :], (key, reader)])
        return reader

    def _new_counter(self, scans: Scans) -> Counter:
        from ngramdb.sql.counter import Counter

        state = self._folder.state
        return Counter(scans, state, state.rules, self.decoded, self._resources)

    def _new_database(self, scans: Scans) -> Database:
        from ngramdb.sql.database import Database

        return Database(scans, self._folder, self._resources)
