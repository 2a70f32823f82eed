from math import log, log2, sqrt

import pytest

from ngramdb.errors import OptionError, StoreError
from tests.reference import SAM, count_ngrams, random_lines

MARKERS = {"<s>", "</s>"}


def scores_of(table):
    scores = table["score"].to_pylist()
    assert scores == sorted(scores, reverse=True)
    return dict(zip(table["ngram"].to_pylist(), scores, strict=True))


def test_top(make_store):
    assert make_store(SAM).top(2, limit=2).to_pylist() == [
        {"ngram": "<s> I", "count": 2, "per_million": pytest.approx(2e6 / 14)},
        {"ngram": "I am", "count": 2, "per_million": pytest.approx(2e6 / 14)},
    ]


@pytest.mark.parametrize(
    ("options", "pattern", "found"),
    [
        ({"tokenizer": "words", "lowercase": True}, "UN* cats,", ["unkind cats ,"]),
        ({"tokenizer": "words"}, "* \\*", [", *"]),
        ({"stem": "english"}, "running un*", ["run unkind"]),
        ({"tokenizer": "chars"}, "c*t", ["c a t"]),
        ({"tokenizer": "chars"}, ", \\*", [", ▁ *"]),
    ],
)
def test_patterns_under_each_tokenizer(make_store, options, pattern, found):
    store = make_store(["runs unkind cats, *"], **options)
    assert store.search(pattern)["ngram"].to_pylist() == found
    assert store.sql("SELECT ngram FROM search(?)", [pattern]).fetchall() == [tuple(found)]


def association(pair, bigrams):
    """From the contingency table, tallied bigram by bigram."""
    cells = {(a, b): 0 for a in (True, False) for b in (True, False)}
    for (first, second), count in bigrams.items():
        cells[first == pair[0], second == pair[1]] += count
    rows = {a: cells[a, True] + cells[a, False] for a in (True, False)}
    columns = {b: cells[True, b] + cells[False, b] for b in (True, False)}
    expected = {(a, b): rows[a] * columns[b] / sum(cells.values()) for a, b in cells}
    g2 = 2 * sum(seen * log(seen / expected[cell]) for cell, seen in cells.items() if seen)
    count, chance = cells[True, True], expected[True, True]
    return {
        "pmi": log2(count / chance),
        "t-score": (count - chance) / sqrt(count),
        "logDice": 14 + log2(2 * count / (rows[True] + columns[True])),
        "log-likelihood": g2 if count > chance else -g2,
    }


@pytest.mark.parametrize("word", [None, "w1"])
def test_collocations(make_store, word):
    first, second = random_lines(1, 80, 12), [*random_lines(2, 80, 15), "only pair", "only pair"]
    store = make_store(first)
    store.ingest_texts(second, source="other")
    bigrams = {g: count for g, count in count_ngrams(first + second, 2).items() if len(g) == 2}
    expected = {
        " ".join(pair): association(pair, bigrams)
        for pair, count in bigrams.items()
        if count >= 2 and not MARKERS & set(pair) and word in (None, *pair)
    }
    for measure in ("pmi", "t-score", "logDice", "log-likelihood"):
        table = store.collocations(word, measure=measure, min_count=2, limit=None)
        assert len(table) == len(expected)
        wanted = {pair: scores[measure] for pair, scores in expected.items()}
        assert scores_of(table) == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("order", [1, 2])
def test_keywords(make_store, order):
    texts = random_lines(1, 80, 12), random_lines(2, 50, 20)
    store = make_store(texts[0][:30])
    store.ingest_texts(texts[1], source="it's b")
    store.ingest_texts(texts[0][30:])
    store.ingest_texts(["w0 w0 w0"], source="ignored")
    counts = [count_ngrams(lines, order) for lines in texts]
    size_a, size_b = (len(" ".join(lines).split()) for lines in texts)
    likelihoods, ratios = {}, {}
    for ngram in counts[0] | counts[1]:
        if len(ngram) == order and not MARKERS & set(ngram):
            a, b = counts[0][ngram], counts[1][ngram]
            rate = (a + b) / (size_a + size_b)
            g2 = 2 * sum(c * log(c / (rate * size)) for c, size in ((a, size_a), (b, size_b)) if c)
            likelihoods[" ".join(ngram)] = g2 if a / size_a > b / size_b else -g2
            ratios[" ".join(ngram)] = log2((a or 0.5) / size_a) - log2((b or 0.5) / size_b)
    for measure, expected in (("log-likelihood", likelihoods), ("log-ratio", ratios)):
        table = store.keywords("main", "it's b", order=order, measure=measure, limit=None)
        assert scores_of(table) == pytest.approx(expected, abs=1e-9)


def test_bad_options(make_store):
    store = make_store(SAM)
    for ask, message in (
        (lambda: store.top(4), "above the store's order"),
        (lambda: store.top(limit=0), "limit="),
        (lambda: store.collocations(measure="dice"), "logdice"),
        (lambda: store.collocations("I am"), "one word"),
        (lambda: store.keywords("main", "main"), "different"),
        (lambda: store.keywords("main", "nope"), "no source"),
    ):
        with pytest.raises((OptionError, StoreError), match=message):
            ask()


def test_measures_need_the_counts_of_words(make_store, tmp_path):
    store = make_store(["a b"], order=2)
    (tmp_path / "pairs.txt").write_text("a b\t50\nb c\t40\n")
    store.import_counts(tmp_path / "pairs.txt", source="pairs")
    with pytest.raises(OptionError, match="1-grams"):
        store.collocations(source="pairs")
    with pytest.raises(OptionError, match="1-grams"):
        store.keywords("main", "pairs", order=2)
