from collections import Counter

import numpy as np
import pytest
from pytest import approx

import ngramdb
from ngramdb.errors import OptionError
from tests.reference import METHODS, SAM, options_for, random_lines

LINES = random_lines(9, lines=2500, vocabulary=400)
DRAWS = 10_000


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = ngramdb.create(tmp_path_factory.mktemp("sampling") / "store", 3)
    store.ingest_texts([*LINES, *["w0 <unk>"] * 200])
    return store


def weights_after(model, prompt):
    weights = model.distribution(f"<s> {prompt}")
    weights[model.vocabulary.index("<unk>")] = 0
    return weights / weights.sum()


def assert_draws_follow(model, prompt, weights, draws=DRAWS, **options):
    texts = model.sample(draws, prompt=prompt, max_words=1, seed=5, **options)
    drawn = Counter(text.removeprefix(prompt).strip() or "</s>" for text in texts)
    observed = np.array([drawn[word] for word in model.vocabulary])
    wanted = draws * weights / weights.sum()
    assert observed[wanted == 0].sum() == 0
    cells = wanted >= 5
    observed, wanted = (np.append(x[cells], x[~cells].sum()) for x in (observed, wanted))
    chi_square = ((observed - wanted) ** 2 / np.maximum(wanted, 1e-9)).sum()
    assert chi_square < len(wanted) + 5 * np.sqrt(2 * len(wanted))


@pytest.mark.parametrize("method", METHODS)
def test_frequencies_agree_with_the_distribution(store, method):
    model = store.train(method, smoothing=method, **options_for(method, 3))
    for prompt in ["", "w0", "w3 w1"] + ["never seen"] * (method != "mle"):
        assert_draws_follow(model, prompt, weights_after(model, prompt))


def test_reshaped_frequencies(store):
    model = store.model()
    weights = weights_after(model, "w0")
    ranks = np.argsort(np.argsort(-weights, kind="stable"))
    nucleus = np.searchsorted(np.cumsum(np.sort(weights)[::-1]), 0.6)
    assert_draws_follow(model, "w0", weights**2, 4000, temperature=0.5)
    assert_draws_follow(model, "w0", weights * (ranks < 5), 4000, top_k=5)
    assert_draws_follow(model, "w0", weights * (ranks <= nucleus), 4000, top_p=0.6)
    assert_draws_follow(model, "w0", model.distribution("<s> w0"), allow_unk=True)


def test_a_word_far_rarer_than_unk_is_still_drawn(make_store):
    model = make_store(["a <unk>"] * 20_000 + ["a b"], 2).train(smoothing="mle")
    assert set(model.sample(20, seed=1)) == {"a b"}


def test_greedy_seed_and_length(make_store):
    model = make_store([*SAM, "I am Sam"]).model()
    assert model.sample(2, greedy=True) == model.sample(2, temperature=0) == ["I am Sam"] * 2
    assert model.sample(prompt="I do", greedy=True, max_words=2) == ["I do not like"]
    assert model.sample(20, seed=1) == model.sample(20, seed=1) != model.sample(20, seed=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [1, 10, 1000])
def test_predict_gives_the_top_of_the_distribution(store, method, limit):
    model = store.train(method, smoothing=method, **options_for(method, 3))
    for context in ("", "<s>", "w0", "w3 w1", "w399 w398", "never"):
        probs = model.distribution(context)
        best = [i for i in np.argsort(-probs, kind="stable")[:limit] if probs[i] > 0]
        assert model.predict(context, limit) == [
            (model.vocabulary[i], approx(probs[i])) for i in best
        ]


def test_predict_with_a_prefix(store):
    model = store.model()
    everything = model.predict("w0", 1000)
    assert model.predict("w0", 4, prefix="w3") == [p for p in everything if p[0][:2] == "w3"][:4]
    assert model.predict("w0", prefix="%") == []


@pytest.mark.parametrize(
    "options", [{"temperature": -1}, {"top_k": 0}, {"top_p": 0}, {"top_p": 2}, {"max_words": 0}]
)
def test_bad_options_are_refused(store, options):
    with pytest.raises(OptionError, match="must be"):
        store.model().sample(**options)


def test_a_prompt_that_nothing_can_follow(make_store):
    with pytest.raises(OptionError, match="No word can follow"):
        make_store(SAM).train(smoothing="mle").sample(prompt="spam")
