"""Every smoothing method beside modified Kneser-Ney, and Kneser-Ney beside NLTK's."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import ngramdb
from benchmarks import corpora
from benchmarks.bench import MEMORY, Bench
from benchmarks.measuring import Cost, best, package, race, timed
from benchmarks.report import Row, faster, within
from ngramdb.errors import StoreError

BASE = "modified-kneser-ney"
OTHERS = ["mle", "laplace", "add-k", "interpolation", "witten-bell", "absolute", "kneser-ney"]
OTHERS += ["katz", "stupid-backoff"]
TUNABLE = ["add-k", "interpolation", "absolute", "kneser-ney", BASE]
NLTK_WORDS, NLTK_SECONDS = 1_000_000, 3


def settings(method: str, order: int) -> dict[str, Any]:
    weights = {"lambdas": [1 / (order + 1)] * (order + 1)} if method == "interpolation" else {}
    return {"smoothing": method, **weights}


def every_method(bench: Bench, folder: Path) -> Iterator[Row]:
    """Every method"""
    with ngramdb.open(bench.copy_of_store(folder / "store"), memory=MEMORY) as store:

        def train(name: str, **options: Any) -> Cost:
            def once() -> Cost:
                with suppress(StoreError):  # deleting the last one is no part of training
                    store.drop(model=name)
                return timed(store.train, name, **options)

            return best(once)

        base = train("base")
        yield Row(f"Train {BASE}", base)
        for method in [*OTHERS, BASE]:
            untuned = base
            if method != BASE:
                untuned = train("other", **settings(method, bench.order))
                yield Row(f"Train {method}", untuned, BASE, base, within(1.5))
                scorers = [store.model(name).score_many for name in ("other", "base")]
                ours, theirs = race(bench.sentences, *scorers)
                del scorers
                yield Row(f"Score {method}", ours, BASE, theirs, within(1.5))
            if method in TUNABLE:
                tuned = train("other", smoothing=method, dev=bench.dev)
                yield Row(f"Tune and train {method}", tuned, "untuned", untuned, within(2))
        if bench.dev != bench.test:
            found, plain = (store.model(name).evaluate(bench.test) for name in ("other", "base"))
            job = f"Test perplexity, tuned {BASE}"
            yield Row(job, found.perplexity, "untuned", plain.perplexity, within(1), "")


def beside_nltk(bench: Bench, folder: Path) -> Iterator[Row]:
    """Kneser-Ney beside nltk.lm"""
    lm, preprocessing = package("nltk.lm"), package("nltk.lm.preprocessing")
    lines = corpora.read_lines(bench.train, NLTK_WORDS)
    peer = lm.KneserNeyInterpolated(bench.order)

    def by_nltk() -> None:
        sentences = [line.split() for line in lines]
        peer.fit(*preprocessing.padded_everygram_pipeline(bench.order, sentences))

    def train() -> ngramdb.Model:
        with ngramdb.create(tempfile.mkdtemp(dir=folder), bench.order) as store:
            store.ingest_texts(lines)
            return store.train(smoothing="kneser-ney")

    ours, words = best(partial(timed, train)), sum(len(line.split()) for line in lines)
    job = f"Count {words:,} words and train kneser-ney"
    yield Row(job, ours, "nltk.lm", timed(by_nltk), faster(10))

    sentences = [[*["<s>"] * bench.order, *line.split(), "</s>"] for line in bench.sentences[1]]
    queries = chain.from_iterable(
        ((tokens[at], tokens[at - bench.order + 1 : at]) for at in range(bench.order, len(tokens)))
        for tokens in sentences
    )
    start, done = time.perf_counter(), 0
    for word, context in queries:
        peer.score(word, context)
        done += 1
        if (seconds := time.perf_counter() - start) > NLTK_SECONDS:
            break
    (scoring,) = race(bench.sentences, train().score_many)
    each = scoring.seconds / sum(len(tokens) - bench.order for tokens in sentences)
    yield Row("Score with it, a token", each, "nltk.lm", seconds / done, faster(10_000))


JOBS = [every_method, beside_nltk]
