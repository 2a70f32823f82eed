"""Importing, mixing and pruning models, as whole processes."""

from collections.abc import Iterator
from pathlib import Path

import ngramdb
from benchmarks.bench import MEMORY, Bench, perplexity, within_memory
from benchmarks.measuring import best, command
from benchmarks.report import Row, equal, faster, within

NEW_MODEL = ["--model", "new", "--memory", MEMORY, "--json"]


def importing(bench: Bench, folder: Path) -> Iterator[Row]:
    """Import an ARPA file"""
    theirs, store = bench.build_binary, folder / "store"
    ours = best(lambda: command("import", store, bench.arpa, *NEW_MODEL))
    yield Row("Import lmplz's ARPA file", ours, "build_binary", theirs, faster(1))
    found, expected = perplexity(store, bench.test, "new"), bench.query(bench.test)[1]
    yield Row("Test perplexity, imported", found, "query", expected, equal(), "")


def mixing(bench: Bench, folder: Path) -> Iterator[Row]:
    """Mix two models"""
    store = bench.copy_of_store(folder / "store")
    with ngramdb.open(store) as opened:
        opened.ingest(bench.test, source="domain")
        opened.train("general", source="main")
        opened.train("domain", source="domain")
    ours = best(lambda: command("mix", store, "general", "domain", "--dev", bench.dev, *NEW_MODEL))
    job = "Mix with a model of the test text, fitted on dev"
    yield Row(job, ours, "train", bench.training, within(3))
    yield within_memory("mix", ours)


def pruning(bench: Bench, folder: Path) -> Iterator[Row]:
    """Prune by relative entropy"""
    store = bench.copy_of_store(folder / "store")
    with ngramdb.open(store) as opened:
        size = sum(opened.train("cut", prune=bench.pruning).ngrams)
    for option in (["--threshold", "1e-8"], ["--max-ngrams", str(size)]):
        ours = best(lambda: command("prune", store, "default", *option, *NEW_MODEL))  # noqa: B023
        yield Row(f"prune {' '.join(option)}", ours, "train", bench.training, within(3))
        yield within_memory(f"prune {option[0]}", ours)
    by_entropy, by_counts = (perplexity(store, bench.test, name) for name in ("new", "cut"))
    peer = f"--prune {','.join(map(str, bench.pruning))}"
    yield Row("Test perplexity, pruned to the same size", by_entropy, peer, by_counts, unit="")


JOBS = [importing, mixing, pruning]
