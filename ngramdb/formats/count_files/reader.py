"""Reads count files of any form into scratch files of word numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from ngramdb.counts.word_ids import Numbering
from ngramdb.errors import InputError, log
from ngramdb.files.corpus import Corpus
from ngramdb.files.inputs import InputFile, expand, extension_of
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Source
from ngramdb.formats.count_files import lines as kernels
from ngramdb.formats.count_files.blocks import Block, write_block
from ngramdb.formats.count_files.forms import Books, Form, Table, table_of
from ngramdb.runtime.paths import Paths
from ngramdb.text import buffers
from ngramdb.text.special import EOS
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

PARSING_BYTES = 12
"""Peak memory for each byte of a block."""
_NO_BREAK = (
    "%s has no-break spaces, which stay inside their words. Text matches such words only in a "
    "store made with `--tokenizer verbatim`."
)
_TOTAL_ROW = re.compile(rb"(?i)\n(?:total|sum):? *\t *\d+\s*\Z")
_SMALL_MARKER = re.compile(rb'(?<![^ \n\t",;|])</?s>[ \t",;|]')


@dataclass
class CountFile:
    source: Source
    digest: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)
    blocks: list[Block] = field(default_factory=list)
    lines: int = 0
    form: Form = field(default_factory=Table)


@dataclass(frozen=True)
class _Task:
    file: int
    text: bytes
    form: Form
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
    def __init__(
        self, paths: Paths, tokenizer: Tokenizer, options: ReadOptions, books: Books | None
    ) -> None:
        found = _without_companions(expand(paths))
        self._corpus = Corpus(found, Tokenizer("verbatim"), options)
        self._tokenizer, self._books = tokenizer, books
        self.files = [CountFile(Source(path, options)) for path in found]

    @property
    def skipped(self) -> int:
        return self._corpus.skipped + sum(file.source.skipped for file in self.files)

    def read(self, numbering: Numbering, scratch: Path) -> None:
        """Fill `files`. Blocks without counts are left out."""
        for parsed in numbering.resources.map(
            _parse,
            self._tasks(scratch),
            cost=lambda task: PARSING_BYTES * len(task.text),
            room=lambda: numbering.resources.task_memory,
        ):
            file = self.files[parsed.file]
            if parsed.first_bad:
                line, text, problem = parsed.first_bad
                cause, remedy = _explained(problem, file.form)
                file.source.reject(f"line {file.lines + line + 1}", f"{text!r} {cause}", remedy)
                file.source.skipped += parsed.bad_lines - 1
            file.lines += parsed.lines
            if parsed.block.total:
                file.blocks.append(_numbered(parsed, numbering))
        if not any(file.blocks for file in self.files):
            name = self.files[0].source.name
            if self._books not in (None, Books()):
                raise InputError(f"{name} has no counts in those years. Check `--years`.")
            raise InputError(f"{name} is empty: it has no counts. Name files that hold counts.")
        for file in self.files:
            if file.source.skipped:
                log.warning("%s: skipped %d bad line(s).", file.source.name, file.source.skipped)
            if not file.blocks:
                log.warning("%s has no counts, and was left out.", file.source.name)

    def _tasks(self, scratch: Path) -> Iterator[_Task]:
        for at, blocks in groupby(self._corpus.blocks("Reading"), lambda block: block[0]):
            file = self.files[at]
            if self._books not in (None, Books()):  # other years of a file are other counts
                file.digest.update(repr(self._books).encode())
            for number, (_, text) in enumerate(blocks):
                file.digest.update(text)
                if number == 0:
                    # Beside <s>, a word such as <UNK> is an ordinary one.
                    capitals = not _SMALL_MARKER.search(text)
                    if self._tokenizer.name != "verbatim" and "\xa0".encode() in text:
                        log.warning(_NO_BREAK, file.source.name)
                    is_csv = extension_of(file.source.path) == ".csv"
                    file.form = self._books or table_of(text, file.source.name, is_csv)
                    header = file.form.header_lines
                    text = b"\n" * header + text.split(b"\n", header)[-1]
                path = scratch / f"{at}-{number}"
                yield _Task(at, text, file.form, capitals, self._tokenizer, path)


def missing_marker(blocks: list[Block], numbering: Numbering, scratch: Path) -> list[Block]:
    """`<s>` occurs as often as `</s>`, so MITLM and others list the unigram of only one."""
    begins, ends = (sum(counts) for counts in zip(*(b.markers for b in blocks), strict=True))
    if bool(begins) == bool(ends):
        return []
    line = f"</s>\t{begins}\n<s>\t{ends}\n".encode()
    task = _Task(0, line, Table(), False, Tokenizer("verbatim"), scratch / "marker")
    return [_numbered(_parse(task), numbering)]


def _numbered(parsed: _Parsed, numbering: Numbering) -> Block:
    parsed.block.numbers_path.write_bytes(numbering.add(parsed.words, parsed.frequencies).data)
    return parsed.block


def _without_companions(paths: list[InputFile]) -> list[InputFile]:
    """Leave out indexes and totals, and Web 1T's second copy of its unigrams."""
    stems = [Path(path).with_name(path.name.lower().partition(".")[0] or "_") for path in paths]
    has_vocab = {stem.parent for stem in stems if stem.name == "vocab"}
    data = [
        path
        for path, stem in zip(paths, stems, strict=True)
        if path.suffix.lower() != ".idx"
        and "totalcounts" not in stem.name
        and not (stem.name in ("total", "vocab_cs") and stem.parent in has_vocab)
    ]
    return data or paths


def _parse(task: _Task) -> _Parsed:
    rewritten = task.form.rewritten(task.text)
    text = bytearray(_folded(rewritten, task.tokenizer))
    line_count = buffers.count_lines(task.text)
    lines, balance = kernels.scan_lines(np.frombuffer(text, np.uint8), line_count, task.capitals)
    if _ends_in_total(rewritten, lines[kernels.COUNT]):
        last = np.flatnonzero(lines[kernels.COUNT])[-1]
        lines[:, last], lines[kernels.PROBLEM, last] = 0, kernels.TOTAL
        del text[len(text.rstrip()) :]
        del text[text.rfind(b"\n") + 1 :]
    vocabulary = Vocabulary()
    tokens = vocabulary.encode(bytes(text))
    block = write_block(task.path, lines, np.append(tokens, np.uint32(EOS)), balance)
    frequencies = np.bincount(tokens, minlength=len(vocabulary))
    bad, first_bad = np.flatnonzero(lines[kernels.PROBLEM]).tolist(), None
    if bad:
        shown = task.text.split(b"\n")[bad[0]].decode()[:60]
        first_bad = bad[0], shown, int(lines[kernels.PROBLEM, bad[0]])
    return _Parsed(task.file, block, vocabulary.words, frequencies, line_count, len(bad), first_bad)


def _ends_in_total(text: bytes, counts: np.ndarray) -> bool:
    """Whether the last line is a spreadsheet's sum of the others."""
    if not _TOTAL_ROW.search(text[-200:]):
        return False
    *others, last = counts[counts > 0].tolist() or [0]
    return len(others) > 1 and sum(others) == last


def _folded(text: bytes, tokenizer: Tokenizer) -> bytes:
    """The words are tokens already, so only their spelling follows the store's rules."""
    if tokenizer.definition:  # the rules apply before a subword is spelt
        return text
    if text.isascii() and not tokenizer.lowercase and b"<UNK>" not in text:
        return text
    return tokenizer.fold(text.decode()).encode()


def _explained(problem: int, form: Form) -> tuple[str, str]:
    """The cause and the remedy."""
    if problem == kernels.MISPLACED_MARKER:
        return (
            "has a sentence marker inside the n-gram",
            "Count with one <s> and one </s> a sentence",
        )
    if problem == kernels.TOTAL:
        return "is the sum of the other lines, not a word", "Delete it"
    cause = f"is not {form.shape}"
    if problem == kernels.BAD_COUNT:
        cause += f" (a whole number of up to {kernels.MOST_DIGITS} digits, without separators)"
    return cause, form.remedy
