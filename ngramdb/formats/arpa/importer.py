"""Turns an ARPA file into a model."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np

from ngramdb.building.assembly import LINE, LOG_PROB, NO_LINE, TABLES, Assembly
from ngramdb.building.builder import Batch, Builder
from ngramdb.files.inputs import size_of
from ngramdb.formats.arpa.reader import ArpaFile, Piece
from ngramdb.runtime.progress import progress
from ngramdb.storage.records import ModelRecord
from ngramdb.text.special import OTHER_UNK, UNK
from ngramdb.text.vocabulary import Vocabulary


class Importer:
    def __init__(self, file: ArpaFile, builder: Builder) -> None:
        self._file, self._builder = file, builder

    def write(self) -> ModelRecord:
        file, source = self._file, self._file.source
        last = 0
        with progress("Reading", size_of(source.path) or None) as report:
            for last, pieces in groupby(file.pieces(), attrgetter("order")):
                if last == 1:
                    self._read_unigrams(pieces)
                    continue
                found, resources = 0, self._assembly.resources
                for count, batches in resources.map(self._read_piece, pieces, cost=_piece_memory):
                    found += count
                    self._assembly.batches += batches
                    report(source.position)
                file.check_count(last, found)
        for order in range(last + 1, len(file.counts) + 1):
            file.check_count(order, 0)
        return self._assembly.write()

    def _read_unigrams(self, pieces: Iterable[Piece]) -> None:
        """As in KenLM, `<UNK>` is `<unk>`: the later 1-gram stands, and of others the first."""
        file, known, parsed = self._file, Vocabulary(), []
        for piece in pieces:
            known.add(file.unigram_words(piece))
            self._builder = self._builder.holding(*known.extent, TABLES)
            ids = np.arange(len(known), dtype=np.uint32)
            parsed.append(file.parse(piece, known, ids))
        cells = np.hstack(parsed)
        del parsed
        file.check_count(1, cells.shape[1])
        firsts = np.unique(cells[0], return_index=True)[1]
        if len(firsts) < cells.shape[1]:
            file.reject(np.delete(cells[LINE], firsts)[0], "the 1-gram was given before")
        if (other := known.find([OTHER_UNK])[0]) >= 0:
            ids[other] = UNK
        cells[0] = ids[cells[0]]
        overridden = np.flatnonzero(cells[0] == UNK)[:-1]
        reject = partial(file.reject, cause="the n-gram was given before")
        self._assembly = Assembly(self._builder, len(file.counts), reject)
        new_ids = self._assembly.add_words(
            file.source.name, known.words, np.delete(cells, overridden, axis=1)
        )
        self._known, self._ids, self._has_both_unks = known, new_ids[ids], len(overridden) > 0

    def _read_piece(self, piece: Piece) -> tuple[int, list[Batch]]:
        cells = self._file.parse(piece, self._known, self._ids)
        if self._has_both_unks:
            cells[LINE, (cells[:LOG_PROB] == UNK).any(axis=0)] = NO_LINE
        return cells.shape[1], self._assembly.stash(cells)


def _piece_memory(piece: Piece) -> int:
    return 4 * len(piece.text)
