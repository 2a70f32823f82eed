"""Ten times the corpus in the same memory, and what each million words costs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ngramdb
from benchmarks import corpora
from benchmarks.bench import MEMORY, Bench, within_memory
from benchmarks.measuring import command, size_of
from benchmarks.report import Row, limit, within

COPIES = 10
MOST_MEMORY = 2_500_000_000
DISK_SAMPLE_SECONDS = 1


@contextmanager
def sampled_sizes(folder: Path) -> Iterator[list[int]]:
    sizes, done = [], threading.Event()

    def sample() -> None:
        while not done.wait(DISK_SAMPLE_SECONDS):
            sizes.append(size_of(folder))

    threading.Thread(target=sample).start()
    try:
        yield sizes
    finally:
        done.set()
    sizes.append(size_of(folder))


def stored(path: Path) -> dict[str, int]:
    with ngramdb.open(path) as store:
        (source,), (model,) = store.info()["sources"], store.info()["models"]
    return {"count tables": source["bytes"], "model": model["bytes"]}


def ten_times(bench: Bench, folder: Path) -> Iterator[Row]:
    """Ten times the corpus"""
    once, store, peer = bench.ingesting + bench.training, folder / "store", "the corpus itself"
    texts = corpora.write_copies(bench.train, COPIES, folder)
    with sampled_sizes(store) as sizes:
        ingesting = bench.ingest(store, *texts)
        for text in texts:
            text.unlink()
        training = command("train", store, "--memory", MEMORY, "--json")
    ours, words = ingesting + training, ingesting.record["words"]
    yield Row("Words", words, peer, bench.words, unit="")
    ngrams, fewer = (sum(cost.record["ngrams"]) for cost in (training, bench.training))
    yield Row("Distinct n-grams", ngrams, peer, fewer, unit="")
    yield Row(f"ingest and train --memory {MEMORY}", ours, peer, once, within(1.3 * COPIES))
    yield Row("Peak memory", ours.peak, peer, once.peak, limit(MOST_MEMORY), "B")
    yield within_memory("ingest and train", ours)

    def a_million(job: str, large: float, small: float | None, unit: str) -> Row:
        theirs = small and small * 1e6 / bench.words
        return Row(
            f"A million words: {job}", large * 1e6 / words, peer if small else "", theirs, unit=unit
        )

    yield a_million("ingest", ingesting.seconds, bench.ingesting.seconds, "s")
    yield a_million("train", training.seconds, bench.training.seconds, "s")
    yield a_million("peak memory, which is bounded", ours.peak or 0, once.peak, "B")
    for part, size in stored(store).items():
        yield a_million(f"{part} on disk", size, stored(bench.store)[part], "B")
    yield a_million("most disk at once, with scratch files", max(sizes), None, "B")


JOBS = [ten_times]
