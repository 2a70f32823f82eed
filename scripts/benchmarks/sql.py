"""SQL on words beside the same queries on the raw files with ids, with the store open."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

import ngramdb
from benchmarks.bench import MEMORY, Bench, within_memory
from benchmarks.lookups import ROUNDS, rounds
from benchmarks.measuring import best, python, race
from benchmarks.report import Row, equal, within
from ngramdb.runtime.duck import literal, parquet_scan

Pattern = Sequence[str | None]
"""None is any word."""
QUERIES = 5
FULL_SCAN = """
import sys, ngramdb
with ngramdb.open(sys.argv[1], memory=sys.argv[2]) as store:
    rows = store.sql(f"FROM ngrams_{store.order}").to_arrow_reader(100_000)
    print(sum(map(len, rows)))
"""


def filters(bench: Bench, folder: Path) -> Iterator[Row]:
    """Filters on words"""
    with ngramdb.open(bench.store) as store, duckdb.connect() as raw:
        raw.execute("SET parquet_metadata_cache = true")  # as the store does
        ids = dict(store.sql("SELECT word, id FROM vocabulary").fetchall())
        scans = {
            n: parquet_scan(sorted(store.path.glob(f"segments/*/ngrams_{n}/*.parquet")))
            for n in range(1, bench.order + 1)
        }

        def where(values: Sequence[object]) -> str:
            tests = [f"w{i} = {value}" for i, value in enumerate(values, 1) if value is not None]
            return " AND ".join(tests)

        def on_files(pattern: Pattern) -> str:
            return f"FROM {scans[len(pattern)]} WHERE {where([w and ids[w] for w in pattern])}"

        def on_view(pattern: Pattern) -> str:
            return f"FROM ngrams_{len(pattern)} WHERE {where([w and literal(w) for w in pattern])}"

        def by_search(pattern: Pattern) -> str:
            return f"FROM search({literal(' '.join(word or '*' for word in pattern))})"

        def by_next_words(pattern: Pattern) -> str:
            return f"FROM next_words({literal(' '.join(filter(None, pattern)))})"

        def compare(job: str, ours: list[str], theirs: list[str]) -> Row:
            def fetch(
                database: ngramdb.Store | duckdb.DuckDBPyConnection, queries: list[str], number: int
            ) -> list[int]:
                return [len(database.sql(q).to_arrow_table()) for q in rounds(queries)[number]]

            sides = partial(fetch, store, ours), partial(fetch, raw, theirs)
            costs = [cost.seconds / (len(ours) // ROUNDS) for cost in race(range(ROUNDS), *sides)]
            if sides[0](0) != sides[1](0):
                raise RuntimeError(f"{job}: the two queries give different numbers of rows")
            return Row(job, costs[0], "raw Parquet with ids", costs[1], within(2))

        def frequent(n: int) -> list[list[str]]:
            """Dealt out, so that each round has some of the most frequent."""
            ngrams = map(str.split, store.top(n, 2000)["ngram"].to_pylist())
            plain = [ngram for ngram in ngrams if all(map(str.isalnum, ngram))][: ROUNDS * QUERIES]
            return [ngram for start in range(ROUNDS) for ngram in plain[start::ROUNDS]]

        cases: dict[str, Sequence[Pattern]] = {f"One {bench.order}-gram": frequent(bench.order)}
        if bench.order >= 3:
            cases["a b *"] = [[a, b, None] for a, b in frequent(2)]
            cases["a * c"] = [[a, None, c] for a, _, c in frequent(3)]
        for name, patterns in cases.items():
            ways = {"view": on_view, "search()": by_search}
            for way, write in (
                ways | {"next_words()": by_next_words} if name == "a b *" else ways
            ).items():
                sort = "" if way == "view" else " ORDER BY count DESC"  # as the macros do
                theirs = [on_files(pattern) + sort for pattern in patterns]
                yield compare(f"{name}, {way}", list(map(write, patterns)), theirs)
        top = "FROM {} ORDER BY count DESC LIMIT 10"
        queries = (
            [top.format(table)] * ROUNDS for table in (f"ngrams_{bench.order}", scans[bench.order])
        )
        yield compare(f"The top ten {bench.order}-grams, view", *queries)


def full_scan(bench: Bench, folder: Path) -> Iterator[Row]:
    """Scan a whole view"""
    ours = best(lambda: python(FULL_SCAN, bench.store, MEMORY))
    job = f"Stream all of ngrams_{bench.order}"
    yield Row(job, ours)
    yield within_memory(job, ours)
    yield Row(f"{job}: rows", ours.record, "the model", bench.model().ngrams[-1], equal(0), "")


def scoring(bench: Bench, folder: Path) -> Iterator[Row]:
    """Score through SQL"""
    tables = [pa.table({"text": texts}) for texts in bench.sentences]
    with ngramdb.open(bench.store) as store:

        def by_sql(texts: pa.Table) -> pa.Table:
            query = "SELECT log10_prob(text) FROM texts"
            return store.sql(query, tables={"texts": texts}).to_arrow_table()

        model = store.model()
        ours, theirs = race(tables, by_sql, lambda texts: model.score_many(texts["text"]))
    yield Row("log10_prob(text), the test text in Arrow", ours, "score_many", theirs, within(1.5))


JOBS = [filters, full_scan, scoring]
