"""`score --output DIR/`."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ngramdb
from ngramdb.errors import InputError, OptionError
from ngramdb.evaluation.filter import pieces
from ngramdb.evaluation.filter.scores import Scorer
from ngramdb.files.inputs import expand
from ngramdb.files.outputs import open_output
from ngramdb.files.readers import Reader
from tests.reference import random_lines

TEXTS = random_lines(2, lines=12, vocabulary=50)


@pytest.fixture
def store(make_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 200)
    return make_store(random_lines(1))


def save(name, texts=TEXTS):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    rows = [{"id": f"={number:03}", "text": text} for number, text in enumerate(texts)]
    gap = "," if ".csv" in name else "\t"
    with open_output(name) as file:
        if ".parquet" in name:
            schema = pa.schema({"id": pa.string(), "text": pa.string()})
            pq.write_table(pa.Table.from_pylist(rows, schema), file)
        elif "sv" in name:
            lines = [gap.join(row) for row in [["id", "text"], *map(dict.values, rows)]]
            file.write("\n".join(lines).encode())
        else:
            lines = map(json.dumps, rows) if ".jsonl" in name else texts
            file.write("".join(f"{line}\n" for line in lines).encode())
    return name


def read(folder="out"):
    batches = (batch for path in expand(folder) for batch in Reader(path).records())
    return [row for batch in batches for row in batch.fields.to_pylist()]


def names(folder="out"):
    return [path.relative_to(folder).as_posix() for path in expand(folder)]


@pytest.mark.parametrize("options", [{"max_perplexity": 20}, {"keep_best": 0.5}])
@pytest.mark.parametrize(
    "kind", ["txt", "txt.gz", "jsonl.gz", "jsonl.zst", "csv.xz", "tsv", "parquet"]
)
def test_each_output_has_its_inputs_name_and_format(store, kind, options):
    save(f"in/a.{kind}"), save(f"in/deep/a.{kind}", TEXTS[3:8]), save(f"in/empty.{kind}", [])
    expected = store.score("in", **options).to_pylist()
    summary = store.score("in", output="out/", **options)
    assert 0 < len(expected) == summary.kept < summary.records == 17
    assert names() == names("in")
    for row, whole in zip(read(), expected, strict=True):
        if "txt" in kind:
            assert row == {"text": whole["text"]}
        else:
            assert {name: type(whole[name])(value) for name, value in row.items()} == whole
    if kind == "parquet":
        assert pq.read_schema("out/empty.parquet") == pq.read_schema("out/a.parquet")


def test_paragraphs_stay_apart(make_store, store):
    store = make_store(["One two. Three."], split_sentences=True)
    store.score(
        save("a.txt", ["One", "two.", "", "x y z", "", "Three."]), keep_best=0.6, output="out/"
    )
    assert Path("out/a.txt").read_text().split("\n\n") == ["One\ntwo.", "Three.", ""]


@pytest.mark.parametrize("options", [{}, {"buckets": 3}])
def test_a_stopped_run_goes_on_without_scoring_again(store, monkeypatch, options):
    save("in/a.jsonl"), Path(save("in/b.jsonl")).write_text("broken")
    with pytest.raises(InputError, match="line 1"):
        store.score("in", output="out/", **options)
    assert not Path("out/b.jsonl").exists()
    save("in/b.jsonl", ["w1"])
    expected, seen, columns = store.score("in", **options).to_pylist(), [], Scorer.columns
    monkeypatch.setattr(Scorer, "columns", lambda s, t: seen.extend(t.to_pylist()) or columns(s, t))
    store.score("in", output="out/", **options)
    times = [path.stat().st_mtime_ns for path in expand("out")]
    again = store.score("in", output=Path("out"), **options)
    assert (again.records, again.kept, again.shards, again.reused) == (13, 13, 2, 2)
    assert times == [path.stat().st_mtime_ns for path in expand("out")]
    assert (read(), list(filter(None, seen))) == (expected, ["w1"])


def test_a_change_makes_outputs_again(store):
    save("in/a.jsonl"), save("in/b.jsonl")

    def reused(**options):
        summary = store.score("in", output="out/", **options)
        assert read() == store.score("in", **options).to_pylist()
        return summary.reused

    assert [reused(), reused(threads=1)] == [0, 2]
    save("in/b.jsonl", TEXTS[::-1])
    os.utime("in/b.jsonl", (1, 1))
    assert reused() == 1
    Path("out/a.jsonl").unlink()
    assert reused() == 1
    store.train(smoothing="witten-bell")
    assert reused() == 0
    for options in ({"eos": False}, {"field": "id"}, {"min_perplexity": 20}, {"keep_best": 0.5}):
        assert [reused(), reused(**options), reused(**options)][1:] == [0, 2]
    save("in/c.jsonl", ["x y z"] * 12)  # which moves the cut for the others
    assert reused(keep_best=0.5) == 0
    assert len(read()) == 18


def test_nothing_of_the_users_is_replaced(store, caplog):
    store.score(save("in/a.jsonl"), output="out/")
    Path("out/a.jsonl").write_text("edited")
    assert store.score("in", output="out/").reused == 1 and "was changed" in caplog.text
    Path("out/b.jsonl").write_text("mine")
    for paths, options, message in [
        ("in", {"keep_best": 0.5}, "changed after"),
        (save("other/b.jsonl"), {}, "did not make it"),
        (save("other/a.jsonl"), {}, "was made from"),
        (["in", "other"], {}, "both be written"),
        ("in", {"output": "in/out/"}, "among the inputs"),
        ("in/a.jsonl", {"output": "in"}, "also an input"),
        ("in", {"output": "in/a.jsonl/x/"}, "in its way"),
        ("in", {"output": f"{store.path}/"}, "inside the store"),
        ("-", {}, "not a file"),
        (save("a.txt"), {"buckets": 3}, "no place"),
    ]:
        with pytest.raises(OptionError, match=message):
            store.score(paths, **{"output": "out/"} | options)
    assert [path.read_text() for path in expand("out")] == ["edited", "mine"]


def test_a_glob_keeps_folders_and_inputs_may_move(store):
    save("in/x/a.jsonl"), save("in/y/a.jsonl")
    with ThreadPoolExecutor(2) as executor:
        store.score("in/*/a.jsonl", output="out/", executor=executor)
    assert names() == ["x/a.jsonl", "y/a.jsonl"]
    Path("in").rename("moved")
    assert store.score("moved", output="out/").reused == 2


@pytest.mark.parametrize("name", ["lm.ngram", "lm.bin", "lm.arpa"])
def test_a_model_is_known_by_its_content(store, name):
    store.model().export(name)
    old = ngramdb.load(name)
    if sys.platform == "win32":  # where a file that is mapped cannot be replaced
        name = f"new-{name}"
    store.train(smoothing="witten-bell").export(name)
    save("in/a.jsonl")
    for model, reused in [(old, 0), (ngramdb.load(name), 0), (ngramdb.load(name), 1)]:
        assert model.score_files("in", output="out/").reused == reused
    lower = {} if name.endswith(".ngram") else {"lowercase": True}
    assert ngramdb.load(name, **lower).score_files("in", output="out/").reused == (not lower)


@pytest.mark.parametrize("most", [1, 20])
def test_a_json_array_stays_an_array(store, most):
    rows = [{"doc": {"text": text}} for text in TEXTS]
    Path("a.json").write_text(json.dumps(rows, indent=2)), Path("none.json").write_text("[]")
    Path("lines.json").write_text("\n".join(map(json.dumps, rows)))
    options = {"field": "doc.text", "max_perplexity": most}
    store.score("*.json", output="out/", **options)
    array, none, lines = (Path(f"out/{name}.json").read_text() for name in ("a", "none", "lines"))
    expected = store.score(pa.Table.from_pylist(rows), **options).to_pylist()
    assert json.loads(array) == list(map(json.loads, lines.splitlines())) == expected
    assert (json.loads(none), bool(expected)) == ([], most > 1)


@pytest.mark.parametrize(
    ("name", "record", "options"),
    [
        ("a.conllu", "# note\n1\t{}" + "\t_" * 8 + "\n\n", {}),
        ("a.wet", "WARC/1.0\nWARC-Type: conversion\nContent-Length: 2\n\n{}\n\n", {}),
        ("text", "utterance {}\n", {"format": "kaldi"}),
        ("a.tsv", "7\t{}\n", {"no_header": True, "field": 2}),
    ],
)
def test_other_formats_keep_their_form(store, name, record, options):
    Path(name).write_text(record.format("zz") + record.format("w0"))
    store.score(name, keep_best=0.5, output="out/", **options)
    written = Path("out", name).read_text()
    assert written.startswith(record.format("w0").rstrip()) and "zz" not in written
    assert store.score("out", **options)["oov"].to_pylist() == [0]
