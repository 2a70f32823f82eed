"""Exchanging counts with other tools, as files of `n-gram TAB count` lines."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ngramdb.api.base import StoreBase
from ngramdb.api.ingesting import not_yet_held, recorded_path
from ngramdb.errors import OptionError, StoreError, log
from ngramdb.files.options import ReadOptions
from ngramdb.runtime.paths import is_store, work_folder
from ngramdb.runtime.resources import ResourceOptions
from ngramdb.storage.checksums import blaming_damage
from ngramdb.storage.records import DEFAULT_SOURCE, Input, check_name

if TYPE_CHECKING:
    from ngramdb.runtime.paths import AnyPath

LAYOUTS = ("srilm", "web1t")


@dataclass(frozen=True)
class ExportedCounts:
    folder: Path
    layout: str
    ngrams: list[int]
    """The lines of each order."""


@dataclass(frozen=True)
class ImportedCounts:
    """What one import added."""

    source: str
    files: int
    skipped_files: int
    """Files whose content the source already held."""
    skipped_records: int
    sentences: int
    words: int
    ngrams: list[int]
    cutoff: int
    """If n-grams are missing, the least count that was kept. For complete counts, 0."""


class CountFiles(StoreBase):
    def export_counts(
        self,
        folder: AnyPath,
        *,
        layout: str = "srilm",
        order: int | None = None,
        min_count: int = 1,
        source: str | Iterable[str] | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> ExportedCounts:
        """Write the counts of every order up to `order`, sorted, into a new or empty folder."""
        from ngramdb.formats.count_files.writer import CountWriter

        if layout not in LAYOUTS:
            raise OptionError(f"Unknown layout {layout!r}. Use one of: {', '.join(LAYOUTS)}.")
        _check_min_count(min_count)
        order = self._state.check_order(self.order if order is None else order)
        if not (segments := self._state.segments_of(source)):
            raise StoreError(f"{self.path} has no counts. Add text with `ngramdb ingest`.")
        target = work_folder(folder)
        chosen = self._resources.updated(**resources).local()
        with (
            _filling(target) as draft,
            self._scratch(temp_dir=chosen.temp_dir or draft) as (scratch, _),
            blaming_damage(self.path, segments),
        ):
            writer = CountWriter(self.path, segments, order, min_count, scratch, chosen)
            ngrams = writer.write_srilm(draft) if layout == "srilm" else writer.write_web1t(draft)
        return ExportedCounts(target, layout, ngrams)

    def import_counts(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        source: str = DEFAULT_SOURCE,
        order: int | None = None,
        min_count: int = 1,
        encoding: str = "utf-8",
        skip_bad_records: bool = False,
        allow_duplicates: bool = False,
        **resources: Unpack[ResourceOptions],
    ) -> ImportedCounts:
        """Add count files, folders or globs to a source, in one commit.

        Without `order`, a store that this creates gets no higher order than the files have.
        """
        from ngramdb.counts.rollup import Destination
        from ngramdb.counts.word_ids import Numbering
        from ngramdb.formats.count_files.importer import count_blocks, highest_order
        from ngramdb.formats.count_files.reader import CountReader

        check_name("source", source)
        _check_min_count(min_count)
        if order not in (None, self.order):
            raise OptionError(
                f"`--order` contradicts {self.path}, which has order {self.order}. "
                "Leave the option out, or use a new store."
            )
        options = ReadOptions(None, encoding, skip_bad_records, "text")
        reader = CountReader(paths, self.tokenizer, options)
        with self._write(**resources) as (transaction, chosen):
            state = transaction.state
            numbering = Numbering(self.path, state.segments)
            reader.read(numbering, transaction.scratch, chosen)
            offered = {
                number: Input(source, file.digest.hexdigest(), recorded_path(file.source.path))
                for number, file in enumerate(reader.files)
                if file.blocks
            }
            new = offered if allow_duplicates else not_yet_held(offered, state.inputs)
            read = source, len(new), len(offered) - len(new), reader.skipped
            if not new:
                return ImportedCounts(*read, 0, 0, [0] * state.order, 0)
            blocks = [block for number in new for block in reader.files[number].blocks]
            destination = Destination.within(transaction, source)
            if order is None and state.generation == 0:
                destination = replace(destination, order=min(state.order, highest_order(blocks)))
            segment = count_blocks(blocks, numbering, destination, chosen, min_count)
            transaction.commit(
                order=destination.order,
                segments=(*state.segments, segment),
                inputs=(*state.inputs, *new.values()),
                counts_version=state.counts_version + 1,
            )
        if segment.cutoff:
            log.warning(
                "These counts lack some n-grams; the least count is %d. "
                "They can be queried, and trained with `--smoothing stupid-backoff`.",
                segment.cutoff,
            )
        added = segment.sentences, segment.words, segment.ngrams, segment.cutoff
        return ImportedCounts(*read, *added)


def _check_min_count(min_count: int) -> None:
    if min_count < 1:
        raise OptionError(f"`--min-count` must be at least 1, not {min_count}.")


@contextmanager
def _filling(folder: Path) -> Iterator[Path]:
    """A hidden draft, whose content moves into the folder once it is complete."""
    if any(map(is_store, (folder, *folder.parents))):
        raise OptionError(f"{folder} is inside a store. Name a folder outside it.")
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise OptionError(f"{folder} is not an empty folder. Name a new or empty one.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", suffix=".tmp", dir=folder) as draft:
            yield Path(draft)
            for made in list(Path(draft).iterdir()):
                made.rename(folder / made.name)
    except OSError as error:
        raise OptionError(
            f"Cannot write the counts to {folder}: {error}. Check the permissions and the free "
            "space, there and in `--temp-dir`."
        ) from error
