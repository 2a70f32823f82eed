"""How much of each record a store has seen. Where the record's lines break does not matter."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.errors import log
from ngramdb.evaluation.filter import tables
from ngramdb.evaluation.record_files import write_rows
from ngramdb.files.corpus import Corpus
from ngramdb.files.documents import free_names, report_renamed
from ngramdb.files.json_columns import widen_numbers
from ngramdb.files.options import MAX_RECORD_BYTES
from ngramdb.files.source import Records
from ngramdb.runtime.arrays import to_arrow, to_numpy
from ngramdb.runtime.paths import AnyPath, temporary_folder
from ngramdb.sql.batches import Index, table_overlap
from ngramdb.sql.counter import Counter
from ngramdb.text import buffers
from ngramdb.text.rules import UNSPACED_LETTERS
from ngramdb.text.tokenizers import Tokenizer

TOKEN_BYTES = 300
"""The memory that each token of the records takes, while kept text is searched for them."""
WORD_LETTERS = 5
_UNSPACED_BREAK = rf"([{UNSPACED_LETTERS}])\s*[\r\n]\s*([{UNSPACED_LETTERS}])"


@dataclass
class OverlapSummary:
    records: int = 0
    leaked: int = 0
    """The records of which any n-gram was seen."""

    def noting(self, batch: pa.Table) -> pa.Table:
        self.records += len(batch)
        self.leaked += int(np.count_nonzero(to_numpy(batch["seen"])))
        return batch


class LeakCheck:
    def __init__(
        self,
        counter: Counter,
        order: int | None = None,
        loose: bool = False,
        where: str | None = None,
    ) -> None:
        documents = counter.documents
        self._state = state = documents.state
        self._order = (
            state.order if order is None else min(state.check_length(order), MAX_RECORD_BYTES)
        )
        self._resources, self._shared, self._loose = documents.resources, None, loose
        if where is not None:
            state.require_text("`--where`")
        if state.keep_text:
            from ngramdb.documents.shared_text import SharedText

            self._shared = SharedText(documents, self._order, loose, where)
        elif loose:
            from ngramdb.sql.loose_index import LooseIndex

            self._index: Index = LooseIndex(counter.scans, documents)
        else:
            self._index = counter.index

    def result(self, corpus: Corpus, output: AnyPath | None) -> pa.Table | OverlapSummary:
        if output is None:
            return tables.joined(self._rows(corpus), [])
        summary = OverlapSummary()
        write_rows(output, corpus, map(summary.noting, self.batches(corpus)))
        return summary

    def batches(self, corpus: Corpus) -> Iterator[pa.Table]:
        """They all have the same columns."""
        if all(reader.format == "text" for reader in corpus.readers):
            yield from self._rows(corpus)
            return
        with temporary_folder(self._resources.temp_dir) as scratch:
            yield from tables.aligned(self._rows(corpus), [], scratch)

    def _rows(self, corpus: Corpus) -> Iterator[pa.Table]:
        done, short, renamed = 0, 0, dict[str, str]()
        for group in self._groups(corpus):
            texts = [_flattened(self._state.rules, records.texts) for records in group]
            measured = self._measured(texts[0] if len(texts) == 1 else pa.concat_arrays(texts))
            measured = measured.add_column(
                0, "record", to_arrow(done + 1 + np.arange(len(measured)))
            )
            done += len(measured)
            short += int(np.count_nonzero(to_numpy(measured["ngrams"]) == 0))
            for own, fields in group:
                batch, measured = measured[: len(own)], measured[len(own) :]
                names = free_names(fields.column_names, batch.column_names)
                renamed.update(zip(fields.column_names, names, strict=True))
                columns = [*batch.columns, *map(widen_numbers, fields.columns)]
                yield pa.Table.from_arrays(columns, batch.column_names + names)
        if not done:
            corpus.require_text([0] * len(corpus.readers))
        if short:
            log.warning(
                "%d of %d records have fewer than %d words, so they were not checked. "
                "To check them, lower `--order`.",
                *(short, done, self._order),
            )
        self._warn(renamed)

    def _groups(self, corpus: Corpus) -> Iterator[list[Records]]:
        """A search reads the whole store for each group, so those are as large as memory allows."""
        room = self._resources.task_memory // TOKEN_BYTES
        room *= WORD_LETTERS if self._state.rules.splits_on_spaces else 1
        group, size = [], 0
        for file, records in corpus.numbered_records("Looking up", keep_fields=True):
            texts, fields = records.texts, corpus.readers[file].other_fields(records)
            if not self._shared and not self._loose:
                yield [Records(texts, fields)]
                continue
            for start, end in buffers.spans(buffers.unpack(texts)[1], room // 4 + 1):
                group.append(part := Records(texts[start:end], fields[start:end]))
                if (size := size + part.texts.nbytes + part.fields.nbytes // 10) >= room * 3 // 4:
                    yield group
                    group, size = [], 0
        if group:
            yield group

    def _measured(self, texts: pa.Array) -> pa.Table:
        if self._shared:
            ngrams, seen, run, *named = self._shared.of(texts)
        else:
            (ngrams, seen, run), named = table_overlap(self._index, texts, self._order), []
        numbers = map(to_arrow, [ngrams, seen, run, np.where(run > 0, run + self._order - 1, 0)])
        names = ["ngrams", "seen", "longest_run", "longest_span", "documents", "matched"]
        return pa.Table.from_arrays([*numbers, *named], names[: 4 + len(named)])

    def _warn(self, renamed: dict[str, str]) -> None:
        report_renamed({name: new for name, new in renamed.items() if name != new})
        if not self._shared:
            log.warning(
                "This store keeps no text, so it cannot see an n-gram that crosses a line or "
                "sentence break in its own text%s, nor name documents. To see those, ingest with "
                "`--keep-text`.",
                " or whose words it divides otherwise (well-known, well known)" * self._loose,
            )
        elif most := self._shared.most_named:
            log.warning(
                "Some rows name only %d of their documents. Raise `--order` or `--memory`.", most
            )


def _flattened(tokenizer: Tokenizer, texts: pa.Array) -> pa.Array:
    """In verbatim form, with the tokens that each would have on one line."""
    if tokenizer.name not in ("spaces", "verbatim"):
        texts = pc.replace_substring_regex(texts, _UNSPACED_BREAK, r"\1\2")
    if not tokenizer.splits_on_spaces:
        texts = pc.replace_substring_regex(texts, r"(?:\s*(?:[\r\n]|</?s>)\s*)+", " ")
    return tokenizer.normalize_array(texts)
