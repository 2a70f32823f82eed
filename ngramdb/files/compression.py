"""The codecs that a file's extension can name."""

import bz2
import lzma
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from zlib_ng import gzip_ng_threaded, zlib_ng

from ngramdb.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PIECE_BYTES = 1 << 20


class Codec(NamedTuple):
    decompressor: Callable[[], Any]
    writer: Callable[[BinaryIO, int], Any]
    """It takes a file, and the threads that it may use."""


CODECS = {
    ".gz": Codec(
        lambda: zlib_ng.decompressobj(wbits=31),
        # This level packs as well as gzip's usual one, twice as fast. The header has no time.
        lambda file, threads: gzip_ng_threaded.open(file, "wb", compresslevel=5, threads=threads),
    ),
    ".bz2": Codec(bz2.BZ2Decompressor, lambda file, _: bz2.BZ2File(file, "wb")),
    ".xz": Codec(lzma.LZMADecompressor, lambda file, _: lzma.LZMAFile(file, "wb")),  # noqa: SIM115
    ".zst": Codec(
        # Large corpora are often packed with `zstd --long=31`.
        lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}),
        lambda file, _: zstd.ZstdFile(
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
    except (OSError, zlib_ng.error, lzma.LZMAError, zstd.ZstdError) as error:  # type: ignore[misc]
        raise InputError(
            f"{name} is corrupt, or not compressed as its extension says ({error}). "
            "Get a fresh copy, or rename it."
        ) from None
    if not member.eof:
        raise InputError(f"{name} is truncated: its compressed data ends early. Get a fresh copy.")
