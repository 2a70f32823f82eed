import json

import pyarrow as pa
import pytest

from ngramdb.errors import InputError
from ngramdb.files import json_columns
from ngramdb.files.readers import Reader
from ngramdb.files.writers import python_values


@pytest.mark.parametrize(
    "last", [0.25, 3, 2**63 + 1, "2024-01-02", "\udc00", True, None, [1], {"a": 1}]
)
@pytest.mark.parametrize("usual", [0.5, 1, "a", None])
def test_a_late_value_of_another_type_is_kept(usual, last):
    values = [usual] * 150 + [last]
    block = "".join(json.dumps({"v": value}) + "\n" for value in values).encode()
    column = json_columns.table(block)["v"]
    found = column.to_pylist()
    if column.type == pa.json_():
        found = [text and json.loads(text) for text in found]
    assert repr(found) == repr(values)


def test_objects_must_have_a_line_each(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text":"a"}\n{"text":"b"}{"text":\n"c"}\n')
    with pytest.raises(InputError, match="line 2"):
        list(Reader(tmp_path / "a.jsonl").records())


@pytest.mark.parametrize(
    ("last", "is_regular"),
    [
        ({"n": 2, "tags": []}, True),
        (None, True),
        ({"n": 2}, False),
        ({"n": 2, "tags": [{"p": 2**60 + 1}]}, False),
        ({"n": 2, "tags": [], "more": 1}, False),
    ],
)
def test_arrow_reads_nested_fields_only_where_it_keeps_them_exactly(monkeypatch, last, is_regular):
    monkeypatch.setattr(json_columns, "_SAMPLE_ROWS", 1)
    values = [{"n": 1, "tags": [{"p": 0.5}]}, last]
    block = "".join(json.dumps({"meta": value}) + "\n" for value in values).encode()
    assert python_values(json_columns.table(block)["meta"]) == values
    assert (json_columns._regular_table(block) is not None) == is_regular
