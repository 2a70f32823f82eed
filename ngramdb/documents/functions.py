"""What SQL calls to read kept text. Nothing heavy is loaded until a query runs one of these."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ngramdb.runtime import duck
from ngramdb.runtime.resources import Resources
from ngramdb.runtime.sql_functions import register
from ngramdb.storage.leases import Lease
from ngramdb.storage.records import Segment
from ngramdb.text.patterns import pattern_tokens
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.documents.concordance import Lines
    from ngramdb.documents.text import Text

BLOCK_MATCHES = 2**20


class TextFunctions:
    def __init__(
        self,
        root: Path,
        segments: Sequence[Segment],
        tokenizer: Tokenizer,
        resources: Resources,
        lease: Lease | None,
    ) -> None:
        self._root, self._segments, self._lease = root, segments, lease
        self._tokenizer, self._resources = tokenizer, resources

    @cached_property
    def text(self) -> Text:
        from ngramdb.counts.vocabulary_size import stored_extent
        from ngramdb.documents.text import Text

        self._resources.holding(*stored_extent(self._root, self._segments))
        return Text(self._root, self._segments)

    @cached_property
    def lines(self) -> Lines:
        from ngramdb.documents.concordance import Lines

        return Lines(self.text, self._tokenizer)

    def register(self, connection: duck.Connection) -> None:
        number, parts = "BIGINT", "VARCHAR[]"
        register(connection, "ngramdb_parts", self.parts, ["VARCHAR"], parts)
        register(connection, "ngramdb_blocks", self.blocks, [parts], number)
        for function, parameters, result in [
            (self.matches, [parts, number, number], "STRUCT(place BIGINT, document BIGINT)[]"),
            (self.position, [number], number),
            (self.left, [number] * 2, "VARCHAR"),
            (self.match, [number] * 2, "VARCHAR"),
            (self.right, [number] * 2, "VARCHAR"),
            (self.ngram, [number] * 2, "VARCHAR"),
        ]:
            name = f"ngramdb_{function.__name__}"
            register(connection, name, function, parameters, result, type="arrow")  # type: ignore[arg-type]
        connection.execute(duck.statement(__file__, "occurrences"))

    def parts(self, pattern: str | Sequence[str]) -> list[str]:
        return pattern_tokens(self._tokenizer, pattern)

    def blocks(self, parts: list[str]) -> int:
        from ngramdb.documents.patterns import Pattern

        return -(-Pattern(self.text, parts).most_matches() // BLOCK_MATCHES)

    def matches(self, patterns: Any, numbers: Any, blocks: Any) -> Any:
        """For each row, the list of the matches in one of so many equal parts of the text."""
        import numpy as np
        import pyarrow as pa

        from ngramdb.documents.patterns import Pattern
        from ngramdb.runtime.arrays import to_arrow

        text, found, bounds = self.text, [np.empty(0, np.int64)], [0]
        calls = zip(patterns.to_pylist(), numbers.to_pylist(), blocks.to_pylist(), strict=True)
        for parts, number, count in calls:
            edges = text.whole[1] * np.array([number, number + 1]) // count
            found += (own := list(Pattern(text, parts).places(edges)))
            bounds.append(bounds[-1] + sum(map(len, own)))
        places = np.concatenate(found)
        columns = [to_arrow(places), to_arrow(text.rows.ids[text.rows.holding(places)])]
        rows = pa.StructArray.from_arrays(columns, ["place", "document"])
        return pa.LargeListArray.from_arrays(to_arrow(bounds), rows)

    def position(self, places: Any) -> Any:
        return self.lines.position(*_numbers(places))

    def left(self, places: Any, widths: Any) -> Any:
        return self.lines.left(*_numbers(places, widths))

    def match(self, starts: Any, stops: Any) -> Any:
        return self.lines.match(*_numbers(starts, stops))

    def right(self, stops: Any, widths: Any) -> Any:
        return self.lines.right(*_numbers(stops, widths))

    def ngram(self, starts: Any, stops: Any) -> Any:
        return self.lines.ngram(*_numbers(starts, stops))


def _numbers(*columns: Any) -> list[Any]:
    import numpy as np

    from ngramdb.runtime.arrays import whole

    return [np.from_dlpack(whole(column)).copy() for column in columns]
