"""What every part of `Store` shares: the folder, the resources, and commits."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self, Unpack

from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.checksums import blame_damage
from ngramdb.storage.folder import StoreFolder, Transaction
from ngramdb.storage.records import ModelRecord, State, size_of
from ngramdb.text.tokenizers import Tokenizer


class StoreBase:
    def __init__(self, folder: StoreFolder, **resources: Unpack[ResourceOptions]) -> None:
        self._folder = folder
        self._resources = Resources().updated(**resources)
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with closing(self):
            if error:
                blame_damage(self.path, self._state.segments, error)

    def __repr__(self) -> str:
        return f"<Store {str(self.path)!r}: order {self.order}>"

    @property
    def path(self) -> Path:
        return self._folder.root

    @property
    def order(self) -> int:
        return self._state.order

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(**self._state.tokenizer)

    def refresh(self) -> None:
        """See what other processes have committed since the store was opened or last written."""
        self._folder.refresh()

    def close(self) -> None:
        """Let go of the store's files. Models that were opened stay usable."""
        self._folder.close()

    def info(self) -> dict[str, Any]:
        """The store's settings and size, with a row for each source and model."""
        state = self._state
        sources = [self._describe_source(name) for name in state.sources]
        return {
            "order": state.order,
            "tokenizer": self.tokenizer.name,
            "lowercase": self.tokenizer.lowercase,
            "stem": self.tokenizer.stem,
            "split_sentences": self.tokenizer.split_sentences,
            "sentences": sum(segment.sentences for segment in state.segments),
            "words": sum(segment.words for segment in state.segments),
            "sources": sources,
            "models": [self._describe_model(record) for record in state.models],
        }

    @property
    def _state(self) -> State:
        return self._folder.state

    @contextmanager
    def _write(
        self, **resources: Unpack[ResourceOptions]
    ) -> Iterator[tuple[Transaction, Resources]]:
        chosen = self._resources.updated(**resources)
        with self._lock, self._folder.write(chosen.temp_dir) as transaction:
            yield transaction, chosen

    @contextmanager
    def _scratch(self, **resources: Unpack[ResourceOptions]) -> Iterator[tuple[Path, Resources]]:
        """A temporary folder for work that only reads the store, which may be read-only."""
        chosen = self._resources.updated(**resources)
        with temporary_folder(chosen.temp_dir) as folder:
            yield folder, chosen

    def _describe_source(self, name: str) -> dict[str, Any]:
        segments = self._state.segments_of(name)
        return {
            "name": name,
            "sentences": sum(segment.sentences for segment in segments),
            "words": sum(segment.words for segment in segments),
            "segments": len(segments),
            "cutoff": max(segment.cutoff for segment in segments),
            "bytes": size_of(segments),
        }

    def _describe_model(self, record: ModelRecord) -> dict[str, Any]:
        return {
            "name": record.name,
            "order": record.order,
            "smoothing": record.smoothing,
            "ngrams": record.ngrams,
            "parameters": record.parameters,
            "bytes": size_of([record]),
        }
