"""Rules that depend on the language, or on when a store was made."""

import pytest

import ngramdb
from ngramdb.errors import OptionError
from ngramdb.storage.folder import StoreFolder
from ngramdb.storage.records import State
from ngramdb.text.tokenizers import NAMES, Tokenizer

TURKISH = ["İzmir güzel", "izmir büyük", "IRMAK derin", "ırmak uzun"]
GERMAN = "Am 3. Oktober kam z. B. Dr. Müller bzw. sein Bruder. Das war ca. 5 Min. später."
UNKNOWN = ["the <UNK> fox runs", "the red <UNK> sits", "the old fox sits"]


@pytest.mark.parametrize("language", ["tr", "TR", "tur", "az-Latn"])
def test_turkish_lower_case(make_store, language):
    store = make_store(TURKISH, 2, lowercase=True, language=language)
    assert [store.count(word) for word in ("izmir", "ırmak", "IRMAK", "İZMİR")] == [2] * 4
    assert store.count_many(["IRMAK", "I\u0307zmir"]).tolist() == [2, 2]
    model = store.model()
    assert model.score("IRMAK") == model.score(["IRMAK"]) == model.score("ırmak")
    assert "IRMAK" in model
    ngramdb.open_or_create(store.path, language=language).close()
    with pytest.raises(OptionError, match="language= contradicts"):
        ngramdb.open_or_create(store.path, language="de")


def test_german_sentences(make_store, tmp_path):
    assert make_store([GERMAN], split_sentences=True, language="de-AT").info()["sentences"] == 2
    (tmp_path / "a.txt").write_text(GERMAN)
    parts = ngramdb.split(
        tmp_path / "a.txt", tmp_path / "parts", split_sentences=True, language="de"
    )
    assert sum(parts["records"].to_pylist()) == 2


def test_a_language_is_a_code():
    with pytest.raises(OptionError, match="'german' is not a language code"):
        Tokenizer.from_options(language="german")


def test_apostrophes(make_store):
    store = make_store(["it’s ‘so’", "it's"], tokenizer="words")
    assert store.count("it's") == store.count("it’s") == 2
    assert store.count("’") == 1
    assert store.search("*’s")["count"].to_pylist() == [2]
    assert store.model().score(["it’s"]) == store.model().score("it's")


@pytest.mark.parametrize("name", NAMES)
def test_the_unknown_word_in_capitals(make_store, name):
    store = make_store(UNKNOWN, 2, tokenizer=name)
    assert store.count("<unk>") == store.count("<UNK>") == 2
    assert store.model().score_many(["<UNK>"])[0] == pytest.approx(store.model().score("<unk>"))
    if name in ("spaces", "verbatim"):
        assert store.tokenizer.split("a<UNK> <UNK>s") == ["a<UNK>", "<UNK>s"]
        assert store.model().perplexity("the badger fox runs") == pytest.approx(2.6684, abs=1e-4)


def test_a_store_keeps_its_rules_and_its_models_still_mix(make_store, tmp_path):
    released = {"name": "words", "lowercase": False, "stem": None, "split_sentences": False}
    old = ngramdb.Store(StoreFolder(tmp_path / "old", State(2, released)))
    old.ingest_texts(["it’s it's <UNK>"])
    old = ngramdb.open(old.path)
    assert [old.count(word) for word in ("it’s", "it's", "<unk>")] == [1, 1, 0]
    make_store(["it’s so"], 2, tokenizer="words", language="en").export(tmp_path / "new.ngram")
    old.import_arpa(tmp_path / "new.ngram", "new")
    assert old.mix(["default", "new"], "both").tokenizer.split("it’s") == ["it's"]


def test_markers_within_a_line_are_counted(tmp_path, caplog):
    store = ngramdb.create(tmp_path / "store", 2)
    assert store.ingest_texts(["<s> <s> a b </s>", "c </s>\n<s> d -> e"]).inner_markers == 0
    assert not caplog.text
    assert store.ingest_texts(["was <s>9</s> now 5", "a <s>b</s>"]).inner_markers == 3
    assert "3 <s> or </s> stood in the middle" in caplog.text


def test_symbols_that_are_white_space(make_store, caplog):
    symbols = ["e \x85 f \xa0", "f \xa0 e \u037e", "e f \x85"]
    assert make_store(symbols, tokenizer="verbatim").info()["words"] == 11
    make_store(["10\xa0km"])
    assert not caplog.text
    assert make_store(symbols).info()["words"] == 7
    assert "U+00A0" in caplog.text
    assert "tokenizer='verbatim'" in caplog.text
