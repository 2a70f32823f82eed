"""A log, in which a few words stand before most n-grams, is cut on as many words as it takes."""

import random

import pytest
from pytest import approx

import ngramdb
from ngramdb.building import blocks
from ngramdb.counts.partitions import row_bytes
from tests.counts.test_ingest import expected, stored
from tests.reference import Reference, count_ngrams

pytestmark = pytest.mark.usefixtures("tiny_partitions")


def log_lines(seed, count=150):
    choose = random.Random(seed).choice
    fixed = ["GET /a 200", "GET /a 200", "PUT /a 200", "<unk> /a 200", "<unk> <unk> 200"]
    return [
        f"{choose(['', 'x ', 'y '])}u{choose(range(40))} {choose(fixed)} t{choose(range(30))}"
        for _ in range(count)
    ] + ["GET /a 200", "/a 200 t1"] * 9


TEXTS = [*log_lines(9, 30), "200", "/a 200", "GET /a 200 GET /a 200 new", "u1 new /a 200 t2"]


def widest(keys):
    return max(map(len, keys))


@pytest.mark.parametrize("order", [4, 5, 6])
def test_counts_and_their_sums(make_store, order):
    first, second = log_lines(1), log_lines(2, 40)
    store = make_store(first, order, threads=30)
    assert widest(store._state.segments[0].partitions) >= min(order - 1, 4)
    assert stored(store) == expected(first, order)
    store.ingest_texts(second, threads=7)
    counts = count_ngrams(first + second, order)
    phrases = list(map(" ".join, counts))
    assert store.count_many(phrases).tolist() == list(counts.values())
    assert list(map(store.count, phrases)) == list(counts.values())
    store.compact(threads=30)
    assert widest(store._state.segments[0].partitions) >= min(order - 1, 4)
    assert stored(store) == expected(first + second, order)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz", "laplace"])
@pytest.mark.parametrize("order", [3, 5])
def test_models(make_store, store_copy, monkeypatch, smoothing, order):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    lines = log_lines(3)
    store = store_copy("models", lambda: make_store(lines, 5, threads=30))
    model = store.train("m", smoothing=smoothing, order=order)
    assert widest(model.layout._keys) == order - 1
    wanted = list(map(Reference(lines, order, smoothing).score, TEXTS))
    assert model.score_many(TEXTS) == approx(wanted, abs=1e-4)
    assert sum(10 ** model.layout.distribution(ids(model, "u1 GET /a 200"))) == approx(1)
    assert model.ngrams[1:] == [
        sum(len(ngram) == n for ngram in count_ngrams(lines, order)) for n in range(2, order + 1)
    ]


def test_only_the_followers_of_one_context_overfill_a_block(make_store, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 20 * row_bytes(3))
    layout = make_store(log_lines(3), 3).model().layout
    for block in layout.blocks(3):
        contexts = [tuple(ngram[:2]) for ngram in layout.ngrams(3, block).words]
        assert len(contexts) <= 20 or len(set(contexts)) == 1


def ids(model, text):
    return model.layout.words.encode_one(text.encode(), False, False).ids


@pytest.mark.parametrize("options", [{}, {"prune": [3, 3, 3, 4]}, {"min_count": 4}, {"dev": True}])
def test_the_cuts_change_no_score(make_store, store_copy, monkeypatch, tmp_path, options):
    if "dev" in options:
        options = {"dev": tmp_path / "dev.txt"}
        options["dev"].write_text("\n".join(log_lines(5, 50)))

    def scores(threads, block_bytes):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        store = store_copy(threads, lambda: make_store(log_lines(4), 5, threads=threads))
        model = store.train("m", **options)
        model.export(tmp_path / "lm.arpa")
        store.train("other", smoothing="witten-bell")
        made = [model, ngramdb.load(tmp_path / "lm.arpa"), store.mix(["m", "other"], "mixed")]
        made.append(store.prune("m", "pruned", 1e-4))
        return [(m.ngrams, m.score_many(TEXTS).tolist()) for m in made], widest(
            made[1].layout._keys
        )

    (whole, _), (cut, width) = scores(1, 10**8), scores(30, 1500)
    assert width > 2
    assert cut == [(ngrams, approx(values, abs=1e-4)) for ngrams, values in whole]
