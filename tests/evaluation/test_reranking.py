import json

import pytest

from tests.reference import SAM, Reference


@pytest.fixture
def rerank(cli, make_store, tmp_path):
    store = make_store(SAM, 2)
    store.train(smoothing="witten-bell")

    def run(items, *options):
        (tmp_path / "items.jsonl").write_text("\r\n\r\n".join(map(json.dumps, items)))
        return cli("rerank", store.path, tmp_path / "items.jsonl", *options)

    return run


def test_the_best_is_the_likeliest_by_the_reference(rerank):
    items = [
        {"id": "q", "candidates": ["am I Sam", "I am Sam", "I am Sam"], "answer": 1},
        {"Candidates": ["", "I am"], "answer": ""},
        {"candidates": ["zebra"]},
    ]
    outcome = rerank(items, "--json")
    found = [(row["id"], row["best"], row["correct"]) for row in outcome.rows]
    assert found == [("q", 1, True), ("2", 1, False), ("3", 0, None)]
    reference = Reference(SAM, 2, "witten-bell")
    for row, texts in zip(outcome.rows, [items[0]["candidates"], ["", "I am"]], strict=False):
        assert row["log10_probs"] == pytest.approx(list(map(reference.score, texts)))
    assert "accuracy 50.00% (1 of 2)" in outcome.err


@pytest.mark.parametrize(
    "bad",
    [
        {"options": ["a"]},
        {"candidates": "a b"},
        {"candidates": []},
        {"candidates": ["a", None]},
        {"candidates": ["a", "\ud800"]},
        {"candidates": ["a", "b"], "answer": 2},
        {"candidates": ["a", "b"], "answer": "c"},
        {"candidates": ["a", "b"], "answer": True},
        ["a", "b"],
    ],
)
def test_a_bad_item_is_named_or_skipped(rerank, bad):
    items = [{"candidates": ["a"]}, bad]
    outcome = rerank(items)
    assert outcome.status == 1 and "items.jsonl, line 3" in outcome.err
    assert len(rerank(items, "--skip-bad-records", "--json").rows) == 1


@pytest.mark.parametrize("answer", [1, 1.0, "1", "I am"])
def test_ways_to_write_an_answer(rerank, answer):
    (row,) = rerank([{"id": 7.0, "candidates": ["am I", "I am"], "answer": answer}], "--json").rows
    assert (row["id"], row["answer"], row["correct"]) == (7, 1, True)


def test_an_empty_file(rerank):
    assert "has no items" in rerank([]).err


def test_the_sentence_completion_challenge(novels_store, data):
    correct = novels_store.rerank(data / "cloze" / "holmes.jsonl")["correct"].to_pylist()
    assert (sum(correct), len(correct)) == (223, 520)
