"""Token lists in patterns and candidates, and strings that UTF-8 cannot hold."""

import pytest

from ngramdb.errors import InputError

HALF = "a\udc80"
LINES = ["the cat sat", "The cat ran", "a well-known cat"]


@pytest.fixture
def store(make_store):
    store = make_store(LINES, tokenizer="words", lowercase=True, keep_text=True)
    store.ingest_texts([["a", "well-known", "dog"]])
    return store


def test_a_pattern_may_be_a_list_whose_tokens_are_not_cut_up(store):
    assert store.search(["Well-known", "*"])["ngram"].to_pylist() == ["well-known dog"]
    assert store.concordance(["a", "well-known"])["right"].to_pylist() == ["dog"]
    rows = store.trend([["The", "c*"], "cat"], "source").to_pylist()
    assert [(row["ngram"], row["count"]) for row in rows] == [("The c*", 2), ("cat", 3)]


def test_candidates_may_be_lists(store):
    candidates = [["dog", "a"], ("a", "well-known", "dog"), "a well-known dog", []]
    item = {"candidates": candidates, "reference": ["a", "dog"], "answer": candidates[1]}
    (row,) = store.rerank([item]).to_pylist()
    assert row["log10_probs"][:3] == pytest.approx(list(map(store.model().score, candidates[:3])))
    assert (row["answer"], row["first_errors"], row["fewest_errors"]) == (1, 2, 1)
    with pytest.raises(InputError, match=r"item 2: .* list of single tokens"):
        store.rerank([item, [["two words"]]])


@pytest.mark.parametrize("tokenizer", ["verbatim", "spaces", "words", "chars"])
def test_half_of_a_surrogate_pair_is_refused(make_store, tokenizer):
    store = make_store(LINES, tokenizer=tokenizer, keep_text=True)
    model = store.model()
    one = [model.score, model.full_scores, model.perplexity, model.predict, model.distribution]
    one += [store.count, store.search, store.concordance, store.backoff]
    one += [lambda text: model.sample(prompt=text), lambda text: model.prob("a", text)]
    many = [model.score_many, model.score_texts, store.count_many, store.ingest_texts]
    many += [lambda texts: store.trend(texts, "source")]
    words = [model.prob, model.__contains__, store.collocations, store.explain, store.train]
    calls = [(call, text) for call in one for text in (HALF, [HALF])]
    calls += [(call, ["a", text]) for call in many for text in (HALF, [HALF])]
    for call, given in calls + [(call, HALF) for call in words]:
        with pytest.raises(InputError, match=r"half of a surrogate pair|values of one type"):
            call(given)
