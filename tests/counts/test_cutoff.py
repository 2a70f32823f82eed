"""Counts that lack their rare n-grams."""

from collections import Counter
from itertools import product

import pytest

import ngramdb
from ngramdb.errors import OptionError
from ngramdb.smoothing.discounts import AbsoluteDiscounting
from tests.reference import SAM, Reference, count_ngrams, random_lines
from tests.stores import stored_counts, with_continuations, write_lines

LINES = random_lines(5, 300, 12)


def cut(lines, order, least):
    return Counter({g: count for g, count in count_ngrams(lines, order).items() if count >= least})


@pytest.fixture
def load(tmp_path):
    store = ngramdb.open_or_create(tmp_path / "store")

    def add(counts, **options):
        lines = (f"{' '.join(ngram)}\t{count}" for ngram, count in counts.items())
        return store, store.import_counts(write_lines(tmp_path / "counts", lines), **options)

    return add


def assert_stupid_backoff(model, counts, order):
    """A kept n-gram scores its count over that of its context; any other backs off."""
    tokens = sum(c for ngram, c in counts.items() if len(ngram) == 1 and ngram != ("<s>",))
    for ngram in count_ngrams(LINES[:40], order).keys() - {("<s>",)}:
        start = next(i for i in range(len(ngram)) if counts[ngram[i:]])
        expected = 0.4**start * counts[ngram[start:]] / counts.get(ngram[start:-1], tokens)
        assert model.prob(ngram[-1], ngram[:-1]) == pytest.approx(expected, rel=1e-5), ngram


@pytest.mark.parametrize("order", [2, 3, 5])
def test_they_are_queried_and_give_stupid_backoff(order, load, tiny_partitions):
    counts = cut(LINES, order, 3)
    store, summary = load(counts)
    assert summary.cutoff == 3
    assert stored_counts(store) == with_continuations(counts, order)
    model = store.train(smoothing="stupid-backoff")
    assert_stupid_backoff(model, counts, order)
    assert model.ngrams[1:] == summary.ngrams[1:]
    assert "<s>" not in " ".join(model.sample(20, seed=1))
    full, kept = Reference(LINES, order, "stupid-backoff"), max(counts, key=len)
    assert model.prob(kept[-1], kept[:-1]) == pytest.approx(full.prob(kept[-1], kept[:-1]))


def test_min_count_cuts_them_off_and_pruning_cuts_further(load):
    store, summary = load(count_ngrams(LINES, 3), min_count=4)
    assert summary.cutoff == 4
    assert stored_counts(store) == with_continuations(cut(LINES, 3, 4), 3)
    model = store.train(order=2, smoothing="stupid-backoff", prune=[0, 9])
    assert_stupid_backoff(model, cut(LINES, 2, 10), 2)


def test_their_statistics_are_those_of_what_was_kept(load, cli):
    store, summary = load(cut(LINES, 3, 3))
    assert [row["types"] for row in cli("stats", store.path, "--json").rows][1:] == summary.ngrams[
        1:
    ]


def test_a_high_least_count_is_not_a_cut(load):
    assert load(count_ngrams(LINES * 40, 3))[1].cutoff == 0


@pytest.mark.parametrize("lost", [("I", "am", "Sam"), ("eggs", "and"), ("ham",)])
def test_one_missing_ngram_is_noticed(lost, load):
    counts = count_ngrams(SAM, 3)
    del counts[lost]
    assert load(counts)[1].cutoff == 1


def test_they_add_up_and_compact_like_any_counts(load, tiny_partitions, tmp_path):
    first, second = cut(LINES[:150], 3, 2), cut(LINES[150:], 3, 3)
    store, _ = load(first)
    load(second)
    store.ingest_texts(LINES[:20])
    store.ingest_texts(SAM, source="sam")
    counts = first + second + count_ngrams(LINES[:20] + SAM, 3)
    for _ in range(2):
        assert stored_counts(store) == with_continuations(counts, 3)
        assert_stupid_backoff(store.train("m", smoothing="stupid-backoff"), counts, 3)
        store.compact()
    assert stored_counts(store, "main") == with_continuations(counts - count_ngrams(SAM, 3), 3)
    store.export_counts(tmp_path / "out")
    copy = ngramdb.open_or_create(tmp_path / "copy")
    assert copy.import_counts(tmp_path / "out").cutoff
    assert stored_counts(copy) == stored_counts(store)
    expected = Reference(SAM, 3).score(SAM[0])
    assert store.train("kn", source="sam").score(SAM[0]) == pytest.approx(expected)


def test_what_needs_the_missing_counts_is_refused(load):
    store, _ = load(cut(LINES, 3, 5), source="web")
    for smoothing in ("mle", "witten-bell", "kneser-ney", "modified-kneser-ney"):
        with pytest.raises(OptionError, match=r"'web' are cut off .* 5.*stupid-backoff"):
            store.train(smoothing=smoothing)
    with pytest.raises(OptionError, match="<unk> cannot be taken again"):
        store.train(smoothing="stupid-backoff", max_vocab=3)


def test_one_order_alone_is_queried_but_not_trained(load):
    store, _ = load({("a", "b", "c"): 50, ("b", "c", "d"): 2**40})
    assert (store.count("a b c"), store.count("b c d"), store.count("a")) == (50, 2**40, 0)
    with pytest.raises(OptionError, match="unigram counts"):
        store.train(smoothing="stupid-backoff")


RIVER = {("the",): 900, ("river",): 40, ("boat",): 25, ("the", "river"): 30, ("the", "boat"): 12}


def test_what_was_cut_off_goes_to_the_backoff(load):
    store, _ = load(RIVER)
    river = (40 - 0.75 + 0.75 * 3 / 5) / 965
    expected = (30 - 0.75 + (2 * 0.75 + 858) * river) / 900
    assert store.train(smoothing="absolute").prob("river", "the") == pytest.approx(expected)
    katz = store.train(smoothing="katz")
    assert katz.prob("river", "the") == pytest.approx(30 / 900)
    assert katz.prob("the", "the") == pytest.approx(858 / 900 * 900 / (966 - 65))


def test_a_missing_context_or_suffix_has_the_count_that_longer_ngrams_imply(load):
    store, _ = load(RIVER | {("river", "boat", "the"): 7, ("the", "boat", "the"): 2})
    katz = store.train(smoothing="katz")
    assert katz.prob("boat", "river") == pytest.approx(7 / 40)
    assert katz.prob("the", "boat") == pytest.approx(9 / 25)


@pytest.mark.parametrize("smoothing", ["absolute", "katz"])
@pytest.mark.parametrize(
    ("least", "prune"), [((3, 3, 3, 3), None), ((1, 30, 9, 1), None), ((1, 30, 1, 2), [0, 2])]
)
def test_the_model_sums_to_one_and_exports(
    smoothing, least, prune, load, tmp_path, tiny_partitions
):
    counts = count_ngrams(LINES, 4)
    store, _ = load({g: count for g, count in counts.items() if count >= least[len(g) - 1]})
    model = store.train(smoothing=smoothing, prune=prune)
    words = {*model.vocabulary, "</s>", "<unk>"} - {"<s>"}
    for context in {ngram[:-1] for ngram in count_ngrams(LINES[:30], 4)}:
        assert sum(model.prob(word, context) for word in words) == pytest.approx(1, abs=1e-5)
    model.export(tmp_path / "lm.arpa")
    peer, lines = (
        pytest.importorskip("kenlm").Model(str(tmp_path / "lm.arpa")),
        random_lines(6, 50, 14),
    )
    assert model.score_many(lines) == pytest.approx(list(map(peer.score, lines)), rel=1e-5)


def test_tuning_and_comparing_count_what_was_cut_off(load, tmp_path, monkeypatch):
    store, _ = load(cut(LINES, 3, 2))
    dev = write_lines(tmp_path / "dev.txt", LINES)
    tuned = store.train(smoothing="absolute", dev=dev)
    least = tuned.evaluate(dev).perplexity
    for order, step in product(range(3), (-0.05, 0.05)):
        nearby = [list(discount) for discount in tuned.parameters["discounts"]]
        nearby[order][0] = min(max(nearby[order][0] + step, 0.001), 1)
        monkeypatch.setattr(
            AbsoluteDiscounting, "create", lambda *_, d=nearby: AbsoluteDiscounting(d)
        )
        table = store.compare(dev, smoothing=["absolute", "katz"], order=3)
        assert least <= table["perplexity"][0].as_py() * (1 + 1e-6)
