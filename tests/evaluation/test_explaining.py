from itertools import pairwise

import pytest

import ngramdb
from tests.reference import METHODS, SAM, Reference, count_ngrams, options_for, random_lines

LINES = random_lines(8, lines=80, vocabulary=20)
QUERIES = [
    ("w0", "w1 w0"),
    ("w19", "w3 w0"),
    ("w1", "<s>"),
    ("zebra", "w0 w0"),
    ("</s>", "w0 zebra w1"),
    ("w2", ""),
]


@pytest.mark.parametrize("method", METHODS)
def test_the_steps_add_up_to_prob(make_store, method):
    store, options = make_store(LINES), options_for(method, 3)
    model = store.train(smoothing=method, **options)
    reference, counts = Reference(LINES, 3, method, **options), count_ngrams(LINES, 3)
    for word, context in QUERIES:
        rows = store.explain(word, context).to_pylist()
        assert rows[-1]["prob"] == model.prob(word, context)
        assert rows[-1]["prob"] == pytest.approx(
            reference.prob(word, tuple(context.split())), rel=1e-5
        )
        for lower, row in pairwise(rows):
            assert row["count"] == counts[tuple(row["ngram"].split())]
            passed = (row["backoff"] or 0) * lower["prob"]
            if row["step"] != "seen":
                assert row["prob"] == pytest.approx(passed, rel=1e-5)
            elif row["discount"] is not None and method != "katz":
                count = row["continuation_count"] or row["count"]
                total = row["continuation_total"] or row["context_total"]
                own = (count - row["discount"]) / total
                assert row["prob"] == pytest.approx(own + passed, rel=1e-5)
    assert store.explain("<s>", "w0")["prob"].to_pylist() == [model.prob("<s>", "w0")]


def test_the_worked_adjusted_count(cli, make_store):
    store = make_store(SAM, 2)
    store.train(smoothing="laplace")
    last = cli("explain", store.path, "am", "--context", "I", "--json").rows[-1]
    assert (last["count"], last["context_total"]) == (2, 3)
    assert (last["adjusted_count"], last["prob"]) == pytest.approx((0.6, 0.2))
    assert last["prob"] == cli("prob", store.path, "am", "--context", "I", "--json").rows[0]["prob"]


@pytest.mark.parametrize("smoothing", ["absolute", "kneser-ney"])
def test_a_shared_vocabulary_changes_no_count(make_store, smoothing):
    store = make_store(["a b", "a b", "a c"], 2)
    store.ingest_texts(["a z"], source="other")
    store.train(source="main", shared_vocab=True, smoothing=smoothing)
    assert store.explain("b", "a")["count"].to_pylist() == [None, 2, 2]
    uniform, word, pair = store.explain("z", "a").to_pylist()
    assert (uniform["prob"], word["step"], pair["context_total"]) == (1 / 6, "backed off", 3)
    freed = 4 * 0.75 / (9 if smoothing == "absolute" else 5)
    assert (word["backoff"], word["prob"]) == pytest.approx((freed, freed / 6))


def test_a_model_of_one_source_with_count_pruning(make_store):
    store = make_store(SAM, 2)
    store.ingest_texts(["I do"] * 5, source="other")
    model = store.train(source="main", prune=[0, 1])
    *_, lower, last = store.explain("do", "I").to_pylist()
    assert (last["step"], last["count"], last["discount"]) == ("pruned", 1, None)
    assert last["prob"] == model.prob("do", "I") == pytest.approx(last["backoff"] * lower["prob"])


@pytest.mark.parametrize("name", ["capped", "stale", "imported", "mixed", "pruned"])
def test_counts_that_the_model_was_not_made_from_are_left_out(make_store, tmp_path, caplog, name):
    store = make_store(LINES[:40])
    store.train("stale")
    store.ingest_texts(LINES[40:])
    store.train("capped", max_vocab=10)
    store.export(tmp_path / "model.arpa")
    store.import_arpa(tmp_path / "model.arpa", "imported")
    store.mix(["default", "stale"], "mixed")
    store.prune("default", "pruned", threshold=1e-3)
    for word, context in QUERIES:
        caplog.clear()
        rows = store.explain(word, context, model=name).to_pylist()
        assert "Counts are left out" in caplog.text
        assert rows[-1]["prob"] == store.model(name).prob(word, context)
        assert {row["count"] for row in rows} == {None}
        for lower, row in pairwise(rows):
            if row["step"] == "backed off":
                assert row["prob"] == pytest.approx(row["backoff"] * lower["prob"])


def test_a_model_of_some_documents_is_not_explained_by_the_counts_of_all(tmp_path, caplog):
    store = ngramdb.create(tmp_path / "kept", 2, keep_text=True)
    store.ingest_texts(["a b", "a c", "a c"])
    store.train(smoothing="witten-bell", where="record = 1")
    last = store.explain("c", "a").to_pylist()[-1]
    assert (last["step"], last["context_total"]) == ("backed off", None)
    assert "Counts are left out" in caplog.text
