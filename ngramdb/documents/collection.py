"""The documents of some segments: their fields in SQL, and the text that a condition chooses.

Nothing heavy is loaded until the text is needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ngramdb.documents.functions import TextFunctions
from ngramdb.errors import OptionError, QueryError, log
from ngramdb.kept.table import DOCUMENTS, union
from ngramdb.runtime import duck, guard
from ngramdb.runtime.resources import Resources
from ngramdb.storage.leases import Lease
from ngramdb.storage.records import Segment, State

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from ngramdb.documents.edges import Edges
    from ngramdb.documents.text import Text

REMEMBERED_CONDITIONS = 4
LISTED_IDS = 1000


class Documents:
    """Safe to share between threads."""

    def __init__(
        self,
        root: Path,
        state: State,
        segments: Sequence[Segment],
        resources: Resources,
        lease: Lease | None = None,
    ) -> None:
        self.state, self.resources = state, resources.local()
        self._paths = [root / segment.folder / DOCUMENTS for segment in segments]
        self.functions = TextFunctions(root, segments, state.rules, self.resources, lease)
        self._chosen: dict[str, Edges] = {}

    @property
    def text(self) -> Text:
        return self.functions.text

    def close(self) -> None:
        if connection := vars(self).pop("_connection", None):
            connection.close()

    def view(self, connection: duck.Connection | None = None) -> str:
        with (connection or self._connection).cursor() as cursor:
            return f"CREATE VIEW documents AS\n{union(cursor, self._paths)};\n"

    def install(self, connection: duck.Connection) -> None:
        """Make `documents` and `occurrences`, which work for as long as this object lives."""
        self.functions.register(connection)
        connection.execute(self.view(connection))

    def edges(self, where: str | None) -> Edges:
        """The text of the documents that meet a condition."""
        if where is None:
            return self.text.whole
        self.state.require_text("`--where`")
        if (edges := self._chosen.get(where)) is None:
            chosen, _ = self.select([], where)
            edges = self.text.rows.edges(chosen)
            self._chosen = dict(list(self._chosen.items())[1 - REMEMBERED_CONDITIONS :])
            self._chosen[where] = edges
        return edges

    def select(self, values: Sequence[str], where: str | None) -> tuple[np.ndarray, pa.Table]:
        """The documents' rows in the text, and a column for each of some `expression`s."""
        from ngramdb.runtime.arrays import to_numpy

        condition = "true" if where is None else self._checked(where, "`--where`")
        found = self._read(f"SELECT {', '.join(['id', *values])} FROM documents WHERE {condition}")
        if where is not None and not len(found):
            log.warning("No document meets the condition %r.", where)
        return self.text.rows.named(to_numpy(found[0])), found.remove_column(0)

    def fields(self, values: Sequence[str], ids: np.ndarray) -> pa.Table:
        """A column for each of some `expression`s, with a row for each of some rising ids."""
        import numpy as np

        from ngramdb.runtime.arrays import to_arrow, to_numpy

        distinct = np.unique(ids).tolist() or [0]
        wanted = f"id BETWEEN {distinct[0]} AND {distinct[-1]}"
        if len(distinct) <= LISTED_IDS:
            wanted = f"id IN ({', '.join(map(str, distinct))})"
        found = self._read(f"SELECT id, {', '.join(values)} FROM documents WHERE {wanted}")
        order = (listed := to_numpy(found[0])).argsort()
        return found.remove_column(0).take(to_arrow(order[listed.searchsorted(ids, sorter=order)]))

    def groups(self, by: str, where: str | None) -> tuple[np.ndarray, np.ndarray, pa.Array]:
        """The documents' rows, the group of each, and the value of each group, in rising order."""
        import numpy as np

        from ngramdb.runtime.arrays import to_arrow, to_numpy

        value = self.expression(by, "`--by`")
        rows, found = self.select([value, f"dense_rank() OVER (ORDER BY {value}) - 1"], where)
        groups = to_numpy(found[1])
        return rows, groups, found[0].take(to_arrow(np.unique(groups, return_index=True)[1]))

    def expression(self, given: str, option: str) -> str:
        """A field's name as it stands, or else SQL such as `meta.year // 10`."""
        if given.lower() in map(str.lower, self.columns):
            return duck.identifier(given)
        return self._checked(given, option)

    @cached_property
    def columns(self) -> list[str]:
        with guard.query_errors(), self._connection.cursor() as cursor:
            return list(cursor.sql("FROM documents").columns)

    @cached_property
    def _connection(self) -> duck.Connection:
        connection = duck.query_connection(self.resources)
        with guard.query_errors():
            self.install(connection)
        return connection

    def _checked(self, given: str, option: str) -> str:
        """One expression, which so cannot reach beyond its brackets."""
        expression = f"(\n{given}\n)"
        try:
            guard.check_brackets(given)
            self._read(f"FROM documents WHERE {expression} IS NULL LIMIT 0")  # one value a row
        except QueryError as error:
            cause = error.args[0].partition("\n")[0].removeprefix("Binder Error: ").rstrip(".!")
            if cause.startswith("WHERE clause") or "UNNEST" in cause:
                cause = "It must have one value for each document"
            elif cause.startswith("Referenced column") and option == "`--where`":
                cause += ". Text goes in single quotes, as in party = 'Whig'"
            elif "VARCHAR" in cause:
                cause += ". To read text as a number or a date, write as in try_cast(year AS INT)"
            raise OptionError(
                f"{option} cannot be {given!r}. {cause}. "
                f"The documents have: {', '.join(self.columns)}."
            ) from None
        return expression

    def _read(self, query: str) -> pa.Table:
        with guard.query_errors(), self._connection.cursor() as cursor:
            return guard.read_table(guard.one_query(cursor, query))
