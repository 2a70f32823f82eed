"""Predicting, sampling and counting, with the model or store open."""

import heapq
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

import ngramdb
from benchmarks import corpora
from benchmarks.bench import Bench
from benchmarks.measuring import REPEATS, package, race, timed
from benchmarks.report import Row, equal, faster
from ngramdb.text.special import EOS, UNK

Item = TypeVar("Item")
ROUNDS = REPEATS + 1
CONTEXTS, SENTENCES, PEER_TOKENS, NGRAMS = 20, 2000, 2000, 100_000


def rounds(items: Sequence[Item]) -> list[Sequence[Item]]:
    size = len(items) // ROUNDS
    return [items[number * size : (number + 1) * size] for number in range(ROUNDS)]


def predicting(bench: Bench, folder: Path) -> Iterator[Row]:
    """predict, ten words"""
    peer, model, kenlm = bench.kenlm_model(), bench.model(), package("kenlm")
    words = [word for word in model.vocabulary if word != "<s>"]
    spread = bench.test_ngrams(max(bench.order - 1, 1), 50 * ROUNDS * CONTEXTS)[::50]
    contexts = [" ".join(ngram) for ngram in spread]

    def by_kenlm(context: str) -> list[float]:
        state, after, score = kenlm.State(), kenlm.State(), peer.BaseScore
        peer.NullContextWrite(state)
        for word in context.split():
            score(state, word, after)
            state, after = after, state
        return heapq.nlargest(10, [score(state, word, after) for word in words])

    costs = race(
        rounds(contexts),
        lambda some: [model.predict(context, 10) for context in some],
        lambda some: [by_kenlm(context) for context in some],
    )
    ours, theirs = (cost.seconds / CONTEXTS for cost in costs)
    yield Row("predict, ten words", ours, "kenlm BaseScore loop", theirs, faster(100))


def sampling_and_counting(bench: Bench, folder: Path) -> Iterator[Row]:
    """sample, count and count_many"""
    tokengrams = package("tokengrams")
    ids, vocabulary = corpora.encode(bench.train)
    ids.astype(np.uint16 if len(vocabulary) <= 2**16 else np.uint32).tofile(folder / "tokens")
    peer = tokengrams.InMemoryIndex.from_token_file(str(folder / "tokens"), vocab=len(vocabulary))

    model, draws = bench.model(), []
    for seed in range(ROUNDS):
        sample = partial(model.sample, SENTENCES, seed=seed)
        draws.append(timed(sample).seconds / sum(len(text.split()) + 1 for text in sample()))
    draw = partial(peer.sample_unsmoothed, [EOS], bench.order, PEER_TOKENS, 1)
    theirs = min(timed(draw).seconds for _ in range(ROUNDS)) / PEER_TOKENS
    yield Row("sample, a token", min(draws[1:]), "tokengrams", theirs, faster(20))

    # The peer gets its queries as ids; the store has to look the words up.
    n = min(3, bench.order)
    ngrams = bench.test_ngrams(n, ROUNDS * NGRAMS)
    numbers = vocabulary.find([word for ngram in ngrams for word in ngram]).clip(UNK)
    texts, queries = rounds(list(map(" ".join, ngrams))), rounds(numbers.reshape(-1, n).tolist())
    with ngramdb.open(bench.copy_of_store(folder / "store")) as store:
        yield Row("count_many, its first call on a store", timed(store.count_many, texts[0]))
        many, single, looped = race(
            range(ROUNDS),
            lambda number: store.count_many(texts[number]),
            lambda number: [store.count(text) for text in texts[number]],
            lambda number: [peer.count(query) for query in queries[number]],
        )
        found, expected = int(store.count_many(texts[1]).sum()), sum(map(peer.count, queries[1]))
    yield Row(f"count_many, {NGRAMS:,} {n}-grams", many, "tokengrams count loop", looped, faster(2))
    each, theirs = single.seconds / NGRAMS, looped.seconds / NGRAMS
    yield Row("store.count, an n-gram a call", each, "tokengrams count", theirs, faster(1))
    yield Row("Sum of those counts", found, "tokengrams", expected, equal(0), "")


JOBS = [predicting, sampling_and_counting]
