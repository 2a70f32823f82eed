"""The codecs that a file's extension can name."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from ngramdb.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PIECE_BYTES = 1 << 20


class Codec(NamedTuple):
    decompressor: Callable[[], Any]
    writer: Callable[[BinaryIO], Any]


CODECS = {
    ".gz": Codec(
        lambda: zlib.decompressobj(wbits=31),
        # Without a name or a time in the header, equal content gives equal files.
        lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ),
    ".bz2": Codec(bz2.BZ2Decompressor, partial(bz2.BZ2File, mode="wb")),
    ".xz": Codec(lzma.LZMADecompressor, partial(lzma.LZMAFile, mode="wb")),
    ".zst": Codec(
        # Large corpora are often packed with `zstd --long=31`.
        lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}),
        lambda file: zstd.ZstdFile(
            file, "wb", options={zstd.CompressionParameter.checksum_flag: 1}
        ),
    ),
}


def decompress(chunks: Iterator[bytes], codec: Codec, name: str) -> Iterator[bytes]:
    """The content of every member of a compressed file, in pieces of bounded size.

    `bz2.open` and `lzma.open` take a damaged later member for trailing garbage and stop without
    an error, which would give a shorter corpus. So the decompressors are driven here.
    """
    member = codec.decompressor()
    try:
        for data in chunks:
            while True:
                if member.eof:
                    data = data.lstrip(b"\0")  # padding between members
                    if not data:
                        break
                    member = codec.decompressor()
                if piece := member.decompress(data, _PIECE_BYTES):
                    yield piece
                elif not member.eof:
                    break
                # zlib hands back the input that it has not used; the others keep it.
                data = member.unused_data if member.eof else getattr(member, "unconsumed_tail", b"")
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(
            f"{name} is corrupt, or not compressed as its extension says ({error}). "
            "Get a fresh copy, or rename it."
        ) from None
    if not member.eof:
        raise InputError(f"{name} is truncated: its compressed data ends early. Get a fresh copy.")
