"""Nested fields, lists and JSON arrays."""

import json
import random

import pyarrow as pa
import pytest

from ngramdb.errors import InputError
from tests.files.reading import content, rows, texts

CHAT = [
    {"id": "a", "messages": [{"role": "user", "content": "is it"}, {"content": "it is"}]},
    {"id": "b", "messages": [{"role": "tool", "content": None}, {"role": "x"}, {"content": "so"}]},
    {"id": "c", "messages": []},
]
TOKENS = [{"id": "a", "tokens": ["the", "\n", None, "boat"]}, {"id": "b", "tokens": None}]


@pytest.fixture(params=["a.jsonl", "slow.jsonl", "a.json", "a.parquet"])
def objects(request, reader):
    """A reader of some objects in each form. A blank line keeps Arrow from parsing a block."""

    def make(given, **options):
        data = {
            "a.jsonl": lambda: "\n".join(map(json.dumps, given)),
            "slow.jsonl": lambda: "\n\n".join(map(json.dumps, given)) + "\n\n",
            "a.json": lambda: json.dumps(given, indent=2),
            "a.parquet": lambda: {name: [row[name] for row in given] for name in given[0]},
        }
        return reader(request.param, data[request.param](), **options)

    return make


@pytest.mark.parametrize(
    ("given", "field", "expected"),
    [
        (CHAT, "messages.content", ["is it\nit is", "so", ""]),
        (TOKENS, "tokens", ["the   boat", ""]),
        ([{"id": 1, "Doc": {"text": "a b"}}, {"id": 2, "Doc": None}], "doc.text", ["a b", ""]),
        ([{"id": 1, "doc": {"n": 2, "body": "a b"}}], None, ["a b"]),
        ([{"text": "a", "meta": {"text": "b"}}], None, ["a"]),
        ([{"a.b": "whole", "a": {"b": "nested"}}], "a.b", ["whole"]),
        ([{"text": [["a", "b"], ["c"]]}], None, ["a b\nc"]),
        ([{"s": [{"t": ["a", "b"]}, {"t": ["c"]}]}], "s.t", ["a b\nc"]),
    ],
)
def test_the_text_of_a_field(objects, given, field, expected):
    assert texts(objects(given, field=field)) == expected
    assert content(objects(given, field=field)) == "".join(f"{text}\n" for text in expected)


@pytest.mark.parametrize(
    ("given", "field", "choices"),
    [
        (CHAT, None, "'id', 'messages.role', 'messages.content'"),
        (CHAT, "messages", "'id', 'messages.role', 'messages.content'"),
        (TOKENS, None, "'id', 'tokens'"),
        ([{"key": "a", "pair": {"de": "b", "en": "c"}}], None, "'key', 'pair.de', 'pair.en'"),
        ([{"key": "a", "body": None}], None, "'key', 'body'"),
        ([{"key": "a", "turns": []}], None, "'key', 'turns'"),
        ([{"doc_id": "a", "input_ids": [1, 2]}], None, "'doc_id'"),
        ([{"url": "a", "input_ids": [1, 2]}], None, "'url'"),
    ],
)
def test_no_field_is_guessed(objects, given, field, choices):
    with pytest.raises(InputError, match=f"Choose one with field=: {choices}"):
        content(objects(given, field=field, skip_bad_records=True))


def test_a_late_field_of_text_undoes_the_guess(reader):
    data = '{"note": "a", "n": 1}\n' * 150 + '{"note": "a", "doc": {"body": "b"}}\n'
    with pytest.raises(InputError, match=r"line 151: 'doc\.body' holds text too"):
        content(reader("a.jsonl", data))


def test_messages_stay_apart_when_sentences_are_split(objects):
    chat = objects(CHAT[:1], field="messages.content", split_sentences=True)
    assert content(chat) == "is it\n\nit is\n\n"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [([{"value": "b"}], "no field 'm.c', only 'value'"), ([{"c": 7}], "holds 7"), ("b", "holds")],
)
def test_a_bad_nested_record(reader, bad, cause):
    data = "\n".join(json.dumps({"m": m}) for m in ([{"c": "a"}], bad))
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        content(reader("a.jsonl", data, field="m.c"))


def test_a_map_in_parquet(reader):
    pairs = pa.array([{"de": "ja", "en": "yes"}, {"de": "so"}], pa.map_(pa.string(), pa.string()))
    assert texts(reader("a.parquet", {"pair": pairs}, field="pair.en")) == ["yes", ""]
    with pytest.raises(InputError, match=r"'key', 'pair\.de', 'pair\.en'"):
        texts(reader("a.parquet", {"key": ["a", "b"], "pair": pairs}))


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_an_array_gives_what_its_lines_would(reader, any_block_size, indent):
    rng = random.Random(0)
    given = [
        {"text": "".join(rng.choices('a é"\\\n[]{},', k=rng.randrange(8))), "n": [n, n]}
        for n in range(30)
    ]
    data = json.dumps(given, indent=indent, ensure_ascii=False)
    assert rows(reader("a.json", "\ufeff" + data)) == given
    assert rows(reader("a", f"{data}\r\n[]{data}", format="jsonl")) == given * 2
    wrapped = reader("b.json", json.dumps({"data": given}, indent=indent), field="data.text")
    assert content(wrapped) == content(reader("a.json", data))


@pytest.mark.parametrize("bad", ['"b"', "7", "[]", '{"text": b}', '{\n"x": 1}'])
def test_a_bad_item_of_an_array(reader, any_block_size, bad):
    data = f'[\n{{\n"text": "a"}},\n{bad},\n{{"text": "c"}}]'
    with pytest.raises(InputError, match="line 4: "):
        content(reader("a.json", data))
    lenient = reader("a.json", data, skip_bad_records=True)
    assert (content(lenient), lenient.skipped) == ("a\nc\n", 1)


@pytest.mark.parametrize(
    "end", ["", ",", ', {"text": "b', ', {"text": "b"]', "}]", ',{"a": "x"y"}\n]']
)
def test_a_broken_array_is_never_a_shorter_one(reader, end):
    with pytest.raises(InputError, match=r"a\.json, line 1: "):
        content(reader("a.json", '[{"text": "a"}' + end, skip_bad_records=True))
