import csv
import io
import json
import random

import pyarrow as pa
import pytest

from ngramdb.errors import InputError, OptionError
from ngramdb.files import plain, source
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader
from tests.files.reading import content, rows, texts


def as_table(records, delimiter):
    writer = csv.writer(buffer := io.StringIO(), delimiter=delimiter)
    writer.writerows([("id", "text"), *enumerate(records)])
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(5))
def test_content_does_not_depend_on_the_format(reader, any_block_size, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", "語", " ", '"', ",", ";", "\n", "\r\n", "\r", "\u2028", "\\"]
    records = ["".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(40)]
    expected = "".join(r.replace("\r\n", "\n").replace("\r", "\n") + "\n" for r in records)
    for each in [
        reader("a.txt", expected),
        reader("b.TXT.gz", "\ufeff" + expected.replace("\n", "\r\n")),
        reader("c", expected.replace("\n", "\r").encode("utf-16"), encoding="utf-16"),
        reader("d.JSONL", "\n".join(json.dumps({"n": 1, "text": r}) for r in records)),
        reader("e.csv", as_table(records, ",")),
        reader("f.csv.xz", as_table(records, ";")),
        reader("g", as_table(records, "\t"), format="tsv"),
        reader("h.parquet", {"body": records}),
        reader("i.parquet.zst", {"text": pa.array(records).dictionary_encode()}),
    ]:
        assert content(each) == expected, each.path.name
        assert each.position == each.size


def test_each_line_is_a_record(reader, any_block_size):
    assert rows(reader("a", "a b\r\n\ré")) == [{"text": "a b"}, {"text": ""}, {"text": "é"}]


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.jsonl", "a.csv", "a.tsv"])
@pytest.mark.parametrize("data", ["", "\ufeff"])
def test_empty_file(reader, name, data):
    assert list(reader(name, data).blocks()) == list(reader(name, data).records()) == []


def test_paragraphs_stay_whole(reader, any_block_size):
    text = reader("a", "\na\nb\n \xa0\nc\r\nd\r\n\r\n\r\ne", split_sentences=True)
    assert texts(text) == ["a\nb", "c\nd", "e"]
    assert not any(block.endswith((b"a\n", b"c\n")) for block in text.blocks())
    assert content(reader("a.csv", "text\na\nb\n", split_sentences=True)) == "a\n\nb\n\n"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b"a\r\nb\xe9\rc", "line 2: .*utf-8.*encoding="),
        ("a.jsonl", '{"text":"a"}\n\n{"text":\n{"text":"c"}', "line 3: not valid JSON"),
        ("a.jsonl", '{"text":"a"}\nnull\n{"text":"c"}', "line 2: not a JSON object"),
        ("a.jsonl", '[1]\n{"text":"a"}\n{"text":"c"}', "line 1: not a JSON object"),
        ("a.jsonl", '{"text":"a"}\n{"x":"b"}\n{"text":"c"}', "line 2: .*no field 'text', only 'x'"),
        ("a.jsonl", '{"text":"a"}\n{"text":7}\n{"text":"c"}', "line 2: .*holds 7"),
        ("a.jsonl", '{"text":"a"}\n{"text":"\\udc00"}\n{"text":"c"}', "line 2: .*surrogate"),
        ("a.jsonl", b'{"text":"a"}\n{"text":"\xe9"}\n{"text":"c"}', "line 2: .*encoding="),
        ("a.csv", "id,text\n1,a\n2,b,b\n3,c", "line 3: the header has 2 cells and this row 3"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c', "line 3: a quoted cell is not closed"),
        ("a.csv", b'id,text\n1,a\n2,"b\n\xe9"\n3,c', "line 3: .*encoding="),
        ("a.parquet", {"text": pa.array([b"a", b"\xe9", b"c"])}, "row 2: .*not valid"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_record(reader, name, data, message):
    for read, expected in ((content, "a\nc\n"), (texts, ["a", "c"])):
        with pytest.raises(InputError, match=f"{name}, {message}.*skip_bad_records=True"):
            read(reader(name, data))
        lenient = reader(name, data, skip_bad_records=True)
        assert (read(lenient), lenient.skipped) == (expected, 1)


def test_line_numbers_run_across_blocks_and_encodings(reader, any_block_size):
    with pytest.raises(InputError, match="line 31: the text is not valid cp1252"):
        content(reader("a", b"\xe9\r\n" * 30 + b"\x81", encoding="cp1252"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_must_be_named(reader, encoding):
    data = "the cat sat\n".encode(encoding)
    with pytest.raises(InputError, match=r"UTF-16.*encoding="):
        content(reader("a", data, skip_bad_records=True))
    assert content(reader("a", data, encoding=encoding)) == "the cat sat\n"


@pytest.mark.parametrize("tokenizer", ["spaces", "words"])
def test_long_runs_without_a_space(make_store, tmp_path, tokenizer):
    address, paragraph = "data:image/png;base64," + "iVBORw0K" * 10_000, "日本語の文章です。" * 3000
    (tmp_path / "a.txt").write_text(f"see {address}\n{paragraph}\n")
    store = make_store(["see"], tokenizer=tokenizer)
    words = 3 if tokenizer == "spaces" else 8 + 5 * 3000
    assert store.ingest(tmp_path / "a.txt").words == words
    store.export(tmp_path / "lm.arpa")
    for model in (store.model(), store.import_arpa(tmp_path / "lm.arpa", "a", tokenizer=tokenizer)):
        assert model.score_files(tmp_path / "a.txt")["oov"].to_pylist() == [0, 0]


def test_record_limit(reader, monkeypatch):
    monkeypatch.setattr(source, "MAX_RECORD_BYTES", 5 << 20)
    monkeypatch.setattr(plain, "MAX_RECORD_BYTES", 5 << 20)
    with pytest.raises(InputError, match="line 2: the record is longer"):
        content(reader("a", "a\n" + "b " * (3 << 20)))
    with pytest.raises(InputError, match="paragraph at line 3: the record is longer"):
        content(reader("a", "a\n\n" + ("b " * 500 + "\n") * 6000, split_sentences=True))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", '{"Title": "a", "body": "b"}'),
        ("a.csv", "Export\nTitle;body\na;b\n"),
        ("a.parquet", {"Title": ["a"], "body": ["b"]}),
    ],
)
def test_choosing_the_field(reader, name, data):
    assert content(reader(name, data, field="title")) == "a\n"
    for field in (None, "other"):
        with pytest.raises(InputError, match="field=: 'Title', 'body'"):
            content(reader(name, data, field=field, skip_bad_records=True))


def test_json_values_are_unchanged(reader):
    given = [
        {"text": "a", "day": "2024-01-02", "n": 1, "tags": ["x"], "meta": {"a": 1}, "big": 2**70},
        {"text": None, "n": 1.5, "tags": [], "meta": {"b": "c"}, "new": True},
    ]
    (batch,) = reader("a.jsonl", "\n".join(map(json.dumps, given))).records()
    assert batch.texts.to_pylist() == ["a", ""]
    for name in batch.fields.column_names:
        values = batch.fields[name].to_pylist()
        if batch.fields[name].type == pa.json_():
            values = [value and json.loads(value) for value in values]
        assert repr(values) == repr([row.get(name) for row in given])
    assert batch.fields.column_names == ["text", "day", "n", "tags", "meta", "big", "new"]


def test_parquet_columns(reader):
    table = {"n": [1, 2], "body": ["a", None]}
    assert texts(reader("a.parquet", table)) == ["a", ""]
    assert rows(reader("a.parquet", table)) == [{"n": 1, "body": "a"}, {"n": 2, "body": None}]
    with pytest.raises(InputError, match=r"holds int64, not text.*'body'"):
        content(reader("a.parquet", table, field="n"))
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        content(reader("b.parquet", reader("a.parquet", table).path.read_bytes()[:-9]))


@pytest.mark.parametrize(
    "data",
    [
        'id,text\n007,"a, b"\n8,\n',
        "id;text\r\n007;a, b\r\n;\r\n\r\n8;",
        'My text, exported\n\nid,text\n007,"a, b"\n8,\n',
        "sep=;\nid;text\n007;a, b\n8;;\n",
    ],
)
def test_spreadsheet_forms(reader, data):
    assert rows(reader("a.csv", data)) == [{"id": "007", "text": "a, b"}, {"id": "8", "text": ""}]


def test_one_column_needs_no_quotes(reader):
    assert texts(reader("a.csv", 'TEXT\na, b\n""\n"c\nd"\n')) == ["a, b", "", "c\nd"]


def test_tsv_without_quoting_keeps_speech(reader):
    lines = ['"Hi," he said.', '"I came.', 'I saw."', '"Open']
    data = "id\ttext\n" + "".join(f"1\t{line}\n" for line in lines)
    assert texts(reader("a.tsv", data)) == lines


@pytest.mark.parametrize("options", [{"encoding": "utf-9"}, {"encoding": "hex"}, {"format": "x"}])
def test_bad_options(options):
    with pytest.raises(OptionError):
        ReadOptions(**options)


def test_books_as_distributed(data):
    book = data / "raw" / "windows-1252.TXT"
    with pytest.raises(InputError, match=r"line 462: .*encoding="):
        content(Reader(book))
    assert content(Reader(book, ReadOptions(encoding="cp1252"))) == book.read_text("cp1252")
    book = data / "raw" / "crlf-and-cr.TXT"
    assert content(Reader(book)).rstrip("\n") == book.read_text("utf-8").rstrip("\n")
