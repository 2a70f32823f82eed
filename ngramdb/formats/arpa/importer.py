"""Turns an ARPA file into a model.

A line gives a probability to its n-gram's context, and a backoff weight to the n-gram as a
context. The second travels as an entry of the next order, whose last word is the spare id.
"""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np

from ngramdb.building.builder import Batch, Builder, Entries, Stashed, Table
from ngramdb.errors import log
from ngramdb.formats.arpa.parser import LINE, LOG_BACKOFF, LOG_PROB
from ngramdb.formats.arpa.reader import ArpaFile, Piece
from ngramdb.models.file import ModelFile
from ngramdb.models.interface import ABSENT, BackoffModel
from ngramdb.models.levels import Level
from ngramdb.models.trie.model import Trie
from ngramdb.runtime.paths import STANDARD_STREAM
from ngramdb.runtime.progress import progress
from ngramdb.storage.records import ModelRecord
from ngramdb.text.special import EOS, SPECIAL_WORDS, UNK
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

ABSENT_LOG_PROB = -100.0
"""KenLM's value for a special word that the file lacks."""
OTHER_UNK = "<UNK>"
NO_LINE = 0


class Importer:
    def __init__(self, file: ArpaFile, tokenizer: Tokenizer, builder: Builder) -> None:
        self._file, self._builder = file, builder.described("imported", tokenizer)
        self._batches: list[Batch] = []
        self._absent_contexts: list[Stashed] = []

    def write(self) -> ModelRecord:
        self._read_file()
        record = self._build()
        if not self._absent_contexts:
            return record
        # Their probabilities are those that backing off gives, so a first model must supply them.
        path = record.path(self._builder.root)
        fill_in = partial(self._fill_in, Trie(ModelFile(path, record)))
        for batches in self._builder.resources.map(fill_in, self._absent_contexts):
            self._batches += batches
        path.unlink()
        return self._build()

    def _build(self) -> ModelRecord:
        order = len(self._file.counts)
        return self._builder.build(
            self._vocabulary, self._unigram_log_probs, self._batches, self._make_levels, order
        )

    def _read_file(self) -> None:
        file, source, resources = self._file, self._file.source, self._builder.resources
        size = None if source.path == STANDARD_STREAM else source.path.stat().st_size
        last = 0
        with progress("Reading", size or None) as report:
            for last, pieces in groupby(file.pieces(), attrgetter("order")):
                if last == 1:
                    self._read_unigrams(list(pieces))
                    continue
                found = 0
                for count, batches in resources.map(self._read_piece, pieces, cost=_piece_memory):
                    found += count
                    self._batches += batches
                    report(source.position)
                file.check_count(last, found)
        for order in range(last + 1, len(file.counts) + 1):
            file.check_count(order, 0)

    def _read_unigrams(self, pieces: list[Piece]) -> None:
        """Number the words by falling probability, since low ids are the quickest to find."""
        self._known = known = Vocabulary()
        for piece in pieces:
            known.add(self._file.unigram_words(piece))
        ids = np.arange(len(known), dtype=np.uint32)
        cells = np.hstack([self._file.parse(piece, known, ids) for piece in pieces])
        self._file.check_count(1, cells.shape[1])
        words, log_probs = cells[0], cells[LOG_PROB].view(np.float32)
        firsts = np.unique(words, return_index=True)[1]
        if len(firsts) < len(words):
            self._file.reject(np.delete(cells[LINE], firsts)[0], "the 1-gram was given before")
        if UNK not in words and (other := known.find([OTHER_UNK])[0]) >= 0:
            words[words == other] = ids[other] = UNK
        by_rank = words[np.argsort(-log_probs, kind="stable")]
        ordinary = by_rank[by_rank >= len(SPECIAL_WORDS)]
        self._vocabulary = Vocabulary()
        ids[ordinary] = self._vocabulary.add(known.words.take(ordinary))
        self._ids, cells[0] = ids, ids[words]
        self._unigram_log_probs = np.full(len(self._vocabulary), ABSENT_LOG_PROB, np.float32)
        self._unigram_log_probs[cells[0]] = log_probs
        for word in {UNK, EOS}.difference(cells[0][cells[0] <= EOS].tolist()):
            name, special = self._file.source.name, SPECIAL_WORDS[word]
            log.warning("%s has no %s, which gets log10 probability -100.", name, special)
        self._batches += self._stash(cells)

    def _read_piece(self, piece: Piece) -> tuple[int, list[Batch]]:
        cells = self._file.parse(piece, self._known, self._ids)
        return cells.shape[1], self._stash(cells)

    def _stash(self, cells: np.ndarray) -> list[Batch]:
        stashed, order = self._builder.stash(cells), len(cells) + LOG_PROB
        batches: list[Batch] = [partial(_probabilities, stashed)] if order > 1 else []
        if order < len(self._file.counts):
            batches.append(partial(_backoffs, stashed, len(self._vocabulary)))
        return batches

    def _make_levels(self, tables: Iterable[Table]) -> list[Level]:
        return [self._make_level(table) for table in tables]

    def _make_level(self, table: Table) -> Level:
        columns, log10s, lines, differs = table
        if not differs.all():
            if len(repeats := lines[~differs & (lines != NO_LINE)]):
                self._file.reject(repeats.min(), "the n-gram was given before")
            columns, log10s = columns.compress(differs, axis=1), log10s[differs]
        level = Level.from_sorted(columns, log10s)
        is_ngram = level.words != len(self._vocabulary)
        lasts = level.starts[1:] - 1
        is_listed = ~is_ngram[lasts]
        if len(columns) > 2 and not is_listed.all():
            absent = level.contexts[::-1, ~is_listed]
            self._absent_contexts.append(self._builder.stash(absent))
        log_backoffs = np.where(is_listed, log10s[lasts], np.float32(0))
        sizes = np.diff(level.starts) - is_listed
        needed = np.flatnonzero((sizes > 0) | (log_backoffs != 0))
        starts = np.concatenate([[0], np.cumsum(sizes[needed])])
        ngrams = np.flatnonzero(is_ngram)
        contexts = level.contexts.take(needed, axis=1)
        return Level(contexts, starts, level.words[ngrams], log10s[ngrams], log_backoffs[needed])

    def _fill_in(self, draft: BackoffModel, absent: Stashed) -> list[Batch]:
        """Lines for contexts that are not n-grams, and in turn for their own contexts."""
        words, batches = np.array(absent()).T, []
        while len(words):
            cells = np.full((words.shape[1] - LOG_PROB, len(words)), NO_LINE, np.uint32)
            cells[:LOG_PROB] = words.T
            cells.view(np.float32)[LOG_PROB] = draft.log_probs(words)
            batches += self._stash(cells)
            words = words[draft.slots(words[:, :-1]) == ABSENT, :-1]
        return batches


def _piece_memory(piece: Piece) -> int:
    return 4 * len(piece.text)


def _probabilities(stashed: Stashed) -> Entries:
    cells = np.asarray(stashed())
    return Entries(cells[:LOG_PROB], cells[LOG_PROB].view(np.float32), cells[LINE])


def _backoffs(stashed: Stashed, spare_id: int) -> Entries:
    cells = np.asarray(stashed())
    spare = np.broadcast_to(np.uint32(spare_id), cells.shape[1])
    return Entries([*cells[:LOG_PROB], spare], cells[LOG_BACKOFF].view(np.float32), cells[LINE])
