import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pytest import approx

import ngramdb
from ngramdb.errors import OptionError
from ngramdb.models import text_model
from ngramdb.models.words import Stream
from tests.reference import SAM, Reference, random_lines
from tests.stores import posix_only

LINES = random_lines(7)
TEXTS = random_lines(8, vocabulary=45)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    store = ngramdb.create(tmp_path_factory.mktemp("scoring") / "store", 4)
    store.ingest_texts(LINES)
    return store.model()


def test_every_way_of_scoring_agrees(model, tmp_path, monkeypatch):
    monkeypatch.setattr(text_model, "TASK_BYTES", 100)
    wanted = list(map(Reference(LINES, 4).score, TEXTS))
    (tmp_path / "test.txt").write_text("\n".join(TEXTS))
    assert list(map(model.score, TEXTS)) == approx(wanted)
    assert model.score_many(TEXTS) == approx(wanted)
    assert model.score_many(iter(TEXTS)) == approx(wanted)
    assert model.score_many(pa.chunked_array([TEXTS[:9], TEXTS[9:]])[3:]) == approx(wanted[3:])
    assert [sum(s.log10_prob for s in model.full_scores(t)) for t in TEXTS] == approx(wanted)
    assert model.score("\n".join(TEXTS)) == approx(sum(wanted))
    assert model.evaluate(tmp_path / "test.txt").log10_prob == approx(sum(wanted))


def test_text_of_any_length_around_the_short_limit(make_store):
    model = make_store(["a"])
    model = model.model()
    for lines in range(995, 1005):
        assert model.score("a\n" * lines) == approx(lines * model.score("a"))


def test_full_scores_give_the_order_and_unknown_words(make_store):
    scores = make_store(SAM).model().full_scores("I am green spam")
    assert [score.order for score in scores] == [2, 3, 1, 1, 1]
    assert [score.oov for score in scores] == [False, False, False, True, False]


def test_markers_can_be_left_out_or_written(model):
    plain = model.log10_prob("w1") + model.log10_prob("w2", "w1")
    assert model.score("w1 w2", bos=False, eos=False) == approx(plain)
    assert model.score("w1 w2", bos=False) == approx(plain + model.log10_prob("</s>", "w1 w2"))
    assert model.score("<s> w1 w2 </s>") == model.score("w1 w2")
    assert model.score("<s> w1 w2 </s>", bos=False, eos=False) == model.score("w1 w2")
    assert model.prob("w1", "w2 </s>") == model.prob("w1", "w2 <s>") == model.prob("w1", "<s>")
    assert model.prob("<s>", "w1") == 0


def test_empty_texts_keep_their_place(model):
    assert model.score_many(["", None, "w1", " "]).tolist() == [0, 0, model.score("w1"), 0]
    assert len(model.score_many([])) == 0
    assert math.isnan(model.perplexity(""))


def test_one_word_is_asked_for(model):
    with pytest.raises(OptionError, match="is 2 tokens"):
        model.prob("w1 w2")
    with pytest.raises(OptionError, match="Put it in a list"):
        model.score_many("w1 w2")


def test_queries_use_the_stored_tokenizer(make_store):
    model = make_store(["Ab ba", "abba"], tokenizer="chars", lowercase=True).train(smoothing="mle")
    assert model.prob("B", context="<s> A") == model.prob("b", context=["<s>", "a"]) == 1
    assert model.prob(" ", context="ab") == approx(1 / 2)
    assert set(model.sample(40, seed=1)) == {"ab ba", "abba"}


def test_models_pickle_by_reference_and_serve_threads(model):
    pickled = pickle.dumps(model)
    assert len(pickled) < model.path.stat().st_size / 10
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pickle.loads(pickled).score, TEXTS)) == list(map(model.score, TEXTS))


@posix_only
def test_a_replaced_model_still_scores_but_cannot_be_sent(make_store):
    store = make_store(SAM)
    old = store.model()
    store.train(order=1)
    assert old.score("I am Sam") == approx(Reference(SAM, 3).score("I am Sam"))
    with pytest.raises(ngramdb.NgramdbError, match="was replaced or dropped"):
        pickle.dumps(old)


@pytest.mark.parametrize(
    "options", [{}, {"prune": [1, 1, 2]}, {"max_ngrams": 300}, {"max_vocab": 9, "prune": [0, 1]}]
)
def test_lookups_that_are_ruled_out_would_have_failed(make_store, tiny_partitions, options):
    layout = make_store(LINES, 5).train(**options).layout
    streams = [
        layout.words.encode_one("\n".join(TEXTS + LINES).encode(), bos) for bos in (True, False)
    ]
    streams.append(Stream.of_rows(layout.ngrams(3, 0).words))
    assert layout.is_nested
    quick = [array.tolist() for stream in streams for array in layout.score(stream)]
    layout.is_nested = False
    assert quick == [array.tolist() for stream in streams for array in layout.score(stream)]
