"""Ingest from other formats, with another tokenizer, in less memory, and onto a store."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora, samples
from benchmarks.bench import MEMORY, Bench, within_memory
from benchmarks.measuring import Cost, best, command
from benchmarks.report import Row, within

PLAIN = "plain text, spaces"


def formats(bench: Bench, folder: Path) -> Iterator[Row]:
    """Ingest JSON Lines and Parquet"""
    for suffix in ("jsonl", "parquet"):
        rows = corpora.write_rows(bench.train, folder / f"rows.{suffix}")
        ours = bench.ingest(folder / "store", rows)
        yield Row(f"ingest {suffix}", ours, PLAIN, bench.ingesting, within(1.3))


def other_formats(bench: Bench, folder: Path) -> Iterator[Row]:
    """Ingest nested fields, arrays, tables without a header, Kaldi, WET and CoNLL-U"""
    for name, (write, options) in samples.FORMATS.items():
        write(bench.train, folder / name)
        ours = bench.ingest(folder / "store", folder / name, *options)
        target = None if name.endswith(".conllu") else within(2)  # its library sets the pace
        yield Row(" ".join(["ingest", name, *options]), ours, PLAIN, bench.ingesting, target)
        (folder / name).unlink()


def words_tokenizer(bench: Bench, folder: Path) -> Iterator[Row]:
    """ingest --tokenizer words"""
    ours = bench.ingest(folder / "store", bench.train, "--tokenizer", "words")
    yield Row("ingest --tokenizer words", ours, PLAIN, bench.ingesting, within(2))


def appending(bench: Bench, folder: Path) -> Iterator[Row]:
    """Append 1% more text"""
    # The test text comes first, as it has new words.
    lines = bench.sentences[1] + corpora.read_lines(bench.train, bench.words / 100)
    more = corpora.write_lines(lines, folder / "more.txt")
    corpora.write_lines(corpora.read_lines(more, bench.words / 100), more)

    def append() -> Cost:
        return command("ingest", bench.copy_of_store(folder / "store"), more, "--memory", MEMORY)

    yield Row("Append 1% more text", best(append), "the full ingest", bench.ingesting, within(0.1))


def less_memory(bench: Bench, folder: Path) -> Iterator[Row]:
    """Ingest and train with --memory 1GB"""
    ours = bench.ingest(folder / "store", bench.train, memory="1GB")
    ours += best(lambda: command("train", folder / "store", "--memory", "1GB"))
    job, theirs = "ingest and train --memory 1GB", bench.ingesting + bench.training
    yield Row(job, ours, f"--memory {MEMORY}", theirs, within(1.3))
    yield within_memory(job, ours, 10**9)


JOBS = [formats, other_formats, words_tokenizer, appending, less_memory]
