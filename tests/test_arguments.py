"""Arguments as NumPy and Arrow give them."""

import numpy as np
import pyarrow as pa
import pytest

import ngramdb
from ngramdb.errors import ArgumentError
from tests.reference import SAM
from tests.stores import write_lines


def test_numpy_numbers_and_arrow_texts_count_as_plain_ones(tmp_path):
    one, two = np.arange(1, 3)
    text = write_lines(tmp_path / "sam.txt", SAM)
    with ngramdb.create(tmp_path / "store", two, lowercase=np.False_) as store:
        store.ingest_texts(pa.chunked_array([SAM, [None]], pa.string()))
        store.train(order=two, smoothing="add-k", k=np.float32(1), min_count=one)
        assert store.model().prob("am", "I") == pytest.approx(3 / 15)
        for order in (two, np.arange(1, 3)):
            best = store.compare(text, order=order, smoothing="mle").to_pylist()[-1]
            assert (best["order"], best["perplexity"]) == (2, pytest.approx(729 ** (1 / 17)))
        store.export_counts(tmp_path / "counts")
        store.import_counts(tmp_path / "counts", source="cut", min_count=two)
    facts = ngramdb.open(tmp_path / "store").info()
    assert (facts["order"], facts["sources"][1]["cutoff"]) == (2, 2)
    assert ngramdb.split(text, tmp_path, seed=two) == ngramdb.split(text, tmp_path, seed=2)


@pytest.mark.parametrize("tokenizer", ["spaces", "verbatim", "words", "chars"])
def test_a_token_list_works_wherever_a_text_does(make_store, tokenizer):
    store = make_store(SAM, tokenizer=tokenizer, lowercase=True)
    lists = list(map(store.tokenizer.split, SAM))
    model, expected = store.model(), store.model().score_many(SAM)
    assert list(map(model.score, lists)) == pytest.approx(expected)
    assert model.perplexity(tuple(lists[0])) == model.perplexity(SAM[0])
    assert model.full_scores(np.array(lists[0])) == model.full_scores(SAM[0])
    for texts in (lists, iter(lists), pa.array(lists), [SAM[0], *lists[1:]]):
        assert model.score_many(texts) == pytest.approx(expected)
        again = make_store(lists, tokenizer=tokenizer, lowercase=True)
        assert again.model().score_many(SAM) == pytest.approx(expected)
    assert store.count_many([lists[0][:2]]).tolist() == [store.count(lists[0][:2])]


def test_a_query_as_a_list_gets_the_stores_case_but_no_second_stemming(make_store):
    store = make_store(
        ["It’s agreed life", "a b"], tokenizer="words", lowercase=True, stem="english"
    )
    model, tokens = store.model(), ["IT", "Agre"]
    assert store.count(tokens) == store.backoff(tokens)["count"][0].as_py() == 1
    assert model.prob("life", tokens) == model.prob("life", "it agreed")
    assert model.sample(prompt=tokens, greedy=True) == ["it agre life"]


def test_score_texts_does_not_cut_up_token_lists(make_store):
    store = make_store([["Mr.", "X", "it’s"], "mr . x"], tokenizer="words", lowercase=True)
    lists, other = [["Mr.", "X", "it’s"], None, ["x"]], store.train("other", order=1)
    expected = store.model().score_many(lists)
    for texts in (lists, iter(lists), pa.array(lists)):
        rows = store.score_texts(texts, minus="other").to_pydict()
        assert (rows["log10_prob"], rows["tokens"]) == (pytest.approx(expected), [4, 0, 2])
        bits = (other.score(lists[0]) - expected[0]) / np.log10(2) / 4
        assert rows["cross_entropy_difference"][0] == pytest.approx(bits)
    assert store.score_texts([{"text": lists[0]}])["tokens"].to_pylist() == [5]


def test_mix_and_prune_take_a_path(make_store, tmp_path):
    store = make_store(SAM)
    store.export(path := tmp_path / "lm.arpa")
    score = pytest.approx(store.model().score("I am Sam"))
    assert store.mix(["default", path], "mixed").score("I am Sam") == score
    assert store.prune(path, "pruned", max_ngrams=1000).score("I am Sam") == score


def test_tokens_are_respelt_but_not_cut_up(make_store):
    store = make_store(
        [["Mr.", "X", "\n", "Ran.", "Off"], "A b."],
        tokenizer="words",
        lowercase=True,
        split_sentences=True,
    )
    assert (store.count(["mr.", "x", "ran."]), store.count("b ."), store.info()["sentences"]) == (
        1,
        1,
        2,
    )
    assert make_store([list("a b")], tokenizer="chars").count("a b") == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, m: m.score(None), "must be a str or a list of tokens, not None"),
        (lambda s, m: m.score(b"I am"), "not bytes"),
        (lambda s, m: m.score(["I", 3]), "token int 3"),
        (lambda s, m: m.score(SAM), "'I am Sam' has several words"),
        (lambda s, m: m.score("I", "am"), "bos= must be True or False, not str 'am'"),
        (lambda s, m: m.score_many(["I", 3]), "Text 2 must be a str or a list"),
        (lambda s, m: m.score_many(pa.array([3])), "Text 1 must be a str or a list"),
        (lambda s, m: m.score_many(pa.table({"text": SAM})), "column of texts, but got Table"),
        (lambda s, m: m.prob(["am"]), "must be a str, not list"),
        (lambda s, m: m.prob("am", 3), "The context must be"),
        (lambda s, m: m.predict("I", limit="3"), "limit= must be an int, not str '3'"),
        (lambda s, m: m.sample(temp=2), "no option temp= in sample.*temperature"),
        (lambda s, m: m.evaluate("a", feild="b"), "Did you mean field="),
        (lambda s, m: 3 in m, "word= must be a str"),
        (lambda s, m: s.count(3), "The n-gram must be"),
        (lambda s, m: s.count("I", source=3), "source= must be"),
        (lambda s, m: s.ingest([3]), "paths= must be a str or a path or a list"),
        (lambda s, m: s.ingest_texts(["a", {"text": "b"}]), "Text 2 must be .*not dict"),
        (lambda s, m: s.train(prune="0 0 1"), "prune= must be a list"),
        (lambda s, m: s.score("a", keep_best="1%"), "keep_best= must be a number"),
        (lambda s, m: ngramdb.create("a", lowercase="no"), "lowercase= must be True or False"),
        (lambda s, m: ngramdb.load(None), "path= must be a str or a path, not None"),
    ],
)
def test_a_wrong_argument_is_named(make_store, call, message):
    store = make_store(SAM)
    with pytest.raises(ArgumentError, match=message):
        call(store, store.model())


def test_a_whole_float_serves_as_an_int(make_store):
    store = make_store(SAM)
    assert sum(store.prune("default", "small", max_ngrams=2e1, memory=1e9).ngrams) <= 20
    assert len(store.top(2.0, 3e0)) == 3
    with pytest.raises(TypeError, match=r"limit= must be an int or None, not float 2\.5"):
        store.top(2, 2.5)
