"""Common Crawl's WET files. A record is the text of one page."""

import codecs
import io
from collections.abc import Iterator
from typing import Any

from warcio.recordloader import ArcWarcRecordLoader
from warcio.statusandheaders import StatusAndHeadersParser, StatusAndHeadersParserException

from ngramdb.errors import InputError
from ngramdb.files import fields
from ngramdb.files.options import MAX_RECORD_BYTES
from ngramdb.files.source import BLOCK_BYTES, DEFAULT_FIELD, Originals, Source

_HEADERS = {
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "language": "WARC-Identified-Content-Language",
}
_NAMES = [*_HEADERS, DEFAULT_FIELD]


class _Stream(io.RawIOBase):
    """Chunks as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def records(source: Source) -> Iterator[Originals]:
    fields.choose(source, [fields.Field((DEFAULT_FIELD,))])
    rows, size = [], 0
    for place, headers, content in _records(source):
        if headers["WARC-Type"] != "conversion":
            continue
        if (text := source.decode(content, place, source.options.encoding)) is not None:
            about = (headers.get(name, "") for name in _HEADERS.values())
            original = b"%b%b\r\n\r\n" % (headers.to_bytes(), content)
            rows.append((*about, text.rstrip("\r\n"), original))
            size += len(original)
        if size >= BLOCK_BYTES:
            yield Originals.of(rows, _NAMES)
            rows, size = [], 0
    yield Originals.of(rows, _NAMES)


def _records(source: Source) -> Iterator[tuple[str, Any, bytes]]:
    """The library's own loop passes over a wrong length or a cut, so its parser is driven here."""
    stream = io.BufferedReader(_Stream(source.chunks()))
    parser = StatusAndHeadersParser(ArcWarcRecordLoader.WARC_TYPES)
    number = 0
    while line := stream.readline(MAX_RECORD_BYTES):
        if line.isspace():
            continue
        place = f"record {(number := number + 1)}"
        try:
            headers = parser.parse(stream, line.removeprefix(codecs.BOM_UTF8))
        except (StatusAndHeadersParserException, EOFError):
            raise _damaged(source, place, "it does not begin with a WARC header") from None
        if not (length := headers.get("Content-Length", "")).isdecimal():
            raise _damaged(source, place, "it has no Content-Length")
        if int(length) > MAX_RECORD_BYTES:
            raise source.too_long(place)
        content = stream.read(int(length))
        if len(content) < int(length) or stream.readline(MAX_RECORD_BYTES).strip():
            raise _damaged(source, place, "its text is not as long as its Content-Length says")
        yield place, headers, content


def _damaged(source: Source, place: str, cause: str) -> InputError:
    return InputError(
        f"{source.name}, {place}: not a WET record, as {cause}. If the file was cut short, or its "
        "line ends or encoding were changed, get a fresh copy."
    )
