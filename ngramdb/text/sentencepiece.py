"""SentencePiece models, kept as their file in base 64.

A line gets exactly the pieces of `encode_as_pieces`, since published models were trained on those.
"""

from __future__ import annotations

import base64
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ngramdb.errors import MissingExtraError, OptionError
from ngramdb.runtime.paths import user_path
from ngramdb.text.rules import MARKERS

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_LINES = 2048


def _processor(model: bytes) -> Any:
    try:
        from sentencepiece import SentencePieceProcessor
    except ImportError:
        raise MissingExtraError("An sp: tokenizer", "sp") from None
    processor = SentencePieceProcessor(num_threads=1)  # the callers have the threads
    processor.load_from_serialized_proto(model)
    return processor


def load_definition(name: str) -> str:
    try:
        model = user_path(name).read_bytes()
        _processor(model)
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", "it is not a SentencePiece model")
        raise OptionError(
            f"Cannot load the tokenizer 'sp:{name}': {cause}. "
            "After sp: give a SentencePiece file, such as en.sp.model."
        ) from None
    return base64.b64encode(model).decode()


def _joined(pieces: list[str]) -> str:
    """KenLM also splits at these two, which some models leave in the text."""
    return " ".join(pieces).replace("\v", " ").replace("\f", " ")


class Pieces:
    """Encodes and decodes lines."""

    def __init__(self, definition: str) -> None:
        self._processor = _processor(base64.b64decode(definition))

    def encode(self, line: str) -> str:
        return _joined(self._processor.encode_as_pieces(line))

    def encode_lines(self, lines: pa.LargeStringArray) -> pa.LargeStringArray:
        """`encode` of each row, without the GIL.

        Ids take half the time of pieces, but do not spell an unknown piece. So lines that have one
        are encoded again, and where most do, ids are not tried.
        """
        import pyarrow as pa

        from ngramdb.text import buffers

        done, by_ids = [lines[:0]], True
        for start in range(0, len(lines), _BATCH_LINES):
            batch = lines[start : start + _BATCH_LINES]
            texts = batch.view(pa.large_binary()).to_pylist()
            if by_ids:
                encoded, unknown = self._by_ids(texts)
                by_ids = 2 * unknown < len(texts)
            else:
                encoded = buffers.from_words(self._by_pieces(texts))
            done.append(encoded)
        return pa.concat_arrays(done)

    def decode(self, tokens: Iterable[str]) -> str:
        """Readable text, in which markers stay as they are."""
        return " ".join(
            " ".join(run) if is_marker else self._processor.decode_pieces(list(run))
            for is_marker, run in groupby(tokens, MARKERS.__contains__)
        )

    def _by_pieces(self, lines: list[bytes]) -> list[str]:
        return list(map(_joined, self._processor.encode_as_pieces(lines)))

    def _by_ids(self, lines: list[bytes]) -> tuple[pa.LargeStringArray, int]:
        """The encoded lines, and how many of them have an unknown piece."""
        import numpy as np
        import pyarrow.compute as pc

        from ngramdb.runtime.arrays import to_arrow
        from ngramdb.text import buffers

        rows = self._processor.encode_as_numpy(lines)
        ids, firsts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        letters, ends = buffers.unpack(self._spellings.take(to_arrow(ids)))
        encoded = buffers.strings(letters.data, ends[firsts])
        unknown = np.zeros(len(lines), bool)
        unknown[
            firsts.searchsorted(np.flatnonzero(ids == self._processor.unk_id()), "right") - 1
        ] = True
        if again := [lines[row] for row in np.flatnonzero(unknown).tolist()]:
            spelt = buffers.from_words(self._by_pieces(again))
            encoded = pc.replace_with_mask(encoded, to_arrow(unknown), spelt)
        return encoded, len(again)

    @cached_property
    def _spellings(self) -> pa.LargeStringArray:
        """Each piece with a space after it."""
        from ngramdb.text import buffers

        pieces = self._processor.id_to_piece(list(range(len(self._processor))))
        return buffers.from_words([_joined([piece, ""]) for piece in pieces])
