"""Building and scoring beside KenLM, on inputs of other shapes. These have no speed targets."""

import random
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from benchmarks import corpora
from benchmarks.bench import Bench, Job, perplexity
from benchmarks.measuring import best, command, race
from benchmarks.report import Row, equal
from benchmarks.scoring import each

Reshape = Callable[[list[str]], Iterator[str]]
LONG_DOCUMENT_WORDS = 50_000


def characters(lines: list[str]) -> Iterator[str]:
    return (" ".join(line.replace(" ", "_")) for line in lines)


def numbered_words(lines: list[str]) -> Iterator[str]:
    """Most words get a number, so that about half of all tokens are new."""
    draw = random.Random(len(lines)).random
    for line in lines:
        words = line.split()
        yield " ".join(f"{w}_{int(10 ** (7 * draw()))}" if draw() < 0.75 else w for w in words)


def lines_of(fewest: int, most: int) -> Reshape:
    def reshape(lines: list[str]) -> Iterator[str]:
        generator, words = random.Random(1), chain.from_iterable(map(str.split, lines))
        while line := " ".join(islice(words, generator.randint(fewest, most))):
            yield line

    return reshape


def shape(name: str, words: int, reshape: Reshape, order: int | None = None) -> Job:
    """A job on this many words of the training text, and a fifth as many of the test text."""

    def job(bench: Bench, folder: Path) -> Iterator[Row]:
        train, test = (
            corpora.write_lines(reshape(corpora.read_lines(path, size)), folder / path.name)
            for path, size in [(bench.train, words), (bench.test, words // 5)]
        )
        yield from compare(name, Bench(train, test, test, order or bench.order, folder))

    job.__doc__ = name
    return job


def compare(name: str, bench: Bench) -> Iterator[Row]:
    theirs, ours = bench.lmplz + bench.build_binary, bench.ingesting + bench.training
    size = f"{bench.words:,} tokens, {bench.training.record['ngrams'][0]:,} types"
    yield Row(f"{name}: build; {size}", ours, "lmplz + build_binary", theirs)
    found, expected = perplexity(bench.store, bench.test), bench.query(bench.test)[1]
    yield Row(f"{name}: test perplexity", found, "query", expected, equal(), "")
    ours = best(lambda: command("perplexity", bench.store, bench.train))
    yield Row(f"{name}: perplexity command", ours, "query -v summary", bench.query(bench.train)[0])
    peer, model = bench.kenlm_model(), bench.model()
    many, single, theirs = race(
        bench.sentences, model.score_many, each(model.score), each(peer.score)
    )
    yield Row(f"{name}: score_many", many, "kenlm score loop", theirs)
    yield Row(f"{name}: model.score", single, "kenlm score loop", theirs)


JOBS = [
    shape("Small", 60_000, iter),
    shape("Characters, order 10", 1_000_000, characters, order=10),
    shape("Huge vocabulary", 5_000_000, numbered_words),
    shape("Short lines", 4_000_000, lines_of(1, 3)),
    shape("Long documents", 4_000_000, lines_of(LONG_DOCUMENT_WORDS, 2 * LONG_DOCUMENT_WORDS)),
]
