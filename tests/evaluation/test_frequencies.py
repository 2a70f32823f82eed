from collections import Counter
from itertools import product
from xml.etree import ElementTree

import pytest

import ngramdb
from tests.reference import SAM, count_ngrams, random_lines

TRAIN, HELD = random_lines(6, lines=60, vocabulary=12), random_lines(7, lines=40, vocabulary=15)


def of_order(lines, order):
    counts = count_ngrams(lines, order)
    return Counter({g: c for g, c in counts.items() if len(g) == order and g != ("<s>",)})


def every_ngram(lines, order):
    words = {word for line in lines for word in line.split()} | {"<unk>"}
    places = [words | {"<s>"}, *[words] * (order - 2)] if order > 1 else []
    return list(product(*places, words | {"</s>"}))


@pytest.fixture
def store(make_store, tiny_partitions):
    made = make_store(TRAIN[:30])
    made.ingest_texts(TRAIN[30:], source="more")
    return made


@pytest.mark.parametrize(("source", "lines"), [(None, TRAIN), ("more", TRAIN[30:])])
def test_stats_equal_a_naive_count(store, source, lines):
    rows = store.stats(source=source).to_pylist()
    assert [row["order"] for row in rows] == [1, 2, 3]
    for row in rows:
        counts = list(of_order(lines, row["order"]).values())
        found = row["types"], row["tokens"], row["singletons"]
        assert found == (len(counts), sum(counts), counts.count(1))
        possible = len(every_ngram(lines, row["order"]))
        assert row["sparsity"] == pytest.approx(1 - len(counts) / possible)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_heldout_equals_a_naive_count(cli, store, tmp_path, order):
    (tmp_path / "held.txt").write_text("\n".join(HELD))
    known = {word for line in TRAIN for word in line.split()}
    replaced = [" ".join(w if w in known else "<unk>" for w in line.split()) for line in HELD]
    seen, held = of_order(TRAIN, order), of_order(replaced, order)
    options = ["--order", order, "--max-count", 30, "--json"]
    rows = cli("heldout", store.path, tmp_path / "held.txt", *options).rows
    assert [row["count"] for row in rows] == sorted({0, *(c for c in seen.values() if c <= 30)})
    for row in rows:
        group = [held[g] for g in every_ngram(TRAIN, order) if seen[g] == row["count"]]
        assert row["types"] == len(group)
        assert row["heldout_mean"] == pytest.approx(sum(group) / len(group))
        scale = seen.total() / held.total()
        assert row["scaled_mean"] == pytest.approx(row["heldout_mean"] * scale)


def test_orders_longer_than_any_sentence(make_store, tmp_path):
    (tmp_path / "held.txt").write_text("I am")
    store = make_store(SAM, 16)
    assert store.stats(plot=tmp_path / "plot.png")["types"].to_pylist()[9:] == [1] + [0] * 6
    (row,) = store.heldout(tmp_path / "held.txt", order=16).to_pylist()
    assert (row["types"], row["heldout_mean"]) == (float(12**2 * 11**14), 0)


def test_cut_off_counts(cli, make_store, tmp_path):
    make_store(TRAIN).export_counts(tmp_path / "counts", min_count=2)
    with ngramdb.create(tmp_path / "cut", 3) as cut:
        cut.import_counts(tmp_path / "counts")
    kept = [[c for c in of_order(TRAIN, n).values() if c > 1] for n in (1, 2, 3)]
    outcome = cli("stats", cut.path, "--json")
    assert [(r["types"], r["tokens"]) for r in outcome.rows] == [(len(c), sum(c)) for c in kept]
    assert "lack their rare n-grams" in outcome.err
    assert "rare n-grams" in cli("heldout", cut.path, "-").err


def test_the_plot_shows_words_as_text(make_store, tmp_path):
    make_store(["$\\nope{$<&\x1b " * 3]).stats(plot=tmp_path / "plot.svg")
    shown = "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    assert r"$\nope{$<&\x1b" in shown
