import math
from collections import Counter

import numpy as np
import pytest

from ngramdb.building import class_search
from ngramdb.errors import OptionError
from ngramdb.runtime.kernels import kernel
from ngramdb.runtime.vector_math import exp, ln
from tests.ensemble.naive import KINDS, grammar_lines
from tests.reference import count_ngrams, random_lines


def classes_of(table):
    return dict(zip(table["word"].to_pylist(), table["class"].to_pylist(), strict=True))


def likelihood(bigrams, classes):
    pairs, firsts, seconds = Counter(), Counter(), Counter()
    for ngram, count in bigrams.items():
        first, second = (classes.get(word, word) for word in ngram)
        for tally, key in ((pairs, (first, second)), (firsts, first), (seconds, second)):
            tally[key] += count
    sums = [sum(n * math.log(n) for n in tally.values()) for tally in (pairs, firsts, seconds)]
    return sums[0] - sums[1] - sums[2]


def test_it_finds_the_parts_of_speech(make_store):
    lines = grammar_lines(0, 2000)
    table, counts = make_store(lines, 2).clusters(4), count_ngrams(lines, 1)
    classes = classes_of(table)
    found = [{word for word in classes if classes[word] == n} for n in (1, 2, 3, 4)]
    assert sorted(map(sorted, found)) == sorted(map(sorted, KINDS.values()))
    rows = [tuple(row.values()) for row in table.to_pylist()]
    assert rows[0] == ("the", 1, counts["the",])
    assert rows == sorted(
        ((w, c, counts[w,]) for w, c, _ in rows), key=lambda r: (r[1], -r[2], r[0])
    )


def test_no_move_raises_the_likelihood(make_store, monkeypatch):
    monkeypatch.setattr(class_search, "SETTLED", 1e-9)
    monkeypatch.setattr(class_search, "MOST_PASSES", 50)
    lines = random_lines(1)
    bigrams = {ngram: n for ngram, n in count_ngrams(lines, 2).items() if len(ngram) == 2}
    classes = classes_of(make_store(lines).clusters(6))
    best = likelihood(bigrams, classes)
    for word in classes:
        assert all(likelihood(bigrams, classes | {word: n}) < best + 0.1 for n in range(1, 7))


def test_appends_partitions_and_other_sources_change_nothing(make_store, tiny_partitions):
    lines = random_lines(2, vocabulary=150)
    grown = make_store(lines[150:])
    grown.ingest_texts(lines[:150])
    grown.ingest_texts(["w1 elsewhere w2"], source="other")
    expected = make_store(lines).clusters(9, threads=1)
    assert grown.clusters(9, source="main") == expected
    assert (
        grown.sql("FROM clusters(9)", source="main").to_arrow_table().to_pylist()
        == expected.to_pylist()
    )


def test_the_command_and_sql(cli, store):
    expected = store.clusters(5).to_pylist()
    assert cli("clusters", store.path, "--classes", 5, "--json").rows == expected
    assert cli("sql", store.path, "FROM clusters(classes := 5)", "--json").rows == expected
    query = "SELECT count(DISTINCT class), count(*) FROM clusters()"
    assert store.sql(query).fetchall() == [(len(expected), len(expected))]


def test_what_cannot_be_clustered(make_store):
    with pytest.raises(OptionError, match="at least 1"):
        make_store(["a b"]).clusters(0)
    with pytest.raises(OptionError, match="has order 1"):
        make_store(["a b"], 1).clusters()
    with pytest.raises(OptionError, match="9,000 classes need"):
        make_store([f"w{n}" for n in range(9000)]).clusters(9000, memory="500MB")


@kernel
def _both(values):
    logs, powers = np.empty(len(values), np.float32), np.empty(len(values), np.float32)
    for i in range(len(values)):
        logs[i], powers[i] = ln(values[i]), exp(-values[i])
    return logs, powers


def test_vector_math():
    values = np.geomspace(1e-9, 79, 5000, dtype=np.float32)
    logs, powers = _both(values)
    assert logs == pytest.approx(np.log(values.astype(float)), rel=2e-7, abs=2e-7)
    assert powers == pytest.approx(np.exp(-values.astype(float)), rel=3e-7, abs=0)
