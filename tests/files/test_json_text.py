import datetime
import json
import math
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngramdb.files.json_text import encode


def decoded(column):
    return [text and json.loads(text) for text in encode(column).to_pylist()]


texts = st.none() | st.text() | st.text('"\\\n\0\x1b\x85\u2028a')
floats = st.none() | st.floats(allow_nan=False, allow_infinity=False)
structs = st.fixed_dictionaries({'a"': texts, "b": st.none() | st.lists(floats, max_size=3)})


@given(st.lists(st.none() | structs, min_size=1))
def test_nested_values_survive(values):
    column = pa.array(values, pa.struct({'a"': pa.string(), "b": pa.list_(pa.float64())}))
    assert repr(decoded(column)) == repr(column.to_pylist())
    assert decoded(column[1:]) == values[1:]
    assert all(len(text.splitlines()) == 1 for text in encode(column).drop_null().to_pylist())


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([math.inf, math.nan, 0.1], pa.float32()), [None, None, 0.1]),
        (pa.array([2**64 - 1], pa.uint64()), [2**64 - 1]),
        (pa.array([True, None]), [True, None]),
        (pa.array([Decimal("1.25")]), [1.25]),
        (pa.array([datetime.date(2024, 1, 2), None]), ["2024-01-02", None]),
        (pa.array([datetime.datetime(2024, 1, 2, 3, 4)]), ["2024-01-02 03:04:00.000000"]),
        (pa.array(["a", None, "a"]).dictionary_encode(), ["a", None, "a"]),
        (pa.array([b"a\xff", None]), ["a\\xff", None]),
        (pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), [[1, 2], None]),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), [{"k": 1}]),
        (pa.array([[(1, math.nan)]], pa.map_(pa.int8(), pa.float64())), [[[1, None]]]),
        (pa.array(['{"a":\n [1]}'], pa.json_()), [{"a": [1]}]),
    ],
)
def test_other_types(column, expected):
    assert decoded(column) == expected
    assert not any("\n" in text for text in encode(column).drop_null().to_pylist())
