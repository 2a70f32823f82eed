"""Each `format-N…` is a store or a model as that format's release wrote it. Never rewrite one."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from pytest import approx

import ngramdb
from ngramdb.errors import DamagedStoreError, InputError
from ngramdb.storage.catalog import FORMAT_VERSION
from tests.reference import SAM, Reference, count_ngrams
from tests.stores import Child, format_of, leftovers, make_read_only

LINES = [*SAM, *(f"Sam likes {word}" for word in [*"abcdefghijk", "extraordinarily-long-word"])]
LETTERS = ["a b a c", "a a b", "c a b b", "a c", "b a a c a", "a b c"]
ENSEMBLE_SCORES = [-2.24783, -1.52861, -2.28611, -1.68226, -2.72493, -1.97803, -3.82847]
"""What the release of format 3 gave."""


def copy_of(name, folder):
    return shutil.copytree(Path(__file__).with_name(name), Path(folder, "store"))


def check_models(store):
    """Those of `format-1-models`, in which the word `a` has several blocks."""
    texts = [*LETTERS, "c c z a"]
    for name, method in (("named", "witten-bell"), ("mixed", "witten-bell"), ("laplace",) * 2):
        expected = list(map(Reference(LETTERS, 3, method).score, texts))
        assert store.model(name).score_many(texts) == approx(expected, abs=1e-5)
    assert store.model("imported").score("A z") == -0.25 - 0.125 - 0.5
    assert store.verify() == []
    return True


def test_a_store_opens_whole_and_grows(tmp_path):
    with ngramdb.open(copy_of("format-1", tmp_path)) as store:
        assert store.verify() == []
        counts = count_ngrams(LINES, 3)
        assert store.count_many(list(map(" ".join, counts))).tolist() == list(counts.values())
        texts = [*LINES, "Sam likes green spam"]
        scores = list(map(Reference(LINES, 3).score, texts))
        assert store.model("kept").score_many(texts) == approx(scores)
        assert store.model().score_many(texts) == approx(scores)
        store.ingest_texts(["Sam likes ham"])
        assert store.count("Sam likes") == 13


def test_reading_changes_nothing_and_the_first_write_upgrades(tmp_path):
    with ngramdb.open(copy_of("format-1-models", tmp_path)) as store:
        check_models(store)
        before = store.info(), store.model().parameters
        assert format_of(store.path) == 1
        store.ingest_texts(LETTERS, source="more")
        assert format_of(store.path) == FORMAT_VERSION
        check_models(store)
        store.drop(source="more")
        assert store.info() == before[0]
        assert store.model().parameters == approx(before[1])  # from its own dev text and word list
        assert store.model().vocabulary == ["<unk>", "<s>", "</s>", "a", "b"]
        assert leftovers(store) == []


def test_a_read_only_store_opens_whole(tmp_path):
    def read(pipe):
        make_read_only(path)
        with ngramdb.open(path) as store:
            return check_models(store), store.count("a b"), os.access(path, os.W_OK)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        path = copy_of("format-1-models", folder)
        with ngramdb.open(path) as store:  # loads what the other user may not be able to read
            check_models(store), store.count("a b")
        assert Child(read).result() == (True, 4, False)


def test_its_models_travel_and_serve_new_ones(tmp_path):
    with ngramdb.open(copy_of("format-1-models", tmp_path)) as store:
        old = store.model("named")
        old.export(tmp_path / "lm.ngram")
        old.export(tmp_path / "lm.arpa")
        for new in (
            ngramdb.load(tmp_path / "lm.ngram"),
            store.import_arpa(tmp_path / "lm.arpa", "new"),
            store.prune("named", "new", 0),
        ):
            assert new.score_many(LETTERS) == approx(old.score_many(LETTERS), abs=1e-5)
        with pytest.raises(InputError, match="Export its model"):
            ngramdb.load(old.path)
        with old.path.open("r+b") as file:
            changed = bytes([file.read()[600] ^ 1])
            file.seek(600)
            file.write(changed)
        with pytest.raises(DamagedStoreError, match="altered"):
            store.model("named")


def test_a_format_2_store_opens_whole_and_its_models_travel(tmp_path):
    texts, counts = [*LETTERS, "c c z a"], count_ngrams(LETTERS, 3)
    with ngramdb.open(copy_of("format-2", tmp_path)) as store:
        assert store.count_many(list(map(" ".join, counts))).tolist() == list(counts.values())
        for name, method in (("named", "witten-bell"), ("laplace",) * 2):
            expected = approx(list(map(Reference(LETTERS, 3, method).score, texts)), abs=1e-5)
            model = store.model(name)
            assert model.score_many(texts) == expected
            assert ngramdb.load(shutil.copy(model.path, tmp_path)).score_many(texts) == expected
            assert store.train("again", smoothing=method).score_many(texts) == expected
        store.model("named").export(tmp_path / "lm.arpa")
        for new in ngramdb.load(tmp_path / "lm.arpa"), store.prune("named", "new", 0):
            assert new.score_many(texts) == approx(store.model("named").score_many(texts), abs=1e-5)
        assert (format_of(store.path), store.verify()) == (FORMAT_VERSION, [])


def test_a_format_3_store_keeps_its_text_and_fields_and_grows(tmp_path):
    """One of its segments is cut on up to three words."""
    counts = count_ngrams(LETTERS, 4)
    with ngramdb.open(copy_of("format-3", tmp_path)) as store:
        assert store.count_many(list(map(" ".join, counts))).tolist() == list(counts.values())
        assert store.sql(
            "SELECT source, words, year, title FROM documents ORDER BY id"
        ).fetchall() == [
            ("main" if i < 5 else "late", len(line.split()), 1900 + i // 2, f"t{i}")
            for i, line in enumerate(LETTERS)
        ]
        assert (store.count("<s> b a a c a </s>"), store.count("a b", where="year > 1900")) == (
            1,
            2,
        )
        assert store.concordance("a b *", show="title", where="year = 1901").to_pylist() == [
            {"document": 3, "left": "c", "match": "a b b", "right": "", "title": "t2"}
        ]
        store.ingest_texts(["c b a a c a"])
        store.compact()
        assert (store.count("b a a c a"), store.count("a b", where="title = 't5'")) == (2, 1)
        assert (format_of(store.path), store.verify()) == (FORMAT_VERSION, [])


def test_the_models_of_format_3_score_as_they_did_and_travel(tmp_path):
    texts = [*LETTERS, "c c z a"]
    expected = list(map(Reference(LETTERS, 4, "witten-bell").score, texts))
    with ngramdb.open(copy_of("format-3", tmp_path)) as store:
        for name, scores in (("named", expected), ("ensemble", ENSEMBLE_SCORES)):
            model = store.model(name)
            for each in model, ngramdb.load(shutil.copy(model.path, tmp_path / f"{name}.ngram")):
                assert each.score_many(texts) == approx(scores, abs=1e-5)
        assert model.score("a b a c\na b a c") == approx(-3.66425, abs=1e-5)  # with its cache
    compact = ngramdb.load(Path(__file__).with_name("format-3-compact.ngram"))
    assert compact.score_many(texts) == approx(expected, abs=0.005)
    compact.export(tmp_path / "lm.arpa")
    assert ngramdb.load(tmp_path / "lm.arpa").score_many(texts) == approx(expected, abs=0.005)
