"""Models as files that stand alone."""

import json
import pickle
import shutil
import subprocess
import sys

import pytest
from pytest import approx

import ngramdb
from ngramdb import kenlm
from ngramdb.errors import DamagedModelError, InputError, OptionError, StoreError
from ngramdb.models import file as model_file
from tests.reference import METHODS, SAM, Reference, options_for, random_lines
from tests.stores import posix_only, write_lines

LINES, TEXTS = random_lines(1), random_lines(2, 30, 45)


@pytest.fixture
def path(make_store, tmp_path):
    with make_store(LINES, lowercase=True) as store:
        store.export(tmp_path / "lm.ngram")
    shutil.rmtree(store.path)
    return tmp_path / "lm.ngram"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_travels_and_comes_back(make_store, empty_store, tmp_path, method):
    options = options_for(method, 3)
    trained = make_store(LINES, lowercase=True).train("m", smoothing=method, **options)
    trained.export(tmp_path / "lm.ngram")
    expected = list(map(Reference(LINES, 3, method, **options).score, TEXTS))
    loaded = ngramdb.load(tmp_path / "lm.ngram")
    imported = empty_store.import_arpa(tmp_path / "lm.ngram", "copy")
    for model in (loaded, imported):
        assert model.score_many([text.upper() for text in TEXTS]) == approx(expected, abs=1e-4)
        assert model.sample(5, seed=1) == trained.sample(5, seed=1)
        assert model.summary() == trained.summary() | {"model": model.name}
    assert (loaded.name, imported.name, empty_store.verify()) == ("m", "copy", [])


def test_a_file_is_used_without_sqlalchemy(path):
    code = (
        "import sys, ngramdb; model = ngramdb.load(sys.argv[1]); model.export(sys.argv[2]);"
        "print(model.score('w1 w2')); assert not {'sqlalchemy', 'alembic'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path, f"{path}.arpa"])
    assert float(printed) == approx(Reference(LINES, 3).score("w1 w2"))


def test_commands_take_the_file_in_place_of_the_store(path, make_store, cli, tmp_path):
    store, text = make_store(LINES, lowercase=True), write_lines(tmp_path / "test.txt", TEXTS)
    items = write_lines(tmp_path / "items.jsonl", [json.dumps({"candidates": TEXTS[:4]})])
    for name, *arguments in [
        ("perplexity", text),
        ("score", text, "--per-token", "--json"),
        ("prob", "w1", "--context", "w0"),
        ("predict", "w0"),
        ("sample", "--seed", 1),
        ("rerank", items),
        ("export", "-"),
    ]:
        ours, stored = cli(name, path, *arguments), cli(name, store.path, *arguments)
        assert ours.status == 0 and ours.out == stored.out != "", ours.err
    assert (
        cli("score", path, text, "--minus", path, "--json").rows[0]["cross_entropy_difference"] == 0
    )
    assert "is one model" in cli("prob", path, "w1", "--model", "other").err
    assert "is a file, not a store" in cli("count", path, "w1").err
    assert cli("import", tmp_path / "new", path, "--model", "m", "--json").rows[0]["order"] == 3
    assert kenlm.Model(path).score("w1 w2") == approx(Reference(LINES, 3).score("w1 w2"))


def test_the_format_can_be_named(path, tmp_path):
    model = ngramdb.load(path)
    model.export(tmp_path / "plain", format="ngramdb", words=tmp_path / "words.txt")
    assert (tmp_path / "plain").read_bytes() == path.read_bytes()
    assert (
        ngramdb.load(tmp_path / "plain").vocabulary == (tmp_path / "words.txt").read_text().split()
    )
    model.export(tmp_path / "text.ngram", format="arpa")
    assert (tmp_path / "text.ngram").read_text().startswith("\\data\\")


def test_mistakes(path, make_store):
    model, store = ngramdb.load(path), make_store(SAM)
    with pytest.raises(OptionError, match="also an input"):
        model.export(path)
    with pytest.raises(OptionError, match="unk= and sorted=True are for ARPA"):
        model.export(path.with_name("other.ngram"), unk="<UNK>")
    with pytest.raises(OptionError, match="holds its own tokenizer"):
        store.import_arpa(path, "m", tokenizer="words")
    with pytest.raises(InputError, match="is a folder"):
        ngramdb.load(store.path)


def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for size in [
        *range(100),
        *range(100, len(content), 97),
        *range(len(content) - 40, len(content)),
    ]:
        path.write_bytes(content[:size])
        with pytest.raises(DamagedModelError, match="cut short"):
            ngramdb.load(path)


def test_a_newer_format_or_layout_is_refused(path, tmp_path, monkeypatch):
    model = ngramdb.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        model.export(tmp_path / "format.ngram")
    model.file.kind = "future"
    model.export(tmp_path / "layout.ngram")
    for name in ("format", "layout"):
        with pytest.raises(InputError, match=f"newer {name}. Upgrade ngramdb"):
            ngramdb.load(tmp_path / f"{name}.ngram")


@posix_only
def test_a_pickle_refers_to_just_that_file(path, make_store, monkeypatch):
    monkeypatch.chdir(path.parent)
    model = ngramdb.load(path.name)
    pickled = pickle.dumps(model)
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).score("w1 w2") == model.score("w1 w2")
    make_store(SAM).export(path)
    with pytest.raises(StoreError, match="was replaced"):
        pickle.loads(pickled)


def test_an_output_given_as_a_file_url_is_checked_like_a_path(cli, make_store, tmp_path):
    make_store(["a b c"]).export(file := tmp_path / "lm.arpa")
    before, model = file.read_bytes(), ngramdb.load(file)
    assert "also an input" in cli("mix", file, file, "--output", file.as_uri()).err
    with pytest.raises(OptionError, match="also an input"):
        model.export(file.as_uri())
    with pytest.raises(OptionError, match="the same file"):
        model.export(other := tmp_path / "other.arpa", words=other.as_uri())
    assert file.read_bytes() == before
    model.score_texts(["a b"], output=(scored := tmp_path / "scored.jsonl").as_uri())
    assert scored.read_text().startswith('{"text":"a b"')
