import os
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

import ngramdb
from ngramdb.errors import OptionError
from tests.reference import SAM
from tests.stores import write_lines

LEFT_OUT = [
    *("ReturningGuardsTest", "test_eval_none_flag_orm"),  # about writes
    *("numeric_38_digit", "numeric_many_decimals", "test_truediv_numeric"),  # DuckDB gives doubles
    "test_window_range",  # expects an order that it does not ask for
]


@pytest.fixture
def store(make_store):
    with make_store(SAM, order=2) as store:
        yield store


@pytest.fixture
def engine(store):
    engine = sa.create_engine(f"ngramdb:///{store.path}")
    yield engine
    engine.dispose()


def test_reflection(store, engine):
    store.train("kn")
    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    views = {"vocabulary", "sources", "models", "contexts_2"}
    views |= {f"{kind}ngrams_{n}" for kind in ("", "source_") for n in (1, 2)}
    assert set(metadata.tables) == set(sa.inspect(engine).get_view_names()) == views
    columns = [(column.name, column.type.python_type) for column in metadata.tables["ngrams_1"].c]
    assert columns == [("w1", str), ("count", int), ("continuation_count", int)]
    with engine.connect() as connection:
        model = connection.execute(sa.select(metadata.tables["models"])).mappings().one()
    assert dict(model) == store.info()["models"][0]
    with pytest.raises(sa.exc.NoSuchTableError):
        sa.Table("ngrams_3", metadata, autoload_with=engine)


def test_core_selects(engine):
    pairs = sa.Table("ngrams_2", sa.MetaData(), autoload_with=engine)
    after_i = sa.select(pairs.c.w2).where(pairs.c.w1 == "I").order_by(pairs.c["count"].desc())
    with engine.connect() as connection:
        for query, expected in (
            (after_i, ["am", "do"]),
            (after_i.limit(1), ["am"]),
            (after_i.offset(1), ["do"]),
            (after_i.where(pairs.c.w2.in_(["do", "it's"])), ["do"]),
            (after_i.where(pairs.c.w2.in_([])), []),
            (after_i.where(pairs.c.w2.startswith("a")), ["am"]),
            (after_i.where(~pairs.c.w2.regexp_match("^a")), ["do"]),
            (sa.select(sa.func.sum(pairs.c["count"]).label("window")), [17]),
            (sa.select(sa.func.max(pairs.c["count"]) / 4), [0.5]),
            (sa.select(sa.func.max(pairs.c["count"]) // 4), [0]),
            (sa.select(sa.func.next_words("I").table_valued("word").c.word), ["am", "do"]),
            (sa.select(sa.func.perplexity("I am") > 1), [True]),
        ):
            assert connection.scalars(query).all() == expected, query


def test_pandas(engine):
    frame = pd.read_sql(sa.text("FROM search(:pattern)"), engine, params={"pattern": "I *"})
    assert frame.to_dict("list") == {"ngram": ["I am", "I do"], "count": [2, 1]}
    named = pd.read_sql("FROM search($pattern)", engine, params={"pattern": "I *"})
    assert named.equals(frame)
    assert pd.read_sql("vocabulary", engine)["count"].sum() == 20
    chunks = pd.read_sql("FROM ngrams_1 WHERE w1 LIKE '%a%'", engine, chunksize=3)
    assert [len(chunk) for chunk in chunks] == [3, 1]


def test_sources_and_new_commits(store, engine):
    query = "SELECT count FROM vocabulary WHERE word = 'Sam'"
    assert pd.read_sql(query, engine)["count"].item() == 2
    store.ingest_texts(["Sam"], source="other")
    assert pd.read_sql(query, engine)["count"].item() == 3
    other = sa.create_engine(f"ngramdb:///{store.path}?source=other&memory=1GB&threads=1")
    assert pd.read_sql(query, other)["count"].item() == 1


def test_errors(engine):
    with engine.connect() as connection:
        for query in ("SELEC 1", "DROP VIEW ngrams_1", "FROM search('a b c')"):
            with pytest.raises(sa.exc.DBAPIError):
                connection.exec_driver_sql(query).all()
    with pytest.raises(OptionError, match="ngramdb:///"):
        sa.create_engine("ngramdb://novels")
    with pytest.raises(OptionError, match="whole number"):
        sa.create_engine("ngramdb:///novels?threads=all")


def test_expressions_that_duckdb_spells_otherwise(store, engine):
    store.train("kn", smoothing="absolute")
    metadata = sa.MetaData()
    metadata.reflect(engine)
    words, model = metadata.tables["ngrams_1"].c, metadata.tables["models"].c
    count, keys = words["count"], sa.literal({"a.b": {'"': 5}, "$": 6}, sa.JSON)
    of_i = sa.select().where(words.w1 == "I")
    with engine.connect() as connection:
        for query, expected in (
            (sa.select(count + 1).group_by(count + 1).order_by(count + 1), [2, 3, 4]),
            (sa.select(count * 2).distinct().order_by(count * 2).limit(2), [2, 4]),
            (
                sa.select(sa.func.concat(count > 0, "?")).group_by(sa.func.concat(count > 0, "?")),
                ["true?"],
            ),
            (of_i.add_columns(count.bitwise_xor(5)), [6]),
            (of_i.add_columns(count // 2), [1]),
            (of_i.add_columns(-count // 2), [-2]),
            (of_i.add_columns((count + 2**60) // 1), [2**60 + 3]),
            (of_i.add_columns(count // 2.0), [1.0]),
            (of_i.add_columns(sa.func.length(words.w1 + "am") // 2), [1]),
            (of_i.add_columns(words.w1.regexp_match("i", flags="i")), [True]),
            (of_i.add_columns(words.w1.regexp_replace("I", "we")), ["we"]),
            (sa.select(model.ngrams[2]), [15]),
            (sa.select(model.ngrams[1:2]), [[13, 15]]),
            (sa.select(model.parameters["discounts"][0]), [[0.75]]),
            (sa.select(model.parameters["discounts", 1, 0].as_float()), [0.75]),
            (sa.select(keys["a.b"]['"'].as_integer() + keys["$"].as_integer()), [11]),
        ):
            assert repr(connection.scalars(query).all()) == repr(expected), query


def test_under_autocommit_each_statement_sees_the_newest_commit(store, engine):
    query = sa.text("SELECT count FROM vocabulary WHERE word = 'Sam'")
    eager = sa.create_engine(engine.url, isolation_level="AUTOCOMMIT")
    with engine.connect() as steady, eager.connect() as fresh:
        assert (steady.scalar(query), fresh.scalar(query)) == (2, 2)
        store.ingest_texts(["Sam"])
        assert (steady.scalar(query), fresh.scalar(query)) == (2, 3)


def test_sqlalchemys_own_suite(tmp_path):
    settings = ["[sqla_testing]", "requirement_cls = tests.sqlalchemy_suite:Requirements"]
    write_lines(tmp_path / "setup.cfg", [*settings, "profile_file = unused"])
    plugin = [
        "from sqlalchemy.dialects import registry",
        "from sqlalchemy.testing.plugin.pytestplugin import *",
        "registry.register('ngramdb.duckdb', 'tests.sqlalchemy_suite', 'Dialect')",
    ]
    write_lines(tmp_path / "conftest.py", plugin)
    parts = ("select", "types", "results", "cte", "dialect")
    write_lines(
        tmp_path / "test_it.py", [f"from sqlalchemy.testing.suite.test_{p} import *" for p in parts]
    )
    options = ["-q", "--tb=short", "-p", "no:xdist", "--dburi", "ngramdb+duckdb:///unused"]
    subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-k", f"not ({' or '.join(LEFT_OUT)})"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        check=True,
    )


def test_documents_reflect_with_fields_of_any_type(tmp_path):
    fields = {
        "score": 0.5,
        "is_new": True,
        "day": date(2020, 1, 2),
        "time": datetime(2020, 1, 2, 3),
        "price": Decimal("1.50"),
        "tags": ["a"],
        "grid": [[1]],
        "meta": {"n": 1},
    }
    pq.write_table(pa.Table.from_pylist([{"text": "a b", **fields}]), tmp_path / "a.parquet")
    with ngramdb.create(tmp_path / "kept", 2, keep_text=True) as store:
        store.ingest(tmp_path / "a.parquet")
    metadata, engine = sa.MetaData(), sa.create_engine(f"ngramdb:///{store.path}")
    metadata.reflect(engine)
    columns = [metadata.tables["documents"].c[name] for name in fields]
    assert [c.type.python_type for c in columns[:6]] == [float, bool, date, datetime, Decimal, list]
    with engine.connect() as connection:
        assert connection.execute(sa.select(*columns)).mappings().one() == fields
    engine.dispose()
