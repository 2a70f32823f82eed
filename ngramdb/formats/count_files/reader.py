"""Reads count files in the SRILM or Web 1T layout into scratch files of word numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from ngramdb.counts.partitions import key_order
from ngramdb.counts.tables import Ngrams
from ngramdb.counts.word_ids import Numbering
from ngramdb.errors import InputError, log
from ngramdb.files.corpus import Corpus
from ngramdb.files.inputs import expand
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Source
from ngramdb.formats.count_files import lines as kernels
from ngramdb.runtime.paths import Paths
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import MAX_ORDER
from ngramdb.text import buffers, rules
from ngramdb.text.special import BOS, EOS
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

PARSING_BYTES = 12
"""Peak memory for each byte of a block."""
PROBLEMS = {
    kernels.NO_COUNT: ("is not an n-gram, a tab and a count", "Write each line in that form"),
    kernels.BAD_COUNT: (
        f"does not have just a whole number of up to {kernels.MOST_DIGITS} digits after its tab",
        "Put spaces between the words, and one tab before the count",
    ),
    kernels.MISPLACED_MARKER: (
        "has a sentence marker inside the n-gram",
        "Count with one <s> and one </s> a sentence",
    ),
}
_SMALL_MARKER = re.compile(rb"(?<![^ \n])</?s>[ \t]")


@dataclass(frozen=True)
class Block:
    """Some lines as a scratch file: for each order, its columns and then its counts."""

    path: Path
    sizes: np.ndarray
    """The n-grams of each order from 0. The last stands for all that are too long for a store."""
    least: np.ndarray
    most: np.ndarray
    """The least and the greatest count of each order."""
    total: float
    balance: np.ndarray
    """See `scan_lines`."""

    @property
    def numbers_path(self) -> Path:
        """The provisional number of each of its words."""
        return self.path.with_suffix(".numbers")

    def read(self, order: int, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start = int(self.sizes[:order] @ (np.arange(order) + 2))
        size = int(self.sizes[order])
        cells = np.fromfile(self.path, np.uint32, size * (order + 2), offset=4 * start)
        columns = ids.take(np.fromfile(self.numbers_path, np.int32)).take(cells[: size * order])
        return columns.reshape(order, size), cells[size * order :].view(np.int64)


@dataclass(frozen=True)
class ParsedPart:
    blocks: list[Block]
    ids_path: Path
    """The store id of each provisional number."""

    def rows(self, order: int) -> int:
        return sum(int(block.sizes[order]) for block in self.blocks)

    def read(self, order: int) -> Ngrams:
        ids = np.asarray(np.memmap(self.ids_path, np.uint32, "r"))
        holding = [block for block in self.blocks if block.sizes[order]] or self.blocks[:1]
        columns, counts = zip(*(block.read(order, ids) for block in holding), strict=True)
        return Ngrams(np.hstack(columns), np.concatenate(counts), None)


@dataclass
class CountFile:
    source: Source
    digest: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)
    blocks: list[Block] = field(default_factory=list)
    lines: int = 0


@dataclass(frozen=True)
class _Task:
    file: int
    text: bytes
    capitals: bool
    tokenizer: Tokenizer
    path: Path


@dataclass(frozen=True)
class _Parsed:
    file: int
    block: Block
    words: pa.Array
    frequencies: np.ndarray
    lines: int
    bad_lines: int
    first_bad: tuple[int, str, int] | None
    """Its number within the block, its text, and its problem."""


class CountReader:
    def __init__(self, paths: Paths, tokenizer: Tokenizer, options: ReadOptions) -> None:
        found = _without_companions(expand(paths))
        self._corpus = Corpus(found, Tokenizer("verbatim"), options)
        self._tokenizer = tokenizer
        self.files = [CountFile(Source(path, options, limit_words=True)) for path in found]

    @property
    def skipped(self) -> int:
        return self._corpus.skipped + sum(file.source.skipped for file in self.files)

    def read(self, numbering: Numbering, scratch: Path, resources: Resources) -> None:
        """Fill `files`. Blocks without counts are left out."""
        tasks = self._tasks(scratch)
        for parsed in resources.map(_parse, tasks, cost=lambda t: PARSING_BYTES * len(t.text)):
            file = self.files[parsed.file]
            if parsed.first_bad:
                line, text, problem = parsed.first_bad
                cause, remedy = PROBLEMS[problem]
                file.source.reject(f"line {file.lines + line + 1}", f"{text!r} {cause}", remedy)
                file.source.skipped += parsed.bad_lines - 1
            file.lines += parsed.lines
            if parsed.block.total:
                numbers = numbering.add(parsed.words, parsed.frequencies)
                parsed.block.numbers_path.write_bytes(numbers.data)
                file.blocks.append(parsed.block)
        if not any(file.blocks for file in self.files):
            name = self.files[0].source.name
            raise InputError(f"{name} is empty: it has no counts. Name files that hold counts.")
        for file in self.files:
            if file.source.skipped:
                log.warning("%s: skipped %d bad line(s).", file.source.name, file.source.skipped)
            if not file.blocks:
                log.warning("%s has no counts, and was left out.", file.source.name)

    def _tasks(self, scratch: Path) -> Iterator[_Task]:
        for file, blocks in groupby(self._corpus.blocks("Reading"), lambda block: block[0]):
            for number, (_, text) in enumerate(blocks):
                if number == 0:  # beside <s>, a word such as <UNK> is an ordinary one
                    capitals = not _SMALL_MARKER.search(text)
                self.files[file].digest.update(text)
                yield _Task(file, text, capitals, self._tokenizer, scratch / f"{file}-{number}")


def _without_companions(paths: list[Path]) -> list[Path]:
    """Leave out Web 1T's indexes and total, and the second copy of its unigrams."""
    stems = [path.with_name(path.name.lower().partition(".")[0] or "_") for path in paths]
    has_vocab = {stem.parent for stem in stems if stem.name == "vocab"}
    data = [
        path
        for path, stem in zip(paths, stems, strict=True)
        if path.suffix.lower() != ".idx"
        and not (stem.name in ("total", "vocab_cs") and stem.parent in has_vocab)
    ]
    return data or paths


def _parse(task: _Task) -> _Parsed:
    text = bytearray(_folded(task.text, task.tokenizer))
    line_count = buffers.count_lines(task.text)
    lines, balance = kernels.scan_lines(np.frombuffer(text, np.uint8), line_count, task.capitals)
    vocabulary = Vocabulary()
    tokens = vocabulary.encode(bytes(text))
    block = _write_block(task.path, lines, np.append(tokens, np.uint32(EOS)), balance)
    frequencies = np.bincount(tokens, minlength=len(vocabulary))
    bad, first_bad = np.flatnonzero(lines[kernels.PROBLEM]).tolist(), None
    if bad:
        shown = task.text.split(b"\n")[bad[0]].decode()[:60]
        first_bad = bad[0], shown, int(lines[kernels.PROBLEM, bad[0]])
    return _Parsed(task.file, block, vocabulary.words, frequencies, line_count, len(bad), first_bad)


def _folded(text: bytes, tokenizer: Tokenizer) -> bytes:
    """The words are tokens already, so only their spelling follows the store's rules."""
    if tokenizer.definition:  # the rules apply before a subword is spelt
        return text
    if text.isascii():
        return text.lower() if tokenizer.lowercase else text
    decoded = text.decode()
    if tokenizer.name != "verbatim":
        # A word may begin with U+FEFF, which at the start of a line would pass for a mark.
        decoded, _ = rules.tidy(" " + decoded.replace("\n\ufeff", "\n \ufeff"))
    return (tokenizer.fold(decoded) if tokenizer.lowercase else decoded).encode()


def _write_block(path: Path, lines: np.ndarray, tokens: np.ndarray, balance: np.ndarray) -> Block:
    """`tokens` has the words between each line's markers, and EOS after them if there are any."""
    inner = lines[kernels.WORDS] - lines[kernels.BEGINS] - lines[kernels.ENDS]
    taken = inner + (inner > 0)
    starts = np.cumsum(taken) - taken - lines[kernels.BEGINS]
    sizes = np.bincount(lines[kernels.WORDS].clip(max=MAX_ORDER + 1), minlength=MAX_ORDER + 2)
    sizes[0] = 0
    least, most = np.full_like(sizes, np.iinfo(np.int64).max), np.zeros_like(sizes)
    with path.open("wb") as file:
        for order in np.flatnonzero(sizes[:-1]).tolist():
            rows = np.flatnonzero(lines[kernels.WORDS] == order)
            positions = key_order(order)
            columns = tokens.take(starts.take(rows) + np.array(positions)[:, None], mode="clip")
            columns[positions[0], lines[kernels.BEGINS].take(rows) > 0] = BOS
            columns[-1, lines[kernels.ENDS].take(rows) > 0] = EOS
            counts = lines[kernels.COUNT].take(rows)
            least[order], most[order] = counts.min(), counts.max()
            file.writelines([columns.data, counts.data])
    return Block(path, sizes, least, most, lines[kernels.COUNT].sum(dtype=float), balance)
