"""One input file being read: its progress, its lines, and what happens to a bad record."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ngramdb.errors import InputError
from ngramdb.files.inputs import display_name, read_chunks
from ngramdb.files.options import MAX_RECORD_BYTES, MAX_WORD_BYTES, ReadOptions
from ngramdb.text import buffers
from ngramdb.text.rules import WHITE_SPACE

BLOCK_BYTES = 4 << 20
DEFAULT_FIELD = "text"

_WORD = re.compile(f"[^{WHITE_SPACE}]+")
# Read as UTF-8, the NULs of UTF-16 are separators, and every letter would be counted as a word.
_UTF16 = re.compile(rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){8}|(?:\0[^\0]){8}")

# Undecodable bytes become a lone surrogate, which fails the same check as bad UTF-8 does.
codecs.register_error("ngramdb.mark", lambda error: ("\udcff", error.end))


class Records(NamedTuple):
    """Some records in order: the text of each, and all the columns of its row."""

    texts: pa.LargeStringArray
    fields: pa.Table


@dataclass
class Source:
    path: Path
    options: ReadOptions
    limit_words: bool
    position: int = 0
    skipped: int = 0

    @property
    def name(self) -> str:
        return display_name(self.path)

    def chunks(self) -> Iterator[bytes]:
        """The decompressed bytes."""

        def advance(size: int) -> None:
            self.position += size

        return read_chunks(self.path, advance)

    def line_blocks(self) -> Iterator[tuple[int, bytes]]:
        """Blocks of whole lines, each with the number of its first. They are not checked yet."""
        number, size = 1, 0
        held: list[bytes] = []
        for chunk in _with_lf_ends(self._utf8_chunks()):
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

    def is_sound(self, data: bytes) -> bool:
        """Whether many records are surely all good. If not, ask `accepts` about each."""
        return buffers.is_utf8(data) and not (self.limit_words and _may_have_long_word(data))

    def decode(self, record: bytes, place: str) -> str | None:
        """A record as text, or None if it was rejected."""
        try:
            return record.decode()
        except UnicodeDecodeError:
            self.reject(
                place,
                f"the text is not valid {self.options.encoding}",
                "Name the file's encoding, as in `--encoding cp1252`",
            )
            return None

    def accepts(self, text: str | None, place: str) -> bool:
        """Whether a record's text was decoded and is within the limits. If not, it is rejected."""
        if text is None:
            return False
        is_long = self.limit_words and 4 * len(text) > MAX_WORD_BYTES
        if is_long and _may_have_long_word(text.encode()):
            for word in _WORD.finditer(text):
                if len(word[0].encode()) > MAX_WORD_BYTES:
                    self.reject(
                        place,
                        f"the word {word[0][:20]!r}… is longer than {MAX_WORD_BYTES >> 10} KB",
                        "For text without spaces use `--tokenizer chars`",
                    )
                    return False
        return True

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

    def fields_like_wanted(self, names: Sequence[str]) -> list[str]:
        """The names that equal the wanted field or, failing that, do so in another letter case."""
        wanted = DEFAULT_FIELD if self.options.field is None else self.options.field
        return [name for name in names if name == wanted] or [
            name for name in names if name.strip().casefold() == wanted.strip().casefold()
        ]

    def choose_field(self, names: Sequence[str], textual: Sequence[str]) -> str:
        """The field that `--field` names; by default `text`, or the only one that holds text."""
        field = self.options.field
        matches = self.fields_like_wanted(names) or (textual if field is None else [])
        if len(matches) == 1:
            return matches[0]
        if field is None:
            cause = "It is not clear which field of {} holds the text"
        else:
            cause = "{} has more than one field '{}'" if matches else "{} has no field '{}'"
        raise InputError(
            f"{cause.format(self.name, field)}. "
            f"Choose one with `--field`: {', '.join(map(repr, names)) or 'there are none'}."
        )


def _with_lf_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    after_cr = False
    for chunk in chunks:
        if after_cr:
            chunk = chunk.removeprefix(b"\n")
        after_cr = chunk.endswith(b"\r")
        yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk


def _may_have_long_word(data: bytes) -> bool:
    """A word above the limit covers a whole window of half that size, so few bytes are read."""
    window = MAX_WORD_BYTES // 2
    return any(
        all(data.find(space, start, start + window) < 0 for space in b" \n\t")
        for start in range(0, len(data) - window + 1, window)
    )
