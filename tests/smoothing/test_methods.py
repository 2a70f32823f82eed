from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from ngramdb.errors import OptionError
from tests.reference import METHODS, SAM, Reference, corpora, options_for, random_lines

NORMALIZED = [method for method in METHODS if method != "stupid-backoff"]


def contexts_of(lines, order):
    """Seen and unseen contexts of every length, with and without the start of a sentence."""
    found = {(), ("never",), ("never", "seen"), ("<s>",), ("<s>", "never")}
    for line in lines[:4]:
        tokens = ("<s>", *line.split())
        for end, length in product(range(1, len(tokens) + 1), range(1, order)):
            context = tokens[max(0, end - length) : end]
            found |= {context, context[::-1][: len(context) - 1], (*context, "never")}
    return sorted(context for context in found if "<s>" not in context[1:])


def check_against_reference(model, reference, lines):
    assert sorted(model.vocabulary) == sorted([*reference.words, "<s>"])
    for context in contexts_of(lines, model.order):
        wanted = [0 if w == "<s>" else reference.prob(w, context) for w in model.vocabulary]
        assert model.distribution(context) == approx(wanted, rel=1e-5, abs=1e-12), context
        assert [model.prob(w, context) for w in model.vocabulary[:8]] == approx(
            wanted[:8], rel=1e-5
        )
        if model.smoothing in NORMALIZED and any(wanted):
            assert model.distribution(context).sum() == approx(1, abs=1e-5)
    texts = [*lines[:5], "never seen", " ".join(reversed(lines[0].split()))]
    assert model.score_many(texts) == approx(list(map(reference.score, texts)), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=8)
@given(lines=corpora, order=st.integers(1, 4), spare=st.integers(0, 1))
def test_equals_the_reference(make_store, tiny_partitions, method, lines, order, spare):
    options = options_for(method, order)
    model = make_store(lines, order + spare).train(order=order, smoothing=method, **options)
    check_against_reference(model, Reference(lines, order, method, **options), lines)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("lines", [random_lines(1, 600, 150), ["word"]], ids=["zipf", "one word"])
def test_equals_the_reference_on_larger_and_least_text(
    make_store, store_copy, tiny_partitions, method, lines
):
    options = options_for(method, 3)
    store = store_copy(tuple(lines), lambda: make_store(lines, threads=8))
    model = store.train(smoothing=method, **options)
    check_against_reference(model, Reference(lines, 3, method, **options), lines[:1])


@pytest.mark.parametrize(
    ("method", "word", "context", "value"),
    [
        ("mle", "I", "<s>", 2 / 3),
        ("mle", "Sam", "<s>", 1 / 3),
        ("mle", "am", "I", 2 / 3),
        ("mle", "do", "I", 1 / 3),
        ("mle", "Sam", "am", 1 / 2),
        ("mle", "</s>", "Sam", 1 / 2),
        ("mle", "ham", "I", 0),
        ("laplace", "am", "I", 3 / 15),
        ("laplace", "ham", "I", 1 / 15),
        ("stupid-backoff", "ham", "I", 0.4 / 17),
    ],
)
def test_worked_values(make_store, method, word, context, value):
    assert make_store(SAM, 2).train(smoothing=method).prob(word, context) == approx(value, rel=1e-6)


def test_weights_without_the_uniforms_leave_unknown_words_nothing(make_store):
    model = make_store(SAM, 2).train(smoothing="interpolation", lambdas=[0.25, 0.75])
    assert model.prob("am", "I") == approx(0.25 * 2 / 17 + 0.75 * 2 / 3)
    assert model.prob("zebra", "I") == 0


def test_the_longest_seen_context_decides_if_all_seen_ones_have_no_weight(make_store):
    model = make_store(SAM).train(smoothing="interpolation", lambdas=[0, 0, 1])
    assert model.prob("am", "ham I") == approx(2 / 3)


def test_worked_perplexity(make_store, tmp_path):
    model = make_store(SAM, 2).train(smoothing="mle")
    (tmp_path / "sam.txt").write_text("\n".join(SAM))
    evaluation = model.evaluate(tmp_path / "sam.txt")
    assert (10**evaluation.log10_prob, evaluation.tokens) == (approx(1 / 729), 17)
    assert evaluation.perplexity == approx(1.4737, abs=5e-5)
    (tmp_path / "new.txt").write_text("I am ham")
    evaluation = model.evaluate(tmp_path / "new.txt")
    assert (evaluation.perplexity, evaluation.zero_prob_tokens) == (np.inf, 1)


@pytest.mark.parametrize(("text", "value"), [("a b", 3), ("a a a a a a a a b", 1.8946)])
def test_branching_factor(make_store, text, value):
    model = make_store([text], 1).train(smoothing="mle")  # </s> is the third word
    assert model.perplexity("a a a a b", bos=False, eos=False) == approx(value, abs=5e-5)


@pytest.mark.parametrize("method", [method for method in NORMALIZED if method != "mle"])
def test_unknown_words_have_a_finite_perplexity(make_store, method):
    model = make_store(["a a a a a a a a"] * 7).train(smoothing=method, **options_for(method, 3))
    assert 1 < model.perplexity("a new a a word") < np.inf


def test_stupid_backoff_has_no_perplexity(make_store):
    with pytest.raises(OptionError, match="not probabilities"):
        make_store(SAM).train(smoothing="stupid-backoff").perplexity("I am")


def test_fallback_discounts_are_reported(make_store, caplog):
    model = make_store(SAM).train()
    assert model.parameters["discounts"][2] == [0.5, 1, 1.5]
    assert 3 in model.parameters["fallback_orders"]
    assert "fallback discounts" in caplog.text


def test_a_discount_of_zero_is_not_used(make_store):
    # With </s>, six words occur once, three twice and four three times: D2 = 2 - 3 * 0.5 * 4 / 3.
    model = make_store([" ".join("abcde" + "fgh" * 2 + "ijkl" * 3)], 1).train()
    assert model.parameters["fallback_orders"] == [1]


@pytest.mark.parametrize("method", ["modified-kneser-ney", "witten-bell", "katz"])
@pytest.mark.parametrize("prune", [[0, 1], [1]])
def test_pruning_a_rare_unknown_word_and_a_context_of_all_words(make_store, method, prune):
    model = make_store(["a a a b", "b a <unk> a", "a b"], 2).train(smoothing=method, prune=prune)
    for context in ("", "a", "<unk>"):
        assert model.distribution(context).sum() == approx(1, abs=1e-5)


def test_pruning_a_word_that_has_several_blocks(make_store, request):
    def train():
        store = make_store(["w0", "w0 zz"])  # the word that stays has the next id
        store.ingest_texts([*random_lines(6), *["zz zz"] * 400])
        return store.train(prune=[350], smoothing="witten-bell")

    one = train()
    request.getfixturevalue("tiny_partitions")
    many = train()
    assert "w0" not in one and all(one.ngrams)
    for context in [("zz",), *product(one.vocabulary, repeat=2)]:
        assert many.distribution(context) == approx(one.distribution(context)), context


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smoothing": "good-turing"}, "Use one of: mle"),
        ({"order": 4}, "above the store's order"),
        ({"order": 0}, "at least 1"),
        ({"smoothing": "add-k", "k": -1}, "k= must be above 0"),
        ({"smoothing": "add-k", "k": float("nan")}, "k= must be above 0"),
        ({"smoothing": "laplace", "k": 2}, "laplace has no k="),
        ({"discount": 0.5}, "has no discount="),
        ({"smoothing": "absolute", "discount": 1.5}, "at most 1"),
        ({"smoothing": "interpolation"}, "Give lambdas=, or dev="),
        ({"smoothing": "interpolation", "lambdas": [0.5, 0.4, 0.3]}, "sum to 1"),
        ({"smoothing": "interpolation", "lambdas": [1.5, -0.5, 0]}, "0 or more"),
        ({"smoothing": "interpolation", "lambdas": [0.5, 0.5]}, "order 3 needs 3"),
        ({"prune": [0, 2, 1]}, "never fall"),
        ({"prune": [0, 0, 0, 1]}, "4 thresholds"),
        ({"smoothing": "mle", "prune": [0, 1]}, "no lower order"),
        ({"min_count": 99}, "No word of the text is left"),
        ({"max_vocab": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused(make_store, options, message):
    store = make_store(SAM)
    with pytest.raises(OptionError, match=message):
        store.train(**options)
    assert store.info()["models"] == []
