import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reference import random_lines
from tests.scanning import write_records

PAGE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
PAGE = PAGE.partition("## Recipes")[2].partition("\n## ")[0]
RECIPES = dict(re.findall(r"(?s)## ([^\n]+).*?```sql\n(.*?)```", PAGE))


@pytest.fixture
def store(make_store, tmp_path):
    lines = [line.replace("w0", "the").replace("w1 ", "of ") for line in random_lines(1)]
    with make_store(lines, keep_text=True) as store:
        speech = {"text": "it was the end of the day", "year": 1900, "party": "Whig"}
        speech |= dict.fromkeys(["document", "position", "left", "match", "phrase"], "a field")
        store.ingest(write_records(tmp_path / "a.jsonl", [speech]), source="other")
        store.train("kn2", order=2, smoothing="kneser-ney")
        yield store


def test_every_recipe_gives_rows(cli, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"text": ["of the", "zz zz"]}), "docs.parquet")
    assert len(RECIPES) == PAGE.count("```sql")
    for title, query in RECIPES.items():
        assert cli("sql", store.path, query, "--json").rows, title


@pytest.mark.parametrize(
    ("context", "word"), [("of", "the"), ("day", "of"), ("zz", "the"), ("of", "zz")]
)
def test_kneser_ney_in_sql_equals_prob(store, context, word):
    query = RECIPES["A Kneser-Ney bigram probability"]
    query = query.replace("'the'", f"'{word}'").replace("'of the'", f"'{context} {word}'")
    ((probability,),) = store.sql(query).fetchall()
    assert probability == pytest.approx(store.model("kn2").prob(word, context), rel=1e-5)
