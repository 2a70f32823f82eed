import csv
import gzip
import io
import json
import math
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngramdb.errors import InputError, OptionError
from ngramdb.evaluation.filter import pieces
from ngramdb.files import inputs, source, writers
from tests.reference import SAM, Reference, random_lines
from tests.stores import posix_only

SCORES = ["log10_prob", "tokens", "oov", "perplexity"]
TRAINING = random_lines(1)
TEXTS = random_lines(2, lines=30, vocabulary=50)


@pytest.fixture
def store(make_store):
    return make_store(TRAINING)


@pytest.fixture
def tiny_batches(monkeypatch):
    monkeypatch.setattr(inputs, "_CHUNK_BYTES", 50)
    monkeypatch.setattr(source, "BLOCK_BYTES", 150)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100)
    monkeypatch.setattr(writers, "ROW_GROUP_BYTES", 300)


@pytest.fixture
def save(tmp_path):
    def write(rows, name="in.jsonl"):
        path = tmp_path / name
        with path.open("w", encoding="utf-8", newline="") as file:
            if path.suffix == ".parquet":
                pq.write_table(pa.Table.from_pylist(rows), path)
            elif path.suffix == ".jsonl":
                file.writelines(f"{json.dumps(row)}\n" for row in rows)
            elif path.suffix == ".txt":
                file.writelines(f"{row['text']}\n" for row in rows)
            else:
                delimiter = "," if path.suffix == ".csv" else "\t"
                writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
                writer.writeheader()
                writer.writerows(rows)
        return path

    return write


def numbered(texts):
    return [{"id": f"{number:03}", "text": text} for number, text in enumerate(texts)]


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def cross_entropy(reference, text):
    return -reference.score(text) * math.log2(10) / (len(text.split()) + 1)


@pytest.mark.parametrize("kind", ["txt", "jsonl", "csv", "tsv", "parquet"])
@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_every_format_matches_the_reference(store, save, tmp_path, tiny_batches, kind, output):
    reference, given_rows = Reference(TRAINING, 3), numbered([*TEXTS[:9], "", *TEXTS[9:]])
    path = save(given_rows, f"in.{kind}")
    summary = store.score(path, output=tmp_path / output)
    rows = read(tmp_path / output)
    assert summary.records == summary.kept == len(given_rows)
    assert rows == store.score(path, threads=1).to_pylist()
    for row, original in zip(rows, given_rows, strict=True):
        words = original["text"].split()
        assert row == {
            **({"text": original["text"]} if kind == "txt" else original),
            "log10_prob": pytest.approx(reference.score(row["text"]) if words else 0),
            "tokens": len(words) + bool(words),
            "oov": sum(word not in reference.words for word in words),
            "perplexity": pytest.approx(2 ** cross_entropy(reference, row["text"]), rel=1e-5)
            if words
            else None,
        }
        assert list(row)[-4:] == SCORES


def test_the_total_is_kenlms(small_store, data):
    table = small_store.score(data / "small" / "test.txt").to_pydict()
    assert (sum(table["tokens"]), sum(table["oov"])) == (6492, 574)
    assert 10 ** -(sum(table["log10_prob"]) / 6492) == pytest.approx(295.1758, rel=1e-4)


def test_json_lines_are_written_back_as_they_were(store, tmp_path):
    lines = [
        '{"text": "w1", "n": 1.50, "big": 123456789012345678901234567890, "day": "2024-01-02"}',
        '{ "other":{"tokens":[]} , "note":"\\"oov\\":1,\\\\", "text":null }',
        '{"text":"\\u00e9 é","n":"one","absent":null}',
    ]
    for name, content in [("a", "\n".join(lines)), ("b", "\ufeff" + " \r\n\r\n".join(lines))]:
        (path := tmp_path / f"{name}.jsonl").write_bytes(content.encode())
        store.score(path, output=tmp_path / "out.jsonl.gz")
        written = gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).decode().splitlines()
        assert [line.partition(',"log10_prob"')[0] + "}" for line in written] == lines


keys = st.sampled_from([*SCORES, "original_oov", "a", 'q"', "é"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-9, 9)
    | st.text('"\\{}[],:a', max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)


def test_no_value_is_lost(store, save, tmp_path):
    @given(st.lists(st.dictionaries(keys, values), min_size=1, max_size=4))
    def check(given_rows):
        given_rows = [{"text": "w1 w2", **row} for row in given_rows]
        store.score(save(given_rows), output=tmp_path / "out.jsonl")
        for row, original in zip(read(tmp_path / "out.jsonl"), given_rows, strict=True):
            assert repr(list(row.values())[:-4]) == repr(list(original.values()))
            assert list(row)[-4:] == SCORES and row["tokens"] == 3
            for new, old in zip(row, original, strict=False):
                assert new == old or (old in SCORES and new.endswith(f"original_{old}"))

    check()


def test_names_that_clash(store, tmp_path, caplog):
    (tmp_path / "a.csv").write_text("text,oov,original_oov,x,x\nw1,a,b,c,d\n")
    (row,) = store.score(tmp_path / "a.csv").to_pylist()
    expected = {"original_original_oov": "a", "original_oov": "b", "x": "c", "original_x": "d"}
    assert row.items() >= {**expected, "oov": 0}.items()
    assert "'original_original_oov'" in caplog.text
    (tmp_path / "a.jsonl").write_text('{"text":"w1","\\u006fov":null}\n{"text":"w1","oov":7}\n')
    assert store.score(tmp_path / "a.jsonl")["original_oov"].to_pylist() == [None, 7]


@pytest.mark.parametrize("repeats", [1, 9])
def test_awkward_json_values_in_parquet(store, save, tmp_path, tiny_batches, repeats):
    whole = {"text": "w1", "share": 1, "id": 2**60 + 1, "meta": {"links": [{}]}}
    rows = [whole] * repeats + [whole | {"share": 0.5, "id": 0.5}]
    store.score(save(rows), output=tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert table["share"] == [1.0] * repeats + [0.5]
    assert table["id"] == [str(2**60 + 1)] * repeats + ["0.5"]
    assert json.loads(table["meta"][0]) == whole["meta"]


def test_whole_numbers_among_fractions(store, save):
    rows = [{"text": "w1", "share": share} for share in (1, None, -2.5, 1e-20)]
    assert store.score(save(rows))["share"].to_pylist() == [1.0, None, -2.5, 1e-20]


def test_columns_of_view_types_can_be_filtered(store, tmp_path):
    view = pa.string_view()
    types = {"text": view, "raw": pa.binary_view(), "meta": pa.struct({"tags": pa.list_(view)})}
    rows = [{"text": text, "raw": b"x", "meta": {"tags": ["a"]}} for text in ("", "w1")]
    pq.write_table(pa.Table.from_pylist(rows, pa.schema(types)), tmp_path / "a.parquet")
    kept = store.score(tmp_path / "a.parquet", keep_best=0.5)
    assert kept.select(list(types)).to_pylist() == rows[1:]


def test_fields_that_change_between_batches(store, save, tmp_path, tiny_batches):
    rows = [{"text": "w1", "n": 1, "x": None}] * 9 + [{"text": "w2", "n": "1", "x": 2, "new": []}]
    extra = save([{"text": "w3", "id": "007"}], "more.csv")
    store.score([save(rows), extra], output=tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.column_names == ["text", "n", "x", "new", "id", *SCORES]
    assert table["n"].type == pa.json_()
    assert table["n"].to_pylist() == ["1"] * 9 + ['"1"', None]
    assert table["x"].to_pylist() == [None] * 9 + [2, None]
    assert table["text"].to_pylist() == ["w1"] * 9 + ["w2", "w3"]


@pytest.mark.parametrize("markers", [True, False])
def test_per_token(make_store, save, markers):
    store = make_store(SAM, order=2, lowercase=True)
    texts = ["I am  Bob", "", "x\ty\r\n<unk> ham </s> z <s>", 'é "\\']
    path = save(numbered(texts))
    table = store.score(path, per_token=True, bos=markers, eos=markers)
    for text, row in zip(texts, table.to_pylist(), strict=True):
        expected = store.model().full_scores(text, markers, markers)
        assert [tuple(t.values())[1:] for t in row["token_scores"]] == expected
        assert row["tokens"] == len(expected)
    spelt = [" ".join(t["token"] for t in row) for row in table["token_scores"].to_pylist()]
    with_ends = ["i am bob </s>", "", "x y </s> <unk> ham </s> z </s>", 'é "\\ </s>']
    assert spelt == (with_ends if markers else ["i am bob", "", "x y <unk> ham </s> z", 'é "\\'])


@pytest.mark.parametrize(("fraction", "count"), [(0.1, 3), (0.5, 15), (0.001, 1), (1, 30)])
@pytest.mark.parametrize("minus", [None, "unigram"])
def test_keep_best(store, save, tiny_batches, fraction, count, minus):
    store.train("unigram", order=1)
    trigram, unigram = Reference(TRAINING, 3), Reference(TRAINING, 1)
    texts = ["", *TEXTS[:7] * 4, TEXTS[8]]
    costs = [
        cross_entropy(trigram, t) - (cross_entropy(unigram, t) if minus else 0) if t else math.inf
        for t in texts
    ]
    best = sorted(sorted(range(30), key=costs.__getitem__)[:count])
    table = store.score(save(numbered(texts)), keep_best=fraction, minus=minus)
    assert list(map(int, table["id"].to_pylist())) == best
    if minus:
        expected = [costs[row] if texts[row] else None for row in best]
        assert table["cross_entropy_difference"].to_pylist() == pytest.approx(expected, abs=1e-5)


def test_max_perplexity(store, save, tmp_path):
    reference, path = Reference(TRAINING, 3), save(numbered(["", *TEXTS]))
    expected = [text for text in TEXTS if 2 ** cross_entropy(reference, text) <= 20]
    assert 0 < len(expected) < len(TEXTS)
    assert store.score(path, max_perplexity=20)["text"].to_pylist() == expected
    for name in ("none.jsonl", "none.parquet"):
        assert store.score(path, max_perplexity=1, output=tmp_path / name).kept == 0
        assert read(tmp_path / name) == []


def test_models_without_a_finite_perplexity(make_store, save, cli):
    store, path = make_store(SAM, order=2), save(numbered(["ham I", "I am Sam"]))
    store.train("mle", smoothing="mle")
    store.train("stupid", smoothing="stupid-backoff")
    rows = cli("score", store.path, path, "--model", "mle", "--json").rows
    assert [row["log10_prob"] for row in rows] == [None, pytest.approx(math.log10(1 / 9))]
    (best,) = store.score(path, model="stupid", keep_best=0.5).to_pylist()
    assert (best["text"], best["perplexity"]) == ("I am Sam", None)
    for options in ({"model": "stupid", "max_perplexity": 9}, {"minus": "stupid"}):
        with pytest.raises(OptionError, match="no perplexity"):
            store.score(path, **options)


@posix_only
def test_mistakes_change_nothing(store, save, tmp_path):
    path, output = save(numbered(TEXTS)), tmp_path / "out.jsonl"
    (tmp_path / "link.jsonl").symlink_to(path)
    for options, message in [
        ({"output": tmp_path / "link.jsonl"}, "also an input"),
        ({"output": store.path / "a.parquet"}, "inside the store"),
        ({"output": tmp_path / "a.csv"}, "--csv"),
        ({"keep_best": 25}, "keep_best="),
        ({"max_perplexity": math.nan}, "max_perplexity="),
    ]:
        with pytest.raises(OptionError, match=message):
            store.score(path, **options)
    output.write_text("before")
    for content, message in [("", "empty"), ('{"text":"a"}{"text":"b"}\n\n', "line 1")]:
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            store.score(path, output=output, keep_best=0.5)
    assert output.read_text() == "before"


def test_the_command(make_store, save, cli, tmp_path, tiny_batches, monkeypatch):
    store = make_store(SAM, order=2)
    path = save([{"text": "=1+1 \x1b[0m"}] * 5 + [{"text": "I am", "late": "x"}])
    sheet = list(csv.DictReader(io.StringIO(cli("score", store.path, path, "--csv").out)))
    assert (sheet[0]["text"][:2], sheet[-1]["late"]) == ("'=", "x")
    assert "=1+1 \\x1b[0m" in cli("score", store.path, path).out
    last = cli("score", store.path, path, "--per-token").out.splitlines()[-1].split()
    assert last[:2] == ["6", "</s>"]
    output = ["--output", tmp_path / "out.jsonl", "--json"]
    summary = cli("score", store.path, path, "--keep-best", 0.1, *output).rows
    assert summary == [{"records": 6, "kept": 1}]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"I am\n\n")))
    rows = cli("score", store.path, "-", "--json", "--no-eos").rows
    assert [(row["text"], row["tokens"]) for row in rows] == [("I am", 2), ("", 0)]


def test_minus_tells_of_different_vocabularies(make_store, save, caplog):
    store, path = make_store(["a b c"]), save(numbered(["a d"]))
    store.ingest_texts(["a d"], source="other")
    for shared in (True, False):
        for name in ("main", "other"):
            store.train(name, source=name, shared_vocab=shared)
        store.score(path, model="main", minus="other")
        assert ("different vocabularies" in caplog.text) != shared
