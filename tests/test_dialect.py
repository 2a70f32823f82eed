import pandas as pd
import pytest
import sqlalchemy as sa

from ngramdb.errors import OptionError
from tests.reference import SAM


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
