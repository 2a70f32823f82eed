"""Exchanging a store's counts with other tools, as files of `n-gram TAB count` lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ngramdb.counts.additions import not_yet_held, recorded_path
from ngramdb.counts.compaction import add_segment
from ngramdb.counts.rollup import Destination
from ngramdb.counts.vocabulary_size import stored_extent
from ngramdb.counts.word_ids import Numbering
from ngramdb.errors import OptionError, log
from ngramdb.formats.count_files.forms import Books, Years
from ngramdb.formats.count_files.importer import count_blocks, highest_order
from ngramdb.formats.count_files.reader import CountReader, missing_marker
from ngramdb.formats.count_files.writer import CountWriter
from ngramdb.runtime.drafts import draft_folder
from ngramdb.runtime.paths import AnyPath, is_store, temporary_folder, work_folder
from ngramdb.runtime.resources import Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Input, Segment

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


def export_counts(
    root: Path,
    segments: list[Segment],
    folder: AnyPath,
    layout: str,
    order: int,
    min_count: int,
    resources: Resources,
) -> ExportedCounts:
    if layout not in LAYOUTS:
        raise OptionError(f"Unknown layout {layout!r}. Use one of: {', '.join(LAYOUTS)}.")
    _check_min_count(min_count)
    target = work_folder(folder)
    resources = resources.holding(*stored_extent(root, segments))
    with _filling(target) as draft, temporary_folder(resources.temp_dir or draft) as scratch:
        writer = CountWriter(root, segments, order, min_count, scratch, resources.local())
        ngrams = writer.write_srilm(draft) if layout == "srilm" else writer.write_web1t(draft)
    return ExportedCounts(target, layout, ngrams)


def books_layout(layout: str | None, years: Years) -> Books | None:
    """The other layouts are known by their content."""
    if layout not in (None, *LAYOUTS, "books"):
        raise OptionError(f"Unknown layout {layout!r}. Use one of: {', '.join(LAYOUTS)}, books.")
    if years is not None and layout != "books":
        raise OptionError("Only Google Books has `--years`. Add `--layout books`, or leave it out.")
    return Books.of(years) if layout == "books" else None


def import_counts(
    transaction: Transaction,
    reader: CountReader,
    source: str,
    order: int | None,
    min_count: int,
    allow_duplicates: bool,
) -> ImportedCounts:
    state = transaction.state
    _check_min_count(min_count)
    if order not in (None, state.order):
        raise OptionError(
            f"`--order` contradicts {transaction.root}, which has order {state.order}. "
            "Leave the option out, or use a new store."
        )
    numbering = Numbering(transaction.root, state.segments, transaction.resources)
    reader.read(numbering, transaction.scratch)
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
    blocks += missing_marker(blocks, numbering, transaction.scratch)
    destination = Destination.within(transaction, source)
    if order is None and state.generation == 0:
        destination = replace(destination, order=min(state.order, highest_order(blocks)))
    segment = count_blocks(blocks, numbering, destination, numbering.resources, min_count)
    add_segment(transaction, segment, new.values())
    if segment.cutoff:
        log.warning(
            "These counts lack some n-grams; the least count is %d. "
            "They can be queried, and trained with `--smoothing absolute`, katz or "
            "stupid-backoff.",
            segment.cutoff,
        )
    return ImportedCounts(*read, segment.sentences, segment.words, segment.ngrams, segment.cutoff)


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
        with draft_folder(folder) as draft:
            yield draft
            for made in list(draft.iterdir()):
                made.rename(folder / made.name)
    except OSError as error:
        raise OptionError(
            f"Cannot write the counts to {folder}: {error}. Check the permissions and the free "
            "space, there and in `--temp-dir`."
        ) from error
