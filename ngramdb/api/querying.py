"""SQL and the questions that people ask of counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from ngramdb.api.modelling import Modelling
from ngramdb.errors import OptionError
from ngramdb.files.options import ReadKeywords, ReadOptions

if TYPE_CHECKING:
    import duckdb
    import numpy as np
    import pyarrow as pa

    from ngramdb.runtime.paths import AnyPath
    from ngramdb.sql.counter import Counter
    from ngramdb.sql.database import Database, Parameters, Session
    from ngramdb.sql.scans import Scans

Sources = str | Iterable[str] | None
Reader = TypeVar("Reader")
KEPT_READERS = 6


class Querying(Modelling):
    def sql(
        self,
        query: str,
        parameters: Parameters = None,
        *,
        source: Sources = None,
        tables: Mapping[str, Any] | None = None,
    ) -> duckdb.DuckDBPyRelation:
        """Query the views and macros. `tables` names data frames or Arrow tables for it."""
        return self._database(source).sql(query, parameters, tables)

    def sql_session(self, *, source: Sources = None) -> Session:
        """Its `sql` keeps temporary tables, views and macros from one call to the next."""
        return self._database(source).session()

    def schema(self, *, source: Sources = None) -> str:
        """A script that makes the views and macros over the counts in plain DuckDB."""
        from ngramdb.sql.schema import definitions, plain_tokenizer

        return f"{plain_tokenizer(self.tokenizer)}\n{definitions(self._scans(source), self.info())}"

    def count(self, ngram: str | Sequence[str], *, source: Sources = None) -> int:
        """How often an n-gram occurs. It is text, or a list of tokens."""
        counter = self._reader(Querying._new_counter, source)
        return counter.count(ngram if isinstance(ngram, str) else tuple(ngram))

    def count_many(self, ngrams: Iterable[str] | pa.Array, *, source: Sources = None) -> np.ndarray:
        """`count` of each text. They may differ in length."""
        from ngramdb.sql.batches import count_many

        index = self._reader(Querying._new_counter, source).index
        return count_many(index, self.tokenizer, self._state, ngrams)

    def backoff(self, ngram: str | Sequence[str], source: Sources = None) -> pa.Table:
        """The counts of each suffix of a text or a list of tokens, longest first."""
        from ngramdb.sql.guard import read_table

        tokens = self.tokenizer.split(ngram) if isinstance(ngram, str) else list(ngram)
        steps = self.sql("FROM raw.backoff(?::VARCHAR[])", [tokens], source=source)
        return read_table(steps)

    def top(self, order: int = 1, limit: int | None = 20, *, source: Sources = None) -> pa.Table:
        """The most frequent n-grams of one order."""
        from ngramdb.sql.rankings import top

        return top(self._database(source), self._state.check_order(order), limit)

    def search(self, pattern: str, limit: int | None = None, *, source: Sources = None) -> pa.Table:
        r"""The n-grams that fit a pattern, most frequent first.

        `*` is any one word, `un*` and `*ing` match parts of a word, and `\*` is the asterisk.
        """
        from ngramdb.sql.patterns import check_length, pattern_tokens
        from ngramdb.sql.rankings import frequent_matches

        parts = pattern_tokens(self.tokenizer, pattern)
        check_length(self._state, parts)
        return frequent_matches(self._database(source), parts, limit)

    def collocations(
        self,
        word: str | None = None,
        *,
        measure: str = "log-likelihood",
        min_count: int = 5,
        limit: int | None = 20,
        source: Sources = None,
    ) -> pa.Table:
        """The pairs of adjacent words that attract each other most, or those that hold `word`.

        `measure` is log-likelihood, pmi, t-score or logdice.
        """
        from ngramdb.sql.rankings import collocations

        self._state.check_order(2)
        if word is not None:
            tokens = self.tokenizer.split(word)
            if len(tokens) != 1:
                raise OptionError(f"{word!r} is {len(tokens)} tokens. Give one word.")
            word = tokens[0]
        return collocations(self._database(source), word, measure, min_count, limit)

    def keywords(
        self,
        source_a: str,
        source_b: str,
        *,
        order: int = 1,
        measure: str = "log-likelihood",
        min_count: int = 1,
        limit: int | None = 20,
    ) -> pa.Table:
        """The n-grams most typical of one source beside another, by log-likelihood or log-ratio."""
        from ngramdb.sql.rankings import keywords

        if source_a == source_b:
            raise OptionError(f"Both sources are {source_a!r}. Name two different ones.")
        sources = (source_a, source_b)
        self._state.check_order(order)
        return keywords(self._database(sources), sources, order, measure, min_count, limit)

    def overlap(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        order: int | None = None,
        source: Sources = None,
        **reading: Unpack[ReadKeywords],
    ) -> pa.Table:
        """For each record of some files, how many of its n-grams the store has seen."""
        import pyarrow as pa

        return pa.concat_tables(self.overlap_batches(paths, order=order, source=source, **reading))

    def overlap_batches(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        order: int | None = None,
        source: Sources = None,
        **reading: Unpack[ReadKeywords],
    ) -> Iterator[pa.Table]:
        """The rows of `overlap`, some at a time."""
        import numpy as np

        from ngramdb.files.corpus import Corpus
        from ngramdb.runtime.arrays import to_arrow
        from ngramdb.sql.batches import overlap

        order = self._state.check_order(self.order if order is None else order)
        corpus = Corpus(paths, self.tokenizer, ReadOptions(**reading))
        index = self._reader(Querying._new_counter, source).index
        done = 0
        for records in corpus.records("Looking up", keep_fields=False):
            rows = overlap(index, self.tokenizer, records.texts, order)
            yield rows.add_column(0, "record", to_arrow(done + 1 + np.arange(len(rows))))
            done += len(rows)
        if not done:
            corpus.require_text([0] * len(corpus.readers))

    def close(self) -> None:
        """Let go of the store's files. Models that were opened stay usable."""
        self._decoded.clear()
        while self._readers:
            self._readers.popitem()[1].close()
        super().close()

    @cached_property
    def _readers(self) -> dict[tuple[Any, ...], Any]:
        """The databases and counters used last, by kind, generation and sources."""
        return {}

    @cached_property
    def _decoded(self) -> dict[Any, Any]:
        return {}

    def _scans(self, source: Sources) -> Scans:
        from ngramdb.sql.scans import Scans

        return Scans(self.path, self.order, self._state.segments_of(source))

    def _database(self, source: Sources) -> Database:
        return self._reader(Querying._new_database, source)

    def _reader(self, make: Callable[[Querying, Scans], Reader], source: Sources) -> Reader:
        names = source if source is None or isinstance(source, str) else tuple(source)
        generation = self._state.generation
        if (reader := self._readers.get((generation, make, names))) is None:
            reader = make(self, self._scans(names))
            # Those dropped are not closed, as a relation may still use them.
            current = [item for item in list(self._readers.items()) if item[0][0] == generation]
            self._readers = dict(
                [*current[1 - KEPT_READERS :], ((generation, make, names), reader)]
            )
        return reader

    def _new_counter(self, scans: Scans) -> Counter:
        from ngramdb.sql.counter import Counter

        return Counter(scans, self._state, self.tokenizer, self._decoded, self._resources)

    def _new_database(self, scans: Scans) -> Database:
        from ngramdb.sql.database import Database

        return Database(scans, self.info(), self.tokenizer, self.model, self._resources)
