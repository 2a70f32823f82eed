"""From text to a model, as whole processes, and the size of the result."""

from collections.abc import Iterator
from pathlib import Path

import ngramdb
from benchmarks.bench import MEMORY, Bench, perplexity, within_memory
from benchmarks.measuring import best, program, run
from benchmarks.report import Row, equal, faster, limit, within


def count_tables(bench: Bench, folder: Path) -> Iterator[Row]:
    """Count tables"""
    yield Row(f"ingest --memory {MEMORY}", bench.ingesting)
    yield Row(f"train --memory {MEMORY}", bench.training)
    yield within_memory("ingest and train", bench.ingesting + bench.training)
    with ngramdb.open(bench.store) as store:
        size = store.info()["sources"][0]["bytes"] / sum(store.model().ngrams)
    yield Row("Count tables, an n-gram", size, target=limit(3.5), unit="B")


def to_a_model(bench: Bench, folder: Path) -> Iterator[Row]:
    """Text to a model ready to score"""
    theirs, ours = bench.lmplz + bench.build_binary, bench.ingesting + bench.training
    yield Row("Text to a model ready to score", ours, "lmplz + build_binary", theirs, faster(5))
    yield Row("Peak memory to build", ours.peak, "lmplz", bench.lmplz.peak, within(1), "B")
    sizes = bench.model().path.stat().st_size, bench.binary.stat().st_size
    yield Row("Lookup index", sizes[0], "KenLM probing", sizes[1], within(0.8), "B")
    found, expected = perplexity(bench.store, bench.test), bench.query(bench.test)[1]
    yield Row("Test perplexity", found, "query", expected, equal(), "")


def to_arpa(bench: Bench, folder: Path) -> Iterator[Row]:
    """Text to an ARPA file"""
    store = bench.copy_of_store(folder / "store")
    for name, peer in [("a.arpa", "lmplz"), ("a.arpa.gz", "lmplz piped to gzip")]:
        theirs = bench.run_lmplz(folder / name) if name.endswith(".gz") else bench.lmplz
        (folder / name).unlink(missing_ok=True)
        exporting = bench.from_counts("export", store, folder / name)
        yield Row(f"Text to {name[1:]}", bench.ingesting + exporting, peer, theirs, faster(2.5))
        yield within_memory(f"export to {name[1:]}", exporting)
        (folder / name).unlink()


def to_a_pruned_model(bench: Bench, folder: Path) -> Iterator[Row]:
    """Text to a pruned model ready to score"""
    builder, arpa, binary = program("build_binary"), folder / "a.arpa", folder / "a.bin"
    theirs = bench.run_lmplz(arpa, "--prune", *bench.pruning)
    theirs += best(lambda: run(builder, "probing", arpa, binary))
    store, pruning = bench.copy_of_store(folder / "store"), ",".join(map(str, bench.pruning))
    training = bench.from_counts("train", store, "--prune", pruning)
    job, ours = f"Text to a pruned ({pruning}) model ready to score", bench.ingesting + training
    yield Row(job, ours, "lmplz + build_binary", theirs, faster(2.5))
    found, expected = perplexity(store, bench.test), bench.query(bench.test, binary)[1]
    yield Row("Test perplexity, pruned", found, "query", expected, equal(), "")


JOBS = [count_tables, to_a_model, to_arpa, to_a_pruned_model]
