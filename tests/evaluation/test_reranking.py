import json
import math
import random
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ngramdb.errors import InputError, OptionError
from tests.reference import SAM, Reference, random_lines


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
        {"candidates": ["a", "b"], "scores": [1]},
        {"candidates": ["a", "b"], "scores": [1, None]},
        {"candidates": ["a", "b"], "scores": [1, True]},
        {"candidates": ["a", "b"], "scores": [1, math.nan]},
        {"candidates": ["a", "b"], "scores": [1, -(10**400)]},
        {"candidates": ["a"], "scores": 1},
        {"candidates": ["a"], "reference": 0},
        {"candidates": ["a"], "reference": "\ud800"},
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


@cache
def distance(one, other):
    if not (one and other):
        return len(one) + len(other)
    swap = distance(one[1:], other[1:]) + (one[0] != other[0])
    return min(swap, distance(one[1:], other) + 1, distance(one, other[1:]) + 1)


def errors_of(text, item):
    return distance(tuple(text.split()), tuple(item["reference"].split()))


def recognised(lines, scale=1):
    """Each line with some words changed, dropped or doubled, and scores that half tell how many."""
    draw = random.Random(1)
    items = [{"reference": line} for line in lines]
    for item in items:
        item["candidates"] = [
            " ".join(
                draw.choice([w] * 9 + ["", f"{w}\t{w}", "w9"]) for w in item["reference"].split()
            )
            for _ in range(draw.randint(1, 6))
        ]
        item["scores"] = [scale * draw.gauss(-errors_of(t, item), 2) for t in item["candidates"]]
    return items


@pytest.fixture
def model(make_store):
    return make_store(random_lines(1)).model()


@pytest.mark.parametrize(("weight", "bonus"), [(0, 0), (0.4, 1.5), (2, -1)])
def test_the_choice_and_its_errors_follow_the_definitions(model, weight, bonus):
    reference, items = Reference(random_lines(1), 3), recognised(random_lines(2, 40))
    rows = model.rerank(items, weight=weight, word_bonus=bonus).to_pylist()
    for item, row in zip(items, rows, strict=True):
        totals = [
            score + weight * math.log(10) * reference.score(text) + bonus * len(text.split())
            for score, text in zip(item["scores"], item["candidates"], strict=True)
        ]
        best, errors = np.argmax(totals), [errors_of(text, item) for text in item["candidates"]]
        assert (row["best"], row["text"]) == (best, item["candidates"][best])
        found = [row[name] for name in ("errors", "first_errors", "fewest_errors", "words")]
        assert found == [errors[best], errors[0], min(errors), len(item["reference"].split())]


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("fixed", [{}, {"weight": 0.25}, {"word_bonus": 0.25}])
def test_no_point_of_a_grid_beats_the_fit(model, scale, fixed):
    items = recognised(random_lines(1)[:60], scale)
    fixed = {name: scale * value for name, value in fixed.items()}

    def errors(**options):
        return sum(model.rerank(items, **options)["errors"].to_pylist())

    row = model.rerank(items, dev=items, **fixed).to_pylist()[0]
    fitted = {name: row[name] for name in ("weight", "word_bonus")}
    assert fitted.items() >= fixed.items()
    grid = product([0, 0.2, 0.5, 1, 2, 5], [-2, 0, 0.5, 1, 2, 4])
    others = [errors(**{"weight": scale * w, "word_bonus": scale * b} | fixed) for w, b in grid]
    assert errors(dev=items, **fixed) == errors(**fitted) <= min(others) < max(others)


def test_a_harmful_model_gets_no_negative_weight(model):
    items = [{"candidates": ["w0", "x"], "scores": [0, -1], "reference": "x"}]
    assert model.rerank(items, dev=items)["weight"][0].as_py() >= 0


def test_scores_count_without_a_weight_and_the_rates_are_reported(rerank):
    items = [
        {
            "candidates": ["I", "ham and eggs"],
            "scores": [-30, -1],
            "reference": "green ham and eggs",
        },
        {"candidates": ["I am", ""], "scores": [0, -30], "reference": ""},
        {"candidates": ["am I", "I am"]},
    ]
    outcome = rerank(items, "--json")
    found = [(row["best"], row["errors"], row["words"]) for row in outcome.rows]
    assert found == [(1, 1, 4), (0, 2, 0), (1, None, None)]
    assert "default, 0.5" in outcome.err and "1 item(s) have no 'scores'" in outcome.err
    for line in ("first: 150.00% (6 of 4)", "chosen: 75.00%", "best possible: 25.00%"):
        assert line in outcome.err and line in rerank(items).out


def test_words_are_not_the_models_tokens(make_store):
    model = make_store(SAM, tokenizer="chars").model()
    item = {"candidates": ["a b", "abcdefg"], "scores": [0, 0], "reference": "a bc"}
    (row,) = model.rerank([item], weight=0, word_bonus=1).to_pylist()
    assert (row["best"], row["errors"], row["words"]) == (0, 1, 2)


def test_a_probability_of_zero(make_store):
    model = make_store(SAM, 2).train("mle", smoothing="mle")
    items = [{"candidates": ["I am Sam", "ham I"], "scores": [-9, 0], "reference": "I am Sam"}]
    for options, best in [({"weight": 0}, 1), ({"weight": 0.1}, 0), ({"dev": items}, 0)]:
        assert model.rerank(items, **options)["best"].to_pylist() == [best]


def test_options_that_cannot_work(model):
    items = recognised(["w1 w2"])
    for options in ({"weight": -1}, {"word_bonus": math.nan}, {"weight": 1, "word_bonus": 1}):
        with pytest.raises(OptionError):
            model.rerank(items, dev=items, **options)
    for field in ("reference", "scores"):
        with pytest.raises(InputError, match=field):
            model.rerank(items, dev=[items[0] | {field: None}])


def test_lists_tables_and_frames_give_the_files_result(model, tmp_path):
    items = [*recognised(random_lines(2, 5)), {"candidates": ["w1", "w2"], "answer": 1}]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, items)))
    frame = pd.DataFrame(items)
    for rows in (iter(items), frame, pa.table(frame), frame.to_dict("records")):
        assert model.rerank(rows) == model.rerank(path)
    assert model.rerank([("x x x", "w0")])["best"].to_pylist() == [1]


def test_librispeech(novels_store, data):
    def total(column="errors", **options):
        table = novels_store.rerank(data / "nbest" / "test.jsonl.zst", **options)
        return sum(table[column].to_pylist())

    assert list(map(total, ["words", "first_errors", "fewest_errors"])) == [52343, 8917, 6913]
    assert [total(weight=weight, word_bonus=0.5) for weight in (0.3, 0.52)] == [8267, 8171]
    assert total(dev=data / "nbest" / "dev.jsonl.zst") <= 8180
