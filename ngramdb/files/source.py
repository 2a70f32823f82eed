"""One input file being read: its progress, its lines, and what happens to a bad record."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa

from ngramdb.errors import InputError, log
from ngramdb.files.inputs import InputFile, display_name, read_chunks
from ngramdb.files.options import MAX_RECORD_BYTES, ReadOptions
from ngramdb.text import buffers

BLOCK_BYTES = 4 << 20
DEFAULT_FIELD = "text"

# Read as UTF-8, the NULs of UTF-16 are separators, and every letter would be counted as a word.
_UTF16 = re.compile(rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){8}|(?:\0[^\0]){8}")

# Undecodable bytes become a lone surrogate, which fails the same check as bad UTF-8 does.
codecs.register_error("ngramdb.mark", lambda error: ("\udcff", error.end))


class Records(NamedTuple):
    """Some records in order: the text of each, and all the columns of its row."""

    texts: pa.LargeStringArray
    fields: pa.Table


class Originals(Records):
    """Records of a format that has no writer here, which can be copied as they were read."""

    written: pa.Array

    @classmethod
    def of(cls, rows: Sequence[tuple[Any, ...]], names: list[str]) -> "Originals":
        """From rows of the named fields, of which the last is the text, and then the bytes."""
        columns = [buffers.from_words([row[at] for row in rows]) for at in range(len(names))]
        records = cls(columns[-1], pa.Table.from_arrays(columns, names))
        written = [row[-1] for row in rows]
        records.written = buffers.strings(b"".join(written), [0, *accumulate(map(len, written))])
        return records


@dataclass
class Source:
    path: InputFile
    options: ReadOptions
    line_end: str = "\n"
    """Between the parts of a record. A blank line keeps sentence splitting from joining them."""
    position: int = 0
    skipped: int = 0
    text_keys: tuple[str, ...] = (DEFAULT_FIELD,)
    """The way to the text in the `fields` of its records, once that is known."""

    @property
    def name(self) -> str:
        return display_name(self.path)

    def chunks(self) -> Iterator[bytes]:
        """The decompressed bytes."""

        def advance(size: int) -> None:
            self.position += size

        return read_chunks(self.path, advance)

    def text_chunks(self) -> Iterator[bytes]:
        """The text in UTF-8, with LF for every line end. It is not checked yet."""
        return _with_lf_ends(self._utf8_chunks())

    def line_blocks(self, chunks: Iterator[bytes] | None = None) -> Iterator[tuple[int, bytes]]:
        """Blocks of whole lines, each with the number of its first. They are not checked yet."""
        number, size = 1, 0
        held: list[bytes] = []
        for chunk in chunks or self.text_chunks():
            size += len(chunk)
            if size >= BLOCK_BYTES and (end := chunk.rfind(b"\n") + 1):
                block = b"".join([*held, memoryview(chunk)[:end]])
                held, size = [chunk[end:]], len(chunk) - end
                yield number, block.removeprefix(codecs.BOM_UTF8) if number == 1 else block
                number += buffers.count_lines(block)
            elif size > MAX_RECORD_BYTES:
                raise self.too_long(f"line {number + sum(map(buffers.count_lines, held))}")
            else:
                held.append(chunk)
        block = b"".join(held)
        held.clear()
        if block := block.removeprefix(codecs.BOM_UTF8) if number == 1 else block:
            yield number, block if block.endswith(b"\n") else block + b"\n"

    def _utf8_chunks(self) -> Iterator[bytes]:
        encoding = self.options.encoding
        chunks = self.chunks()
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            try:
                for text in codecs.iterdecode(chunks, encoding, "ngramdb.mark"):
                    yield text.encode(errors="surrogatepass")
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not {encoding} ({error}). Name its encoding with `--encoding`."
                ) from None
        elif _UTF16.match(first := next(chunks, b"")):
            raise InputError(
                f"{self.name}, line 1: this looks like UTF-16, not UTF-8. Name its encoding with "
                "`--encoding`: utf-16, or utf-16-le if it has no byte-order mark."
            )
        else:
            yield first
            yield from chunks

    def decode(self, record: bytes, place: str, encoding: str = "utf-8") -> str | None:
        """A record as text, or None if it was rejected."""
        try:
            return record.decode(encoding)
        except UnicodeError:
            self.reject(
                place,
                f"the text is not valid {self.options.encoding}",
                "Name the file's encoding, as in `--encoding cp1252`",
            )
            return None

    def reject(self, place: str, cause: str, remedy: str) -> None:
        """Count a bad record as skipped if the options allow that, and raise otherwise."""
        if not self.options.skip_bad_records:
            raise InputError(
                f"{self.name}, {place}: {cause}. {remedy}, "
                "or leave such records out with `--skip-bad-records`."
            )
        self.skipped += 1

    def too_long(self, place: str) -> InputError:
        return InputError(
            f"{self.name}, {place}: the record is longer than {MAX_RECORD_BYTES >> 20:,} MB. "
            "Break it into shorter ones."
        )


def _with_lf_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    after_cr = False
    for chunk in chunks:
        if after_cr:
            chunk = chunk.removeprefix(b"\n")
        after_cr = chunk.endswith(b"\r")
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk


def report_skipped(name: str, count: int) -> None:
    if count:
        log.warning("%s: skipped %d bad record(s).", name, count)
