"""Bounds, shares and buckets, on files and on what Python holds."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ngramdb.errors import InputError, OptionError
from ngramdb.evaluation.filter import selection
from ngramdb.evaluation.filter.selection import DROPPED, MEASURES, Selection
from tests.reference import SAM
from tests.stores import write_lines

TEXTS = ["ham ham I", "I am Sam", "", "Sam I am ham", "I am"]


def test_verdicts_are_those_of_a_sort(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "ROWS_AT_ONCE", 4)
    values = st.sampled_from([2, 2, 3, 4, 5, math.inf, math.nan])

    @settings(max_examples=200)
    @given(
        st.lists(st.tuples(values, values), max_size=20),
        st.sampled_from([None, 3]),
        st.sampled_from([None, 0.25, 0.5, 1]),
        st.sampled_from([None, 1, 3, 7]),
    )
    def check(rows, least, share, buckets):
        ranked = sorted(range(len(rows)), key=lambda r: np.nan_to_num(rows[r][0], nan=np.inf))
        best = ranked[: math.ceil((share or 1) * len(rows))]
        kept = [r for r in sorted(best) if not least or rows[r][1] >= least]
        expected = [0 if r in kept else DROPPED for r in range(len(rows))]
        dealt = sorted((r for r in kept if not math.isnan(rows[r][1])), key=lambda r: rows[r][1])
        for rank, row in enumerate(dealt if buckets else []):
            expected[row] = rank * buckets // len(dealt) + 1
        parts = np.array_split(np.array(rows, MEASURES), 3)
        assert Selection(least, None, share, buckets).verdicts(parts, tmp_path).tolist() == expected

    check()


def test_bounds_and_buckets_in_the_command(make_store, cli, tmp_path):
    store, path = make_store(SAM, 2), write_lines(tmp_path / "a.txt", TEXTS)
    rows = cli("score", store.path, path, "--buckets", 2, "--json").rows
    assert [row["bucket"] for row in rows] == [2, 1, None, 2, 1]
    bounds = ["--min-perplexity", rows[3]["perplexity"], "--max-perplexity", rows[0]["perplexity"]]
    rows = cli("score", store.path, path, *bounds, "--buckets", 2, "--json").rows
    assert [(row["text"], row["bucket"]) for row in rows] == [(TEXTS[0], 2), (TEXTS[3], 1)]
    for wrong in ({"buckets": 0}, {"buckets": 1.5}, {"min_perplexity": 9, "max_perplexity": 3}):
        with pytest.raises(OptionError, match=next(iter(wrong))):
            store.score(path, **wrong)


def test_a_field_named_bucket_is_kept(make_store, tmp_path):
    path = write_lines(tmp_path / "a.jsonl", ['{"text": "I am", "bucket": "head"}'])
    (row,) = make_store(SAM, 2).score(path, buckets=3).to_pylist()
    assert (row["original_bucket"], row["bucket"]) == ("head", 1)


def test_lists_tables_and_frames(make_store, tmp_path):
    store = make_store(SAM, 2)
    expected = store.score(write_lines(tmp_path / "a.txt", TEXTS), keep_best=0.8).to_pylist()
    frame = pd.DataFrame({"text": TEXTS})
    columns = [TEXTS, iter(TEXTS), np.array(TEXTS), frame.text, pa.array(TEXTS)]
    for texts in (*columns, frame, pa.table(frame), {"text": TEXTS}, frame.to_dict("records")):
        assert store.score_texts(texts, keep_best=0.8).to_pylist() == expected
    assert store.score(frame.to_dict("records"), keep_best=0.8).to_pylist() == expected
    frame = pd.DataFrame({"id": ["a", "b"], "body": [None, "I am"]}, index=[7, 3])
    scored = store.score(frame, field="body").to_pandas()
    assert list(scored.tokens.items()) == [(7, 0), (3, 3)]
    assert store.score_texts([], buckets=2).column_names[-2:] == ["perplexity", "bucket"]
    for wrong, message in [(frame, "field="), ([1, 2], "not text"), (["a", 1], "one type")]:
        with pytest.raises(InputError, match=message):
            store.score_texts(wrong)
