"""Reference values from KenLM at commit 4cb443e."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from tests.arpa import read_arpa
from tests.reference import random_lines


def model_entries(model):
    entries = {}
    for order in range(1, model.order + 1):
        for block in model.layout.blocks(order):
            part = model.layout.ngrams(order, block)
            backoffs = model.layout.log_backoffs(part.words)
            for ids, prob, backoff in zip(
                part.words.tolist(), part.log_probs, backoffs, strict=True
            ):
                entries[tuple(model.vocabulary[i] for i in ids)] = (prob, backoff)
    return entries


def check(evaluation, tokens, oov, perplexity, without_oov):
    assert (evaluation.tokens, evaluation.oov) == (tokens, oov)
    assert evaluation.perplexity == approx(perplexity, rel=1e-5)
    assert evaluation.perplexity_excluding_oov == approx(without_oov, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "perplexities"),
    [
        ("o3", {"order": 3}, (296.3929, 172.6821)),
        ("o5", {}, (295.1758, 172.1136)),
        ("o4-pruned", {"order": 4, "prune": [0, 0, 1]}, (296.5295, 173.5688)),
    ],
)
def test_the_small_corpus(data, small_store, name, options, perplexities):
    model = small_store.train(f"like-kenlm-{name}", **options)
    check(model.evaluate(data / "small" / "test.txt"), 6492, 574, *perplexities)
    ours, theirs = model_entries(model), read_arpa(data / "small" / f"kenlm-{name}.arpa.zst")
    assert ours.keys() == theirs.keys()
    assert ours.pop(("<s>",))[1] == approx(theirs.pop(("<s>",))[1], abs=1e-3)
    assert np.abs(np.array([ours[ngram] for ngram in theirs]) - list(theirs.values())).max() < 1e-3


def test_pruned_words_leave_the_vocabulary(small_store):
    model = small_store.train("like-kenlm-pruned-words", order=3, prune=[1])
    assert model.log10_prob("<unk>") == approx(-4.1061683, abs=1e-3)


def test_the_novels(data, novels_store):
    model = novels_store.model()
    assert model.ngrams == [175_287, 4_222_089, 16_181_505, 29_293_625, 36_266_621]
    discounts = [
        [0.641347, 0.988235, 1.34913],
        [0.723948, 1.05402, 1.35404],
        [0.809308, 1.11036, 1.35059],
        [0.886429, 1.18983, 1.37862],
        [0.915524, 1.38866, 1.40451],
    ]
    assert np.array(model.parameters["discounts"]) == approx(np.array(discounts), abs=1e-5)
    check(model.evaluate(data / "novels" / "test.txt.zst"), 1_368_484, 8691, 127.5077, 116.6957)
    check(model.evaluate(data / "novels" / "dev.txt.zst"), 1_155_647, 9081, 131.6680, 118.0693)


def test_the_novels_at_order_3_and_pruned(data, novels_store):
    test = data / "novels" / "test.txt.zst"
    check(novels_store.train("other", order=3).evaluate(test), 1_368_484, 8691, 135.6474, 124.2194)
    pruned = novels_store.train("other", prune=[0, 0, 1])
    assert pruned.ngrams == [175_287, 4_222_089, 3_758_077, 3_760_320, 2_362_500]
    check(pruned.evaluate(test), 1_368_484, 8691, 129.8627, 118.9881)


@pytest.mark.parametrize("method", ["modified-kneser-ney", "witten-bell", "katz"])
@pytest.mark.parametrize("prune", [[0, 0, 1], [0, 2], [3]])
def test_pruned_models_sum_to_one(make_store, store_copy, tiny_partitions, method, prune):
    lines = random_lines(5, vocabulary=100)
    store = store_copy("pruned", lambda: make_store(lines, threads=8))
    model = store.train(smoothing=method, prune=prune)
    for context in ["", "<s>", "never", *lines[:20]]:
        assert model.distribution(context).sum() == approx(1, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"order": 2}, {"prune": [1, 1, 2]}, {"max_vocab": 20}])
def test_the_file_does_not_depend_on_threads_or_partitions(
    make_store, store_copy, tiny_partitions, options
):
    lines = random_lines(6)
    stores = [store_copy(n, partial(make_store, lines, 4, threads=n)) for n in (1, 16)]
    one, many = (store.train(**options) for store in stores)
    assert len(stores[0]._state.segments[0].partitions) < len(
        stores[1]._state.segments[0].partitions
    )
    assert len(one.layout.blocks(one.order)) > 4
    assert one.path.read_bytes() == many.path.read_bytes()
    one, many = (store.prune("default", "pruned", 1e-4) for store in stores)
    assert one.path.read_bytes() == many.path.read_bytes()
