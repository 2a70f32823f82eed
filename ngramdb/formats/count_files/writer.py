"""Writes counts as sorted text files, in the SRILM or the Web 1T layout."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.counts.grouping import count_rows
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.partitions import row_bytes
from ngramdb.counts.parts import Part, Parts, Rows, stored_parts
from ngramdb.counts.shuffle import Partition, Shuffle
from ngramdb.counts.tables import Ngrams, read_words
from ngramdb.errors import OptionError
from ngramdb.formats.count_files.lines import CAPITAL_WORDS, format_lines
from ngramdb.runtime.open_files import subfolder
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Segment
from ngramdb.text import buffers

SRILM_FILE = "counts.txt"
WEB1T_LINES = 10**7
"""A Web 1T file is closed once it has this many."""


@dataclass(frozen=True)
class _Lines:
    """The text of one partition, or a piece of it."""

    content: bytes
    first_ngram: bytes
    ngrams: np.ndarray
    """Of each order, from 0."""


class CountWriter:
    """Each method fills a folder, and returns how many n-grams of each order it wrote."""

    def __init__(
        self,
        root: Path,
        segments: Sequence[Segment],
        order: int,
        min_count: int,
        scratch: Path,
        resources: Resources,
    ) -> None:
        self._parts = Parts(stored_parts(root, segments), order, resources)
        self._words = read_words(root, segments)
        self._orders = range(1, order + 1)
        self._min_count = min_count
        # The counts of a single segment are final, so its rare n-grams need not be sorted.
        self._min_stored = min_count if len(segments) == 1 else 1
        self._scratch = scratch
        self._resources = resources

    def write_srilm(self, folder: Path) -> list[int]:
        """One file, in which an n-gram is followed by those that begin with it."""
        ngrams = np.zeros(len(self._orders), np.int64)
        with (folder / SRILM_FILE).open("wb") as file:
            for lines in self._lines(self._orders, self._sorter(compresses=False)):
                file.write(lines.content)
                ngrams += lines.ngrams[1:]
        return list(ngrams.tolist())

    def write_web1t(self, folder: Path) -> list[int]:
        capitals = buffers.from_words(CAPITAL_WORDS)
        if clashes := self._words.filter(pc.is_in(self._words, capitals)).to_pylist():
            raise OptionError(
                f"The text has the word {clashes[0]}, which is a marker in the Web 1T layout. "
                "Use `--layout srilm`."
            )
        self._words = pa.concat_arrays([capitals, self._words[len(capitals) :]])
        sorter = self._sorter(compresses=True)
        ngrams = [_write_unigrams(folder / "1gms", self._lines([1], sorter))]
        for n in self._orders[1:]:
            ngrams.append(_write_order(n, folder / f"{n}gms", self._lines([n], sorter)))
        return ngrams

    def _sorter(self, compresses: bool) -> "_Sorter":
        """It takes over the words."""
        words, self._words = self._words, None
        by_spelling = np.from_dlpack(pc.sort_indices(words)).astype(np.int64)
        ranks = np.empty(len(words), np.uint32)
        ranks[by_spelling] = np.arange(1, len(words) + 1)
        letters, ends = buffers.unpack(buffers.take(words, np.append(-1, by_spelling)))
        memory = self._resources.task_memory
        return _Sorter(ranks, letters, ends, self._min_count, compresses, memory)

    def _lines(self, orders: Sequence[int], sorter: "_Sorter") -> Iterator[_Lines]:
        width = orders[-1]
        starts = self._parts.plan(partial(sorter.keys, orders))
        layout = KeyLayout(width, len(sorter.ranks) + 1)
        shuffle = Shuffle(starts, layout, values=1, cuts_contexts=True)
        with subfolder(self._scratch) as folder:
            rows = partial(sorter.rows, orders, self._min_stored)
            spills = self._parts.spill(shuffle, rows, folder)
            texts = self._resources.map(
                sorter.lines, shuffle.gather(spills), "Writing", lambda p: p.rows * row_bytes(width)
            )
            yield from chain.from_iterable(texts)


@dataclass(frozen=True)
class _Sorter:
    """Shuffles n-grams in reading order, with the rank of each word's spelling for its id."""

    ranks: np.ndarray
    letters: np.ndarray
    ends: np.ndarray
    min_count: int
    compresses: bool
    memory: int

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.ends).astype(np.uint32)

    def _columns(self, width: int, ngrams: Ngrams) -> np.ndarray:
        columns = np.zeros((width, len(ngrams)), np.uint32)
        for position in range(ngrams.order):
            self.ranks.take(ngrams.word(position + 1), out=columns[position], mode="clip")
        return columns

    def keys(self, orders: Sequence[int], part: Part) -> list[np.ndarray]:
        return [self.rows(orders, 1, part)[0]]

    def rows(self, orders: Sequence[int], min_count: int, part: Part) -> Rows:
        found = [part.read(order) for order in orders]
        if min_count > 1:
            found = [ngrams.where(ngrams.counts >= min_count) for ngrams in found]
        columns = np.hstack([self._columns(orders[-1], ngrams) for ngrams in found])
        return columns, [np.concatenate([ngrams.counts for ngrams in found])]

    def lines(self, partition: Partition) -> Iterable[_Lines]:
        """A text too large for the task's memory is spelt a piece at a time, as it is read."""
        summed = count_rows(partition, self.memory)
        kept = summed.where(summed.counts >= self.min_count)
        sizes = sum(map(self.lengths.take, kept.columns), np.zeros(len(kept), np.int64))
        if sizes.sum() <= partition.rows * row_bytes(kept.order) // 3:
            return [self._spelt(kept.columns, kept.counts)]
        spans = buffers.spans(buffers.offsets_of(sizes))
        return (self._spelt(kept.columns[:, a:b].copy(), kept.counts[a:b]) for a, b in spans)

    def _spelt(self, columns: np.ndarray, counts: np.ndarray) -> _Lines:
        text = format_lines(columns, counts, self.letters, self.ends).tobytes()
        ngrams = np.bincount(np.count_nonzero(columns, axis=0), minlength=len(columns) + 1)
        return _Lines(_packed(text) if self.compresses else text, text[: text.find(b"\t")], ngrams)


def _packed(text: bytes) -> bytes:
    """One member of a gzip file, which may have several."""
    return gzip.compress(text, compresslevel=1, mtime=0)


def _write_unigrams(folder: Path, pieces: Iterator[_Lines]) -> int:
    folder.mkdir()
    text = bytearray()
    with (folder / "vocab.gz").open("wb") as file:
        for piece in pieces:
            file.write(piece.content)
            text += gzip.decompress(piece.content)
    lines = buffers.lines_with_ends(text) if text else buffers.from_words([])
    spans = buffers.spans(buffers.unpack(lines)[1])
    numbers = [pc.replace_substring_regex(lines[a:b], ".*\t|\n", "") for a, b in spans]
    counts = pa.chunked_array(numbers, lines.type).cast(pa.int64()).combine_chunks()
    by_count = pc.array_sort_indices(counts, order="descending")
    with gzip.GzipFile(folder / "vocab_cs.gz", "wb", compresslevel=1, mtime=0) as packed:
        packed.writelines(buffers.content(lines.take(by_count[a:b])) for a, b in spans)
    (folder / "total").write_text(f"{pc.sum(counts, min_count=0)}\n", newline="\n")
    return len(lines)


def _write_order(order: int, folder: Path, pieces: Iterator[_Lines]) -> int:
    """Numbered files, and an index that gives the first n-gram of each."""
    folder.mkdir()
    names = (f"{order}gm-{number:04}.gz" for number in count())
    total = room = 0
    with (folder / f"{order}gm.idx").open("wb") as index:
        for lines in pieces:
            if not (size := int(lines.ngrams.sum())):
                continue
            if room <= 0:
                name, room = next(names), WEB1T_LINES
                index.write(b"%b\t%b\n" % (name.encode(), lines.first_ngram))
            with (folder / name).open("ab") as file:
                file.write(lines.content)
            total, room = total + size, room - size
    return total
