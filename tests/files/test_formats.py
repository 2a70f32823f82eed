"""Tables without a header, treebanks, WET files and Kaldi's transcripts."""

import pytest

import ngramdb
from ngramdb.errors import InputError, OptionError
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader
from tests.files.reading import content, rows, texts

SENTENCES = "1\tThe river is wide.\n2\tA boat goes by.\n3\tThe sun is low.\n"
METADATA = 'a001|"so, it is|so, it is\na002|a boat, then|a boat, then\n'


def treebank(*sentences):
    def sentence(number, text):
        words = [f"{at}\t{word}\t{word[0]}" for at, word in enumerate(text.split(), 1)]
        lines = [line + "\t_" * 7 for line in ("1-2\tboth\t_", *words, "2.1\telided\t_")]
        return "\n".join([f"# sent_id = s{number}", "# text = ignored", *lines, "\n"])

    return "".join(sentence(*each) for each in enumerate(sentences))


def wet(*pages):
    def record(kind, text):
        headers = f"WARC-Type: {kind}\r\nWARC-Target-URI: http://example.com/é\r\n"
        return f"WARC/1.0\r\n{headers}Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n"

    return record("warcinfo", "software: x\r\n") + "".join(record("conversion", p) for p in pages)


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.tsv", SENTENCES, ["The river is wide.", "A boat goes by.", "The sun is low."]),
        ("a.csv", METADATA, ['"so, it is', "a boat, then"]),
        ("a.csv", '1|a|a\n2|"b\nc"|b\n', ["a", "b\nc"]),
        ("a.csv", '1,"a, b; c"\n2,"d\ne"\n3,f\n', ["a, b; c", "d\ne", "f"]),
    ],
)
def test_a_table_without_a_header(reader, any_block_size, name, data, expected):
    assert texts(reader(name, data, no_header=True, field=2)) == expected
    for field in (None, "2"):
        with pytest.raises(InputError, match="no_header=True field=2"):
            texts(reader(name, data, field=field))
    with pytest.raises(InputError, match="field=: '1', '2'"):
        texts(reader(name, data, no_header=True))


def test_one_column_without_a_header(reader):
    data = "So, it is.\nWell, no.\n"
    assert content(reader("a.csv", data, no_header=True)) == data
    assert texts(reader("a.csv", "a\n3,000 b\nc\n", no_header=True, field=1))[1] == "3,000 b"
    with pytest.raises(InputError, match="looks like a record"):
        content(reader("a.csv", "it is so\nwell\n"))


def test_columns_by_number_below_a_header(reader):
    assert texts(reader("a.csv", "id,body\n2,a\n", field="2")) == ["a"]
    assert texts(reader("a.csv", "0,1\na,b\n", field="1")) == ["b"]
    with pytest.raises(OptionError, match="has no columns"):
        reader("a.txt", SENTENCES, no_header=True, field=2)


def test_conllu(reader, any_block_size):
    data = treebank("Boats float .", "# _ é")
    assert rows(reader("a.conllu", data[:-1])) == [
        {"sent_id": "s0", "text": "Boats float ."},
        {"sent_id": "s1", "text": "# _ é"},
    ]
    assert texts(reader("a", data, format="conllu", field="lemma")) == ["B f .", "# _ é"]
    cut = data.replace("float\tf\t_", "float")
    with pytest.raises(InputError, match=r"line 5: .*ten columns"):
        texts(reader("a.conllu", cut))
    assert texts(reader("a.conllu", cut, skip_bad_records=True)) == ["# _ é"]


def test_wet(reader, any_block_size):
    pages = ["the river\nWARC/1.0\n\nis é\n", "a boat"]
    assert texts(reader("a.warc.wet.gz", wet(*pages))) == [pages[0][:-1], pages[1]]
    assert rows(reader("a.wet", wet("a")))[0]["url"] == "http://example.com/é"
    bad = wet("é!", "b").encode().replace("é!".encode(), b"\xe9!!")
    assert texts(reader("a.wet", bad, skip_bad_records=True)) == ["b"]


def test_a_damaged_wet_file_is_never_a_shorter_one(reader):
    whole, first = wet("one", "two\nthree"), wet("one")
    cuts = [whole[:end] for end in range(len(first) + 1, len(whole) - 4)]
    for data in (*cuts, whole.replace("two\n", "two\r\n")):
        with pytest.raises(InputError, match="record 3: not a WET record"):
            texts(reader("a.wet", data, skip_bad_records=True))


def test_kaldi(reader, any_block_size):
    assert rows(reader("text", "u1\xa0a b\n\n u2\t c \nu3", format="kaldi")) == [
        {"id": "u1", "text": "a b"},
        {"id": "u2", "text": "c"},
        {"id": "u3", "text": ""},
    ]


@pytest.mark.parametrize("name", ["lm.arpa", "lm.ARPA.gz", "lm.bin", "lm.kenlm", "lm.ngram"])
def test_a_model_is_not_text(reader, name):
    with pytest.raises(InputError, match="is a model"):
        reader(name, "a\n")
    assert content(reader(name, "a\n", format="text")) == "a\n"


def test_conll_of_an_unknown_form_is_not_text(reader):
    with pytest.raises(InputError, match=r"annotations\. Give format='conllu'"):
        reader("train.conll", "EU NNP B-ORG\n")


LINES = [f"word{number} and é" for number in range(40)]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("a.conllu", treebank(*LINES), {}),
        ("a.wet", wet(*LINES), {}),
        ("text", "".join(f"u {line}\n" for line in LINES), {"format": "kaldi"}),
        ("a.csv", "".join(f"u|{line}\n" for line in LINES), {"no_header": True, "field": 2}),
        ("a.json", str([{"a": {"b": line}} for line in LINES]).replace("'", '"'), {}),
    ],
    ids=lambda value: str(value)[:8],
)
def test_every_command_takes_every_format(reader, make_store, tmp_path, name, data, options):
    path, store = reader(name, data, **options).path, make_store(LINES[:10])
    model = store.model()
    assert model.evaluate(path, **options).log10_prob == pytest.approx(
        model.score_many(LINES).sum()
    )
    assert store.overlap(path, **options)["seen"].to_pylist() == [1] * 10 + [0] * 30
    scores = model.score_files(path, **options)
    assert scores["oov"].to_pylist() == [0] * 10 + [1] * 30

    def texts_of(file):
        return texts(Reader(file, ReadOptions(**options)))

    model.score_files(path, output=f"{tmp_path}/best/", keep_best=0.25, **options)
    assert texts_of(tmp_path / "best" / name) == LINES[:10]
    parts = ngramdb.split(path, tmp_path / "parts", **options)["path"].to_pylist()
    assert sorted(text for part in parts for text in texts_of(part)) == sorted(LINES)
    assert len(ngramdb.crossval(path, 2, order=2, **options)) == 2
