"""SQL and the questions that people ask of counts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ngramdb.api.modelling import Modelling

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

    from ngramdb.queries.database import Database, Parameters
    from ngramdb.queries.scans import Scans

Sources = str | Iterable[str] | None


class Querying(Modelling):
    _databases: Any = None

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

    def count(self, ngram: str | Sequence[str], *, source: Sources = None) -> int:
        """How often an n-gram occurs. It is text, or a list of tokens."""
        from ngramdb.queries.counting import count_in_sql
        from ngramdb.queries.database import connect

        tokens = self.tokenizer.split(ngram) if isinstance(ngram, str) else list(ngram)
        self._state.check_order(len(tokens))
        return count_in_sql(connect(self._resources), self._scans(source), tokens)

    def backoff(self, ngram: str | Sequence[str], source: Sources = None) -> pa.Table:
        """The counts of each suffix of a text or a list of tokens, longest first."""
        tokens = self.tokenizer.split(ngram) if isinstance(ngram, str) else list(ngram)
        query = "FROM raw.backoff(?::VARCHAR[])"
        return self.sql(query, [tokens], source=source).to_arrow_table()

    def _scans(self, source: Sources) -> Scans:
        from ngramdb.queries.scans import Scans

        return Scans(self.path, self.order, self._state.segments_of(source))

    def _database(self, source: Sources) -> Database:
        from ngramdb.queries.database import Database

        scans = self._scans(source)
        key = (self._state.generation, scans.sources)
        if not self._databases or self._databases[0] != key:
            database = Database(scans, self.info(), self.tokenizer, self.model, self._resources)
            self._databases = (key, database)
        return self._databases[1]
