"""Reads an ARPA file as a stream: its header, and pieces of each section's text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from ngramdb.building.assembly import LOG_PROB
from ngramdb.errors import InputError
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Source
from ngramdb.formats.arpa import parser
from ngramdb.storage.records import MAX_ORDER
from ngramdb.text import buffers
from ngramdb.text.vocabulary import Vocabulary

MOST_PREAMBLE_BYTES = 2**24
_COUNT = re.compile(rb"ngram\s+(\d{1,20})\s*=\s*(\d{1,20})", re.IGNORECASE)
_IRSTLM_FORM = re.compile(rb"\s*(iARPA|qARPA|Q?blmtI?)\b")
_FIELD = re.compile(rb"[^ \t\0\n]*")
_UNIGRAM = re.compile(rb"^[ \t\0]*[^ \t\0\n]+[ \t\0]+([^ \t\0\n]+)", re.MULTILINE)
_FLAWS = {
    parser.BAD_PROB: "it should begin with a log10 probability, not {field!r}",
    parser.POSITIVE_PROB: "the log10 probability {field} is above 0",
    parser.TOO_FEW_WORDS: "it has too few words for a {order}-gram",
    parser.UNKNOWN_WORD: "{field!r} is not among the 1-grams, or the {order}-gram lacks a word",
    parser.BAD_BACKOFF: "only a log10 backoff weight may follow a {order}-gram, not {rest!r}",
}


class Piece(NamedTuple):
    """Whole lines of one section, and the number of the first."""

    order: int
    line: int
    text: bytes


class ArpaFile:
    def __init__(self, path: Path, encoding: str) -> None:
        self.source = Source(path, ReadOptions(encoding=encoding))
        self.counts: list[int] = []
        """What the header promises for each order. It is filled in before the first piece."""
        self._count_lines: list[int] = []

    def pieces(self) -> Iterator[Piece]:
        """Every section that the file has gives at least one piece."""
        parts = self._parts()
        self._skip_preamble(parts)
        order = 0
        for line, mark, text in parts:
            if mark is None and order == 0:
                self._read_counts(line, text)
            elif mark is None:
                yield Piece(order, line, text)
            elif not self.counts:
                self.reject(line, "the header has no count such as `ngram 1=8934`")
            elif mark == b"\\end\\":
                for _ in parts:  # a compressed file's checksum is at its end
                    pass
                return
            elif order < len(self.counts) and mark == b"\\%d-grams:" % (order + 1):
                order += 1
                yield Piece(order, line + 1, b"")
            else:
                wanted = f"\\{order + 1}-grams:" if order < len(self.counts) else "\\end\\"
                self.reject(line, f"expected {wanted} here, as the header has it")
        self.reject(
            line + buffers.count_lines(text) - 1, "the file is cut off here, before \\end\\"
        )

    def check_count(self, order: int, found: int) -> None:
        if found != (promised := self.counts[order - 1]):
            self.reject(
                self._count_lines[order - 1],
                f"the header promises {promised:,} {order}-grams, but the file has {found:,}",
            )

    def unigram_words(self, piece: Piece) -> list[str]:
        try:
            piece.text.decode()
        except UnicodeDecodeError as error:
            self.reject(
                piece.line + piece.text.count(b"\n", 0, error.start),
                f"the text is not valid {self.source.options.encoding}",
                "Name the file's encoding, as in `--encoding cp1252`",
            )
        words = _UNIGRAM.findall(piece.text)
        return [word.decode() for word in words]

    def parse(self, piece: Piece, known: Vocabulary, ids: np.ndarray) -> np.ndarray:
        """The cells that `parse_lines` describes. `ids` renumbers the `known` words."""
        order, line, text = piece
        cells = np.empty((order - LOG_PROB, buffers.count_lines(text)), np.uint32)
        content = np.frombuffer(text, np.uint8)
        count, flaw, line, at = parser.parse_lines(content, line, known.table, ids, cells)
        if flaw != parser.SOUND:
            rest = text[at : text.index(b"\n", at)][:60]
            field, shown = (
                part.decode(errors="replace") for part in (_FIELD.findall(rest)[0], rest)
            )
            self.reject(line, _FLAWS[flaw].format(field=field, rest=shown, order=order))
        return cells[:, :count]

    def reject(
        self, line: int, cause: str, remedy: str = "Correct the file, or get a fresh copy"
    ) -> NoReturn:
        raise InputError(f"{self.source.name}, line {line}: {cause}. {remedy}.")

    def _parts(self) -> Iterator[tuple[int, bytes | None, bytes]]:
        """Lines that begin with a backslash, as marks, and the text between them."""
        for line, block in self.source.line_blocks():
            done = end = 0
            while (at := block.find(b"\\", end)) >= 0:
                start, end = block.rfind(b"\n", 0, at) + 1, block.index(b"\n", at) + 1
                if not block[start:at].strip():
                    yield line, None, block[done:start]
                    line += block.count(b"\n", done, start)
                    yield line, block[at:end].rstrip().lower(), b""
                    line, done = line + 1, end
            yield line, None, block[done:]

    def _skip_preamble(self, parts: Iterator[tuple[int, bytes | None, bytes]]) -> None:
        skipped = 0
        for _, mark, text in parts:
            if mark == b"\\data\\":
                return
            if not skipped and (form := _IRSTLM_FORM.match(text)):
                raise InputError(
                    f"{self.source.name} is in IRSTLM's own form {form[1].decode()}, whose numbers "
                    "are not ARPA's. Convert it first: compile-lm -t=yes FILE model.arpa"
                )
            if (skipped := skipped + len(text)) > MOST_PREAMBLE_BYTES:
                break
        raise InputError(
            f"{self.source.name} is not a model: it has no \\data\\ line near its start. "
            "Name an ARPA, KenLM or .ngram file. A pipe can hold only ARPA text."
        )

    def _read_counts(self, first: int, text: bytes) -> None:
        for line, content in enumerate(text.split(b"\n"), first):
            if not content.strip():
                continue
            order = len(self.counts) + 1
            if not (count := _COUNT.fullmatch(content.strip())) or int(count[1]) != order:
                self.reject(line, f"expected `ngram {order}=` and a count, or \\1-grams:")
            if order > MAX_ORDER:
                self.reject(line, f"orders above {MAX_ORDER} are not supported", "Use a lower one")
            if order == 1 and int(count[2]) == 0:
                self.reject(line, "the model has no words")
            self.counts.append(int(count[2]))
            self._count_lines.append(line)
