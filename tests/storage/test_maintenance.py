import random

import pytest

import ngramdb
from ngramdb.errors import OptionError, StoreError
from tests.reference import SAM, Reference, count_ngrams, random_lines
from tests.stores import (
    assert_same_model,
    leftovers,
    stored_counts,
    with_continuations,
    write_lines,
)


@pytest.mark.parametrize(("seed", "order"), [(0, 1), (1, 2), (3, 4)])
def test_any_sequence_equals_one_fresh_ingest(seed, order, make_store, tmp_path, tiny_partitions):
    generator = random.Random(seed)
    store, texts = ngramdb.create(tmp_path / "grown", order), {}
    for step in range(9):
        action = generator.choice(["append", "append", "drop", "compact"])
        if action == "drop" and texts:
            source = generator.choice(sorted(texts))
            store.drop(source=source)
            del texts[source]
        elif action == "compact":
            store.compact()
        if action == "append" or not texts:
            source = generator.choice("abc")
            lines = [*random_lines(10 * seed + step, 15, 5 + 3 * step), f"only{step} <unk> w1"]
            store.ingest_texts(lines, source=source)
            texts.setdefault(source, []).extend(lines)
    lines = [line for text in texts.values() for line in text]
    fresh, probes = make_store(lines, order), [*random_lines(99, 20), "only0 only8"]
    assert stored_counts(store) == with_continuations(count_ngrams(lines, order), order)
    assert store.info()["words"] == fresh.info()["words"]
    assert_same_model(store.model(), fresh.model(), probes)
    for options in ({"smoothing": "laplace"}, {"max_vocab": 6}):
        assert_same_model(store.train("m", **options), fresh.train("m", **options), probes)
    store.compact()
    for source, text in texts.items():
        assert stored_counts(store, source) == with_continuations(count_ngrams(text, order), order)
    assert leftovers(store) == []


def test_compacting_keeps_the_sources_and_the_models(make_store, cli):
    with make_store(SAM) as store:
        store.ingest_texts(["green ham"], source="other")
        store.ingest_texts(["Sam likes ham"])
        record, version = store.model().record, store._state.counts_version
    rows = cli("compact", store.path, "--json").rows
    assert [(row["source"], row["segments_before"]) for row in rows] == [("main", 2), ("other", 1)]
    store.refresh()
    assert [(s["name"], s["segments"]) for s in store.info()["sources"]] == [
        ("main", 1),
        ("other", 1),
    ]
    assert (store.model().record, store._state.counts_version) == (record, version)


def test_a_file_is_known_until_its_source_is_dropped(make_store, tmp_path):
    store, text = make_store(["a b"]), write_lines(tmp_path / "sam.txt", SAM)
    store.ingest(text)
    store.compact()
    assert store.ingest(text).skipped_files == 1
    assert store.files() == store.files("main") == [str(text)]
    store.drop(source="main")
    assert (store.files(), store.count("a"), store.info()["words"]) == ([], 0, 0)
    with pytest.raises(StoreError, match="no counts"):
        store.model()
    assert store.ingest(text).sentences == 3


def test_only_the_default_model_follows_a_drop(make_store, caplog):
    store = make_store(SAM)
    for source in ("a", "b"):
        store.ingest_texts([f"{source} ham"], source=source)
    store.train(source=["a", "b"], smoothing="witten-bell")
    kept = store.train("kept").score("a ham")
    store.drop(source="a")
    expected = Reference(["b ham"], 3, "witten-bell").score("a ham")
    assert store.model().score("a ham") == pytest.approx(expected)
    store.drop(source="b")
    assert "From now on it uses all" in caplog.text
    expected = Reference(SAM, 3, "witten-bell").score("a ham")
    assert store.model().score("a ham") == pytest.approx(expected)
    assert store.model("kept").score("a ham") == kept


def test_drop_needs_one_thing_that_exists(make_store, cli):
    store = make_store(SAM)
    size = store.train("m").path.stat().st_size
    for options in ({}, {"source": "main", "model": "m"}):
        with pytest.raises(OptionError, match="one of"):
            store.drop(**options)
    for kind, name in (("source", "'main'"), ("model", "'m'")):
        for wrong in ("typo", ""):
            with pytest.raises(StoreError, match=name):
                store.drop(**{kind: wrong})
    rows = cli("drop", store.path, "--model", "m", "--json").rows
    assert rows == [{"kind": "model", "name": "m", "bytes": size}]
