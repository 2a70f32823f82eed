"""A store of many segments answers as one fresh ingest of its text does."""

import shutil
import threading

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ngramdb
from ngramdb.counts import compaction, rollup
from ngramdb.storage import sums
from tests.reference import continuation_counts, count_ngrams, random_lines

LINES = random_lines(1, lines=300, vocabulary=25)


@pytest.fixture(autouse=True)
def small_stores_keep_sums(monkeypatch, tiny_partitions):
    monkeypatch.setattr(sums, "LEAST_ROWS", 0)
    monkeypatch.setattr(sums, "_unsaved", {})  # which the copies of a store would share
    monkeypatch.setattr(rollup, "LEAST_ROW_GROUP", 3)
    monkeypatch.setattr(rollup, "ROW_GROUP", 20)


@pytest.fixture
def grown(make_store, store_copy):
    def make():
        store = make_store(LINES[:200], 4, threads=8)
        store.ingest_texts(LINES[200:280])
        store.ingest_texts(LINES[280:], source="other")
        return store

    return store_copy("grown", make)


def assert_has_counts_of(store, lines, **source):
    counts = count_ngrams(lines, store.order)
    preceded = continuation_counts(counts)
    found = {}
    for n in range(store.order, 0, -1):
        rows = store.sql(f"FROM ngrams_{n}", **source).fetchall()
        assert len(rows) == sum(len(ngram) == n for ngram in counts)
        found |= {row[:n]: row[n:] for row in rows}
    assert found == {
        ngram: (count, preceded[ngram] if len(ngram) < store.order else None)
        for ngram, count in counts.items()
    }


def kept(store):
    return sorted(store.path.glob("sums/*/*/record"))


@settings(
    max_examples=8,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(1, 5), st.sets(st.integers(1, 59), min_size=1, max_size=3))
def test_any_cuts_give_the_same_counts_and_model(tmp_path_factory, order, cuts):
    folder, ends, lines = tmp_path_factory.mktemp("cuts"), sorted(cuts), LINES[:60]
    with ngramdb.create(folder / "grown", order, threads=3) as store:
        for first, end in zip([0, *ends], [*ends, None], strict=True):
            store.ingest_texts(lines[first:end])
        assert_has_counts_of(store, lines)
        scores = store.model().score_many(LINES)
        store.compact()
        assert_has_counts_of(store, lines)
    with ngramdb.create(folder / "fresh", order) as store:
        store.ingest_texts(lines)
        assert scores == pytest.approx(store.model().score_many(LINES), rel=1e-6)


def test_only_a_query_that_reads_much_waits_for_a_sum(grown):
    counts = count_ngrams(LINES, 2)
    query = "SELECT count FROM ngrams_2 WHERE w1 = 'w0' AND w2 = ?"
    assert grown.sql(query, ["w1"]).fetchall() == [(counts["w0", "w1"],)]
    assert grown.count("w0 w1") == counts["w0", "w1"]
    grown.sql("FROM next_words('w0')").fetchall()
    assert not kept(grown)
    session = grown.sql_session()
    session.sql("CREATE TEMP TABLE mine AS SELECT 1")
    assert session.sql("SELECT max(count) FROM ngrams_2, mine").fetchall() == [
        (max(count for ngram, count in counts.items() if len(ngram) == 2),)
    ]
    (record,) = kept(grown)
    assert record.parent.as_posix() in grown.schema()
    assert {path.parent.name for path in record.parent.glob("*/*.parquet")} == {"ngrams_2"}


def test_a_sum_has_continuation_counts_only_for_a_view_of_them(grown):
    def columns():
        return [pq.read_schema(next(r.parent.glob("*/*.parquet"))).names[3:] for r in kept(grown)]

    grown.top(3)
    assert columns() == [["count"]]
    grown.sql("FROM ngrams_3").fetchall()
    assert columns() == [["count"], ["count", "continuation_count"]]


def test_the_sum_of_a_training_serves_every_query(grown):
    grown.train()
    assert_has_counts_of(grown, LINES)
    assert len(kept(grown)) == 1


def test_sources_have_sums_of_their_own(grown):
    assert_has_counts_of(grown, LINES[:280], source="main")
    rows = grown.sql("SELECT w1, w2, count FROM source_ngrams_2 WHERE source = 'main'").fetchall()
    assert {row[:2]: row[2] for row in rows}.items() <= count_ngrams(LINES[:280], 2).items()
    assert_has_counts_of(grown, LINES)
    assert len({record.parent.name.split("-")[0] for record in kept(grown)}) == 2


def test_a_sum_goes_with_its_last_reader(grown):
    grown.train()
    with ngramdb.open(grown.path) as reader:
        grown.drop(source="other")
        assert_has_counts_of(reader, LINES)
    assert not kept(grown)
    assert_has_counts_of(grown, LINES[:280])


@pytest.mark.parametrize("name", ["record", "ngrams_2/00000.parquet"])
def test_a_damaged_sum_is_made_again(grown, name):
    grown.train()
    path = kept(grown)[0].parent / name
    path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    assert_has_counts_of(ngramdb.open(grown.path), LINES)


def test_a_moved_store_uses_its_own_sum(grown, tmp_path):
    grown.train()
    grown.close()
    assert_has_counts_of(ngramdb.open(shutil.move(grown.path, tmp_path / "moved")), LINES)


def test_where_none_can_be_kept_it_is_temporary(grown, tmp_path):
    (grown.path / "sums").write_text("in the way")
    with ngramdb.open(grown.path, temp_dir=tmp_path / "temp") as store:
        assert_has_counts_of(store, LINES)
    assert len(list(tmp_path.glob("temp/**/record"))) == 3


def test_readers_at_once_make_one_sum(grown):
    tops = []
    readers = [
        threading.Thread(target=lambda: tops.append(ngramdb.open(grown.path).top(3).to_pylist()))
        for _ in range(3)
    ]
    for step in ("start", "join"):
        for reader in readers:
            getattr(reader, step)()
    assert tops == [grown.top(3).to_pylist()] * 3
    assert len(kept(grown)) == 1


def test_small_segments_are_joined_as_they_pile_up(make_store, monkeypatch):
    monkeypatch.setattr(compaction, "PILE", 5)
    store = make_store(LINES[:200], 3)
    (large,) = list((store.path / "segments").iterdir())
    store.ingest_texts(LINES[200:210], source="other")
    sizes = []
    for first in range(210, 300, 10):
        store.ingest_texts(LINES[first : first + 10])
        sizes.append(store.info()["sources"][0]["segments"])
    assert sizes == [2, 3, 4, 5, 2, 3, 4, 5, 6]
    assert large in list((store.path / "segments").iterdir())
    assert_has_counts_of(store, LINES)
