import math

import numpy as np
import pytest

from ngramdb.errors import OptionError
from tests.arpa import assert_sums_to_one, exported, log10_prob
from tests.reference import SAM, random_lines


def relative_entropy(ngrams, dropped):
    """By its definition: a sum over the vocabulary, before and after one n-gram is dropped."""
    context = dropped[:-1]
    words = [n for n in ngrams if len(n) == 1 and n != ("<s>",)]
    before = {w: 10 ** log10_prob(ngrams, context + w) for w in words}
    kept = {w: p for w, p in before.items() if context + w in ngrams and context + w != dropped}
    lower = {w: 10 ** log10_prob(ngrams, context[1:] + w) for w in words if w not in kept}
    backoff = (1 - sum(kept.values())) / sum(lower.values())
    prefixes = [context[:end] for end in range(1, len(context) + 1)]
    joint = 10 ** sum(log10_prob(ngrams, ("</s>",) if p == ("<s>",) else p) for p in prefixes)
    return joint * sum(before[w] * math.log(before[w] / (backoff * q)) for w, q in lower.items())


def parts_of(ngrams):
    return {n[i:j] for n in ngrams for i in range(len(n)) for j in range(i + 1, len(n) + 1)}


@pytest.mark.parametrize("threshold", [1e-5, 2e-4])
def test_keeps_what_matters_and_what_that_needs(threshold, tiny_partitions, make_store, tmp_path):
    store = make_store(random_lines(1, vocabulary=15), 4)
    full = exported(store, "default", tmp_path)
    model = store.prune("default", "p", threshold, threads=8)
    pruned = exported(store, "p", tmp_path)
    wanted = [n for n in full if len(n) == 1 or math.expm1(relative_entropy(full, n)) >= threshold]
    assert pruned.keys() == parts_of(wanted)
    assert 30 < len(pruned) < len(full) - 30
    assert [pruned[n][0] for n in pruned] == pytest.approx([full[n][0] for n in pruned], abs=1e-6)
    assert_sums_to_one(model, full)


def test_the_threshold_is_a_rise_in_perplexity(make_store, tmp_path):
    store = make_store(["a b c"] * 9, 2)
    full = exported(store, "default", tmp_path)
    rise = max(math.expm1(relative_entropy(full, ngram)) for ngram in full if len(ngram) == 2)
    assert sum(store.prune("default", "p", 0.99 * rise).ngrams[1:]) > 0
    assert sum(store.prune("default", "p", 1.01 * rise).ngrams[1:]) == 0


def test_the_stricter_of_two_limits_holds(make_store):
    store = make_store(random_lines(2))
    by_threshold = store.prune("default", "p", 2e-4).ngrams
    assert store.prune("default", "p", 2e-4, max_ngrams=10**6).ngrams == by_threshold
    assert sum(store.prune("default", "p", 2e-4, max_ngrams=60).ngrams) <= 60 < sum(by_threshold)


@pytest.mark.parametrize("size", [43, 100, 1000, 10**6])
def test_max_ngrams(size, tiny_partitions, make_store, cli, tmp_path):
    store = make_store(random_lines(2, lines=400), 4)
    full = exported(store, "default", tmp_path)
    (row,) = cli(
        "prune", store.path, "default", "--model", "p", "--max-ngrams", size, "--json"
    ).rows
    store.refresh()
    pruned = exported(store, "p", tmp_path)
    assert 0.95 * min(size, len(full)) <= sum(row["ngrams"]) == len(pruned) <= size
    assert pruned.keys() == parts_of(pruned)
    assert all(row["ngrams"])
    assert_sums_to_one(store.model("p"), full)


@pytest.mark.parametrize(("lines", "order"), [(SAM, 1), (SAM, 3), (["<unk> <unk>"], 3)])
def test_threshold_zero_changes_nothing(lines, order, make_store):
    store = make_store(lines, order)
    model, texts = store.prune("default", "p", 0), [*SAM, "ham am I"]
    assert model.ngrams == store.model().ngrams
    assert model.score_many(texts) == pytest.approx(store.model().score_many(texts), abs=1e-4)


@pytest.mark.parametrize(
    "limits", [{}, {"threshold": -1}, {"threshold": math.nan}, {"max_ngrams": 5}]
)
def test_bad_limits(limits, make_store):
    with pytest.raises(OptionError, match=r"threshold=|max_ngrams="):
        make_store(SAM).prune("default", "p", **limits)


def test_replacing_the_default_model_gives_a_notice(make_store, caplog):
    make_store(["a b", "b"]).prune("default", "default", threshold=0.1)
    assert "no longer follows the counts" in caplog.text


def test_a_limit_may_be_a_numpy_number(make_store):
    pruned = make_store(["a b", "b"]).prune("default", "small", max_ngrams=np.int64(5))
    assert pruned.summary()["max_ngrams"] == sum(pruned.ngrams) == 5
